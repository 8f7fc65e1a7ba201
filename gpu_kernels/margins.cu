// Move each row's margin by its leaf's value.

#include "common.cuh"

// A thread owns one row at a time.
__global__ void add_to_margins(double* __restrict__ margins, const i32* __restrict__ leaves,
                               i64 n_rows, const double* __restrict__ values) {
    for (i64 row = thread_in_grid(); row < n_rows; row += threads_in_grid()) {
        margins[row] += values[leaves[row]];
    }
}
