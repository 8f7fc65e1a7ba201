// A statistic of each node's neighbours' values, leaving out NaN.
// A warp owns a node, and takes its columns eight at a time. A lane owns one column of every fourth
// neighbour, so that eight lanes read one piece of a row, and the four shares add in a fixed order.
#include "common.cuh"

constexpr i32 COLUMNS = 8;

// With a `sign`, the extreme in that direction; else the sum, or if `divide` the mean.
// `weights` may be null.
template <typename Offset>
__global__ void neighbors_aggregate(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                                    const double* __restrict__ weights, i64 n_nodes, i64 width,
                                    const double* __restrict__ values, double sign, bool divide,
                                    double* __restrict__ found) {
    const double missing = __longlong_as_double(0x7ff8000000000000ll);
    const i32 part = lane_index() / COLUMNS;
    for (i64 node = thread_in_grid() / WARP; node < n_nodes; node += threads_in_grid() / WARP) {
        for (i64 tile = 0; tile != (width + COLUMNS - 1) / COLUMNS; ++tile) {
            const i64 column = tile * COLUMNS + lane_index() % COLUMNS;
            const bool exists = column < width;
            double total = sign != 0 ? missing : 0, share = 0;
            for (i64 entry = (i64)indptr[node] + part; exists && entry < indptr[node + 1]; entry += WARP / COLUMNS) {
                const double x = values[indices[entry] * width + column], weight = weights ? weights[entry] : 1;
                if (isnan(x)) continue;
                total = sign != 0 ? fmax(total, sign * x) : total + weight * x;
                share += weight;
            }
            for (i32 step = COLUMNS; step != WARP; step *= 2) {
                const double other = __shfl_xor_sync(ALL_LANES, total, step);
                total = sign != 0 ? fmax(total, other) : total + other;
                share += __shfl_xor_sync(ALL_LANES, share, step);
            }
            if (exists && part == 0) found[node * width + column] = sign != 0 ? sign * total : divide ? total / share : total;
        }
    }
}
