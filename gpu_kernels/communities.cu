// One turn of a sweep of Leiden or Louvain. graphs/communities/steps states the rules, which every
// engine follows to the bit. `strengths` and `totals` have `n_sides` columns: out, then any in.
#include "fixed_point.cuh"

__device__ inline void add_to(i32* total, i32 value) { atomicAdd(total, value); }
__device__ inline void add_to(i64* total, i64 value) { atomic_add(total, value); }

constexpr i32 STAY = -1;  // stands for the node's own group, so that it wins a tie

struct Choice {
    double score;
    i32 group;

    __device__ void consider(Choice other) {
        if (other.score > score) *this = other;
        else if (other.score == score) group = min(group, other.group);
    }
};

__device__ inline Choice warp_best(Choice choice) {
#pragma unroll
    for (i32 step = WARP / 2; step != 0; step /= 2) {
        choice.consider({__shfl_xor_sync(ALL_LANES, choice.score, step),
                         __shfl_xor_sync(ALL_LANES, choice.group, step)});
    }
    return choice;
}

// In every thread. All threads must call, and must pass another barrier before they call again.
__device__ inline Choice block_best(Choice choice) {
    __shared__ Choice of_warp[WARP];
    choice = warp_best(choice);
    if (lane_index() == 0) of_warp[warp_in_block()] = choice;
    __syncthreads();  // every warp's choice is written
    for (i32 warp = 0; warp < blockDim.x / WARP; ++warp) choice.consider(of_warp[warp]);
    return choice;
}

// A hash table of `n_slots` keys, which are groups plus one, then their weights' low and high words.
__device__ inline void add_link(u32* table, u32 n_slots, i32 group, i64 weight) {
    const u32 key = group + 1;
    for (u32 slot = __umulhi(key * 0x9e3779b1u, n_slots);; slot = slot + 1 == n_slots ? 0 : slot + 1) {
        const u32 before = atomicCAS(table + slot, 0, key);
        if (before == 0 || before == key) return add_to_words(table + n_slots + slot, n_slots, weight);
    }
}

// A block owns one of nodes[start, stop) at a time. Its threads share out the node's edges, to sum
// their weights by group, and then the table's slots, to score them. The table is half empty, and
// is in shared memory unless there are `tables`.
template <typename Weight>
__global__ void __launch_bounds__(1024, 1)
communities_choose(const i32* __restrict__ nodes, i32 start, i32 stop, const Weight* __restrict__ strengths,
                   i32 n_sides, const i32* __restrict__ groups, const Weight* __restrict__ totals,
                   const i32* __restrict__ walls, i32* targets, const Weight* __restrict__ indptr,
                   const i32* __restrict__ indices, const Weight* __restrict__ weights, double scale,
                   u32* tables, i64 table_words, i32* woken, i32 turn) {
    u32* table = tables ? tables + blockIdx.x * table_words : dynamic_shared<u32>();
    const auto out_of = [&](const Weight* rows, i64 row) { return rows[row * n_sides]; };
    const auto in_of = [&](const Weight* rows, i64 row) { return rows[(row + 1) * n_sides - 1]; };
    for (i64 place = (i64)start + blockIdx.x; place < stop; place += gridDim.x) {
        const i32 node = nodes[place], own = groups[node];
        const Weight out = out_of(strengths, node), in = in_of(strengths, node);
        const auto choice_of = [&](i32 group, i64 link) {
            const bool stays = group == own;
            const double their_out = out_of(totals, group) - stays * out;
            const double their_in = in_of(totals, group) - stays * in;
            // Rounded at each step, as on the CPU: a fused multiply-add could break a tie.
            const double expected = __dadd_rn(__dmul_rn(out, their_in), __dmul_rn(in, their_out));
            return Choice{__dsub_rn(link, __dmul_rn(scale, expected)), stays ? STAY : group};
        };
        if (walls && (out_of(totals, own) != out || in_of(totals, own) != in)) {
            if (threadIdx.x == 0) targets[node] = own;
            continue;
        }

        const i64 first = indptr[node], last = indptr[node + 1];
        const i32 n_slots = 2 * (last - first);
        clear_shared(table, 3 * n_slots);
        for (i64 entry = first + threadIdx.x; entry < last; entry += blockDim.x) {
            const i32 other = indices[entry];
            const i64 weight = weights ? weights[entry] : 1;
            if (other == node || weight == 0 || (walls && walls[other] != walls[node])) continue;
            add_link(table, n_slots, groups[other], weight);
        }
        __syncthreads();  // the sums are complete

        Choice best = choice_of(own, 0);
        for (i32 slot = threadIdx.x; slot < n_slots; slot += blockDim.x) {
            if (table[slot]) best.consider(choice_of(table[slot] - 1, joined_words(table + n_slots + slot, n_slots)));
        }
        best = block_best(best);
        if (best.score < 0.0 && !out_of(totals, node) && !in_of(totals, node)) best.group = node;
        const i32 target = best.group == STAY ? own : best.group;
        if (threadIdx.x == 0) targets[node] = target;

        if (walls || target == own) continue;
        if (threadIdx.x == 0) atomicExch(woken + node, turn + 1);
        for (i64 entry = first + threadIdx.x; entry < last; entry += blockDim.x) {
            if (groups[indices[entry]] != target) atomicExch(woken + indices[entry], turn + 1);
        }
    }
}

// A thread owns one of nodes[start, stop), and moves it to its target.
template <typename Weight>
__global__ void communities_move(const i32* __restrict__ nodes, i32 start, i32 stop,
                                 const Weight* __restrict__ strengths, i32 n_sides, i32* groups, Weight* totals,
                                 const i32* __restrict__ walls, const i32* __restrict__ targets,
                                 const u8* __restrict__ turns) {
    for (i64 place = start + thread_in_grid(); place < stop; place += threads_in_grid()) {
        const i64 node = nodes[place], own = groups[node], target = targets[node];
        if (target == own) continue;
        const bool host_leaves = walls && turns[target] == turns[node] && targets[target] != target;
        if (host_leaves && (targets[target] != node || target > node)) continue;
        groups[node] = target;
        for (i32 side = 0; side < n_sides; ++side) {
            add_to(totals + own * n_sides + side, -strengths[node * n_sides + side]);
            add_to(totals + target * n_sides + side, strengths[node * n_sides + side]);
        }
    }
}

// A thread owns a node, and adds its strengths to its group's.
template <typename Weight>
__global__ void communities_totals(const Weight* __restrict__ strengths, i32 n_sides,
                                   const i32* __restrict__ groups, i32 n_nodes, Weight* totals) {
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        for (i32 side = 0; side < n_sides; ++side) {
            add_to(totals + (i64)groups[node] * n_sides + side, strengths[node * n_sides + side]);
        }
    }
}
