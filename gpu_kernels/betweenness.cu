// Brandes's algorithm, with a source to each block.
//
// The reached nodes are put in rounds, each of which follows all that precede it on shortest paths:
// by breadth-first search, or, with weights, by finding the distances and then counting off each
// node's predecessors. Counts and loads are pulled, so no float is added by an atomic.
#include "block_search.cuh"

enum { COUNTING_OFF = FIRST_OTHER_STAGE, LISTING, COUNTING, LOADING, VANISHED = -1 };

__device__ inline u32 bit_of(i32 node) { return 1u << node % 32; }

// Each block has its own row of `scratch` (4 * n_nodes words), `distances` (null without weights),
// `values`, `of_nodes` and `of_edges` (null with `edge_numbers`), and adds to the last two.
template <typename Offset, bool Weighted>
__global__ void __launch_bounds__(384, 2)
betweenness(const Offset* indptr, const i32* indices, const double* weights, const Offset* in_indptr,
            const i32* in_indices, const double* in_weights, i32 n_nodes, i64 n_edges,
            const Offset* edge_numbers, const i32* sources, double first_width, double one_path,
            double endpoints, i32* scratch, double* distances, double* values, double* of_nodes,
            double* of_edges, i32* progress_words, i32 n_steps) {
    const Rows<Offset> outgoing{indptr, indices, weights}, incoming{in_indptr, in_indices, in_weights};
    const i64 row = (i64)blockIdx.x * n_nodes;
    const i32 source = sources[blockIdx.x];
    double *distance = Weighted ? distances + row : nullptr, *value = values + row;
    i32 *order = scratch + 4 * row, *round_starts = order + n_nodes, *pending = round_starts + n_nodes;
    // Without weights, two bitmaps stand in for the distances, and fit in the cache: the nodes that
    // are in some round, and those in this round or an earlier one.
    u32 *ordered = reinterpret_cast<u32*>(pending), *behind = ordered + n_nodes;
    const auto is_behind = [&](i32 node) { return (behind[node / 32] & bit_of(node)) != 0; };
    const auto is_tight = [&](i32 tail, i32 head, double length) {
        return distance[tail] + length == distance[head] && tail != head;
    };

    Progress* saved = reinterpret_cast<Progress*>(progress_words) + blockIdx.x;
    Pace pace{n_steps, saved->cursor, false};
    i32 stage = saved->stage;
    if (stage == DONE) return;
    if (Weighted && (stage == NEW || stage == RELAXING)) {
        if (!find_distances(outgoing, n_nodes, source, first_width, order, distance, saved, pace)) return;
        stage = COUNTING_OFF;
    }
    i32 start = saved->start, stop = saved->stop, n_rounds = saved->n_rounds;
    __shared__ i32 n_ordered;
    if (threadIdx.x == 0) n_ordered = saved->n_ordered;
    if (Weighted && stage == COUNTING_OFF) {
        bool vanishes = false;
        const bool is_counted = incoming.sum_rows(nullptr, n_nodes, pace, [&](i32 node, i64 entry) {
            const i32 other = in_indices[entry];
            if (!isfinite(distance[node]) || !is_tight(other, node, in_weights[entry])) return 0.0;
            vanishes |= distance[other] == distance[node];
            return 1.0;
        }, [&](i32 node, double count) { pending[node] = (i32)count; });
        stage = __syncthreads_or(vanishes) ? VANISHED : is_counted ? NEW : COUNTING_OFF;  // there may be no order
    }

    const auto flip_round = [&] {
        for (i64 item = (i64)start + threadIdx.x; !Weighted && item < stop; item += blockDim.x) {
            atomicXor(behind + order[item] / 32, bit_of(order[item]));
        }
    };
    if (stage == NEW) {
        for (i64 word = threadIdx.x; !Weighted && word * 32 < n_nodes; word += blockDim.x) {
            ordered[word] = behind[word] = word == source / 32 ? bit_of(source) : 0;
        }
        if (threadIdx.x == 0) order[0] = source, value[source] = one_path, round_starts[0] = 0, n_ordered = 1;
        stop = n_rounds = 1, stage = LISTING;
    }
    __syncthreads();  // the round in hand is ready

    while (stage == LISTING || stage == COUNTING) {
        if (stage == LISTING) {
            const bool is_listed = outgoing.visit_rows(order + start, stop - start, pace, [&](i32 node, i64 entry) {
                const i32 other = indices[entry];
                const bool is_ready =
                    Weighted ? is_tight(node, other, weights[entry]) && atomicSub(pending + other, 1) == 1
                             : !(racy_load(ordered + other / 32) & bit_of(other)) &&
                                   !(atomicOr(ordered + other / 32, bit_of(other)) & bit_of(other));
                if (is_ready) order[atomicAdd(&n_ordered, 1)] = other;
            });
            if (!is_listed) break;
            start = stop, stop = n_ordered, stage = COUNTING;
        }
        const bool is_counted = incoming.sum_rows(order + start, stop - start, pace, [&](i32 node, i64 entry) {
            const i32 other = in_indices[entry];
            return (Weighted ? is_tight(other, node, in_weights[entry]) : is_behind(other)) ? value[other] : 0;
        }, [&](i32 node, double count) { value[node] = count; });
        if (!is_counted) break;
        if (start == stop) {
            start = round_starts[--n_rounds], stage = LOADING;
        } else {
            if (threadIdx.x == 0) round_starts[n_rounds] = start;
            flip_round();
            ++n_rounds, stage = LISTING;
        }
    }

    while (stage == LOADING) {
        const bool is_loaded = outgoing.sum_rows(order + start, stop - start, pace, [&](i32 node, i64 entry) {
            const i32 other = indices[entry];
            if (Weighted ? !is_tight(node, other, weights[entry]) : is_behind(other)) return 0.0;
            // One source's paths take an undirected edge one way at most.
            if (edge_numbers) of_edges[blockIdx.x * n_edges + edge_numbers[entry]] += value[node] * value[other];
            return value[other];
        }, [&](i32 node, double loads) {
            const double through = value[node] * loads;
            of_nodes[row + node] += node == source ? through * endpoints : through + endpoints;
            value[node] = 1 / value[node] + loads;
        });
        if (!is_loaded) break;
        flip_round();
        __syncthreads();  // the round no longer counts as behind
        if (n_rounds == 0) stage = DONE;
        else stop = start, start = round_starts[--n_rounds];
    }
    if (threadIdx.x == 0) *saved = {stage, pace.cursor, 0, 0, 0, 0, start, stop, n_ordered, n_rounds, 0, 0};
}
