// A stable partition of each node's rows by one feature's bins, in two passes with the same grid.
//
// A node has whole blocks to itself. Its warp number `warp` owns `warp_rows` consecutive positions
// of its `rows`, which is null for 0, 1, 2 and so on. `lefts` has an entry for each warp.

#include "partition.cuh"

template <typename Bin>
__device__ inline void count_warp(const Bin* bins, i64 width, Rule rule, const i32* rows,
                                  i64 n_rows, i64 warp_rows, i64 warp, i32* lefts) {
    const i64 stop = min((warp + 1) * warp_rows, n_rows);
    i32 count = 0;
    for (i64 position = warp * warp_rows + lane_index(); position < stop; position += WARP) {
        const i32 row = rows ? rows[position] : position;
        count += goes_left(bins, width, row, rule);
    }
    count = warp_sum(count);
    if (lane_index() == 0) lefts[warp] = count;
}

// Each block adds up the counts for itself, which is cheaper than launching a scan.
template <typename Bin>
__device__ inline void place_warp(const Bin* bins, i64 width, Rule rule, const i32* rows,
                                  i64 n_rows, i64 warp_rows, i32 warp, i32 n_warps,
                                  const i32* lefts, i32* total_left, i32* ordered) {
    const i32 first_warp = warp - warp_in_block();
    i32 n_left = 0, lefts_before = 0;
    for (i32 other = threadIdx.x; other < n_warps; other += blockDim.x) {
        n_left += lefts[other];
        if (other < first_warp) lefts_before += lefts[other];
    }
    n_left = block_sum(n_left);
    lefts_before = block_sum(lefts_before);
    for (i32 other = first_warp; other < warp; ++other) lefts_before += lefts[other];
    if (warp == 0 && lane_index() == 0) *total_left = n_left;

    for (i64 offset = 0; offset < warp_rows; offset += WARP) {
        const i64 position = warp * warp_rows + offset + lane_index();
        const bool present = position < n_rows;
        const i32 row = present && rows ? rows[position] : position;
        const bool left = present && goes_left(bins, width, row, rule);
        const u32 left_lanes = __ballot_sync(ALL_LANES, left);
        const i32 rank = lefts_before + __popc(left_lanes & lanes_below());
        if (present) ordered[left ? rank : n_left + position - rank] = row;
        lefts_before += __popc(left_lanes);
    }
}

// One node, which has the whole grid.
template <typename Bin>
__global__ void count_left(const Bin* __restrict__ bins, i64 width, i32 feature, i32 last_left,
                           i32 exception, const i32* __restrict__ rows, i64 n_rows, i64 warp_rows,
                           i32* lefts) {
    count_warp(bins, width, {feature, last_left, exception}, rows, n_rows, warp_rows,
               thread_in_grid() / WARP, lefts);
}

template <typename Bin>
__global__ void place_rows(const Bin* __restrict__ bins, i64 width, i32 feature, i32 last_left,
                           i32 exception, const i32* __restrict__ rows, i64 n_rows, i64 warp_rows,
                           i32* lefts, i32* totals, i32* __restrict__ ordered) {
    place_warp(bins, width, {feature, last_left, exception}, rows, n_rows, warp_rows,
               thread_in_grid() / WARP, threads_in_grid() / WARP, lefts, totals, ordered);
}

// Many nodes, whose rows lie one after another. `nodes` describes each block's node.
struct Node {
    i64 number, start, n_rows, first_warp, n_warps, feature, last_left, exception;

    __device__ Rule rule() const { return {(i32)feature, (i32)last_left, (i32)exception}; }
};

template <typename Bin>
__global__ void count_left_many(const Bin* __restrict__ bins, i64 width,
                                const i64* __restrict__ nodes, const i32* __restrict__ rows,
                                i64 warp_rows, i32* lefts) {
    const Node node = reinterpret_cast<const Node*>(nodes)[blockIdx.x];
    count_warp(bins, width, node.rule(), rows + node.start, node.n_rows, warp_rows,
               thread_in_grid() / WARP - node.first_warp, lefts + node.first_warp);
}

template <typename Bin>
__global__ void place_rows_many(const Bin* __restrict__ bins, i64 width,
                                const i64* __restrict__ nodes, const i32* __restrict__ rows,
                                i64 warp_rows, i32* lefts, i32* totals, i32* __restrict__ ordered) {
    const Node node = reinterpret_cast<const Node*>(nodes)[blockIdx.x];
    place_warp(bins, width, node.rule(), rows + node.start, node.n_rows, warp_rows,
               thread_in_grid() / WARP - node.first_warp, node.n_warps, lefts + node.first_warp,
               totals + node.number, ordered + node.start);
}

// Both passes in one launch, for nodes of one block each. Larger nodes would have a block wait for
// the counts of others, which only the end of a launch makes safe.
template <typename Bin>
__global__ void __launch_bounds__(1024)
partition_small_nodes(const Bin* __restrict__ bins, i64 width, const i64* __restrict__ nodes,
                      const i32* __restrict__ rows, i64 warp_rows, i32* totals,
                      i32* __restrict__ ordered) {
    __shared__ i32 lefts[WARP];
    const Node node = reinterpret_cast<const Node*>(nodes)[blockIdx.x];
    count_warp(bins, width, node.rule(), rows + node.start, node.n_rows, warp_rows, warp_in_block(),
               lefts);
    __syncthreads();  // every warp's count is written
    place_warp(bins, width, node.rule(), rows + node.start, node.n_rows, warp_rows, warp_in_block(),
               node.n_warps, lefts, totals + node.number, ordered + node.start);
}
