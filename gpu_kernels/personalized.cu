// One step of LANES personalised PageRanks side by side: personalized_pull, personalized_update.
//
// Every array has a row of LANES doubles for each node or piece, so half a warp reads one cache
// line for an edge. The rows are cut into spmv.cuh's pieces, and every sum has a fixed order.
#include "spmv.cuh"

constexpr i32 LANES = 16;

// A thread owns one lane of one piece, the longest pieces first. Null weights are all 1.
template <typename Offset>
__global__ void personalized_pull(const Offset* __restrict__ binned_pieces, i64 n_pieces,
                                  const Offset* __restrict__ piece_starts,
                                  const i32* __restrict__ source_slots, const double* __restrict__ weights,
                                  const double* __restrict__ shares, double* __restrict__ piece_sums) {
    const i32 lane = threadIdx.x % LANES;
    for (i64 item = thread_in_grid() / LANES; item < n_pieces; item += threads_in_grid() / LANES) {
        const i64 piece = binned_pieces[n_pieces - 1 - item], stop = piece_starts[piece + 1];
        double sum = 0;
#pragma unroll 4
        for (i64 edge = piece_starts[piece]; edge < stop; ++edge) {
            sum += shares[(i64)source_slots[edge] * LANES + lane] * (weights ? weights[edge] : 1.0);
        }
        piece_sums[piece * LANES + lane] = sum;
    }
}

// A thread owns one lane of one node. A warp leaves its part of each lane's residual, and then of
// each lane's dangling mass, in its row of warp_sums.
template <typename Offset>
__global__ void personalized_update(i32 n_nodes, double alpha, const double* __restrict__ jumps,
                                    const double* __restrict__ restarts,
                                    const Offset* __restrict__ first_piece,
                                    const double* __restrict__ piece_sums,
                                    const double* __restrict__ share_per_weight,
                                    const i32* __restrict__ slots, double* __restrict__ scores,
                                    double* __restrict__ next_shares, double* __restrict__ warp_sums) {
    const i32 lane = threadIdx.x % LANES;
    double residual = 0, dangling_mass = 0;
    for (i64 node = thread_in_grid() / LANES; node < n_nodes; node += threads_in_grid() / LANES) {
        const double inflow = add_pieces(piece_sums + lane, first_piece[node], first_piece[node + 1], LANES);
        const double score = alpha * inflow + jumps[lane] * restarts[node * LANES + lane];
        residual += fabs(score - scores[node * LANES + lane]);
        scores[node * LANES + lane] = score;
        next_shares[(i64)slots[node] * LANES + lane] = score * share_per_weight[node];
        if (share_per_weight[node] == 0) dangling_mass += score;
    }
    residual += __shfl_xor_sync(ALL_LANES, residual, LANES);
    dangling_mass += __shfl_xor_sync(ALL_LANES, dangling_mass, LANES);
    warp_sums[thread_in_grid()] = lane_index() < LANES ? residual : dangling_mass;
}
