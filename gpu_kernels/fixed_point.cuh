// Helpers for sums in 64-bit fixed point.

#include "common.cuh"

// The 11 exponent bits of a double.
__device__ inline i32 exponent_field(double value) {
    return (i32)(__double_as_longlong(value) >> 52) & 0x7ff;
}

// Shared memory has native atomics only for 32 bits, so a 64-bit sum is kept as two words,
// `spacing` apart. The thread whose addition wraps the low word takes the carry to the high one.
__device__ inline void add_to_words(u32* low, i32 spacing, i64 value) {
    const u32 low_part = (u32)value;
    const u32 carry = atomicAdd(low, low_part) > ~low_part;
    atomicAdd(low + spacing, (u32)((u64)value >> 32) + carry);
}

__device__ inline i64 joined_words(const u32* low, i32 spacing) {
    return (i64)((u64)low[spacing] << 32 | low[0]);
}

// All threads must call.
__device__ inline void clear_shared(u32* words, i32 size) {
    for (i32 word = threadIdx.x; word < size; word += blockDim.x) words[word] = 0;
    __syncthreads();  // nobody adds to a word that is still to be cleared
}
