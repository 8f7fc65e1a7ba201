// SHAP values, by the methods that forests/explain describes in covers.py, tables.py and
// background.py.
//
// A tile is 32 rows, and a lane owns one of them. `passes` is [tile][node of the group], one bit
// per row; rows that pad a tile pass nothing. `sums` is [tile][part][output][column][lane], and one
// warp owns each (tile, part), so every sum has one writer and a fixed order. Warps never meet.
// Given `pair_columns`, [player][player], half of each interaction goes to the column named there.
#include "common.cuh"

constexpr i32 KEY_TILE_ROWS = 128;  // TILE_ROWS in traversal.cu
constexpr i32 POINTS = 4;           // of the quadrature, in one walk
constexpr double LEAST_SHARE = 1e-300;  // the reciprocal of less could overflow

__device__ inline i64 warp_in_grid() { return thread_in_grid() / WARP; }
__device__ inline i64 warps_in_grid() { return threads_in_grid() / WARP; }
__device__ inline bool has_lane(u32 rows) { return rows >> lane_index() & 1; }

// A warp owns one tile at 32 consecutive nodes, and writes which of its rows meet each one's tests
// for its two children. Every row meets a root's.
template <typename Key>
__global__ void turn_rows(const Key* __restrict__ keys, i32 n_rows, i32 n_slots, i32 n_value_slots,
                          i32 first, i32 n_nodes, const i32* __restrict__ child,
                          const i32* __restrict__ earlier, const u32* __restrict__ slot,
                          const Key* __restrict__ limit, const u8* __restrict__ sets, u32* turns) {
    const i32 n_runs = (n_nodes + WARP - 1) / WARP;
    const i64 n_jobs = (i64)((n_rows + WARP - 1) / WARP) * n_runs;
    for (i64 job = warp_in_grid(); job < n_jobs; job += warps_in_grid()) {
        const i64 tile = job / n_runs, row = tile * WARP + lane_index();
        const i32 start = job % n_runs * WARP, end = first + min(start + WARP, n_nodes);
        const Key* own = keys + row / KEY_TILE_ROWS * n_slots * KEY_TILE_ROWS + row % KEY_TILE_ROWS;
        u32* words = turns + tile * n_nodes;
        const u32 present = __ballot_sync(ALL_LANES, row < n_rows);
        for (i32 node = first + start; node != end; ++node) {
            if (earlier[node] == node && lane_index() == 0) words[node - first] = present;
            const i32 left = child[node];
            if (left == node) continue;
            const Key key = own[(i64)slot[node] * KEY_TILE_ROWS];
            const u32 bit = (u32)limit[node] + (u32)key;
            const bool is_set = slot[node] >= (u32)n_value_slots;
            const u32 right = __ballot_sync(ALL_LANES, is_set ? sets[bit / 8] >> bit % 8 & 1 : key > limit[node]);
            if (lane_index() == 0) {
                words[left - first] = present & ~right;
                words[left + 1 - first] = present & right;
            }
        }
    }
}

// A thread owns one tile at one node, and joins its turn to the same player's earlier ones.
__global__ void find_passes(const u32* __restrict__ turns, i32 n_tiles, i32 first, i32 n_nodes,
                            const i32* __restrict__ earlier, u32* passes) {
    for (i64 cell = thread_in_grid(); cell < (i64)n_tiles * n_nodes; cell += threads_in_grid()) {
        const i32 own = first + cell % n_nodes;
        u32 rows = turns[cell];
        for (i32 node = earlier[own]; rows && earlier[node] != node; node = earlier[node])
            rows &= turns[cell + node - own];
        passes[cell] = rows;
    }
}

// What a node does to a row, at each point. A node has three, by the number of these that the row
// passes: its earlier node, and itself.
struct alignas(16) Terms {
    double factor[POINTS];  // h over the earlier node's h, and at a leaf times its value
    double change[POINTS];  // c / h less the earlier node's c / h
};
enum { FAILED_ABOVE, FAILS_HERE, PASSES, N_STATES };

// A thread owns one node at one point. All the arithmetic that no row affects is done here.
__global__ void prepare_terms(i32 first, i32 n_nodes, const i32* __restrict__ child,
                              const i32* __restrict__ earlier, const double* __restrict__ values,
                              i32 n_values, i32 offset, const double* __restrict__ shares,
                              const double* __restrict__ points, double* terms) {
    for (i64 cell = thread_in_grid(); cell < (i64)n_nodes * POINTS; cell += threads_in_grid()) {
        const i32 node = first + cell / POINTS, q = cell % POINTS;
        const double t = points[q], share = shares[node], before = shares[earlier[node]];
        const double value = child[node] == node ? values[(i64)node * n_values + offset] : 1;
        const double rest = (1 - t) * share, gain_before = 1 / ((1 - t) * before + t);
        Terms* own = reinterpret_cast<Terms*>(terms) + cell / POINTS * N_STATES;
        own[FAILED_ABOVE].factor[q] = before > LEAST_SHARE ? value * (share / before) : 0;
        own[FAILED_ABOVE].change[q] = 0;
        own[FAILS_HERE].factor[q] = value * rest * gain_before;
        own[FAILS_HERE].change[q] = -gain_before;
        own[PASSES].factor[q] = value * (rest + t) * gain_before;
        own[PASSES].change[q] = 1 / (rest + t) - gain_before;
    }
}

// A job is a subtree, given by its top and its first output, so that a few huge trees keep many
// warps busy. It takes its product from the nodes above it, and credits them with its own S.
//
// The walk is the same for every row, so a warp never diverges. `carried` is the product on the way
// down and S on the way up. Each level of the stack holds the right child's product while the left
// subtree is walked, and then the left child's S. It is in shared memory unless `spill` is given.
// `quadrature` is the points, their weights, and 1 / (2 (1 - t)).
__global__ void add_by_covers(const u32* __restrict__ passes, i32 n_tiles, i32 first, i32 n_nodes,
                              const i32* __restrict__ subtrees, i32 n_subtrees, i32 offset,
                              const i32* __restrict__ child, const i32* __restrict__ parent,
                              const i32* __restrict__ earlier, const i32* __restrict__ column,
                              const double* __restrict__ terms, const double* __restrict__ quadrature,
                              i32 height, double* spill, const i32* __restrict__ pair_columns,
                              i32 n_players, i32 n_parts, i32 n_outputs, i32 n_columns,
                              double* __restrict__ sums) {
    const i64 stack_size = (i64)height * POINTS * WARP;
    double* stack = spill ? spill + warp_in_grid() * stack_size
                          : dynamic_shared<double>() + warp_in_block() * stack_size;
    stack += lane_index();
    for (i64 unit = warp_in_grid(); unit < (i64)n_tiles * n_parts; unit += warps_in_grid()) {
        const u32* words = passes + unit / n_parts * n_nodes;
        const auto terms_at = [&](i32 node) -> const Terms& {
            const i32 state = has_lane(words[earlier[node] - first]) + has_lane(words[node - first]);
            return reinterpret_cast<const Terms*>(terms)[(i64)(node - first) * N_STATES + state];
        };
        for (i64 job = unit % n_parts; job < n_subtrees; job += n_parts) {
            const i32 top = subtrees[2 * job];
            double* own = sums + (unit * n_outputs + subtrees[2 * job + 1] + offset) * n_columns * WARP + lane_index();
            double carried[POINTS], term[POINTS] = {};
            const auto credit = [&](i32 node) {
                const i64 player = column[node];
                own[player * WARP] += term[0] + term[1] + term[2] + term[3];
                if (!pair_columns) return;
#pragma unroll
                for (i32 q = 0; q != POINTS; ++q) term[q] *= quadrature[2 * POINTS + q];
                for (i32 above = parent[node]; parent[above] != -1; above = parent[above]) {
                    if (column[above] == player) continue;
                    const Terms& theirs = terms_at(above);
                    double* pair = own + (i64)pair_columns[player * n_players + column[above]] * WARP;
                    double sum = *pair;
#pragma unroll
                    for (i32 q = 0; q != POINTS; ++q) sum += term[q] * theirs.change[q];
                    *pair = sum;
                }
            };

#pragma unroll
            for (i32 q = 0; q != POINTS; ++q) carried[q] = quadrature[POINTS + q];
            for (i32 node = top; parent[node] != -1; node = parent[node]) {
                const Terms& at = terms_at(node);
#pragma unroll
                for (i32 q = 0; q != POINTS; ++q) carried[q] *= at.factor[q];
            }
            i32 node = top, level = 0;
            do {
                for (i32 left; (left = child[node]) != node; node = left, ++level) {
                    const Terms &at_left = terms_at(left), &at_right = terms_at(left + 1);
#pragma unroll
                    for (i32 q = 0; q != POINTS; ++q) {
                        stack[(level * POINTS + q) * WARP] = carried[q] * at_right.factor[q];
                        carried[q] *= at_left.factor[q];
                    }
                }
                for (; node != top; node = parent[node], --level) {
                    double* waiting = stack + (level - 1) * POINTS * WARP;
                    if (child[parent[node]] == node) {  // the right sibling's turn
#pragma unroll
                        for (i32 q = 0; q != POINTS; ++q) {
                            const double product = waiting[q * WARP];
                            waiting[q * WARP] = carried[q];
                            carried[q] = product;
                        }
                        ++node;
                        break;
                    }
                    const Terms &at_left = terms_at(node - 1), &at_right = terms_at(node);
#pragma unroll
                    for (i32 q = 0; q != POINTS; ++q) {
                        term[q] = waiting[q * WARP] * at_left.change[q] + carried[q] * at_right.change[q];
                        carried[q] += waiting[q * WARP];
                    }
                    credit(node);
                }
            } while (node != top);
            for (; parent[node] != -1; node = parent[node]) {
                const Terms& at = terms_at(node);
#pragma unroll
                for (i32 q = 0; q != POINTS; ++q) term[q] = carried[q] * at.change[q];
                credit(node);
            }
        }
    }
}

__device__ inline u32 pattern_at(const u32* words, const i32* branches, i32 width) {
    u32 pattern = 0;
    for (i32 k = 0; k < width; ++k) pattern |= (u32)has_lane(words[branches[k]]) << k;
    return pattern;
}

// A warp owns one tile at one leaf, and makes one atomic for each distinct pattern. Rows that pad
// a tile count as the empty pattern, which weighs nothing in a table.
__global__ void count_patterns(const u32* __restrict__ passes, i32 n_tiles, i32 n_nodes,
                               const i32* __restrict__ branches, i32 n_leaves, i32 width, i64* counts) {
    for (i64 job = warp_in_grid(); job < (i64)n_tiles * n_leaves; job += warps_in_grid()) {
        const i64 tile = job / n_leaves, leaf = job % n_leaves;
        const u32 pattern = pattern_at(passes + tile * n_nodes, branches + leaf * width, width);
        const u32 peers = __match_any_sync(ALL_LANES, pattern);
        if (!(peers & lanes_below())) atomic_add(counts + (leaf << width) + pattern, (i64)__popc(peers));
    }
}

// A warp reads one table at a time, which is a few cache lines at the usual widths. A branch
// beyond the `width` that have columns only chooses between the halves of the table.
__global__ void add_by_tables(const u32* __restrict__ passes, i32 n_tiles, i32 n_nodes,
                              const i32* __restrict__ branches, const i32* __restrict__ columns,
                              const i32* __restrict__ outputs, const double* __restrict__ values,
                              i32 n_leaves, i32 n_branches, i32 width, i32 n_values,
                              const double* __restrict__ tables, i32 n_parts, i32 n_outputs,
                              i32 n_columns, double* __restrict__ sums) {
    const u32 full = (1u << width) - 1;
    const double each = 1.0 / width;
    for (i64 unit = warp_in_grid(); unit < (i64)n_tiles * n_parts; unit += warps_in_grid()) {
        for (i64 leaf = unit % n_parts; leaf < n_leaves; leaf += n_parts) {
            const u32 pattern = pattern_at(passes + unit / n_parts * n_nodes, branches + leaf * n_branches, n_branches);
            const double* table = tables + (leaf << n_branches);
            double total = (pattern & full) == full ? table[pattern] : 0;
            for (i32 k = 0; k < width; ++k) total += table[pattern & ~(1u << k)];
            const double common = total * each - table[pattern & ~full];
            for (i32 offset = 0; offset < n_values; ++offset) {
                const double value = values[leaf * n_values + offset];
                double* own = sums + (unit * n_outputs + outputs[leaf] + offset) * n_columns * WARP + lane_index();
                for (i32 k = 0; k < width; ++k)
                    own[(i64)columns[leaf * width + k] * WARP] += value * (common - table[pattern & ~(1u << k)]);
            }
        }
    }
}

// A player is decided once only one of a pair passes it. The decision is twice one more than its
// column, plus 1 if that row is ours; 0 is none.
struct alignas(16) Frame {
    i32 node;
    u32 rows;  // of the background's tile, which have agreed with each other so far
    i32 n_decided, decision;
};

// A lane walks its row with one tile of the background, which divides as its rows disagree with
// that one. Its stack, of 2 * depth + 1 frames, and its decisions are interleaved with its warp's.
// A job is one such tile in one tree. `slopes` is [row][the trees' output][output][background row].
__global__ void add_by_pairs(const u32* __restrict__ passes, i32 n_tiles,
                             const u32* __restrict__ background, i64 first_job, i64 end_job,
                             const i32* __restrict__ tree_start, i32 n_trees,
                             const i32* __restrict__ tree_output, const i32* __restrict__ child,
                             const i32* __restrict__ earlier, const i32* __restrict__ column,
                             const double* __restrict__ values, i32 n_values,
                             const i32* __restrict__ widest, i32 min_width, double scale, i32 depth,
                             i32* frames, i32* decisions, const double* __restrict__ slopes,
                             i32 n_tree_outputs, i32 n_background,
                             const i32* __restrict__ pair_columns, i32 n_players, i32 n_parts,
                             i32 n_outputs, i32 n_columns, double* __restrict__ sums) {
    const i32 first = tree_start[0], n_nodes = tree_start[n_trees] - first;
    Frame* stack = reinterpret_cast<Frame*>(frames) + warp_in_grid() * (2 * depth + 1) * WARP + lane_index();
    i32* decided = decisions + warp_in_grid() * depth * WARP + lane_index();
    for (i64 unit = warp_in_grid(); unit < (i64)n_tiles * n_parts; unit += warps_in_grid()) {
        const u32* ours = passes + unit / n_parts * n_nodes;
        const i64 row = unit / n_parts * WARP + lane_index();
        for (i64 job = first_job + unit % n_parts; job < end_job; job += n_parts) {
            const u32* theirs = background + job / n_trees * n_nodes;
            const i32 root = tree_start[job % n_trees];
            const i64 output = tree_output[job % n_trees];
            i32 size = 0;
            const auto push = [&](i32 node, u32 rows, i32 n_decided, i32 decision) {
                if (rows && widest[node] >= min_width)
                    stack[size++ * WARP] = {node, rows, n_decided + (decision != 0), decision};
            };
            if (has_lane(ours[root - first])) push(root, theirs[root - first], 0, 0);
            while (size) {
                const Frame at = stack[--size * WARP];
                if (at.decision) decided[(at.n_decided - 1) * WARP] = at.decision;
                const i32 left = child[at.node];
                if (left != at.node) {
                    const i32 before = earlier[left] - first, code = 2 * (1 + column[left]);
                    for (i32 node = left; node != left + 2; ++node) {
                        const u32 passing = theirs[node - first];
                        const bool we_pass = has_lane(ours[node - first]);
                        const bool we_fail_first = !we_pass && has_lane(ours[before]);
                        push(node, at.rows & passing, at.n_decided, we_fail_first ? code : 0);
                        if (we_pass) push(node, at.rows & ~passing, at.n_decided, at.rows & theirs[before] ? code + 1 : 0);
                    }
                    continue;
                }
                i32 p = 0, q = 0;
                double weight = scale;
                for (i32 k = 0; k < at.n_decided; ++k)
                    weight *= (double)(decided[k * WARP] % 2 ? ++p : ++q) / (k + 1);
                const auto credit = [&](i64 to_output, double value) {
                    double* own = sums + (unit * n_outputs + to_output) * n_columns * WARP + lane_index();
                    for (i32 k = 0; k < at.n_decided; ++k) {
                        const i32 gains = decided[k * WARP] % 2;
                        const i64 player = decided[k * WARP] / 2 - 1;
                        const double share = value / (gains ? p : -q);
                        own[player * WARP] += share;
                        for (i32 j = 0; pair_columns && j != k; ++j) {
                            const i32 other = decided[j * WARP], n_left = other % 2 ? p - gains : !gains - q;
                            const i64 pair = pair_columns[player * n_players + other / 2 - 1];
                            own[pair * WARP] += share * at.n_decided / (2 * n_left);
                        }
                    }
                };
                for (i32 offset = 0; offset < n_values; ++offset) {
                    const double value = weight * values[(i64)at.node * n_values + offset];
                    if (!slopes) credit(output + offset, value * __popc(at.rows));
                    for (i32 which = 0; slopes && which != n_outputs; ++which) {
                        const i64 line = (row * n_tree_outputs + output + offset) * n_outputs + which;
                        const double* own = slopes + line * n_background + job / n_trees * WARP;
                        double sum = 0;
                        for (u32 rows = at.rows; rows; rows &= rows - 1) sum += own[__ffs(rows) - 1];
                        credit(which, value * sum);
                    }
                }
            }
        }
    }
}
