// A separate search from each of many sources: a block for each, or, to count levels, a bit.
#include "advance.cuh"
#include "block_search.cuh"
#include "last_block.cuh"

// A block owns a source, and writes its row of distances.
template <typename Offset>
__global__ void __launch_bounds__(384, 2)
distance_rows(const Offset* indptr, const i32* indices, const double* weights, i32 n_nodes,
              const i32* sources, double first_width, i32* scratch, double* distances,
              i32* progress_words, i32 n_steps) {
    const i64 row = (i64)blockIdx.x * n_nodes;
    Progress* saved = reinterpret_cast<Progress*>(progress_words) + blockIdx.x;
    Pace pace{n_steps, saved->cursor, false};
    if (saved->stage == DONE) return;
    const bool is_done = find_distances(Rows<Offset>{indptr, indices, weights}, n_nodes, sources[blockIdx.x],
                                        first_width, scratch + 4 * row, distances + row, saved, pace);
    if (is_done && threadIdx.x == 0) saved->stage = DONE;
}

// A node has a word of bits for each lane, so a warp reads them in one line. Source k is bit k / 32
// of word k % 32. The two kernels below take turns, and make one level between them, at the cost of
// its own nodes and their edges.
constexpr i32 SOURCES_PER_PASS = WARP * 32;
enum Total { REACHED, SUM, RECIPROCALS, GREATEST };

constexpr i32 EDGES_PER_WARP = 8;  // loads in flight

struct Pass {
    i32 level;
    i32 n_touched;  // the nodes that bits have arrived at
    u64 frontier;   // the tally of the queue, which holds the nodes that the last level reached
    u64 found;      // and of the next, so far
    u32 finished_blocks;
    i32 counts[SOURCES_PER_PASS];  // of the nodes that each source has reached at this level
};

// A warp owns EDGES_PER_WARP consecutive edges of the queue, and sends each one's bits along it.
template <typename Offset>
__global__ void bits_push(const Offset* indptr, const i32* indices, i32 n_nodes, i32 node_bits,
                          Offset* queues, i32* queued_node, i32* touched, u32* is_touched, u32* seen,
                          u32* arriving, i32* pass_words) {
    Pass* pass = reinterpret_cast<Pass*>(pass_words);
    const Frontiers<Offset> frontiers{indptr, indices, n_nodes, node_bits, queues};
    const Queue<Offset> queue = frontiers.queue(0);
    const i64 n_edges = frontiers.edges_in(pass->frontier);
    for (i64 first = thread_in_grid() / WARP * EDGES_PER_WARP; first < n_edges;
         first += threads_in_grid() / WARP * EDGES_PER_WARP) {
        const i64 edge = min(first + lane_index() % EDGES_PER_WARP, n_edges - 1);  // the last may repeat
        const i32 entry = queue.owner_of(edge, frontiers.nodes_in(pass->frontier));
        const i64 tail = queued_node[entry], head = indices[edge + queue.shift[entry]];
        u32 fresh[EDGES_PER_WARP];
#pragma unroll
        for (i32 k = 0; k != EDGES_PER_WARP; ++k) {
            fresh[k] = seen[__shfl_sync(ALL_LANES, tail, k) * WARP + lane_index()];
            fresh[k] &= ~seen[__shfl_sync(ALL_LANES, head, k) * WARP + lane_index()];
        }
        bool has_news = false;  // in lane k, whether edge k carried any
#pragma unroll
        for (i32 k = 0; k != EDGES_PER_WARP; ++k) {
            u32* word = arriving + __shfl_sync(ALL_LANES, head, k) * WARP + lane_index();
            if (fresh[k]) atomicOr(word, fresh[k]);
            if (__any_sync(ALL_LANES, fresh[k]) && lane_index() == k) has_news = true;
        }
        append(touched, &pass->n_touched, has_news && !atomicExch(is_touched + head, 1u) ? head : -1);
    }
}

// A warp owns a touched node, and queues it. Each lane counts its own sources, in its own bank of
// shared memory. The last block adds the level to `totals`, of shape (4, n_sources).
template <typename Offset>
__global__ void bits_settle(const Offset* indptr, const i32* indices, i32 n_nodes, i32 node_bits,
                            Offset* queues, i32* queued_node, i32* touched, u32* is_touched, u32* seen,
                            u32* arriving, i32* pass_words, i32 n_sources, double* totals) {
    Pass* pass = reinterpret_cast<Pass*>(pass_words);
    const Frontiers<Offset> frontiers{indptr, indices, n_nodes, node_bits, queues};
    __shared__ i32 counts[SOURCES_PER_PASS];
    for (i32 k = threadIdx.x; k < SOURCES_PER_PASS; k += blockDim.x) counts[k] = 0;
    __syncthreads();  // the counts are zero
    for (i64 item = thread_in_grid() / WARP; item < pass->n_touched; item += threads_in_grid() / WARP) {
        const i32 node = touched[item];
        const i64 word = (i64)node * WARP + lane_index();
        u32 bits = arriving[word];
        seen[word] |= bits;
        arriving[word] = 0;
        for (; bits; bits &= bits - 1) atomicAdd(counts + (__ffs(bits) - 1) * WARP + lane_index(), 1);
        if (lane_index() != 0) continue;
        is_touched[node] = 0;
        const Offset degree = indptr[node + 1] - indptr[node];
        if (degree == 0) continue;
        const u64 before = atomicAdd(&pass->found, frontiers.tally_of(degree));
        frontiers.put(0, before, indptr[node]);
        queued_node[frontiers.nodes_in(before)] = node;
    }
    const i32 level = pass->level;
    __syncthreads();  // the block's counts are complete
    for (i32 k = threadIdx.x; k < SOURCES_PER_PASS; k += blockDim.x) {
        if (counts[k]) atomicAdd(pass->counts + k, counts[k]);
    }
    if (!is_last_block(&pass->finished_blocks)) return;

    for (i32 k = threadIdx.x; k < SOURCES_PER_PASS; k += blockDim.x) {
        const double count = pass->counts[k];
        if (count == 0) continue;
        pass->counts[k] = 0;
        totals[REACHED * n_sources + k] += count;
        totals[SUM * n_sources + k] += count * level;
        totals[RECIPROCALS * n_sources + k] += level ? count / level : 0;
        totals[GREATEST * n_sources + k] = level;
    }
    if (threadIdx.x != 0) return;
    pass->level = level + 1, pass->n_touched = 0;
    pass->frontier = pass->found, pass->found = 0;
}
