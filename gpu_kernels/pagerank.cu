// One power step of PageRank in float64: pagerank_pull, then pagerank_update.
//
// A node's share is its score over its outgoing weight, and the step is an SpMV of the shares. Once
// the residual is below `tol` both kernels do nothing, so the host may queue steps ahead.
#include "last_block.cuh"
#include "spmv.cuh"

struct State {
    double dangling_mass;  // the scores of the nodes with no way out, summed
    double residual;
    double steps;
    u32 finished_blocks;
};

__device__ inline bool converged(const double* state, double tol) {
    return reinterpret_cast<const State*>(state)->residual < tol;
}

template <typename Offset, bool Weighted>
__global__ void __launch_bounds__(1024, 1)
pagerank_pull(const double* __restrict__ state, double tol, const Offset* __restrict__ bin_starts,
              const Offset* __restrict__ binned_pieces, const Offset* __restrict__ piece_starts,
              const i32* __restrict__ source_slots, const double* __restrict__ weights,
              const double* __restrict__ shares, i32 n_hot, double* __restrict__ piece_sums) {
    if (converged(state, tol)) return;
    sum_all_pieces<Weighted>(bin_starts, binned_pieces, piece_starts, source_slots, weights, shares,
                             n_hot, piece_sums);
}

// One block adds up the blocks' sums.
__device__ inline void close_step(State* state, const double* block_sums) {
    double residual = 0, dangling_mass = 0;
    for (i32 block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
        residual += block_sums[2 * block];
        dangling_mass += block_sums[2 * block + 1];
    }
    residual = block_sum(residual);
    dangling_mass = block_sum(dangling_mass);
    if (threadIdx.x != 0) return;
    state->dangling_mass = dangling_mass;
    state->residual = residual;
    state->steps += 1;
}

// A thread owns a node: its new score and share. A block leaves its part of the residual and of the
// dangling mass in block_sums, and the last one closes the step. A null distribution is uniform.
template <typename Offset>
__global__ void __launch_bounds__(256, 4)
pagerank_update(double* state, double tol, i32 n_nodes, double alpha,
                const double* __restrict__ teleport, const double* __restrict__ dangling,
                const Offset* __restrict__ first_piece, const double* __restrict__ piece_sums,
                const double* __restrict__ share_per_weight, const i32* __restrict__ slots,
                double* __restrict__ scores, double* __restrict__ shares,
                double* block_sums) {
    if (converged(state, tol)) return;
    const double dangling_mass = reinterpret_cast<const State*>(state)->dangling_mass;
    const double uniform = 1.0 / n_nodes;
    double residual = 0, next_mass = 0;
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        // All that the node alone addresses is loaded first, so that the waits overlap.
        const Offset start = first_piece[node], stop = first_piece[node + 1];
        const double previous = scores[node], per_weight = share_per_weight[node];
        const double jumps = alpha * dangling_mass * (dangling ? dangling[node] : uniform) +
                             (1 - alpha) * (teleport ? teleport[node] : uniform);
        const i32 slot = slots[node];
        const double score = alpha * add_pieces(piece_sums, start, stop) + jumps;
        residual += fabs(score - previous);
        scores[node] = score;
        shares[slot] = score * per_weight;
        if (per_weight == 0) next_mass += score;
    }
    residual = block_sum(residual);
    next_mass = block_sum(next_mass);
    if (threadIdx.x == 0) {
        block_sums[2 * blockIdx.x] = residual;
        block_sums[2 * blockIdx.x + 1] = next_mass;
    }
    State* next = reinterpret_cast<State*>(state);
    if (is_last_block(&next->finished_blocks)) close_step(next, block_sums);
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
