// A whole search inside one block, so that a launch runs a source on each block and no level costs
// a launch. All threads of the block must call each function.
#include "lengths.cuh"

constexpr i32 SOLO_ROW = 16;  // a longer row is shared by a warp

template <typename Offset>
struct Rows {
    const Offset* indptr;
    const i32* indices;
    const double* weights;  // null if every edge has length 1

    __device__ double length(i64 entry) const { return weights ? weights[entry] : 1.0; }

    // For each listed node, call finish(node, the sum of term(node, entry) over its row). A null list
    // holds every node. A thread owns a node, and neighbours in the list go to different warps, as
    // hubs tend to be listed together. The order of a sum depends on its row alone.
    template <typename Term, typename Finish>
    __device__ void sum_rows(const i32* list, i32 count, Term term, Finish finish) const {
        for (i64 first = warp_in_block(); first < count; first += blockDim.x) {
            const i64 item = first + lane_index() * (blockDim.x / WARP);
            const i32 node = item < count ? (list ? list[item] : (i32)item) : -1;
            const i64 start = node == -1 ? 0 : indptr[node], stop = node == -1 ? 0 : indptr[node + 1];
            const bool is_long = stop - start > SOLO_ROW;
            double sum = 0;
            for (i64 entry = start; entry < stop && !is_long; ++entry) sum += term(node, entry);
            for (u32 owners = __ballot_sync(ALL_LANES, is_long); owners; owners &= owners - 1) {
                const i32 owner = __ffs(owners) - 1, row_node = __shfl_sync(ALL_LANES, node, owner);
                const i64 row_start = __shfl_sync(ALL_LANES, start, owner);
                const i64 row_stop = __shfl_sync(ALL_LANES, stop, owner);
                double part = 0;
#pragma unroll 4
                for (i64 entry = row_start + lane_index(); entry < row_stop; entry += WARP) {
                    part += term(row_node, entry);
                }
                part = warp_sum(part);
                if (lane_index() == owner) sum = part;
            }
            __syncwarp();  // finish may overwrite what the other lanes' terms read
            if (node != -1) finish(node, sum);
        }
    }

    template <typename Visit>
    __device__ void visit_rows(const i32* list, i32 count, Visit visit) const {
        sum_rows(list, count, [&](i32 node, i64 entry) { return visit(node, entry), 0.0; },
                 [](i32, double) {});
    }
};

// The near-far method, as in shortest_paths.cu. `scratch` has 4 * n_nodes words.
template <typename Offset>
__device__ inline void find_distances(const Rows<Offset>& rows, i32 n_nodes, i32 source, double width,
                                      i32* scratch, double* distance) {
    i32 *waiting = scratch, *next = waiting + n_nodes, *near = next + n_nodes, *is_waiting = near + n_nodes;
    __shared__ i32 n_near, n_next;
    __shared__ double nearest;
    for (i64 node = threadIdx.x; node < n_nodes; node += blockDim.x) {
        distance[node] = node == source ? 0 : infinity();
        is_waiting[node] = 0;
    }
    if (threadIdx.x == 0) waiting[0] = source;
    double threshold = 0;
    for (i32 n_waiting = 1; n_waiting != 0;) {
        if (threadIdx.x == 0) n_near = n_next = 0, nearest = infinity();
        __syncthreads();  // the round's lists are empty
        for (i64 item = threadIdx.x; item < n_waiting; item += blockDim.x) {
            const i32 node = waiting[item];
            if (distance[node] <= threshold) {
                near[atomicAdd(&n_near, 1)] = node;
                is_waiting[node] = 0;
            } else {
                next[atomicAdd(&n_next, 1)] = node;
                lower(&nearest, distance[node]);
            }
        }
        __syncthreads();  // the near nodes are listed
        rows.visit_rows(near, n_near, [&](i32 node, i64 entry) {
            // If the node improves meanwhile, it waits again, so either distance will do.
            const double offered = racy_load(distance + node) + rows.length(entry);
            const i32 other = rows.indices[entry];
            if (!lower(distance + other, offered)) return;
            lower(&nearest, offered);
            if (!atomicExch(is_waiting + other, 1)) next[atomicAdd(&n_next, 1)] = other;
        });
        __syncthreads();  // the next round's nodes are listed
        width = next_width(width, (double)n_near / blockDim.x, n_near != n_waiting);
        threshold = nearest + width;
        n_waiting = n_next;
        i32* const emptied = waiting;
        waiting = next, next = emptied;
        __syncthreads();  // all have read the counts
    }
}
