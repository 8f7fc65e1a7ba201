// Breadth-first search over CSR: the distance of every node from the nearest source.
//
// A planner, one block, runs narrow levels itself and picks the next wide step: push from the
// frontier's queue, or pull from the unvisited nodes (Beamer, Asanovic and Patterson,
// "Direction-Optimizing Breadth-First Search"). bfs_plan is the first planner. After that the last
// block to finish each bfs_wide_step plans the next, so the host queues them without waiting.
#include "advance.cuh"
#include "last_block.cuh"

enum Step { PUSH, PULL, GATHER, NARROW, DONE };

struct State {
    i64 step;      // what bfs_wide_step does next
    u64 frontier;  // the tally of the nodes at distance `level - 1`
    u64 found;     // the tally of the nodes at distance `level`, so far
    i64 level;
    i64 explored_edges;
    i64 side;  // which of the two visited bitmaps is current
    i64 steps_taken[DONE];
    u32 finished_blocks;
};

template <typename Offset>
struct Search : Frontiers<Offset> {
    u32* bitmaps;
    i32* distance;

    __device__ i64 n_words() const { return ((i64)this->n_nodes + WARP - 1) / WARP; }
    __device__ u32* visited(i64 side) const { return bitmaps + side * n_words(); }

    __device__ void push(Team team, u64 frontier, i64 level, i64 side, u64* found) const {
        u32* seen = visited(side);
        this->advance(team, frontier, level, found, [&](i32 (&nodes)[EDGES_PER_THREAD]) {
            u32 words[EDGES_PER_THREAD];
#pragma unroll
            for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
                // Only a filter that saves atomics: a stale word costs one atomicOr more.
                words[k] = nodes[k] < 0 ? ~0u : racy_load(seen + nodes[k] / WARP);
            }
#pragma unroll
            for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
                const u32 bit = 1u << (nodes[k] & (WARP - 1));
                if (!(words[k] & bit)) words[k] = atomicOr(seen + nodes[k] / WARP, bit);
            }
#pragma unroll
            for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
                if (words[k] >> (nodes[k] & (WARP - 1)) & 1) nodes[k] = -1;
                else distance[nodes[k]] = (i32)level;
            }
        });
    }

    // Queue the nodes that the last pull found: where the two bitmaps differ. A thread owns a word.
    __device__ void gather(i64 level, u64* found) const {
        for (i64 word = thread_in_grid(); warp_has_item(word, n_words()); word += threads_in_grid()) {
            u32 bits = word < n_words() ? visited(0)[word] ^ visited(1)[word] : 0;
            while (__any_sync(ALL_LANES, bits)) {
                const i32 nodes[1] = {bits ? (i32)(word * WARP) + __ffs(bits) - 1 : -1};
                bits &= bits - 1;
                this->enqueue(nodes, level, found);
            }
        }
    }
};

// A warp owns a word of the bitmap, and a lane one node. An unvisited node's visited predecessors
// are all in the frontier, so it tests one visited bitmap and writes the other.
template <typename Offset>
__device__ inline void pull(const Search<Offset>& search, const Offset* in_indptr,
                            const i32* in_indices, i64 level, i64 side, u64* found) {
    const u32* seen = search.visited(side);
    const auto is_visited = [&](i32 node, i32) { return seen[node / WARP] >> (node % WARP) & 1; };
    u64 tally = 0;
    for (i64 node = thread_in_grid(); warp_has_item(node, search.n_nodes); node += threads_in_grid()) {
        const u32 word = seen[node / WARP];
        const bool waiting = node < search.n_nodes && !(word >> lane_index() & 1);
        const i64 start = waiting ? in_indptr[node] : 0, stop = waiting ? in_indptr[node + 1] : 0;
        const bool reached = lowest_match(in_indices, start, stop, 0, is_visited) >= 0;
        if (reached) {
            search.distance[node] = (i32)level;
            tally += search.tally_of(search.indptr[node + 1] - search.indptr[node]);
        }
        const u32 reached_lanes = __ballot_sync(ALL_LANES, reached);
        if (lane_index() == 0) search.visited(side ^ 1)[node / WARP] = word | reached_lanes;
    }
    tally = block_sum(tally);
    if (threadIdx.x == 0) atomicAdd(found, tally);
}

// A thread owns a node.
__global__ void bfs_clear(i32 n_nodes, i64* state_words, u32* bitmaps, i32* distance) {
    if (thread_in_grid() == 0) *reinterpret_cast<State*>(state_words) = State{};
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        distance[node] = -1;
        if (lane_index() == 0) bitmaps[node / WARP] = 0;
    }
}

// Level 0. A thread owns a source; they are distinct.
template <typename Offset>
__global__ void bfs_seed(const Offset* indptr, const i32* indices, i32 n_nodes, i32 node_bits,
                         i64* state_words, u32* bitmaps, Offset* queues, i32* distance,
                         const i32* sources, i32 n_sources) {
    const Search<Offset> search{{indptr, indices, n_nodes, node_bits, queues}, bitmaps, distance};
    for (i64 item = thread_in_grid(); warp_has_item(item, n_sources); item += threads_in_grid()) {
        const i32 nodes[1] = {item < n_sources ? sources[item] : -1};
        if (nodes[0] >= 0) {
            distance[nodes[0]] = 0;
            atomicOr(bitmaps + nodes[0] / WARP, 1u << (nodes[0] % WARP));
        }
        search.enqueue(nodes, 0, &reinterpret_cast<State*>(state_words)->found);
    }
}

struct Limits {
    i32 depth, narrow_edges, narrow_levels, pull_ratio;
};

// One block closes the step that just ran, runs levels itself while they are narrow, and leaves the
// next wide step in the state. Every thread holds the same copy of the state.
template <typename Offset>
__device__ inline void plan(const Search<Offset>& search, State* state, Limits limits) {
    const i32 last_step = (i32)state->step;
    u64 frontier = state->found;
    const i32 first_level = (i32)state->level + (last_step != GATHER);
    const i32 side = (i32)state->side ^ (last_step == PULL);
    i64 explored = state->explored_edges + (last_step == GATHER ? 0 : search.edges_in(frontier));
    __shared__ u64 tallies[3];
    if (threadIdx.x == 0) tallies[0] = tallies[1] = tallies[2] = 0;
    __syncthreads();  // the tallies are zero, and all have read the state before it is rewritten

    i32 level = first_level;
    for (; last_step != PULL && level <= limits.depth && level - first_level < limits.narrow_levels; ++level) {
        if (frontier == 0 || search.edges_in(frontier) > limits.narrow_edges) break;
        // Three tallies take turns: one is filled, one still read by slow warps, one cleared.
        if (threadIdx.x == 0) tallies[(level + 1) % 3] = 0;
        search.push(this_block(), frontier, level, side, &tallies[level % 3]);
        __syncthreads();  // the next queue and its tally are complete
        frontier = tallies[level % 3];
        explored += search.edges_in(frontier);
    }
    if (threadIdx.x != 0) return;

    // A pull reads a word for every 32 nodes, however few edges are left.
    const i64 pull_cost = search.indptr[search.n_nodes] - explored + search.n_nodes;
    i32 step = last_step == PULL ? GATHER : PUSH;
    if (search.edges_in(frontier) * limits.pull_ratio > pull_cost) step = PULL;
    if (frontier == 0 || level > limits.depth) step = DONE;
    else state->steps_taken[step] += 1;
    state->steps_taken[NARROW] += level - first_level;
    state->step = step;
    state->frontier = frontier;
    state->found = 0;
    state->level = level;
    state->explored_edges = explored;
    state->side = side;
}

template <typename Offset>
__global__ void __launch_bounds__(1024, 1)
bfs_plan(const Offset* indptr, const i32* indices, i32 n_nodes, i32 node_bits, i64* state_words,
         u32* bitmaps, Offset* queues, i32* distance, i32 depth_limit, i32 narrow_edges,
         i32 narrow_levels, i32 pull_ratio) {
    const Search<Offset> search{{indptr, indices, n_nodes, node_bits, queues}, bitmaps, distance};
    plan(search, reinterpret_cast<State*>(state_words),
         {depth_limit, narrow_edges, narrow_levels, pull_ratio});
}

// The step that the planner chose, on the whole grid.
template <typename Offset>
__global__ void __launch_bounds__(256, 4)
bfs_wide_step(const Offset* indptr, const i32* indices, i32 n_nodes, i32 node_bits, i64* state_words,
              u32* bitmaps, Offset* queues, i32* distance, const Offset* in_indptr,
              const i32* in_indices, i32 depth_limit, i32 narrow_edges, i32 narrow_levels,
              i32 pull_ratio) {
    const Search<Offset> search{{indptr, indices, n_nodes, node_bits, queues}, bitmaps, distance};
    State* state = reinterpret_cast<State*>(state_words);
    if (state->step == DONE) return;
    if (state->step == PUSH) {
        search.push(whole_grid(), state->frontier, state->level, state->side, &state->found);
    }
    if (state->step == PULL) pull(search, in_indptr, in_indices, state->level, state->side, &state->found);
    if (state->step == GATHER) search.gather(state->level - 1, &state->found);
    if (is_last_block(&state->finished_blocks)) {
        plan(search, state, {depth_limit, narrow_edges, narrow_levels, pull_ratio});
    }
}

// Each node's lowest predecessor one level closer. A thread owns a node.
template <typename Offset>
__global__ void bfs_parents(const Offset* __restrict__ in_indptr, const i32* __restrict__ in_indices,
                            i32 n_nodes, const i32* __restrict__ distance, i32* __restrict__ parent) {
    const auto is_at = [&](i32 node, i32 level) { return distance[node] == level; };
    for (i64 node = thread_in_grid(); warp_has_item(node, n_nodes); node += threads_in_grid()) {
        const i32 level = node < n_nodes ? distance[node] : 0;
        const i64 start = level > 0 ? in_indptr[node] : 0, stop = level > 0 ? in_indptr[node + 1] : 0;
        const i32 lowest = lowest_match(in_indices, start, stop, level - 1, is_at);
        if (node < n_nodes) parent[node] = lowest;
    }
}
