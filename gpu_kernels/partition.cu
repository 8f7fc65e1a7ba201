// A stable partition of rows by one feature's bins, in two passes with the same grid.
//
// A warp owns `warp_rows` consecutive positions of `rows`, which is null for 0, 1, 2 and so on.
// `bins` is row-major with `width` columns. `lefts` has an entry per warp, and one for the total.

#include "common.cuh"

__device__ inline bool goes_left(i32 bin, i32 last_left, i32 exception) {
    return (bin <= last_left) != (bin == exception);
}

template <typename Bin>
__global__ void count_left(const Bin* __restrict__ bins, i64 width, i32 feature, i32 last_left,
                           i32 exception, const i32* __restrict__ rows, i64 n_rows, i64 warp_rows,
                           i32* lefts) {
    const i64 warp = thread_in_grid() / WARP;
    const i64 stop = min((warp + 1) * warp_rows, n_rows);
    i32 count = 0;
    for (i64 position = warp * warp_rows + lane_index(); position < stop; position += WARP) {
        const i32 row = rows ? rows[position] : position;
        count += goes_left(bins[row * width + feature], last_left, exception);
    }
    count = warp_sum(count);
    if (lane_index() == 0) lefts[warp] = count;
}

// Each block adds up the counts for itself, which is cheaper than launching a scan.
template <typename Bin>
__global__ void place_rows(const Bin* __restrict__ bins, i64 width, i32 feature, i32 last_left,
                           i32 exception, const i32* __restrict__ rows, i64 n_rows, i64 warp_rows,
                           i32* lefts, i32* __restrict__ ordered) {
    const i32 warp = thread_in_grid() / WARP, n_warps = threads_in_grid() / WARP;
    const i32 first_warp = warp - warp_in_block();
    i32 n_left = 0, lefts_before = 0;
    for (i32 other = threadIdx.x; other < n_warps; other += blockDim.x) {
        n_left += lefts[other];
        if (other < first_warp) lefts_before += lefts[other];
    }
    n_left = block_sum(n_left);
    lefts_before = block_sum(lefts_before);
    for (i32 other = first_warp; other < warp; ++other) lefts_before += lefts[other];
    if (thread_in_grid() == 0) lefts[n_warps] = n_left;

    for (i64 offset = 0; offset < warp_rows; offset += WARP) {
        const i64 position = warp * warp_rows + offset + lane_index();
        const bool present = position < n_rows;
        const i32 row = present && rows ? rows[position] : position;
        const bool left = present && goes_left(bins[row * width + feature], last_left, exception);
        const u32 left_lanes = __ballot_sync(ALL_LANES, left);
        const i32 rank = lefts_before + __popc(left_lanes & lanes_below());
        if (present) ordered[left ? rank : n_left + position - rank] = row;
        lefts_before += __popc(left_lanes);
    }
}
