// Grow a tree leaf-wise without the host: it queues these two kernels in turn, once for each split.
//
// All that they need to know about the split in hand is in `progress`, so every launch has the same
// arguments. Split i makes nodes 2i + 1 and 2i + 2. The histogram of the smaller is built in slot
// i + 1 of `cells`, and the larger takes over its parent's slot.

#include "histogram.cuh"
#include "partition.cuh"
#include "splits.cuh"

// A tree begins with all zeros: a split that sends every row to the root, which is built in slot 0.
struct Progress {
    i32 n_splits, finished;
    i32 parent, parent_slot, left, right, smaller, larger;
    Rule rule;
};

constexpr double NO_SPLIT = -1;

// Move the parent's rows to its children in `leaves`, and build the smaller child's histogram.
//
// A warp owns runs of 32 rows. The runs are dealt to the blocks in turn, so that they share a leaf
// evenly even if the table is sorted. A block lists its rows of the smaller child in its own
// `list_size` entries of `lists`, in any order, and then adds them up.
template <typename Bin, bool Hessians>
__global__ void __launch_bounds__(MAX_BLOCK, 1)
route_rows(const Bin* __restrict__ bins, i32 row_quads, const i64* __restrict__ values,
           const u32* __restrict__ quads, i32 n_quads, const u32* __restrict__ starts,
           u32 total_bins, i32 n_folds, const i32* __restrict__ progress, i32* __restrict__ leaves,
           i64 n_rows, i32* lists, i64 list_size, i64* cells, i32 group_quads, i32 depth) {
    const Progress now = *reinterpret_cast<const Progress*>(progress);
    if (now.finished) return;
    __shared__ u32 n_listed;
    clear_shared(&n_listed, 1);
    i32* list = lists + blockIdx.x * list_size;
    const i64 first = ((i64)warp_in_block() * gridDim.x + blockIdx.x) * WARP + lane_index();
    for (i64 row = first; row < n_rows; row += threads_in_grid()) {
        if (leaves[row] != now.parent) continue;
        const i32 child = goes_left(bins, row_quads * QUAD, row, now.rule) ? now.left : now.right;
        leaves[row] = child;
        if (child == now.smaller) list[atomicAdd(&n_listed, 1u)] = row;
    }
    __syncthreads();  // the list is complete

    const Table<Bin> table = {bins, row_quads, values, quads, n_quads, starts, total_bins, n_folds};
    i64* slot = cells + (i64)now.n_splits * total_bins * (Hessians ? 4 : 2);
    add_in_block<Hessians>(table, list, n_listed, group_quads, depth, slot);
}

__device__ inline void subtract(i64* __restrict__ from, const i64* __restrict__ part, i32 size) {
#pragma unroll 8
    for (i32 word = lane_index(); word < size; word += WARP) from[word] -= part[word];
    __syncwarp();  // the search reads words that other lanes have written
}

// Whether every other block of the grid, each of one warp, has ended its work. Nothing waits.
__device__ inline bool is_last_block(u32* tickets) {
    const u32 last_ticket = gridDim.x * gridDim.y - 1;
    u32 ticket = 0;
    __syncwarp();  // this warp's work comes before its ticket
    if (lane_index() == 0) {
        __threadfence();
        ticket = atomicInc(tickets, last_ticket);  // which leaves 0 for the next launch
        __threadfence();
    }
    __syncwarp();  // and the other blocks' work comes before what any lane does next
    return __shfl_sync(ALL_LANES, ticket, 0) == last_ticket;
}

// In every lane, the first of `size` gains, `stride` doubles apart, that none exceeds.
__device__ inline i32 first_best(const double* gains, i32 size, i32 stride) {
    double top_gain = NO_SPLIT;
    i32 top = 0;
    for (i32 at = lane_index(); at < size; at += WARP) {
        const double gain = gains[(i64)at * stride];
        if (gain > top_gain) top_gain = gain, top = at;
    }
    keep_warp_best(top_gain, top);
    return top;
}

__device__ inline Progress begin_split(const Split& split, i32 number, i32 slot, i32 missing_bin) {
    const i32 left = 2 * number + 1, right = left + 1;
    const bool left_is_larger = 2 * split.left.count > split.total.count;
    const bool strays = (missing_bin > split.bin) == (bool)split.missing_left;
    return {number + 1, false, (i32)split.node, slot, left, right,
            left_is_larger ? right : left, left_is_larger ? left : right,
            {(i32)split.feature, (i32)split.bin, strays ? missing_bin : -1}};
}

// Find the best split of both children, and choose the leaf to split next.
//
// A block is one warp, and owns one feature of the smaller child (blockIdx.y is 0) or the larger.
// It writes to `by_feature`. The block that ends last enters both children in the node table:
// `by_node`, `priorities` and `slots`. It then appends the best leaf's split to `chosen`.
__global__ void choose_split(i64* cells, i32 n_lanes, const i64* __restrict__ offsets,
                             i32 missing_bin, i64 min_rows, double min_hessian, double l2,
                             double noise, double gradient_step, double step_ratio, i32* progress,
                             u32* tickets, i64* by_feature, i64* by_node, double* priorities,
                             i32* slots, i64* chosen) {
    Progress& state = *reinterpret_cast<Progress*>(progress);
    const Progress now = state;
    if (now.finished) return;
    const i32 feature = blockIdx.x, n_features = gridDim.x;
    const i32 n_bins = offsets[feature + 1] - offsets[feature];
    const i64 slot_size = offsets[n_features] * n_lanes;
    i64* smaller = cells + now.n_splits * slot_size + offsets[feature] * n_lanes;
    i64* larger = cells + now.parent_slot * slot_size + offsets[feature] * n_lanes;
    if (blockIdx.y && now.n_splits) subtract(larger, smaller, n_bins * n_lanes);
    Split* found = reinterpret_cast<Split*>(by_feature);
    search_feature(blockIdx.y ? larger : smaller, n_lanes, n_bins,
                   {missing_bin, min_rows, min_hessian, l2, noise},
                   blockIdx.y ? now.larger : now.smaller, feature,
                   found + blockIdx.y * n_features + feature);
    if (!is_last_block(tickets)) return;

    Split* best = reinterpret_cast<Split*>(by_node);
    for (i32 child = 0; child < 2; ++child, found += n_features) {
        const Split split = found[first_best(&found->gain, n_features, sizeof(Split) / 8)];
        if (lane_index() != 0) continue;
        best[split.node] = split;
        priorities[split.node] = split.gain ? split.gain * gradient_step * step_ratio : NO_SPLIT;
        slots[split.node] = child ? now.parent_slot : now.n_splits;
    }
    __syncwarp();  // both children are in the table
    const i32 node = first_best(priorities, 2 * now.n_splits + 1, 1);
    __syncwarp();  // and every lane has read it
    if (lane_index() != 0) return;
    if (priorities[node] == NO_SPLIT) {
        state.finished = true;
        return;
    }
    priorities[node] = NO_SPLIT;
    reinterpret_cast<Split*>(chosen)[now.n_splits] = best[node];
    state = begin_split(best[node], now.n_splits, slots[node], missing_bin);
}
