// A separate search from each of many sources: a block for each, or, to count levels, a bit.
#include "block_search.cuh"
#include "last_block.cuh"

// A block owns a source, and writes its row of distances.
template <typename Offset>
__global__ void __launch_bounds__(512, 2)
distance_rows(const Offset* indptr, const i32* indices, const double* weights, i32 n_nodes,
              const i32* sources, double first_width, i32* scratch, double* distances) {
    const i64 row = (i64)blockIdx.x * n_nodes;
    find_distances(Rows<Offset>{indptr, indices, weights}, n_nodes, sources[blockIdx.x], first_width,
                   scratch + 4 * row, distances + row);
}

// A node has a word of bits for each lane, so a warp reads them in one line. Source k is bit k / 32
// of word k % 32. The two kernels below take turns, and make one level between them.
constexpr i32 SOURCES_PER_PASS = WARP * 32;
enum Total { REACHED, SUM, RECIPROCALS, GREATEST };

struct Pass {
    i32 level;
    i32 last_busy_level;
    u32 finished_blocks;
    i32 counts[SOURCES_PER_PASS];  // of the nodes that each source has reached at this level
};

// A warp owns a piece of a node's predecessors, and reads the bits of those in the frontier.
template <typename Offset>
__global__ void bits_pull(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                          const i64* __restrict__ piece_node, const i64* __restrict__ piece_start,
                          i64 n_pieces, i32 piece_edges, const u8* __restrict__ in_frontier,
                          const u32* __restrict__ seen, u32* arriving, u32* is_touched) {
    for (i64 piece = thread_in_grid() / WARP; piece < n_pieces; piece += threads_in_grid() / WARP) {
        const i64 node = piece_node[piece], start = piece_start[piece];
        const i64 stop = min(start + piece_edges, (i64)indptr[node + 1]);
        u32 found = 0;
        for (i64 entry = start + lane_index(); warp_has_item(entry, stop); entry += WARP) {
            const i32 mine = entry < stop ? indices[entry] : -1;
            for (u32 lanes = __ballot_sync(ALL_LANES, mine != -1 && in_frontier[mine]); lanes;) {
#pragma unroll
                for (i32 in_flight = 0; in_flight != 8; ++in_flight, lanes &= lanes - 1) {
                    const i64 other = __shfl_sync(ALL_LANES, mine, __ffs(lanes) - 1);
                    found |= lanes ? seen[other * WARP + lane_index()] : 0;
                }
            }
        }
        if (found) found &= ~seen[node * WARP + lane_index()];
        if (found) atomicOr(arriving + node * WARP + lane_index(), found);
        if (__any_sync(ALL_LANES, found) && lane_index() == 0) atomicExch(is_touched + node, 1u);
    }
}

// A warp owns 32 nodes, and takes those that were touched in turn. Each lane counts its own sources,
// in its own bank of shared memory. The last block adds the level to `totals`, of shape (4, n_sources).
__global__ void bits_settle(i32 n_nodes, i32 n_sources, u32* seen, u32* arriving, u32* is_touched,
                            u8* in_frontier, i32* pass_words, double* totals) {
    Pass* pass = reinterpret_cast<Pass*>(pass_words);
    __shared__ i32 counts[SOURCES_PER_PASS];
    for (i32 k = threadIdx.x; k < SOURCES_PER_PASS; k += blockDim.x) counts[k] = 0;
    __syncthreads();  // the counts are zero
    for (i64 node = thread_in_grid(); warp_has_item(node, n_nodes); node += threads_in_grid()) {
        const bool touched = node < n_nodes && is_touched[node];
        if (node < n_nodes) in_frontier[node] = touched, is_touched[node] = 0;
        for (u32 lanes = __ballot_sync(ALL_LANES, touched); lanes; lanes &= lanes - 1) {
            const i64 word = (node - lane_index() + __ffs(lanes) - 1) * WARP + lane_index();
            u32 bits = arriving[word];
            seen[word] |= bits;
            arriving[word] = 0;
            for (; bits; bits &= bits - 1) atomicAdd(counts + (__ffs(bits) - 1) * WARP + lane_index(), 1);
        }
    }
    const i32 level = pass->level;
    __syncthreads();  // the block's counts are complete
    for (i32 k = threadIdx.x; k < SOURCES_PER_PASS; k += blockDim.x) {
        if (counts[k]) atomicAdd(pass->counts + k, counts[k]);
    }
    if (!is_last_block(&pass->finished_blocks)) return;

    bool is_busy = false;
    for (i32 k = threadIdx.x; k < SOURCES_PER_PASS; k += blockDim.x) {
        const double count = pass->counts[k];
        if (count == 0) continue;
        pass->counts[k] = 0, is_busy = true;
        totals[REACHED * n_sources + k] += count;
        totals[SUM * n_sources + k] += count * level;
        totals[RECIPROCALS * n_sources + k] += level ? count / level : 0;
        totals[GREATEST * n_sources + k] = level;
    }
    if (__syncthreads_or(is_busy) && threadIdx.x == 0) pass->last_busy_level = level;
    if (threadIdx.x == 0) pass->level = level + 1;
}
