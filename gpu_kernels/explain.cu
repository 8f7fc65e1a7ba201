// SHAP values, by the methods that forests/explain describes in covers.py, tables.py and
// background.py.
//
// A tile is 32 rows, and a lane owns one of them. `passes` is [tile][node of the group], one bit
// per row; rows that pad a tile pass nothing. `sums` is [tile][part][output][column][lane], and one
// warp owns each (tile, part), so every sum has one writer and a fixed order. Warps never meet.
#include "common.cuh"

constexpr i32 KEY_TILE_ROWS = 128;  // TILE_ROWS in traversal.cu
constexpr i32 POINTS = 4;           // of the quadrature, in one walk
constexpr double LEAST_SHARE = 1e-300;  // the reciprocal of less could overflow

__device__ inline i64 warp_in_grid() { return thread_in_grid() / WARP; }
__device__ inline i64 warps_in_grid() { return threads_in_grid() / WARP; }
__device__ inline bool has_lane(u32 rows) { return rows >> lane_index() & 1; }

// A warp owns one tile in one tree. A node comes after those above it, so one sweep is enough,
// and lane 0 reads back only what it wrote.
template <typename Key>
__global__ void route_rows(const Key* __restrict__ keys, i32 n_rows, i32 n_slots, i32 n_value_slots,
                           const i32* __restrict__ tree_start, i32 n_trees,
                           const i32* __restrict__ child, const i32* __restrict__ earlier,
                           const u32* __restrict__ slot, const Key* __restrict__ limit,
                           const u8* __restrict__ sets, u32* passes) {
    const i32 first = tree_start[0], n_nodes = tree_start[n_trees] - first;
    const i64 n_jobs = (i64)((n_rows + WARP - 1) / WARP) * n_trees;
    for (i64 job = warp_in_grid(); job < n_jobs; job += warps_in_grid()) {
        const i64 tile = job / n_trees, row = tile * WARP + lane_index();
        const i32 root = tree_start[job % n_trees], end = tree_start[job % n_trees + 1];
        const Key* own = keys + row / KEY_TILE_ROWS * n_slots * KEY_TILE_ROWS + row % KEY_TILE_ROWS;
        u32* words = passes + tile * n_nodes;
        const u32 present = __ballot_sync(ALL_LANES, row < n_rows);
        if (lane_index() == 0) words[root - first] = present;
        for (i32 node = root; node != end; ++node) {
            const i32 left = child[node];
            if (left == node) continue;
            const Key key = own[(i64)slot[node] * KEY_TILE_ROWS];
            const u32 bit = (u32)limit[node] + (u32)key;
            const bool is_set = slot[node] >= (u32)n_value_slots;
            const u32 right = __ballot_sync(ALL_LANES, is_set ? sets[bit / 8] >> bit % 8 & 1 : key > limit[node]);
            if (lane_index() == 0) {
                const u32 passing = words[earlier[left] - first];
                words[left - first] = passing & ~right;
                words[left + 1 - first] = passing & right;
            }
        }
    }
}

// The walk is the same for every row, so a warp never diverges. `carried` is the product on the way
// down and S on the way up. Each level of the stack holds the right child's product while the left
// subtree is walked, and then the left child's S. It is in shared memory unless `spill` is given.
// `quadrature` is the points and then their weights; `gains` is 1 / h for a row that passes.
__global__ void add_by_covers(const u32* __restrict__ passes, i32 n_tiles,
                              const i32* __restrict__ tree_start, i32 n_trees,
                              const i32* __restrict__ tree_output, const i32* __restrict__ child,
                              const i32* __restrict__ parent, const i32* __restrict__ earlier,
                              const i32* __restrict__ column, const double* __restrict__ values,
                              i32 n_values, const double* __restrict__ shares,
                              const double* __restrict__ quadrature, const double* __restrict__ gains,
                              i32 depth, double* spill, i32 n_parts, i32 n_outputs, i32 n_columns,
                              double* __restrict__ sums) {
    const i32 first = tree_start[0], n_nodes = tree_start[n_trees] - first;
    const i64 stack_size = (i64)depth * POINTS * WARP;
    double* stack = spill ? spill + warp_in_grid() * stack_size
                          : dynamic_shared<double>() + warp_in_block() * stack_size;
    stack += lane_index();
    for (i64 unit = warp_in_grid(); unit < (i64)n_tiles * n_parts; unit += warps_in_grid()) {
        const u32* words = passes + unit / n_parts * n_nodes;
        for (i64 job = unit % n_parts; job < (i64)n_trees * n_values; job += n_parts) {
            const i32 root = tree_start[job / n_values], offset = job % n_values;
            const i64 output = tree_output[job / n_values] + offset;
            double* own = sums + (unit * n_outputs + output) * n_columns * WARP + lane_index();
            double carried[POINTS];
#pragma unroll
            for (i32 q = 0; q != POINTS; ++q) carried[q] = quadrature[POINTS + q];
            i32 node = root, level = 0;
            do {
                for (i32 left; (left = child[node]) != node; node = left, ++level) {
                    const i32 before = earlier[left];
                    const double to_left = has_lane(words[left - first]);
                    const double to_right = has_lane(words[left + 1 - first]);
                    const double left_share = shares[left], right_share = shares[left + 1];
                    // For a row that failed this feature higher up, t cancels out.
                    const bool failed = to_left + to_right == 0;
                    const double rescale = shares[before] > LEAST_SHARE ? 1 / shares[before] : 0;
#pragma unroll
                    for (i32 q = 0; q != POINTS; ++q) {
                        const double t = failed ? 0 : quadrature[q];
                        const double rest = carried[q] * (failed ? rescale : gains[(i64)(before - first) * POINTS + q]);
                        stack[(level * POINTS + q) * WARP] = rest * ((1 - t) * right_share + t * to_right);
                        carried[q] = rest * ((1 - t) * left_share + t * to_left);
                    }
                }
#pragma unroll
                for (i32 q = 0; q != POINTS; ++q) carried[q] *= values[(i64)node * n_values + offset];
                for (; node != root; node = parent[node], --level) {
                    const i32 before = earlier[node];
                    const bool is_left = (node - root) % 2;
                    double here = 0, above = 0;
#pragma unroll
                    for (i32 q = 0; q != POINTS; ++q) {
                        here += carried[q] * gains[(i64)(node - first) * POINTS + q];
                        above += carried[q] * gains[(i64)(before - first) * POINTS + q];
                        double* waiting = stack + ((level - 1) * POINTS + q) * WARP;
                        const double other = *waiting;
                        if (is_left) *waiting = carried[q];
                        carried[q] = is_left ? other : carried[q] + other;
                    }
                    if (has_lane(words[before - first]))
                        own[(i64)column[node] * WARP] += (has_lane(words[node - first]) ? here : 0) - above;
                    if (is_left) {
                        ++node;
                        break;
                    }
                }
            } while (node != root);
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

// A warp reads one table at a time, which is a few cache lines at the usual widths.
__global__ void add_by_tables(const u32* __restrict__ passes, i32 n_tiles, i32 n_nodes,
                              const i32* __restrict__ branches, const i32* __restrict__ columns,
                              const i32* __restrict__ outputs, const double* __restrict__ values,
                              i32 n_leaves, i32 width, i32 n_values, const double* __restrict__ tables,
                              i32 n_parts, i32 n_outputs, i32 n_columns, double* __restrict__ sums) {
    for (i64 unit = warp_in_grid(); unit < (i64)n_tiles * n_parts; unit += warps_in_grid()) {
        for (i64 leaf = unit % n_parts; leaf < n_leaves; leaf += n_parts) {
            const u32 pattern = pattern_at(passes + unit / n_parts * n_nodes, branches + leaf * width, width);
            const double* table = tables + (leaf << width);
            double total = pattern + 1 == 1u << width;
            for (i32 k = 0; k < width; ++k) total += table[pattern & ~(1u << k)];
            const double common = total / width - table[0];
            for (i32 offset = 0; offset < n_values; ++offset) {
                const double value = values[leaf * n_values + offset];
                double* own = sums + (unit * n_outputs + outputs[leaf] + offset) * n_columns * WARP + lane_index();
                for (i32 k = 0; k < width; ++k)
                    own[(i64)columns[leaf * width + k] * WARP] += value * (common - table[pattern & ~(1u << k)]);
            }
        }
    }
}

// A feature is decided once only one of a pair passes it. The decision is twice one more than its
// column, plus 1 if that row is ours; 0 is none.
struct alignas(16) Frame {
    i32 node;
    u32 rows;  // of the background's tile, which have agreed with each other so far
    i32 n_decided, decision;
};

// A lane walks its row with one tile of the background, which divides as its rows disagree with
// that one. Its stack, of 2 * depth + 1 frames, and its decisions are interleaved with its warp's.
__global__ void add_by_pairs(const u32* __restrict__ passes, i32 n_tiles,
                             const u32* __restrict__ background, i32 n_background_tiles,
                             const i32* __restrict__ tree_start, i32 n_trees,
                             const i32* __restrict__ tree_output, const i32* __restrict__ child,
                             const i32* __restrict__ earlier, const i32* __restrict__ column,
                             const double* __restrict__ values, i32 n_values,
                             const i32* __restrict__ widest, i32 min_width, double scale, i32 depth,
                             i32* frames, i32* decisions, i32 n_parts, i32 n_outputs, i32 n_columns,
                             double* __restrict__ sums) {
    const i32 first = tree_start[0], n_nodes = tree_start[n_trees] - first;
    Frame* stack = reinterpret_cast<Frame*>(frames) + warp_in_grid() * (2 * depth + 1) * WARP + lane_index();
    i32* decided = decisions + warp_in_grid() * depth * WARP + lane_index();
    for (i64 unit = warp_in_grid(); unit < (i64)n_tiles * n_parts; unit += warps_in_grid()) {
        const u32* ours = passes + unit / n_parts * n_nodes;
        for (i64 job = unit % n_parts; job < (i64)n_trees * n_background_tiles; job += n_parts) {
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
                double weight = scale * __popc(at.rows);
                for (i32 k = 0; k < at.n_decided; ++k)
                    weight *= (double)(decided[k * WARP] % 2 ? ++p : ++q) / (k + 1);
                for (i32 offset = 0; offset < n_values; ++offset) {
                    const double value = weight * values[(i64)at.node * n_values + offset];
                    double* own = sums + (unit * n_outputs + output + offset) * n_columns * WARP + lane_index();
                    for (i32 k = 0; k < at.n_decided; ++k) {
                        const i32 decision = decided[k * WARP];
                        own[(i64)(decision / 2 - 1) * WARP] += value / (decision % 2 ? p : -q);
                    }
                }
            }
        }
    }
}
