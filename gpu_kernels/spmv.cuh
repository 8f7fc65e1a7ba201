// SpMV in float64: each node's weighted sum of a vector over its predecessors.
//
// The incoming rows are cut into pieces, and the pieces binned by length, so that a leaf takes one
// lane and a hub as many warps as it needs. One kernel sums the pieces, and the next adds up each
// node's. There are no floating-point atomics: every sum has a fixed order.
#include "common.cuh"

constexpr i32 EDGES_IN_FLIGHT = 8;  // loads that a lane starts before it waits for the first

template <bool Weighted>
struct Inflow {
    const i32* source_slots;
    const double* weights;
    const double* vector;
    const double* hot_entries;  // the first n_hot entries again, in shared memory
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
                // Edges are read once, so they stream past the caches and leave those to the vector.
                slots[k] = k * Width < length ? __ldcs(source_slots + first + k * Width) : -1;
            }
#pragma unroll
            for (i32 k = 0; k < EDGES_IN_FLIGHT; ++k) {
                terms[k] = slots[k] >= n_hot ? __ldg(vector + slots[k]) : 0;
            }
#pragma unroll
            for (i32 k = 0; k < EDGES_IN_FLIGHT; ++k) {
                if (slots[k] < 0) continue;
                const double entry = slots[k] < n_hot ? hot_entries[slots[k]] : terms[k];
                total += Weighted ? entry * __ldcs(weights + first + k * Width) : entry;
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

// The vector is ordered by falling out-degree. A block keeps the most read entries in shared memory,
// where a scattered read costs a fraction of one through the L1 cache. All threads must call.
template <bool Weighted, typename Offset>
__device__ inline void sum_all_pieces(const Offset* bin_starts, const Offset* binned_pieces,
                                      const Offset* piece_starts, const i32* source_slots,
                                      const double* weights, const double* vector, i32 n_hot,
                                      double* piece_sums) {
    double* hot_entries = dynamic_shared<double>();
    for (i32 slot = threadIdx.x; slot < n_hot; slot += blockDim.x) hot_entries[slot] = vector[slot];
    __syncthreads();  // the hot entries are in place
    const Inflow<Weighted> inflow{source_slots, weights, vector, hot_entries, n_hot};
    sum_pieces<5>(bin_starts, binned_pieces, piece_starts, inflow, piece_sums);
}

// The total of a node's pieces, whose sums lie `stride` apart.
template <typename Offset>
__device__ inline double add_pieces(const double* piece_sums, Offset start, Offset stop, i64 stride = 1) {
    double total = 0;
    for (Offset piece = start; piece < stop; ++piece) total += piece_sums[piece * stride];
    return total;
}
