// A whole search inside one block, so that a launch runs a source on each block and no level costs
// a launch. A search that has used up its launch's steps saves its place, and the next launch goes
// on from there. All threads of the block must call each function.
#include "lengths.cuh"

constexpr i32 SOLO_ROW = 16;        // a longer row is shared by a warp
constexpr i32 ROWS_PER_THREAD = 8;  // between two chances to pause

// Where a block's search stands between launches. It starts as zeros.
enum Stage { NEW, DONE, RELAXING, FIRST_OTHER_STAGE };
struct Progress {
    i32 stage, cursor;
    i32 n_waiting, n_near, n_next, side;   // of find_distances
    i32 start, stop, n_ordered, n_rounds;  // of betweenness
    double width, nearest;
};

// What is left of a launch.
struct Pace {
    i32 steps_left;  // this thread's; a step is about one wait for memory
    i32 cursor;      // how far the list in hand has been taken
    bool is_spent;   // whether any thread had run out at the last barrier
};

template <typename Offset>
struct Rows {
    const Offset* indptr;
    const i32* indices;
    const double* weights;  // null if every edge has length 1

    __device__ double length(i64 entry) const { return weights ? weights[entry] : 1.0; }

    // For each listed node, call finish(node, the sum of term(node, entry) over its row). A null list
    // holds every node. False if it paused; if true, it has ended with a barrier.
    template <typename Term, typename Finish>
    __device__ bool sum_rows(const i32* list, i32 count, Pace& pace, Term term, Finish finish) const {
        do {
            if (pace.is_spent) return false;
            const i32 end = min((i64)count, (i64)pace.cursor + ROWS_PER_THREAD * blockDim.x);
            sum_slice(list, end, pace, term, finish);
            pace.cursor = end == count ? 0 : end;
            pace.is_spent = __syncthreads_or(pace.steps_left <= 0);  // the slice is complete
        } while (pace.cursor);
        return true;
    }

    // A thread owns a node, and neighbours in the list go to different warps, as hubs tend to be
    // listed together. The order of a sum depends on its row alone.
    template <typename Term, typename Finish>
    __device__ void sum_slice(const i32* list, i32 count, Pace& pace, Term term, Finish finish) const {
        for (i64 first = (i64)pace.cursor + warp_in_block(); first < count; first += blockDim.x) {
            pace.steps_left -= SOLO_ROW;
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
                pace.steps_left -= (row_stop - row_start) / WARP;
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
    __device__ bool visit_rows(const i32* list, i32 count, Pace& pace, Visit visit) const {
        return sum_rows(list, count, pace, [&](i32 node, i64 entry) { return visit(node, entry), 0.0; },
                        [](i32, double) {});
    }
};

// The near-far method, as in shortest_paths.cu. `scratch` has 4 * n_nodes words. False if it paused.
template <typename Offset>
__device__ inline bool find_distances(const Rows<Offset>& rows, i32 n_nodes, i32 source, double width,
                                      i32* scratch, double* distance, Progress* saved, Pace& pace) {
    i32 *near = scratch + 2 * (i64)n_nodes, *is_waiting = near + n_nodes;
    __shared__ i32 n_near, n_next;
    __shared__ double nearest;
    bool is_resuming = saved->stage == RELAXING;
    i32 n_waiting = 1, side = saved->side;
    if (is_resuming) {
        n_waiting = saved->n_waiting, width = saved->width;
        if (threadIdx.x == 0) n_near = saved->n_near, n_next = saved->n_next, nearest = saved->nearest;
    } else {
        for (i64 node = threadIdx.x; node < n_nodes; node += blockDim.x) {
            distance[node] = node == source ? 0 : infinity();
            is_waiting[node] = 0;
        }
        if (threadIdx.x == 0) scratch[0] = source;
    }
    for (double threshold = 0; n_waiting != 0; is_resuming = false, side ^= 1) {
        i32 *waiting = scratch + side * n_nodes, *next = scratch + (side ^ 1) * n_nodes;
        if (!is_resuming) {
            if (threadIdx.x == 0) n_near = n_next = 0, nearest = infinity();
            __syncthreads();  // the round's lists are empty
            for (i64 item = threadIdx.x; item < n_waiting; item += blockDim.x, --pace.steps_left) {
                const i32 node = waiting[item];
                if (distance[node] <= threshold) {
                    near[atomicAdd(&n_near, 1)] = node;
                    is_waiting[node] = 0;
                } else {
                    next[atomicAdd(&n_next, 1)] = node;
                    lower(&nearest, distance[node]);
                }
            }
        }
        __syncthreads();  // the near nodes are listed
        const bool is_relaxed = rows.visit_rows(near, n_near, pace, [&](i32 node, i64 entry) {
            // If the node improves meanwhile, it waits again, so either distance will do.
            const double offered = racy_load(distance + node) + rows.length(entry);
            const i32 other = rows.indices[entry];
            if (!lower(distance + other, offered)) return;
            lower(&nearest, offered);
            if (!atomicExch(is_waiting + other, 1)) next[atomicAdd(&n_next, 1)] = other;
        });
        if (!is_relaxed) {
            if (threadIdx.x == 0) {
                *saved = {RELAXING, pace.cursor, n_waiting, n_near, n_next, side, 0, 0, 0, 0, width, nearest};
            }
            return false;
        }
        width = next_width(width, (double)n_near / blockDim.x, n_near != n_waiting);
        threshold = nearest + width;
        n_waiting = n_next;
        __syncthreads();  // all have read the counts
    }
    return true;
}
