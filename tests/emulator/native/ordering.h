// Whether an earlier access happens before the running thread's next one.
#pragma once

#include <unordered_map>

#include "scheduler.h"

// A point in one thread's life, with what it had synchronised with by then.
struct Moment {
    Stamp time, block_began, barrier_passed, warp_synced;
    int thread;

    bool follows(Stamp earlier) const {
        if (earlier < block_began) return false;
        const int other = thread_of(earlier);
        return earlier < barrier_passed || (other == thread && earlier < time) ||
               (other / 32 == thread / 32 && earlier < warp_synced);
    }
    Stamp stamp() const { return time | Stamp(thread) << SITE_BITS; }
};

static Moment this_moment() {
    now += TICK;
    return {now, block_began, barrier_passed, warps[threadIdx.x / 32].synced, int(threadIdx.x)};
}

// Blocks order their accesses by this chain, each link of it within one block:
//     access, fence, atomic on a word  ->  later atomic on that word, fence, access.
struct Observation {
    Moment moment;
    const std::vector<Moment>* signals;
};
static std::vector<Moment> fences;
static std::unordered_map<const void*, std::vector<Moment>> signals;  // atomics after a fence
static std::vector<Observation> observations;                         // atomics after a signal

static void forget_fences() {
    fences.clear();
    signals.clear();
    observations.clear();
}

void emu::fence() { fences.push_back(this_moment()); }

static void note_atomic(const void* address, bool writes) {
    if (fences.empty()) return;
    if (const auto found = signals.find(address); found != signals.end())
        observations.push_back({this_moment(), &found->second});
    if (writes && fences.back().time >= block_began) signals[address].push_back(this_moment());
}

static bool fence_between(Stamp earlier, const Moment& later) {
    if (earlier < later.block_began) return false;
    auto fence = std::partition_point(fences.begin(), fences.end(),
                                      [&](const Moment& moment) { return moment.time < earlier; });
    for (; fence != fences.end() && fence->time < later.time; ++fence)
        if (fence->follows(earlier) && later.follows(fence->stamp())) return true;
    return false;
}

static bool ordered_by_fences(Stamp earlier) {
    const Moment here = this_moment();
    for (auto seen = observations.rbegin(); seen != observations.rend(); ++seen) {
        if (seen->moment.time < block_began) break;
        if (!fence_between(seen->moment.stamp(), here)) continue;
        for (const Moment& signal : *seen->signals)
            if (signal.time < seen->moment.time && fence_between(earlier, signal)) return true;
    }
    return false;
}

// `since` is when the memory's history starts to matter: the launch, or for shared memory the block.
static inline bool ordered_by_barriers(Stamp earlier, Stamp since) {
    if (earlier < since) return true;
    if (earlier < block_began) return false;
    const unsigned other = thread_of(earlier), own = threadIdx.x;
    if (earlier < barrier_passed || other == own) return true;
    const Warp& warp = warps[own / 32];
    return other / 32 == own / 32 &&
           (earlier < warp.synced || earlier < warp.pair_synced[own % 32][other % 32]);
}
