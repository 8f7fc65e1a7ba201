// Choose a scale for gradients and hessians, and round them to it.

#include "fixed_point.cuh"

constexpr i32 N_EXPONENTS = 2048;

// A block counts its share of the values in shared memory, then adds its table to `counts`.
template <typename Value>
__global__ void count_exponents(const Value* __restrict__ values, i64 n_rows, i64* counts) {
    __shared__ u32 table[N_EXPONENTS];
    clear_shared(table, N_EXPONENTS);
    for (i64 row = thread_in_grid(); row < n_rows; row += threads_in_grid()) {
        atomicAdd(&table[exponent_field(widen(values[row]))], 1u);
    }
    __syncthreads();  // the table is complete
    for (i32 exponent = threadIdx.x; exponent < N_EXPONENTS; exponent += blockDim.x) {
        if (table[exponent]) atomic_add(&counts[exponent], table[exponent]);
    }
}

// A thread rounds one row to whole steps, ties to even. Steps are powers of two, so the division
// is exact. `hessians` may be null; otherwise the two are interleaved in `values`.
template <typename Value>
__global__ void quantise(const Value* __restrict__ gradients, const Value* __restrict__ hessians,
                         i64 n_rows, double gradient_step, double hessian_step,
                         i64* __restrict__ values) {
    for (i64 row = thread_in_grid(); row < n_rows; row += threads_in_grid()) {
        values[hessians ? 2 * row : row] = __double2ll_rn(widen(gradients[row]) / gradient_step);
        if (hessians) values[2 * row + 1] = __double2ll_rn(widen(hessians[row]) / hessian_step);
    }
}
