// Stacks for one block's threads, and the switch from one to another.
#pragma once

#include <cstddef>
#include <cstdint>

constexpr int MAX_THREADS = 1024;
// Not a power of two, so that the tops of the stacks fall in different cache sets.
constexpr size_t STACK_BYTES = 65536 + 320;
constexpr int MAX_ARGUMENTS = 512;

// What a kernel may touch unchecked.
static struct {
    alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
    unsigned long long arguments[MAX_ARGUMENTS];
} local_memory;

#ifdef __x86_64__

// swapcontext makes a system call each time, so only the callee-saved registers are swapped.
struct Context {
    void* stack_pointer;
};
extern "C" void switch_context(Context* from, Context* to);
asm(R"(
    .pushsection .text
    .hidden switch_context
    .globl switch_context
switch_context:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

static void start_context(Context& context, char* stack, void (*body)()) {
    void** top = reinterpret_cast<void**>(stack + STACK_BYTES);
    top[-2] = reinterpret_cast<void*>(body);
    context.stack_pointer = top - 8;
}

#else

#include <ucontext.h>

using Context = ucontext_t;
static void switch_context(Context* from, Context* to) { swapcontext(from, to); }

static void start_context(Context& context, char* stack, void (*body)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, body, 0);
}

#endif
