// One power step of PageRank in float64: pagerank_pull, pagerank_update, pagerank_close.
//
// A node's share is its score over its outgoing weight. The incoming rows are cut into pieces, and
// the pieces binned by length, so that a leaf takes one lane and a hub as many warps as it needs.
// There are no floating-point atomics: every sum has a fixed order, so runs repeat bit for bit.
// Once the residual is below `tol` all three do nothing, so the host may queue steps ahead.
#include "common.cuh"

struct State {
    double sunk;  // the scores of the nodes with no way out, summed
    double residual;
    double steps;
};

__device__ inline bool converged(const double* state, double tol) {
    return reinterpret_cast<const State*>(state)->residual < tol;
}

// A group of 2^Bin lanes owns a piece; then on to the next shorter bin.
template <i32 Bin, typename Offset, typename Inflow>
__device__ inline void sum_pieces(const Offset* bin_starts, const Offset* binned_pieces,
                                  const Offset* piece_starts, Inflow inflow, double* piece_sums) {
    constexpr i32 WIDTH = 1 << Bin;
    const i64 stop = bin_starts[Bin + 1];
    for (i64 first = bin_starts[Bin] + (thread_in_grid() - lane_index()) / WIDTH; first < stop;
         first += threads_in_grid() / WIDTH) {
        const i64 place = first + lane_index() / WIDTH;
        const Offset piece = place < stop ? binned_pieces[place] : -1;
        double sum = 0;
        if (piece >= 0) {
            const Offset start = piece_starts[piece];
            const i32 length = (i32)(piece_starts[piece + 1] - start);
#pragma unroll 4
            for (i32 k = lane_index() % WIDTH; k < length; k += WIDTH) sum += inflow(start + k);
        }
        sum = warp_sum<WIDTH>(sum);
        if (piece >= 0 && lane_index() % WIDTH == 0) piece_sums[piece] = sum;
    }
    if constexpr (Bin > 0) {
        sum_pieces<Bin - 1>(bin_starts, binned_pieces, piece_starts, inflow, piece_sums);
    }
}

template <typename Offset, bool Weighted>
__global__ void __launch_bounds__(256)
pagerank_pull(const double* __restrict__ state, double tol, const Offset* __restrict__ bin_starts,
              const Offset* __restrict__ binned_pieces, const Offset* __restrict__ piece_starts,
              const i32* __restrict__ source_slots, const double* __restrict__ weights,
              const double* __restrict__ shares, double* __restrict__ piece_sums) {
    if (converged(state, tol)) return;
    const auto inflow = [&](Offset edge) {
        // Edges are read once, so they stream past the caches and leave those to the shares.
        const double share = shares[__ldcs(source_slots + edge)];
        return Weighted ? share * __ldcs(weights + edge) : share;
    };
    sum_pieces<5>(bin_starts, binned_pieces, piece_starts, inflow, piece_sums);
}

// A thread owns a node: its new score and share. A block leaves its part of the residual and of the
// sunk mass in block_sums. A null distribution is uniform.
template <typename Offset>
__global__ void pagerank_update(const double* __restrict__ state, double tol, i32 n_nodes, double alpha,
                                const double* __restrict__ teleport, const double* __restrict__ dangling,
                                const Offset* __restrict__ first_piece,
                                const double* __restrict__ piece_sums,
                                const double* __restrict__ share_per_weight,
                                const i32* __restrict__ slots, double* __restrict__ scores,
                                double* __restrict__ shares, double* __restrict__ block_sums) {
    if (converged(state, tol)) return;
    const double sunk = reinterpret_cast<const State*>(state)->sunk, uniform = 1.0 / n_nodes;
    double residual = 0, next_sunk = 0;
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        double inflow = 0;
        for (Offset piece = first_piece[node]; piece < first_piece[node + 1]; ++piece) {
            inflow += piece_sums[piece];
        }
        const double score = alpha * (inflow + sunk * (dangling ? dangling[node] : uniform)) +
                             (1 - alpha) * (teleport ? teleport[node] : uniform);
        residual += fabs(score - scores[node]);
        scores[node] = score;
        shares[slots[node]] = score * share_per_weight[node];
        if (share_per_weight[node] == 0) next_sunk += score;
    }
    residual = block_sum(residual);
    next_sunk = block_sum(next_sunk);
    if (threadIdx.x == 0) {
        block_sums[2 * blockIdx.x] = residual;
        block_sums[2 * blockIdx.x + 1] = next_sunk;
    }
}

// One block adds up the blocks' sums. block_sum's barriers also keep the write to the state behind
// every thread's read of it.
__global__ void pagerank_close(double* state, double tol, const double* block_sums, i32 n_blocks) {
    if (converged(state, tol)) return;
    double residual = 0, sunk = 0;
    for (i32 block = threadIdx.x; block < n_blocks; block += blockDim.x) {
        residual += block_sums[2 * block];
        sunk += block_sums[2 * block + 1];
    }
    residual = block_sum(residual);
    sunk = block_sum(sunk);
    State* next = reinterpret_cast<State*>(state);
    if (threadIdx.x == 0) *next = State{sunk, residual, next->steps + 1};
}

// Each node's total outgoing weight, once per graph. A warp owns a row.
template <typename Offset>
__global__ void pagerank_out_weights(const Offset* __restrict__ indptr, const double* __restrict__ weights,
                                     i32 n_nodes, double* __restrict__ totals) {
    for (i64 node = thread_in_grid() / WARP; node < n_nodes; node += threads_in_grid() / WARP) {
        double total = 0;
        for (i64 edge = (i64)indptr[node] + lane_index(); edge < indptr[node + 1]; edge += WARP) {
            total += weights[edge];
        }
        total = warp_sum(total);
        if (lane_index() == 0) totals[node] = total;
    }
}
