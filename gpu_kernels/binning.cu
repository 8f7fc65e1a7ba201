// Map values to bins.

#include "common.cuh"

constexpr i32 TILE = WARP;

// A block owns a tile of 32 rows by 32 features at a time. It reads and writes the tile in the
// order of memory, and in between a warp searches one feature of it, so that its lanes descend the
// same tree and share its cache lines.
//
// `X` is row-major, or column-major if `by_column`; `binned` is row-major. `trees` is
// (n_features, tree_size), each stored level by level from index 1.
template <typename Value, typename Bin>
__global__ void find_bins(const Value* __restrict__ X, bool by_column, i64 n_rows, i32 n_features,
                          const double* __restrict__ trees, i32 tree_size, i32 missing_bin,
                          Bin* __restrict__ binned) {
    // The spare column puts a column's entries on different banks.
    __shared__ Value values[TILE][TILE + 1];
    __shared__ i32 found[TILE][TILE + 1];
    const i32 lane = lane_index(), n_warps = blockDim.x / WARP;
    const i64 tiles_across = (n_features + TILE - 1) / TILE;
    const i64 n_tiles = (n_rows + TILE - 1) / TILE * tiles_across;

    for (i64 tile = blockIdx.x; tile < n_tiles; tile += gridDim.x) {
        const i64 first_row = tile / tiles_across * TILE;
        const i64 first_feature = tile % tiles_across * TILE;
        const i32 height = min((i64)TILE, n_rows - first_row);
        const i32 width = min((i64)TILE, n_features - first_feature);

        for (i32 line = warp_in_block(); line < (by_column ? width : height); line += n_warps) {
            if (lane >= (by_column ? height : width)) continue;
            if (by_column) {
                values[lane][line] = X[(first_feature + line) * n_rows + first_row + lane];
            } else {
                values[line][lane] = X[(first_row + line) * n_features + first_feature + lane];
            }
        }
        __syncthreads();  // the tile is loaded, and the last one's bins are written out

        for (i32 column = warp_in_block(); column < width; column += n_warps) {
            if (lane >= height) continue;
            const double value = widen(values[lane][column]);
            const double* tree = trees + (first_feature + column) * tree_size;
            i32 node = 1;
            while (node < tree_size) node = 2 * node + (tree[node] < value);
            found[lane][column] = value == value ? node - tree_size : missing_bin;
        }
        __syncthreads();  // every bin is found, so the values may be overwritten

        for (i32 row = warp_in_block(); row < height; row += n_warps) {
            if (lane < width) {
                binned[(first_row + row) * n_features + first_feature + lane] = found[row][lane];
            }
        }
    }
}
