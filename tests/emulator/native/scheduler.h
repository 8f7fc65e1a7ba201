// Run a grid: one block at a time, and one thread at a time, both in a seeded random order.
#pragma once

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <numeric>
#include <vector>

#include "fibers.h"
#include "interface.h"

using emu::Bits;
using Site = uintptr_t;  // an address in the kernel's code
#define CALL_SITE reinterpret_cast<Site>(__builtin_return_address(0))

#pragma GCC visibility push(default)
extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
}
#pragma GCC visibility pop

struct Region;

// Mirrored in launch.py.
struct Launch {
    void (*thread)(const Bits*);
    uintptr_t image, image_end;  // the kernel's code and constants
    const Bits* arguments;
    Region* regions;
    int n_arguments, n_regions;
    unsigned grid_x, grid_y, block;
    Bits seed;
    long long steps_left;
    char fault[512];
    Site sites[2];  // where the fault is, and the access that it conflicts with; from `image`
};

// A stamp says when, which thread and where, with the time in the high bits so that stamps
// compare by it. The clock ticks at whatever orders accesses, and never goes back.
using Stamp = Bits;
constexpr int SITE_BITS = 20;
constexpr Stamp TICK = Stamp(MAX_THREADS) << SITE_BITS;
static Stamp now = TICK;
static int thread_of(Stamp stamp) { return (stamp >> SITE_BITS) % MAX_THREADS; }
static Site site_of(Stamp stamp) { return stamp % (1 << SITE_BITS); }

struct Thread {
    enum { RUNNABLE, AT_BARRIER, IN_WARP_OPERATION, EXITED } state;
    Context context;
    Site site;
    emu::WarpOperation operation;
    unsigned mask;
    int source_lane;
    Bits value, result;
};

struct Warp {
    unsigned waiting;
    Stamp synced;               // the last __syncwarp of all lanes
    Stamp pair_synced[32][32];  // and of just some
};

static Launch* launch;
static Context host;
static Thread threads[MAX_THREADS];
static Warp warps[MAX_THREADS / 32];
static int ready[MAX_THREADS], n_ready;
static int at_barrier, barrier_votes, barrier_result;
static Site barrier_site;
static Stamp launch_began, block_began, barrier_passed;

static unsigned random_below(unsigned stop) {
    launch->seed = launch->seed * 6364136223846793005ull + 1442695040888963407ull;
    return (launch->seed >> 32) * stop >> 32;
}

// Abandon the launch. Fibers hold nothing that needs unwinding.
[[noreturn]] __attribute__((format(printf, 2, 3))) static void fault(Site site, const char* format,
                                                                     ...) {
    va_list values;
    va_start(values, format);
    const int length = vsnprintf(launch->fault, sizeof launch->fault - 64, format, values);
    va_end(values);
    snprintf(launch->fault + length, 64, " (thread %u of block %u,%u)", threadIdx.x, blockIdx.x,
             blockIdx.y);
    launch->sites[0] = site - launch->image;
    switch_context(&threads[threadIdx.x].context, &host);
    __builtin_unreachable();
}

static void count_step(Site site) {
    if (--launch->steps_left < 0) fault(site, "endless loop: the launch ran out of steps");
}

// Nothing can run: either the block has finished, or some thread waits for ever.
static void check_all_exited() {
    for (unsigned index = 0; index < blockDim.x; ++index) {
        if (threads[index].state != Thread::IN_WARP_OPERATION) continue;
        threadIdx.x = index;
        fault(threads[index].site, "bad shuffle mask: not every lane of %#x calls with that mask",
              threads[index].mask);
    }
    if (at_barrier)
        fault(barrier_site, "divergent barrier: only %d of %u threads reach it", at_barrier,
              blockDim.x);
}

static Context* pick_thread() {
    const unsigned place = random_below(n_ready);
    threadIdx.x = ready[place];
    ready[place] = ready[--n_ready];
    threads[threadIdx.x].state = Thread::RUNNABLE;
    return &threads[threadIdx.x].context;
}

static void run_another() {
    Context* from = &threads[threadIdx.x].context;
    if (n_ready == 0) check_all_exited();
    Context* to = n_ready ? pick_thread() : &host;
    if (to != from) switch_context(from, to);
}

// Let other threads in, so that a check followed by an atomic can lose its race.
static void maybe_yield() {
    if (random_below(2)) return;
    ready[n_ready++] = threadIdx.x;
    run_another();
}

static void thread_body() {
    launch->thread(local_memory.arguments);
    threads[threadIdx.x].state = Thread::EXITED;
    run_another();
}

static void run_block() {
    block_began = barrier_passed = now += TICK;
    at_barrier = barrier_votes = 0;
    n_ready = blockDim.x;
    for (int index = 0; index < n_ready; ++index) {
        ready[index] = index;
        warps[index / 32].waiting = 0;
        start_context(threads[index].context, local_memory.stacks[index], thread_body);
    }
    switch_context(&host, pick_thread());
}

static void run_grid() {
    gridDim = {launch->grid_x, launch->grid_y, 1};
    blockDim = {launch->block, 1, 1};
    launch_began = now += TICK;
    std::vector<unsigned> order(size_t(gridDim.x) * gridDim.y);
    std::iota(order.begin(), order.end(), 0);
    for (size_t left = order.size(); left && !launch->fault[0]; --left) {
        std::swap(order[random_below(left)], order[left - 1]);
        blockIdx = {order[left - 1] % gridDim.x, order[left - 1] / gridDim.x, 0};
        run_block();
    }
}

int emu::barrier(bool predicate) {
    const Site site = CALL_SITE;
    count_step(site);
    if (at_barrier && site != barrier_site) {
        launch->sites[1] = barrier_site - launch->image;
        fault(site, "divergent barrier: other threads wait at another");
    }
    barrier_site = site;
    barrier_votes += predicate;
    threads[threadIdx.x].state = Thread::AT_BARRIER;
    if (++at_barrier == int(blockDim.x)) {
        barrier_passed = now += TICK;
        barrier_result = barrier_votes;
        at_barrier = barrier_votes = 0;
        std::iota(ready, ready + (n_ready = blockDim.x), 0);
    }
    run_another();
    return barrier_result;
}

#define EACH_LANE(lane, mask) \
    for (unsigned left = mask, lane; left && (lane = __builtin_ctz(left), true); left &= left - 1)

static void finish_warp_operation(Warp& warp, Thread* lanes, const Thread& last) {
    const unsigned mask = last.mask;
    unsigned votes = 0;
    EACH_LANE(lane, mask) {
        // CUDA lets lanes meet from different lines, but for all but __syncwarp it is a slip.
        const bool anywhere = last.operation == emu::SYNC_WARP;
        if (lanes[lane].operation != last.operation || (!anywhere && lanes[lane].site != last.site)) {
            launch->sites[1] = lanes[lane].site - launch->image;
            fault(last.site, "bad shuffle mask: lane %u of %#x is at another call", lane, mask);
        }
        votes |= unsigned(lanes[lane].value != 0) << lane;
    }
    // Only __syncwarp orders memory: shuffles and votes promise nothing about it.
    if (last.operation == emu::SYNC_WARP) {
        now += TICK;
        if (mask == ~0u) warp.synced = now;
        else EACH_LANE(lane, mask) EACH_LANE(other, mask) warp.pair_synced[lane][other] = now;
    }
    EACH_LANE(lane, mask) {
        Thread& thread = lanes[lane];
        thread.result = last.operation == emu::SHUFFLE ? lanes[thread.source_lane].value : votes;
        if (last.operation == emu::MATCH) {
            thread.result = 0;
            EACH_LANE(other, mask) thread.result |= Bits(lanes[other].value == thread.value) << other;
        }
        ready[n_ready++] = &thread - threads;
    }
    warp.waiting &= ~mask;
}

Bits emu::meet_warp(WarpOperation operation, unsigned mask, Bits value, int source_lane) {
    const Site site = CALL_SITE;
    count_step(site);
    const unsigned own_lane = threadIdx.x % 32;
    if (!(mask >> own_lane & 1)) fault(site, "bad shuffle mask: %#x leaves out the caller", mask);
    if (operation == SHUFFLE && !(mask >> source_lane & 1))
        fault(site, "bad shuffle mask: %#x leaves out lane %d, which is read", mask, source_lane);
    Thread& thread = threads[threadIdx.x];
    thread.state = Thread::IN_WARP_OPERATION;
    thread.site = site;
    thread.operation = operation;
    thread.mask = mask;
    thread.source_lane = source_lane;
    thread.value = value;
    Warp& warp = warps[threadIdx.x / 32];
    warp.waiting |= 1u << own_lane;
    if ((warp.waiting & mask) == mask) {
        Thread* lanes = &thread - own_lane;
        bool agreed = true;
        EACH_LANE(lane, mask) agreed &= lanes[lane].mask == mask;
        if (agreed) finish_warp_operation(warp, lanes, thread);
    }
    run_another();
    return thread.result;
}

void emu::check_launch_bounds(int most_threads, int) {
    if (int(blockDim.x) > most_threads)
        fault(CALL_SITE, "bad launch: %u threads, but __launch_bounds__ allows %d", blockDim.x,
              most_threads);
}

void emu::trap(const char* why) { fault(CALL_SITE, "%s", why); }
