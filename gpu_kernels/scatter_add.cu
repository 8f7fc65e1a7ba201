// Sums per slot in fixed point, with a scale for each slot.
//
// A value is split into whole steps and fractions of a step, `radix` of which make one; `parts`
// holds the two sums of each slot. Every product here is by a power of two, so it is exact and a
// fused multiply-add changes nothing. Threads stride over the values, or over the slots.

#include "fixed_point.cuh"

// `radix` steps exceed every value whose exponent field is at most `exponent`.
__device__ inline double step_for(i32 exponent, double radix) {
    return __longlong_as_double((i64)max(exponent, 1) << 52) * (2 / radix);
}

// If Private, a block keeps its own slots in shared memory, and merges them at the end.
template <typename Value, bool Private>
__global__ void raise_exponents(const i32* __restrict__ index, const Value* __restrict__ values,
                                i64 n_rows, i32 size, i32* exponents) {
    i32* own = Private ? dynamic_shared<i32>() : exponents;
    if (Private) clear_shared(dynamic_shared<u32>(), size);
    for (i64 row = thread_in_grid(); row < n_rows; row += threads_in_grid()) {
        const i32 exponent = exponent_field(widen(values[row]));
        // A stale value only costs an atomic that was not needed.
        if (exponent > racy_load(&own[index[row]])) atomicMax(&own[index[row]], exponent);
    }
    if (Private) {
        __syncthreads();  // the block's slots are complete
        for (i32 slot = threadIdx.x; slot < size; slot += blockDim.x) {
            atomicMax(&exponents[slot], own[slot]);
        }
    }
}

// Private means the same here.
template <typename Value, bool Private>
__global__ void add_parts(const i32* __restrict__ index, const Value* __restrict__ values,
                          i64 n_rows, const i32* __restrict__ exponents, i32 size, double radix,
                          i64* parts) {
    u32* words = dynamic_shared<u32>();  // (2 parts, 2 words, size)
    if (Private) clear_shared(words, 4 * size);
    for (i64 row = thread_in_grid(); row < n_rows; row += threads_in_grid()) {
        const i64 slot = index[row];
        const double scaled = widen(values[row]) / step_for(exponents[slot], radix);
        const i64 whole = __double2ll_rn(scaled);
        const i64 fraction = __double2ll_rn((scaled - (double)whole) * radix);
        if (Private) {
            add_to_words(words + slot, size, whole);
            add_to_words(words + 2 * size + slot, size, fraction);
        } else {
            atomic_add(&parts[2 * slot], whole);
            atomic_add(&parts[2 * slot + 1], fraction);
        }
    }
    if (Private) {
        __syncthreads();  // the block's slots are complete
        for (i32 part = threadIdx.x; part < 2 * size; part += blockDim.x) {
            atomic_add(&parts[part], joined_words(words + part % 2 * 2 * size + part / 2, size));
        }
    }
}

__global__ void join_parts(const i64* __restrict__ parts, const i32* __restrict__ exponents,
                           i32 size, double radix, double* __restrict__ sums) {
    for (i64 slot = thread_in_grid(); slot < size; slot += threads_in_grid()) {
        const double steps = (double)parts[2 * slot] + (double)parts[2 * slot + 1] / radix;
        sums[slot] = steps * step_for(exponents[slot], radix);
    }
}
