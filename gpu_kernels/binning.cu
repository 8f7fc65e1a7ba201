// Map values to bins.

#include "common.cuh"

// A warp owns one feature of 32 consecutive rows, so that its lanes descend the same search tree
// and share its cache lines; neighbouring warps take the next features of the same rows.
// `trees` is (n_features, tree_size), each stored level by level from index 1. `binned` is
// row-major, and the strides of `X` count values.
template <typename Value, typename Bin>
__global__ void find_bins(const Value* __restrict__ X, i64 row_stride, i64 feature_stride,
                          i64 n_rows, i32 n_features, const double* __restrict__ trees,
                          i32 tree_size, i32 missing_bin, Bin* __restrict__ binned) {
    for (i64 warp = thread_in_grid() / WARP;; warp += threads_in_grid() / WARP) {
        const i64 row = warp / n_features * WARP + lane_index(), feature = warp % n_features;
        if (row >= n_rows) return;
        const double value = widen(X[row * row_stride + feature * feature_stride]);
        const double* tree = trees + feature * tree_size;
        i32 node = 1;
        while (node < tree_size) node = 2 * node + (tree[node] < value);
        binned[row * n_features + feature] = value == value ? node - tree_size : missing_bin;
    }
}
