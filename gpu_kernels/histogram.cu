// Gradient histograms of one node, or of many. histogram.cuh explains the arguments.

#include "histogram.cuh"

// The whole grid shares one node's rows, and adds them straight to `cells`.
template <typename Bin, bool Hessians>
__global__ void histogram_global(const Bin* __restrict__ bins, i32 row_quads,
                                 const i64* __restrict__ values, const u32* __restrict__ quads,
                                 i32 n_quads, const u32* __restrict__ starts, u32 total_bins,
                                 i32 n_folds, const i32* __restrict__ rows, i64 n_rows, i64* cells) {
    const Table<Bin> table = {bins, row_quads, values, quads, n_quads, starts, total_bins, n_folds};
    add_directly<Hessians>(table, rows, n_rows, thread_in_grid(), threads_in_grid(), cells);
}

// A block owns a share of one node's rows, and the group of quads that blockIdx.y names.
template <typename Bin, bool Hessians>
__global__ void __launch_bounds__(MAX_BLOCK)
histogram_shared(const Bin* __restrict__ bins, i32 row_quads, const i64* __restrict__ values,
                 const u32* __restrict__ quads, i32 n_quads, const u32* __restrict__ starts,
                 u32 total_bins, i32 n_folds, const i32* __restrict__ rows, i64 n_rows, i64* cells,
                 i32 group_quads, i32 depth) {
    const Table<Bin> table = {bins, row_quads, values, quads, n_quads, starts, total_bins, n_folds};
    add_privately<Hessians>(table, rows, n_rows, thread_in_grid(), threads_in_grid(),
                            blockIdx.y * group_quads, group_quads, depth, cells);
}

struct Piece {
    i64 node, start, stop;
};

// A block owns one piece: some of one node's rows. `rows` and `cells` hold node after node.
template <typename Bin, bool Hessians>
__global__ void __launch_bounds__(MAX_BLOCK, 1)
histogram_many(const Bin* __restrict__ bins, i32 row_quads, const i64* __restrict__ values,
               const u32* __restrict__ quads, i32 n_quads, const u32* __restrict__ starts,
               u32 total_bins, i32 n_folds, const i32* __restrict__ rows,
               const i64* __restrict__ pieces, i64* cells, i32 group_quads, i32 depth) {
    const Table<Bin> table = {bins, row_quads, values, quads, n_quads, starts, total_bins, n_folds};
    const auto [node, start, stop] = reinterpret_cast<const Piece*>(pieces)[blockIdx.x];
    i64* own = cells + node * total_bins * n_folds * (Hessians ? 4 : 2);
    add_in_block<Hessians>(table, rows + start, stop - start, group_quads, depth, own);
}
