// Expand a batch of CSR rows into the dense columns that the trees read.
#include "common.cuh"

__device__ inline double added(double a, double b) { return a + b; }

// Float32 addition would flush denormals to zero.
__device__ inline float added(float a, float b) {
    const double sum = widen(a) + widen(b);
    if (!(fabs(sum) < 0x1p-126)) return (float)sum;
    return __uint_as_float((u32)(fabs(sum) * 0x1p149) | (sum < 0 ? 0x80000000u : 0));
}

// A thread owns one row, so that repeated entries add up in their order. `dense` arrives full of
// what an absent entry stands for. `place` is a feature's column plus one, or 0 if no tree reads it.
template <typename Value>
__global__ void expand_rows(const i64* __restrict__ offsets, const i32* __restrict__ features,
                            const Value* __restrict__ values, i32 n_rows,
                            const i32* __restrict__ place, i32 n_columns, Value* dense) {
    for (i64 row = thread_in_grid(); row < n_rows; row += threads_in_grid()) {
        Value* cells = dense + row * n_columns;
        for (i64 entry = offsets[row]; entry < offsets[row + 1]; ++entry)
            if (const i32 column = place[features[entry]]) cells[column - 1] = 0;
        for (i64 entry = offsets[row]; entry < offsets[row + 1]; ++entry)
            if (const i32 column = place[features[entry]])
                cells[column - 1] = added(cells[column - 1], values[entry]);
    }
}
