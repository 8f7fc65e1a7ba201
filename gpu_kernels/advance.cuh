// Frontier advance: visit the edges that leave a queue of nodes, spread evenly over the threads
// whatever the degrees, and queue the next nodes. Also the scan of a row that pulling needs.
#include "common.cuh"

constexpr i32 EDGES_PER_THREAD = 4;  // loads in flight, when pushing and when scanning a row
constexpr i32 SOLO_EDGES = 16;       // how far a lane scans a row before its warp joins in

// The threads that share a step: the whole grid, or one block by itself.
struct Team {
    i64 thread, size;
};
__device__ inline Team whole_grid() { return {thread_in_grid(), threads_in_grid()}; }
__device__ inline Team this_block() { return {threadIdx.x, blockDim.x}; }

// Add each lane's node (-1 for none) to a list, with one atomic for the warp. All lanes must call.
__device__ inline void append(i32* list, i32* length, i32 node) {
    const u32 lanes = __ballot_sync(ALL_LANES, node != -1);
    if (!lanes) return;
    const i32 first = __shfl_sync(ALL_LANES, lane_index() ? 0 : atomicAdd(length, __popc(lanes)), 0);
    if (node != -1) list[first + __popc(lanes & lanes_below())] = node;
}

// The frontier's edges are numbered end to end. Entry q owns those from edges_before[q] on, and
// edge number e is indices[e + shift[q]].
template <typename Offset>
struct Queue {
    Offset* edges_before;
    Offset* shift;

    __device__ i32 owner_of(i64 edge, i32 n_entries) const {
        i32 entry = 0;
        for (i32 span = n_entries; span > 1; span -= span / 2) {
            if (edges_before[entry + span / 2] <= edge) entry += span / 2;
        }
        return entry;
    }
};

// The queues of two levels, which take turns in 4 * n_nodes words. A level lists a node at most once.
// A tally counts a frontier's nodes in its low `node_bits` and their edges above. Nodes with no
// edges are left out. One atomicAdd thus gives a queue entry its place and its running edge total.
template <typename Offset>
struct Frontiers {
    const Offset* indptr;
    const i32* indices;
    i32 n_nodes;
    i32 node_bits;
    Offset* queues;

    __device__ u64 tally_of(Offset degree) const { return ((u64)degree << node_bits) + (degree != 0); }
    __device__ i32 nodes_in(u64 tally) const { return (i32)(tally & ((1ull << node_bits) - 1)); }
    __device__ i64 edges_in(u64 tally) const { return (i64)(tally >> node_bits); }
    __device__ Queue<Offset> queue(i64 level) const {
        Offset* start = queues + (level & 1) * 2 * n_nodes;
        return {start, start + n_nodes};
    }

    // Queue the row that starts at indices[first], after the rows that `before` tallies.
    __device__ void put(i64 level, u64 before, Offset first) const {
        queue(level).edges_before[nodes_in(before)] = (Offset)edges_in(before);
        queue(level).shift[nodes_in(before)] = first - (Offset)edges_in(before);
    }

    // Append each lane's nodes (-1 for none) with one atomic for the warp. All lanes must call.
    // Gives the place of the lane's first node that has an edge.
    template <i32 Count>
    __device__ i32 enqueue(const i32 (&nodes)[Count], i64 level, u64* tally) const {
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
        const i32 first_place = nodes_in(before);
#pragma unroll
        for (i32 k = 0; k < Count; ++k) {
            if (degree[k] == 0) continue;
            put(level, before, first[k]);
            before += tally_of(degree[k]);
        }
        return first_place;
    }

    // A thread owns EDGES_PER_THREAD consecutive edges of the frontier, whichever nodes they leave.
    // So a leaf shares a thread, and a hub spreads over as many warps and blocks as its degree needs.
    // visit(nodes) gets their targets, and sets to -1 those that are not to be queued for `level`.
    template <typename Visit>
    __device__ void advance(Team team, u64 frontier, i64 level, u64* found, Visit visit) const {
        const Queue<Offset> current = queue(level - 1);
        const i32 n_entries = nodes_in(frontier);
        const i64 n_edges = edges_in(frontier);
        const i64 n_items = (n_edges + EDGES_PER_THREAD - 1) / EDGES_PER_THREAD;
        for (i64 item = team.thread; warp_has_item(item, n_items); item += team.size) {
            const i64 edge = item * EDGES_PER_THREAD;
            i32 entry = current.owner_of(edge, n_entries);
            i32 nodes[EDGES_PER_THREAD];
#pragma unroll
            for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
                if (entry + 1 < n_entries && current.edges_before[entry + 1] == edge + k) ++entry;
                nodes[k] = edge + k < n_edges ? indices[edge + k + current.shift[entry]] : -1;
            }
            visit(nodes);
            enqueue(nodes, level, found);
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
