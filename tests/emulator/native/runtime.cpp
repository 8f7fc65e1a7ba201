// The emulator's entry points. Kernels are compiled with g++'s thread and undefined-behaviour
// sanitisers, but linked to these hooks in place of the sanitisers' own libraries.
#include "memory.h"

#pragma GCC visibility push(default)
extern "C" {

alignas(16) unsigned char dynamic_shared_bytes[256 * 1024];

void emu_launch(Launch* request) {
    launch = request;
    std::copy_n(launch->arguments, launch->n_arguments, local_memory.arguments);
    forget_fences();
    run_grid();
    launch = nullptr;
}

void emu_free(Buffer* buffer) { free(buffer->cells); }

void __tsan_init() {}
void __tsan_read_range(void* address, size_t size) { check_access<READ>(address, size, CALL_SITE); }
void __tsan_write_range(void* address, size_t size) { check_access<WRITE>(address, size, CALL_SITE); }

// Volatile accesses are the deliberate races: CUDA treats them as relaxed atomics.
#define ACCESS_HOOKS(size)                                                                        \
    void __tsan_read##size(void* address) { check_access<READ>(address, size, CALL_SITE); }       \
    void __tsan_write##size(void* address) { check_access<WRITE>(address, size, CALL_SITE); }     \
    void __tsan_volatile_read##size(void* address) {                                              \
        maybe_yield();                                                                            \
        check_access<RACY_READ>(address, size, CALL_SITE);                                        \
        note_atomic(address, false);                                                              \
    }                                                                                             \
    void __tsan_volatile_write##size(void* address) {                                             \
        maybe_yield();                                                                            \
        check_access<ATOMIC_STORE>(address, size, CALL_SITE);                                     \
        note_atomic(address, true);                                                               \
    }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

#define UNDEFINED(name, message) \
    void __ubsan_handle_##name() { fault(CALL_SITE, message); }
UNDEFINED(out_of_bounds, "out-of-bounds index into an array of fixed size")
UNDEFINED(type_mismatch_v1, "misaligned access")
UNDEFINED(shift_out_of_bounds, "undefined arithmetic: a shift by the word's width or more")
UNDEFINED(add_overflow, "undefined arithmetic: signed overflow in a sum")
UNDEFINED(sub_overflow, "undefined arithmetic: signed overflow in a difference")
UNDEFINED(mul_overflow, "undefined arithmetic: signed overflow in a product")
UNDEFINED(negate_overflow, "undefined arithmetic: signed overflow in a negation")
UNDEFINED(divrem_overflow, "undefined arithmetic: an integer divided by zero")
UNDEFINED(float_cast_overflow, "undefined arithmetic: a float cast to an integer too small for it")
}
#pragma GCC visibility pop
