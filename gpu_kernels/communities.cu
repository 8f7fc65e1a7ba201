// The sweeps and contractions of Leiden and Louvain. graphs/communities/steps states the rules, which
// every engine follows to the bit. `strengths` and `totals` have `n_sides` columns: out, then any in.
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

// A slot of a hash table has a key, which is a group plus one, and its weight's low and high words.
constexpr i64 SLOT_WORDS = 3;

// True if the table did not hold the group yet.
__device__ inline bool add_link(u32* table, u32 n_slots, i32 group, i64 weight) {
    const u32 key = group + 1;
    for (u32 slot = __umulhi(key * 0x9e3779b1u, n_slots);; slot = slot + 1 == n_slots ? 0 : slot + 1) {
        const u32 before = atomicCAS(table + slot * SLOT_WORDS, 0, key);
        if (before != 0 && before != key) continue;
        add_to_words(table + slot * SLOT_WORDS + 1, 1, weight);
        return before == 0;
    }
}

template <typename Weight>
struct Sweep {
    const Weight* strengths;
    i32 n_sides;
    i32* groups;
    Weight* totals;
    const i32* walls;
    i32* targets;
    const u8* turns;
    const Weight* indptr;
    const i32* indices;
    const Weight* weights;
    double scale;
    i32* woken;

    __device__ Weight out_of(const Weight* rows, i64 row) const { return rows[row * n_sides]; }
    __device__ Weight in_of(const Weight* rows, i64 row) const { return rows[(row + 1) * n_sides - 1]; }

    // A block or a warp owns the node. Its threads share out the node's edges, to sum their weights by
    // group, and then the table's slots, to score them. The table has two slots for each edge.
    template <bool ByBlock>
    __device__ void choose(i32 node, u32* table) const {
        const i32 thread = ByBlock ? threadIdx.x : lane_index(), n_threads = ByBlock ? blockDim.x : WARP;
        const auto meet = [] {
            if (ByBlock) __syncthreads();
            else __syncwarp();
        };
        const i32 own = groups[node];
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
            if (thread == 0) targets[node] = own;
            return;
        }

        const i64 first = indptr[node], last = indptr[node + 1], n_words = 2 * SLOT_WORDS * (last - first);
        for (i64 word = thread; word < n_words; word += n_threads) table[word] = 0;
        meet();  // the table is empty
        for (i64 entry = first + thread; entry < last; entry += n_threads) {
            const i32 other = indices[entry];
            const i64 weight = weights ? weights[entry] : 1;
            if (other == node || weight == 0 || (walls && walls[other] != walls[node])) continue;
            add_link(table, 2 * (last - first), groups[other], weight);
        }
        meet();  // the sums are complete

        Choice best = choice_of(own, 0);
        for (i64 word = thread * SLOT_WORDS; word < n_words; word += n_threads * SLOT_WORDS) {
            if (table[word]) best.consider(choice_of(table[word] - 1, joined_words(table + word + 1, 1)));
        }
        best = ByBlock ? block_best(best) : warp_best(best);
        if (best.score < 0.0 && !out_of(totals, node) && !in_of(totals, node)) best.group = node;
        const i32 target = best.group == STAY ? own : best.group, next_turn = turns[node] + 1;
        if (thread == 0) targets[node] = target;

        if (walls || target == own) return;
        if (thread == 0) atomicExch(woken + node, next_turn);
        for (i64 entry = first + thread; entry < last; entry += n_threads) {
            if (groups[indices[entry]] != target) atomicExch(woken + indices[entry], next_turn);
        }
    }

    // A thread owns the node, and moves it to its target.
    __device__ void move(i64 node) const {
        const i64 own = groups[node], target = targets[node];
        if (target == own) return;
        const bool host_leaves = walls && turns[target] == turns[node] && targets[target] != target;
        if (host_leaves && (targets[target] != node || target > node)) return;
        groups[node] = target;
        for (i32 side = 0; side < n_sides; ++side) {
            add_to(totals + own * n_sides + side, -strengths[node * n_sides + side]);
            add_to(totals + target * n_sides + side, strengths[node * n_sides + side]);
        }
    }
};

// Every turn of a small level, in one block. A warp owns 32 nodes at a time, and chooses for those
// whose turn it is. Each node has its own place in `tables`.
template <typename Weight>
__global__ void __launch_bounds__(1024, 1)
communities_small_sweep(const Weight* strengths, i32 n_sides, i32* groups, Weight* totals, const i32* walls,
                        i32* targets, const u8* turns, const Weight* indptr, const i32* indices,
                        const Weight* weights, double scale, i32* woken, i32 n_nodes, u32* tables) {
    const Sweep<Weight> sweep{strengths, n_sides, groups, totals, walls, targets, turns, indptr, indices, weights, scale, woken};
    for (i32 turn = 1;; ++turn) {
        for (i32 node = threadIdx.x; warp_has_item(node, n_nodes); node += blockDim.x) {
            for (u32 lanes = __ballot_sync(ALL_LANES, node < n_nodes && turns[node] == turn); lanes; lanes &= lanes - 1) {
                const i32 chooser = node - lane_index() + __ffs(lanes) - 1;
                sweep.template choose<false>(chooser, tables + 2 * SLOT_WORDS * indptr[chooser]);
            }
        }
        __syncthreads();  // all of this turn have chosen
        bool has_later_turn = false;
        for (i32 node = threadIdx.x; node < n_nodes; node += blockDim.x) {
            if (turns[node] == turn) sweep.move(node);
            has_later_turn |= turns[node] > turn;
        }
        if (!__syncthreads_or(has_later_turn)) return;  // and have moved
    }
}

// List the nodes by kind: by turn, and then by which of three sizes their rows are. A thread owns a
// node, and of a warp's lanes of one kind the lowest takes places for all. With no `nodes`, this
// only counts each kind in `ends`, and leaves the longest row in ends[0], as turn 0 is none.
template <typename Weight>
__global__ void communities_schedule(const u8* turns, const Weight* indptr, i32 n_nodes, i32 small_row,
                                     i32 medium_row, i32* ends, i32* nodes) {
    for (i64 node = thread_in_grid(); warp_has_item(node, n_nodes); node += threads_in_grid()) {
        const bool has_turn = node < n_nodes && turns[node];
        const i32 degree = has_turn ? indptr[node + 1] - indptr[node] : 0;
        const i32 kind = has_turn ? 3 * turns[node] + (degree > small_row) + (degree > medium_row) : 0;
        if (!nodes && degree > medium_row) atomicMax(ends, degree);
        const u32 fellows = __match_any_sync(ALL_LANES, kind);
        const i32 rank = __popc(fellows & lanes_below());
        const i32 first = has_turn && !rank ? atomicAdd(ends + kind, __popc(fellows)) : 0;
        const i32 place = __shfl_sync(ALL_LANES, first, __ffs(fellows) - 1) + rank;
        if (nodes && has_turn) nodes[place] = node;
    }
}

// A block owns one of nodes[start, stop) at a time. Its table is in shared memory unless there are `tables`.
template <typename Weight>
__global__ void __launch_bounds__(1024, 1)
communities_choose(const Weight* strengths, i32 n_sides, i32* groups, Weight* totals, const i32* walls,
                   i32* targets, const u8* turns, const Weight* indptr, const i32* indices,
                   const Weight* weights, double scale, i32* woken, const i32* nodes, i32 start, i32 stop,
                   u32* tables, i64 table_words) {
    const Sweep<Weight> sweep{strengths, n_sides, groups, totals, walls, targets, turns, indptr, indices, weights, scale, woken};
    u32* table = tables ? tables + blockIdx.x * table_words : dynamic_shared<u32>();
    for (i64 place = (i64)start + blockIdx.x; place < stop; place += gridDim.x) {
        sweep.template choose<true>(nodes[place], table);
    }
}

// A thread owns one of nodes[start, stop).
template <typename Weight>
__global__ void communities_move(const Weight* strengths, i32 n_sides, i32* groups, Weight* totals,
                                 const i32* walls, i32* targets, const u8* turns, const i32* nodes,
                                 i32 start, i32 stop) {
    const Sweep<Weight> sweep{strengths, n_sides, groups, totals, walls, targets, turns};
    for (i64 place = start + thread_in_grid(); place < stop; place += threads_in_grid()) sweep.move(nodes[place]);
}

// When a level is contracted, each group has a hash table of its neighbours. The tables lie end to
// end, with five slots for every four of the members' edges, and one more.
template <typename Weight>
struct GroupTables {
    const Weight* edges_through;  // the edges of each group's members, and of all earlier groups'
    i32 n_groups;
    u32* words;

    __device__ i64 first_slot(i64 group) const { return group ? edges_through[group - 1] * 5ll / 4 + group : 0; }
    __device__ u32* table(i64 group) const { return words + first_slot(group) * SLOT_WORDS; }
    __device__ u32 n_slots(i64 group) const { return min(first_slot(group + 1) - first_slot(group), 2ll * n_groups); }
};

// A warp owns a node, and a lane one of its edges. Counts each group's neighbours in lengths[group + 1].
template <typename Weight>
__global__ void communities_link(const Weight* edges_through, i32 n_groups, u32* tables, const Weight* indptr,
                                 const i32* indices, const Weight* weights, const i32* groups, i32 n_nodes,
                                 Weight* lengths) {
    const GroupTables<Weight> all{edges_through, n_groups, tables};
    for (i64 node = thread_in_grid() / WARP; node < n_nodes; node += threads_in_grid() / WARP) {
        const i32 own = groups[node];
        for (i64 entry = (i64)indptr[node] + lane_index(); entry < indptr[node + 1]; entry += WARP) {
            const i32 other = groups[indices[entry]];
            if (other != own && add_link(all.table(own), all.n_slots(own), other, weights ? weights[entry] : 1)) {
                add_to(lengths + own + 1, 1);
            }
        }
    }
}

// A warp owns a group, and copies its table's filled slots to its row.
template <typename Weight>
__global__ void communities_gather(const Weight* edges_through, i32 n_groups, u32* tables,
                                   const Weight* indptr, i32* indices, Weight* weights) {
    const GroupTables<Weight> all{edges_through, n_groups, tables};
    for (i64 group = thread_in_grid() / WARP; group < n_groups; group += threads_in_grid() / WARP) {
        i64 filled = indptr[group];
        for (i64 slot = lane_index(); warp_has_item(slot, all.n_slots(group)); slot += WARP) {
            const u32* words = all.table(group) + slot * SLOT_WORDS;
            const u32 key = slot < all.n_slots(group) ? words[0] : 0, lanes = __ballot_sync(ALL_LANES, key);
            const i64 entry = filled + __popc(lanes & lanes_below());
            if (key) indices[entry] = key - 1, weights[entry] = joined_words(words + 1, 1);
            filled += __popc(lanes);
        }
    }
}

// A warp owns a node, and adds up its row. A self-loop counts `loop_ends` times.
template <typename Weight>
__global__ void communities_strengths(const Weight* indptr, const i32* indices, const Weight* weights,
                                      i32 n_nodes, i32 loop_ends, i32 n_sides, i32 side, Weight* strengths) {
    for (i64 node = thread_in_grid() / WARP; node < n_nodes; node += threads_in_grid() / WARP) {
        Weight sum = 0;
        for (i64 entry = (i64)indptr[node] + lane_index(); entry < indptr[node + 1]; entry += WARP) {
            sum += (weights ? weights[entry] : 1) * (indices[entry] == node ? loop_ends : 1);
        }
        sum = warp_sum(sum);
        if (lane_index() == 0) strengths[node * n_sides + side] = sum;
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
