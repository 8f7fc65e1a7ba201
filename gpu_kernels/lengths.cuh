// Distances by weight. They are never negative, so they are ordered as their bits are.
#include "common.cuh"

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

// Lower a distance that other threads may be lowering too. True if this call did.
__device__ inline bool lower(double* distance, double offered) {
    if (!(offered < racy_load(distance))) return false;  // a filter that saves most atomics
    const u64 bits = __double_as_longlong(offered);
    return atomicMin(reinterpret_cast<u64*>(distance), bits) > bits;
}

// How far beyond the nearest waiting node the next round looks. It widens while rounds leave both
// threads idle and nodes waiting, and narrows when they are so large that work would be redone.
__device__ inline double next_width(double width, double share_of_enough, bool left_some_waiting) {
    if (share_of_enough > 8.0) return width / 2;
    return share_of_enough < 1.0 && left_some_waiting ? width * 2 : width;
}
