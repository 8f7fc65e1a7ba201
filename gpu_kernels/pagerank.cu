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

constexpr i32 EDGES_IN_FLIGHT = 8;  // loads that a lane starts before it waits for the first

template <bool Weighted>
struct Inflow {
    const i32* source_slots;
    const double* weights;
    const double* shares;
    const double* hot_shares;  // the first n_hot shares again, in shared memory
    i32 n_hot;

    // The sum over every Width-th edge from `first`, among the next `length`.
    template <i32 Width>
    __device__ double sum(i64 first, i32 length) const {
        double total = 0;
#pragma unroll 1
        for (; length > 0; first += EDGES_IN_FLIGHT * Width, length -= EDGES_IN_FLIGHT * Width) {
            i32 slots[EDGES_IN_FLIGHT];
            double terms[EDGES_IN_FLIGHT];
#pragma unroll
            for (i32 k = 0; k < EDGES_IN_FLIGHT; ++k) {
                // Edges are read once, so they stream past the caches and leave those to the shares.
                slots[k] = k * Width < length ? __ldcs(source_slots + first + k * Width) : -1;
            }
#pragma unroll
            for (i32 k = 0; k < EDGES_IN_FLIGHT; ++k) {
                terms[k] = slots[k] >= n_hot ? __ldg(shares + slots[k]) : 0;
            }
#pragma unroll
            for (i32 k = 0; k < EDGES_IN_FLIGHT; ++k) {
                if (slots[k] < 0) continue;
                const double share = slots[k] < n_hot ? hot_shares[slots[k]] : terms[k];
                total += Weighted ? share * __ldcs(weights + first + k * Width) : share;
            }
        }
        return total;
    }
};

// A group of 2^Bin lanes owns a piece; then on to the next shorter bin.
template <i32 Bin, typename Offset, bool Weighted>
__device__ inline void sum_pieces(const Offset* bin_starts, const Offset* binned_pieces,
                                  const Offset* piece_starts, const Inflow<Weighted>& inflow,
                                  double* piece_sums) {
    constexpr i32 WIDTH = 1 << Bin;
    const i32 member = lane_index() % WIDTH;
    const i64 first = bin_starts[Bin], n_lanes = (bin_starts[Bin + 1] - first) * WIDTH;
    for (i64 item = thread_in_grid(); warp_has_item(item, n_lanes); item += threads_in_grid()) {
        const Offset piece = item < n_lanes ? binned_pieces[first + (u64)item / WIDTH] : -1;
        double sum = 0;
        if (piece >= 0) {
            const i64 edge = (i64)piece_starts[piece] + member;
            sum = inflow.template sum<WIDTH>(edge, (i32)(piece_starts[piece + 1] - edge));
        }
        sum = warp_sum<WIDTH>(sum);
        if (piece >= 0 && member == 0) piece_sums[piece] = sum;
    }
    if constexpr (Bin > 0) {
        sum_pieces<Bin - 1>(bin_starts, binned_pieces, piece_starts, inflow, piece_sums);
    }
}

// Shares are ordered by falling out-degree. A block keeps the most read ones in shared memory,
// where a scattered read costs a fraction of one through the L1 cache.
template <typename Offset, bool Weighted>
__global__ void __launch_bounds__(1024, 1)
pagerank_pull(const double* __restrict__ state, double tol, const Offset* __restrict__ bin_starts,
              const Offset* __restrict__ binned_pieces, const Offset* __restrict__ piece_starts,
              const i32* __restrict__ source_slots, const double* __restrict__ weights,
              const double* __restrict__ shares, i32 n_hot, double* __restrict__ piece_sums) {
    if (converged(state, tol)) return;
    double* hot_shares = dynamic_shared<double>();
    for (i32 slot = threadIdx.x; slot < n_hot; slot += blockDim.x) hot_shares[slot] = shares[slot];
    __syncthreads();  // the hot shares are in place
    const Inflow<Weighted> inflow{source_slots, weights, shares, hot_shares, n_hot};
    sum_pieces<5>(bin_starts, binned_pieces, piece_starts, inflow, piece_sums);
}

// A thread owns a node: its new score and share. A block leaves its part of the residual and of the
// sunk mass in block_sums. A null distribution is uniform.
template <typename Offset>
__global__ void __launch_bounds__(256, 4)
pagerank_update(const double* __restrict__ state, double tol, i32 n_nodes, double alpha,
                const double* __restrict__ teleport, const double* __restrict__ dangling,
                const Offset* __restrict__ first_piece, const double* __restrict__ piece_sums,
                const double* __restrict__ share_per_weight, const i32* __restrict__ slots,
                double* __restrict__ scores, double* __restrict__ shares,
                double* __restrict__ block_sums) {
    if (converged(state, tol)) return;
    const double sunk = reinterpret_cast<const State*>(state)->sunk, uniform = 1.0 / n_nodes;
    double residual = 0, next_sunk = 0;
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        // All that the node alone addresses is loaded first, so that the waits overlap.
        const Offset start = first_piece[node], stop = first_piece[node + 1];
        const double previous = scores[node], per_weight = share_per_weight[node];
        const double jumps = alpha * sunk * (dangling ? dangling[node] : uniform) +
                             (1 - alpha) * (teleport ? teleport[node] : uniform);
        const i32 slot = slots[node];
        double inflow = 0;
        for (Offset piece = start; piece < stop; ++piece) inflow += piece_sums[piece];
        const double score = alpha * inflow + jumps;
        residual += fabs(score - previous);
        scores[node] = score;
        shares[slot] = score * per_weight;
        if (per_weight == 0) next_sunk += score;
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
