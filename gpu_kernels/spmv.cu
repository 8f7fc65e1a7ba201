// A plain product of the adjacency matrix and a vector: spmv_pieces, then spmv_rows.
#include "spmv.cuh"

template <typename Offset, bool Weighted>
__global__ void __launch_bounds__(1024, 1)
spmv_pieces(const Offset* __restrict__ bin_starts, const Offset* __restrict__ binned_pieces,
            const Offset* __restrict__ piece_starts, const i32* __restrict__ source_slots,
            const double* __restrict__ weights, const double* __restrict__ vector, i32 n_hot,
            double* __restrict__ piece_sums) {
    sum_all_pieces<Weighted>(bin_starts, binned_pieces, piece_starts, source_slots, weights, vector,
                             n_hot, piece_sums);
}

// A thread owns a node.
template <typename Offset>
__global__ void spmv_rows(const Offset* __restrict__ first_piece, const double* __restrict__ piece_sums,
                          i32 n_nodes, double* __restrict__ product) {
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        product[node] = add_pieces(piece_sums, first_piece[node], first_piece[node + 1]);
    }
}
