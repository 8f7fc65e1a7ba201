// The best split of each feature of each node.

#include "splits.cuh"

// A block is one warp, and owns one feature of one node. `cells` holds node after node.
__global__ void best_splits(const i64* __restrict__ cells, i32 n_lanes,
                            const i64* __restrict__ offsets, i32 n_features, i32 missing_bin,
                            i64 min_rows, double min_hessian, double l2, double noise,
                            i64* __restrict__ records) {
    const i64 node = blockIdx.x / n_features, feature = blockIdx.x % n_features;
    const i64 start = node * offsets[n_features] + offsets[feature];
    search_feature(cells + start * n_lanes, n_lanes, offsets[feature + 1] - offsets[feature],
                   {missing_bin, min_rows, min_hessian, l2, noise}, node, feature,
                   reinterpret_cast<Split*>(records) + blockIdx.x);
}
