// Move the margins of one leaf's rows.

#include "common.cuh"

// A thread owns one row at a time. The rows are distinct, so no atomic is needed.
__global__ void add_to_margins(double* __restrict__ margins, const i32* __restrict__ rows,
                               i64 n_rows, double step) {
    for (i64 position = thread_in_grid(); position < n_rows; position += threads_in_grid()) {
        margins[rows[position]] += step;
    }
}
