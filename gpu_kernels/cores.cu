// Core numbers by peeling. Each node enters one queue once, when its degree meets k.
#include "last_block.cuh"

// queue[head, stop) is the frontier, and what it frees is appended at `tail`.
struct State {
    i32 head, stop, tail, k;
    u32 finished_blocks;
};

__device__ inline i64 warp_in_grid() { return thread_in_grid() / WARP; }

// A warp owns a node, and counts its edges to others.
template <typename Offset>
__global__ void cores_degrees(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                              i32 n_nodes, i64* __restrict__ degrees) {
    for (i64 node = warp_in_grid(); node < n_nodes; node += threads_in_grid() / WARP) {
        i64 degree = 0;
        for (i64 entry = (i64)indptr[node] + lane_index(); entry < indptr[node + 1]; entry += WARP) {
            degree += indices[entry] != node;
        }
        degree = warp_sum(degree);
        if (lane_index() == 0) degrees[node] = degree;
    }
}

// Remove the frontier, a warp to a node; or, if there is none, queue the nodes of degree k, a
// thread to a node. The last block then goes on alone for as long as the frontier is narrow.
template <typename Offset>
__global__ void cores_step(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                           i32 n_nodes, i64* degrees, i32* queue, i32* state_words, i32 narrow_rounds,
                           i64* cores) {
    State* state = reinterpret_cast<State*>(state_words);
    const i32 k = state->k;
    i32 head = state->head, stop = state->stop;
    if (head == n_nodes) return;
    const auto remove_frontier = [&](i64 warp, i64 n_warps) {
        for (i64 place = head + warp; place < stop; place += n_warps) {
            const i32 node = queue[place];
            if (lane_index() == 0) cores[node] = k;
            for (i64 entry = (i64)indptr[node] + lane_index(); entry < indptr[node + 1]; entry += WARP) {
                const i32 neighbour = indices[entry];
                if (atomic_add(degrees + neighbour, -1) == k + 1) queue[atomicAdd(&state->tail, 1)] = neighbour;
            }
        }
    };
    if (head == stop) {
        for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
            if (degrees[node] == k) queue[atomicAdd(&state->tail, 1)] = node;
        }
    }
    remove_frontier(warp_in_grid(), threads_in_grid() / WARP);
    if (!is_last_block(&state->finished_blocks)) return;

    const i32 n_warps = blockDim.x / WARP;
    for (;;) {
        head = stop;
        stop = racy_load(&state->tail);
        __syncthreads();  // all have read the tail before it moves on
        if (head == stop || stop - head > n_warps || narrow_rounds-- == 0) break;
        remove_frontier(warp_in_block(), n_warps);
        __syncthreads();  // the next frontier is in the queue
    }
    if (threadIdx.x != 0) return;
    state->head = head;
    state->stop = stop;
    state->k = k + (head == stop);
}
