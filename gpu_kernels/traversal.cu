// Batched tree traversal, over the keys and trees that forests/traversal/packing.py describes.
//
// encode_rows turns rows into keys. walk_trees takes them through the trees, and either counts
// the leaves or records them; name_leaves and sum_leaves turn that record into ids or sums.
// Keys lie in tiles, [tile][slot][TILE_ROWS], so lanes on neighbouring rows never share a bank.
#include "common.cuh"

constexpr i32 ROWS_IN_FLIGHT = 4;  // independent walks per thread, to hide the latency of loads
constexpr i32 TILE_ROWS = ROWS_IN_FLIGHT * WARP;

enum Rule { VALUE, NONZERO_VALUE, EXACT, TRUNCATE, FLOOR, FLOOR_FLOAT32, FLOAT32 };
constexpr u32 MISSING_CATEGORY = 0, UNLISTED_CATEGORY = 1, FIRST_CATEGORY = 2;

__device__ inline double value_of(u32 bits) { return widen(__uint_as_float(bits)); }
__device__ inline double value_of(u64 bits) { return __longlong_as_double((i64)bits); }

// A float's bits, rearranged so that they order as the floats do. Flushing cannot touch them.
template <typename Key>
__device__ inline Key ordered(Key bits) {
    constexpr Key sign = Key(1) << (8 * sizeof(Key) - 1);
    return bits & sign ? ~bits : bits | sign;
}

__device__ inline double rounded(double x, i32 rule) {
    if (rule == EXACT) return x;
    if (rule == TRUNCATE) return trunc(x);
    if (rule == FLOOR) return floor(x);
    // A cast would flush what rounds to a denormal.
    const double narrow = fabs(x) < 0x1p-126 ? rint(x * 0x1p149) * 0x1p-149 : (double)(float)x;
    return rule == FLOAT32 ? narrow : floor(narrow);
}

__device__ inline u32 category_key(double category, const double* vocabulary, i32 size) {
    // Most vocabularies are 0, 1, 2, ..., where a category is its own position.
    if (category >= 0 && category < size && vocabulary[(i32)category] == category)
        return FIRST_CATEGORY + (i32)category;
    for (i32 low = 0, high = size; low < high;) {
        const i32 middle = low + (high - low) / 2;
        if (vocabulary[middle] == category) return FIRST_CATEGORY + middle;
        if (vocabulary[middle] < category) low = middle + 1;
        else high = middle;
    }
    return UNLISTED_CATEGORY;
}

// A block owns one tile's keys for 32 slots. It reads along whichever way `values` (the floats'
// bits) is contiguous, and writes along the rows. Rows that pad the last tile are zeros.
template <typename Key>
__global__ void encode_rows(const Key* __restrict__ values, i64 first_value, i64 row_stride,
                            i64 column_stride, i32 n_rows, i32 n_slots,
                            const i32* __restrict__ slot_column, const u8* __restrict__ slot_rule,
                            const bool* __restrict__ slot_missing_left,
                            const i64* __restrict__ vocabulary_offsets,
                            const double* __restrict__ vocabulary, double zero_band,
                            double missing_low, double missing_high, Key* __restrict__ keys) {
    __shared__ Key staged[WARP][TILE_ROWS + 1];
    const i32 blocks_per_tile = (n_slots + WARP - 1) / WARP;
    const i32 tile = blockIdx.x / blocks_per_tile;
    const i32 first_slot = blockIdx.x % blocks_per_tile * WARP;
    const i32 slots_here = min(WARP, n_slots - first_slot);

    const bool row_major = column_stride == 1;
#pragma unroll 4
    for (u32 i = threadIdx.x; i < WARP * TILE_ROWS; i += blockDim.x) {
        const i32 s = row_major ? i % WARP : i / TILE_ROWS;
        const i32 r = row_major ? i / WARP : i % TILE_ROWS;
        const i64 row = (i64)tile * TILE_ROWS + r;
        Key bits = 0;
        if (s < slots_here && row < n_rows)
            bits = values[first_value + row * row_stride + slot_column[first_slot + s] * column_stride];
        staged[s][r] = bits;
    }
    __syncthreads();  // the values are read by other threads than wrote them

    for (i32 s = warp_in_block(); s < slots_here; s += blockDim.x / WARP) {
        const i32 slot = first_slot + s, rule = slot_rule[slot];
        const Key missing_key = slot_missing_left[slot] ? Key(0) : ~Key(0);
        Key* slot_keys = keys + ((i64)tile * n_slots + slot) * TILE_ROWS;
#pragma unroll
        for (i32 k = 0; k < ROWS_IN_FLIGHT; ++k) {
            const i32 r = k * WARP + lane_index();
            const Key bits = staged[s][r];
            const double x = value_of(bits);
            const bool missing = x != x || (missing_low <= x && x <= missing_high) ||
                                 (rule == NONZERO_VALUE && fabs(x) <= zero_band);
            Key key = missing ? missing_key : ordered(bits);
            if (rule >= EXACT) {
                const i64 first = vocabulary_offsets[slot];
                const i32 size = (i32)(vocabulary_offsets[slot + 1] - first);
                key = missing ? MISSING_CATEGORY
                              : category_key(rounded(x, rule), vocabulary + first, size);
            }
            slot_keys[r] = key;
        }
    }
}

// A node is one load. Its child is numbered from its own tree's root.
template <bool Compact>
struct alignas(16) Node {
    u64 limit;
    u32 first_child, key_slot;
    __device__ u32 child() const { return first_child; }
    __device__ u32 slot() const { return key_slot; }
};

template <>
struct alignas(8) Node<true> {
    u32 limit, links;
    __device__ u32 child() const { return links & 0xffffu; }
    __device__ u32 slot() const { return links >> 16; }
};

struct alignas(16) Piece {
    u64 low, high;
};

// Take this lane's rows of one tile from the root to their leaves. `keys` starts at the first.
template <bool Sets, typename Key, typename TreeNode>
__device__ inline void descend(const TreeNode* tree, i32 depth, const Key* keys, u32 n_value_slots,
                               const u8* sets, u32 (&at)[ROWS_IN_FLIGHT]) {
    bool moved = true;
#pragma unroll 1
    for (i32 steps = depth; steps != 0 && moved; --steps) {
        moved = false;
#pragma unroll
        for (i32 k = 0; k < ROWS_IN_FLIGHT; ++k) {
            const TreeNode node = tree[at[k]];
            const Key key = (keys + k * WARP)[node.slot() * TILE_ROWS];
            u32 right = key > (Key)node.limit;
            if (Sets && node.slot() >= n_value_slots) {
                const u32 bit = (u32)node.limit + (u32)key;
                right = sets[bit / 8] >> (bit % 8) & 1;
            }
            const u32 next = node.child() + right;
            moved |= next != at[k];
            at[k] = next;
        }
    }
}

// One atomic per distinct leaf in the warp, so that a hot leaf does not serialise the card.
// All 32 lanes must call; one with no row passes -1.
__device__ inline void count_in_warp(i32 leaf, const i32* origin, i64* visits) {
    const u32 peers = __match_any_sync(ALL_LANES, leaf);
    if (leaf != -1 && !(peers & lanes_below())) atomic_add(visits + origin[leaf], (i64)__popc(peers));
}

// The work is every (group of trees, stage of tiles), group by group, and each block owns an even
// run of it. A warp owns one tree and one tile at a time, and a thread four of that tile's rows.
//
// With SharedKeys a block copies each stage to shared memory. With SharedTrees it keeps its group
// there, and that group's counters. Either `visits`, by the forest's node numbers, or `reached`,
// [tree][padded rows] of packed node numbers, is null.
template <typename Key, bool Sets, bool SharedKeys, bool SharedTrees>
__global__ void __launch_bounds__(1024, 1)
walk_trees(const Key* __restrict__ keys, i32 n_rows, i32 n_slots, i32 n_value_slots,
           i32 tiles_per_stage, const u64* __restrict__ packed_nodes, const u8* __restrict__ sets,
           const i32* __restrict__ tree_start, const i32* __restrict__ tree_depth,
           const i32* __restrict__ group_start, i32 n_groups, i32 nodes_per_group,
           const i32* __restrict__ origin, i64* visits, i32* __restrict__ reached) {
    typedef Node<SharedTrees && sizeof(Key) == 4> TreeNode;
    const TreeNode* nodes = reinterpret_cast<const TreeNode*>(packed_nodes);
    const i64 keys_per_tile = (i64)n_slots * TILE_ROWS;
    Key* shared_keys = dynamic_shared<Key>();
    TreeNode* shared_nodes =
        reinterpret_cast<TreeNode*>(shared_keys + (SharedKeys ? tiles_per_stage * keys_per_tile : 0));
    u32* counters = reinterpret_cast<u32*>(shared_nodes + nodes_per_group);

    const i32 n_tiles = (n_rows + TILE_ROWS - 1) / TILE_ROWS;
    const i32 n_stages = (n_tiles + tiles_per_stage - 1) / tiles_per_stage;
    const i64 n_units = n_groups * n_stages;  // MAX_CHUNK_STEPS keeps this within 32 bits
    const i32 last_unit = (i32)(n_units * (blockIdx.x + 1) / gridDim.x);

    for (i32 unit = (i32)(n_units * blockIdx.x / gridDim.x); unit != last_unit;) {
        const i32 group = unit / n_stages, first_stage = unit % n_stages;
        const i32 stages_here = min(n_stages - first_stage, last_unit - unit);
        unit += stages_here;
        const i32 first_tree = group_start[group], n_trees = group_start[group + 1] - first_tree;
        const i32 first_node = tree_start[first_tree];
        const i32 n_nodes = tree_start[first_tree + n_trees] - first_node;
        if (SharedTrees) {
#pragma unroll 1
            for (i32 i = threadIdx.x; i < n_nodes; i += blockDim.x) {
                shared_nodes[i] = nodes[first_node + i];
                counters[i] = 0;
            }
            if (!SharedKeys) __syncthreads();  // the group is in place
        }

        for (i32 stage = first_stage; stage < first_stage + stages_here; ++stage) {
            const i32 first_tile = stage * tiles_per_stage;
            const i32 tiles_here = min(tiles_per_stage, n_tiles - first_tile);
            const Key* stage_keys = keys + first_tile * keys_per_tile;
            if (SharedKeys) {
                const i32 n_pieces = (i32)(tiles_here * keys_per_tile * sizeof(Key) / sizeof(Piece));
                const Piece* pieces = reinterpret_cast<const Piece*>(stage_keys);
#pragma unroll 4
                for (i32 i = threadIdx.x; i < n_pieces; i += blockDim.x)
                    reinterpret_cast<Piece*>(shared_keys)[i] = pieces[i];
                __syncthreads();  // the stage, and the group before it, are in place
            }

            for (u32 item = warp_in_block(); item < (u32)tiles_here * n_trees; item += blockDim.x / WARP) {
                const i32 tile = item / n_trees, tree = first_tree + item % n_trees;
                const i32 root = tree_start[tree];
                const Key* lane_keys = SharedKeys ? shared_keys + tile * (i32)keys_per_tile
                                                  : stage_keys + tile * keys_per_tile;
                u32 at[ROWS_IN_FLIGHT] = {};
                descend<Sets>(SharedTrees ? shared_nodes + (root - first_node) : nodes + root,
                              tree_depth[tree], lane_keys + lane_index(), n_value_slots, sets, at);
#pragma unroll
                for (i32 k = 0; k < ROWS_IN_FLIGHT; ++k) {
                    const i32 row = (first_tile + tile) * TILE_ROWS + k * WARP + lane_index();
                    const i32 leaf = root + at[k];
                    if (reached) reached[(i64)tree * n_tiles * TILE_ROWS + row] = leaf;
                    else if (!SharedTrees) count_in_warp(row < n_rows ? leaf : -1, origin, visits);
                    else if (row < n_rows) atomicAdd(counters + (leaf - first_node), 1u);
                }
            }
            if (SharedKeys) __syncthreads();  // every warp has left the stage, and counted it
        }

        if (SharedTrees) {
            if (!SharedKeys) __syncthreads();  // every warp has left the group, and counted it
            // A thread reads only the counters that it will clear for the next group.
#pragma unroll 1
            for (i32 i = threadIdx.x; i < n_nodes; i += blockDim.x)
                if (counters[i]) atomic_add(visits + origin[first_node + i], (i64)counters[i]);
        }
    }
}

// A block owns one tile's leaves in 32 trees, and transposes them so that both sides coalesce.
__global__ void name_leaves(const i32* __restrict__ reached, i32 n_rows, i32 n_trees,
                            const i32* __restrict__ leaf_id, i32* __restrict__ ids) {
    __shared__ i32 staged[WARP][TILE_ROWS + 1];
    const i32 blocks_per_tile = (n_trees + WARP - 1) / WARP;
    const i64 padded_rows = (i64)(gridDim.x / blocks_per_tile) * TILE_ROWS;
    const i32 first_row = blockIdx.x / blocks_per_tile * TILE_ROWS;
    const i32 first_tree = blockIdx.x % blocks_per_tile * WARP;
    const i32 trees_here = min(WARP, n_trees - first_tree);
    const i32 rows_here = min(TILE_ROWS, n_rows - first_row);

#pragma unroll 4
    for (i32 i = threadIdx.x; i < trees_here * TILE_ROWS; i += blockDim.x) {
        const i32 t = i / TILE_ROWS, r = i % TILE_ROWS;
        staged[t][r] = leaf_id[reached[(first_tree + t) * padded_rows + first_row + r]];
    }
    __syncthreads();  // the ids are read by other threads than wrote them
    if (lane_index() < trees_here)
        for (i32 r = warp_in_block(); r < rows_here; r += blockDim.x / WARP)
            ids[(i64)(first_row + r) * n_trees + first_tree + lane_index()] = staged[lane_index()][r];
}

// A thread owns one row's one output, and adds that output's trees in their order, as the CPU
// does. `terms` lists them, each as its tree and its column of `value`.
__global__ void sum_leaves(const i32* __restrict__ reached, i32 n_rows, i32 n_outputs,
                           const i64* __restrict__ term_offsets, const i32* __restrict__ terms,
                           const double* __restrict__ value, i32 width, double* __restrict__ sums) {
    const i64 padded_rows = (i64)(n_rows + TILE_ROWS - 1) / TILE_ROWS * TILE_ROWS;
    for (i64 i = thread_in_grid(); i < (i64)n_rows * n_outputs; i += threads_in_grid()) {
        const i64 output = i / n_rows, row = i % n_rows;
        double sum = 0;
#pragma unroll 4
        for (i64 term = term_offsets[output]; term < term_offsets[output + 1]; ++term) {
            const i64 leaf = reached[terms[2 * term] * padded_rows + row];
            sum += value[leaf * width + terms[2 * term + 1]];
        }
        sums[row * n_outputs + output] = sum;
    }
}
