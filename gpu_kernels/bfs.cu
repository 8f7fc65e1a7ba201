// Breadth-first search over CSR: the distance of every node from the nearest source.
//
// The host queues bfs_wide_step and bfs_plan in turn, without waiting. The planner, one block, runs
// narrow levels itself and picks the next wide step: push from the frontier's queue, or pull from
// the unvisited nodes (Beamer, Asanovic and Patterson, "Direction-Optimizing Breadth-First Search").
// Kernel boundaries are the only grid-wide synchronisation.
#include "common.cuh"

enum Step { PUSH, PULL, GATHER, NARROW, DONE };

constexpr i32 EDGES_PER_THREAD = 4;  // loads in flight, when pushing and when scanning a row
constexpr i32 SOLO_EDGES = 16;       // how far a lane scans a row before its warp joins in

// A tally counts a frontier's nodes in its low `node_bits` and their edges above. Nodes with no
// edges are left out. One atomicAdd thus gives a queue entry its place and its running edge total.
struct State {
    i64 step;      // what bfs_wide_step does next
    u64 frontier;  // the tally of the nodes at distance `level - 1`
    u64 found;     // the tally of the nodes at distance `level`, so far
    i64 level;
    i64 explored_edges;
    i64 side;  // which of the two visited bitmaps is current
    i64 steps_taken[DONE];
};

// The frontier's edges are numbered end to end. Entry q owns those from edges_before[q] on, and
// edge number e is indices[e + shift[q]].
template <typename Offset>
struct Queue {
    Offset* edges_before;
    Offset* shift;
};

template <typename Offset>
struct Search {
    const Offset* indptr;
    const i32* indices;
    i32 n_nodes;
    i32 node_bits;
    u32* bitmaps;
    Offset* queues;
    i32* distance;

    __device__ i64 n_words() const { return ((i64)n_nodes + WARP - 1) / WARP; }
    __device__ u32* visited(i64 side) const { return bitmaps + side * n_words(); }
    __device__ u64 tally_of(Offset degree) const { return ((u64)degree << node_bits) + (degree != 0); }
    __device__ i32 nodes_in(u64 tally) const { return (i32)(tally & ((1ull << node_bits) - 1)); }
    __device__ i64 edges_in(u64 tally) const { return (i64)(tally >> node_bits); }
    __device__ Queue<Offset> queue(i64 level) const {
        Offset* start = queues + (level & 1) * 2 * n_nodes;
        return {start, start + n_nodes};
    }

    // Append each lane's nodes (-1 for none) with one atomic for the warp. All lanes must call.
    template <i32 Count>
    __device__ void enqueue(const i32 (&nodes)[Count], i64 level, u64* tally) const {
        Offset first[Count] = {}, degree[Count] = {};
        u64 mine = 0;
#pragma unroll
        for (i32 k = 0; k < Count; ++k) {
            if (nodes[k] >= 0) {
                first[k] = indptr[nodes[k]];
                degree[k] = indptr[nodes[k] + 1] - first[k];
            }
            mine += tally_of(degree[k]);
        }
        const u64 through_me = warp_inclusive_sum(mine);
        u64 before = 0;
        if (lane_index() == WARP - 1 && through_me) before = atomicAdd(tally, through_me);
        before = __shfl_sync(ALL_LANES, before, WARP - 1) + through_me - mine;
        const Queue<Offset> next = queue(level);
#pragma unroll
        for (i32 k = 0; k < Count; ++k) {
            if (degree[k] == 0) continue;
            next.edges_before[nodes_in(before)] = (Offset)edges_in(before);
            next.shift[nodes_in(before)] = first[k] - (Offset)edges_in(before);
            before += tally_of(degree[k]);
        }
    }

    // A thread owns EDGES_PER_THREAD consecutive edges of the frontier, whichever nodes they leave.
    // So a leaf shares a thread, and a hub spreads over as many warps and blocks as its degree needs.
    __device__ void push(u64 frontier, i64 level, i64 side, u64* found) const {
        const Queue<Offset> current = queue(level - 1);
        const i32 n_entries = nodes_in(frontier);
        const i64 n_edges = edges_in(frontier);
        u32* seen = visited(side);
        const i64 n_items = (n_edges + EDGES_PER_THREAD - 1) / EDGES_PER_THREAD;
        for (i64 item = thread_in_grid(); warp_has_item(item, n_items); item += threads_in_grid()) {
            const i64 edge = item * EDGES_PER_THREAD;
            i32 entry = 0;
            for (i32 span = n_entries; span > 1; span -= span / 2) {
                if (current.edges_before[entry + span / 2] <= edge) entry += span / 2;
            }
            i32 nodes[EDGES_PER_THREAD];
#pragma unroll
            for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
                if (entry + 1 < n_entries && current.edges_before[entry + 1] == edge + k) ++entry;
                nodes[k] = edge + k < n_edges ? indices[edge + k + current.shift[entry]] : -1;
            }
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
            enqueue(nodes, level, found);
        }
    }

    // Queue the nodes that the last pull found: where the two bitmaps differ. A thread owns a word.
    __device__ void gather(i64 level, u64* found) const {
        for (i64 word = thread_in_grid(); warp_has_item(word, n_words()); word += threads_in_grid()) {
            u32 bits = word < n_words() ? visited(0)[word] ^ visited(1)[word] : 0;
            while (__any_sync(ALL_LANES, bits)) {
                const i32 nodes[1] = {bits ? (i32)(word * WARP) + __ffs(bits) - 1 : -1};
                bits &= bits - 1;
                enqueue(nodes, level, found);
            }
        }
    }
};

// The first of indices[start], indices[start + stride], ... (EDGES_PER_THREAD of them, below `stop`)
// that passes `test`, or -1.
template <typename Test>
__device__ inline i32 first_of_few(const i32* indices, i64 start, i64 stop, i32 stride, Test test) {
    i32 nodes[EDGES_PER_THREAD];
#pragma unroll
    for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
        nodes[k] = start + k * stride < stop ? indices[start + k * stride] : -1;
    }
    i32 first = -1;
#pragma unroll
    for (i32 k = EDGES_PER_THREAD - 1; k >= 0; --k) {
        if (nodes[k] >= 0 && test(nodes[k])) first = nodes[k];
    }
    return first;
}

// Each lane's lowest neighbour in indices[start, stop) for which test(neighbour, key) holds, or -1.
// A lane tries the start of its row alone; the warp finishes long rows together. All lanes must call.
template <typename Test>
__device__ inline i32 lowest_match(const i32* indices, i64 start, i64 stop, i32 key, Test test) {
    i32 match = -1;
    for (const i64 solo_stop = min(stop, start + SOLO_EDGES); start < solo_stop && match < 0;
         start += EDGES_PER_THREAD) {
        match = first_of_few(indices, start, stop, 1, [&](i32 node) { return test(node, key); });
    }
    for (u32 owners = __ballot_sync(ALL_LANES, match < 0 && start < stop); owners; owners &= owners - 1) {
        const i32 owner = __ffs(owners) - 1;
        const i64 row_stop = __shfl_sync(ALL_LANES, stop, owner);
        const i32 row_key = __shfl_sync(ALL_LANES, key, owner);
        u32 lowest = ~0u;  // -1, which as unsigned loses to every node
        for (i64 next = __shfl_sync(ALL_LANES, start, owner); next < row_stop;
             next += WARP * EDGES_PER_THREAD) {
            lowest = first_of_few(indices, next + lane_index(), row_stop, WARP,
                                  [&](i32 node) { return test(node, row_key); });
            if (__any_sync(ALL_LANES, lowest != ~0u)) break;
        }
#pragma unroll
        for (i32 step = WARP / 2; step > 0; step /= 2) {
            lowest = min(lowest, __shfl_xor_sync(ALL_LANES, lowest, step));
        }
        if (lane_index() == owner) match = (i32)lowest;
    }
    return match;
}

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
    const Search<Offset> search{indptr, indices, n_nodes, node_bits, bitmaps, queues, distance};
    for (i64 item = thread_in_grid(); warp_has_item(item, n_sources); item += threads_in_grid()) {
        const i32 nodes[1] = {item < n_sources ? sources[item] : -1};
        if (nodes[0] >= 0) {
            distance[nodes[0]] = 0;
            atomicOr(bitmaps + nodes[0] / WARP, 1u << (nodes[0] % WARP));
        }
        search.enqueue(nodes, 0, &reinterpret_cast<State*>(state_words)->found);
    }
}

// One block. It closes the step that just ran, runs levels itself while they are narrow, and leaves
// the next wide step in the state. Every thread holds the same copy of the state.
template <typename Offset>
__global__ void __launch_bounds__(1024, 1)
bfs_plan(const Offset* indptr, const i32* indices, i32 n_nodes, i32 node_bits, i64* state_words,
         u32* bitmaps, Offset* queues, i32* distance, i32 depth_limit, i32 narrow_edges,
         i32 narrow_levels, i32 pull_ratio) {
    const Search<Offset> search{indptr, indices, n_nodes, node_bits, bitmaps, queues, distance};
    State* state = reinterpret_cast<State*>(state_words);
    const i32 last_step = (i32)state->step;
    if (last_step == DONE) return;
    u64 frontier = state->found;
    const i32 first_level = (i32)state->level + (last_step != GATHER);
    const i32 side = (i32)state->side ^ (last_step == PULL);
    i64 explored = state->explored_edges + (last_step == GATHER ? 0 : search.edges_in(frontier));
    __shared__ u64 tallies[3];
    if (threadIdx.x == 0) tallies[0] = tallies[1] = tallies[2] = 0;
    __syncthreads();  // the tallies are zero, and all have read the state before it is rewritten

    i32 level = first_level;
    for (; last_step != PULL && level <= depth_limit && level - first_level < narrow_levels; ++level) {
        if (frontier == 0 || search.edges_in(frontier) > narrow_edges) break;
        // Three tallies take turns: one is filled, one still read by slow warps, one cleared.
        if (threadIdx.x == 0) tallies[(level + 1) % 3] = 0;
        search.push(frontier, level, side, &tallies[level % 3]);
        __syncthreads();  // the next queue and its tally are complete
        frontier = tallies[level % 3];
        explored += search.edges_in(frontier);
    }
    if (threadIdx.x != 0) return;

    // A pull reads a word for every 32 nodes, however few edges are left.
    const i64 pull_cost = indptr[n_nodes] - explored + n_nodes;
    i32 step = last_step == PULL ? GATHER : PUSH;
    if (search.edges_in(frontier) * pull_ratio > pull_cost) step = PULL;
    if (frontier == 0 || level > depth_limit) step = DONE;
    else state->steps_taken[step] += 1;
    state->steps_taken[NARROW] += level - first_level;
    state->step = step;
    state->frontier = frontier;
    state->found = 0;
    state->level = level;
    state->explored_edges = explored;
    state->side = side;
}

// The step that the planner chose, on the whole grid.
template <typename Offset>
__global__ void __launch_bounds__(256, 4)
bfs_wide_step(const Offset* indptr, const i32* indices, i32 n_nodes, i32 node_bits, i64* state_words,
              u32* bitmaps, Offset* queues, i32* distance, const Offset* in_indptr,
              const i32* in_indices) {
    const Search<Offset> search{indptr, indices, n_nodes, node_bits, bitmaps, queues, distance};
    State* state = reinterpret_cast<State*>(state_words);
    if (state->step == PUSH) search.push(state->frontier, state->level, state->side, &state->found);
    if (state->step == PULL) pull(search, in_indptr, in_indices, state->level, state->side, &state->found);
    if (state->step == GATHER) search.gather(state->level - 1, &state->found);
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
