// Brandes's algorithm, with a source to each block.
//
// The reached nodes are put in rounds, each of which follows all that precede it on shortest paths:
// by breadth-first search, or, with weights, by finding the distances and then counting off each
// node's predecessors. Counts and loads are pulled, so no float is added by an atomic.
#include "block_search.cuh"

__device__ inline u32 bit_of(i32 node) { return 1u << node % 32; }

// Each block has its own row of `scratch` (4 * n_nodes words), `distances` (null without weights),
// `values`, `of_nodes` and `of_edges` (null with `edge_numbers`), and adds to the last two.
template <typename Offset, bool Weighted>
__global__ void __launch_bounds__(512, 2)
betweenness(const Offset* indptr, const i32* indices, const double* weights, const Offset* in_indptr,
            const i32* in_indices, const double* in_weights, i32 n_nodes, i64 n_edges,
            const Offset* edge_numbers, const i32* sources, double first_width, double one_path,
            double endpoints, i32* scratch, double* distances, double* values, double* of_nodes,
            double* of_edges, i32* has_vanished) {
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

    bool vanishes = false;
    if (Weighted) {
        find_distances(outgoing, n_nodes, source, first_width, order, distance);
        incoming.sum_rows(nullptr, n_nodes, [&](i32 node, i64 entry) {
            const i32 other = in_indices[entry];
            if (!isfinite(distance[node]) || !is_tight(other, node, in_weights[entry])) return 0.0;
            vanishes |= distance[other] == distance[node];
            return 1.0;
        }, [&](i32 node, double count) { pending[node] = (i32)count; });
    } else {
        for (i64 word = threadIdx.x; word * 32 < n_nodes; word += blockDim.x) {
            ordered[word] = word == source / 32 ? bit_of(source) : 0;
            behind[word] = 0;
        }
    }
    __shared__ i32 n_ordered;
    if (threadIdx.x == 0) order[0] = source, value[source] = one_path, n_ordered = 1;
    if (__syncthreads_or(vanishes)) {  // the first round is ready, but there may be no order
        if (threadIdx.x == 0) has_vanished[blockIdx.x] = 1;
        return;
    }

    i32 start = 0, stop = 1, n_rounds = 0;
    const auto flip_round = [&] {
        for (i64 item = (i64)start + threadIdx.x; !Weighted && item < stop; item += blockDim.x) {
            atomicXor(behind + order[item] / 32, bit_of(order[item]));
        }
    };
    for (; start != stop; ++n_rounds) {
        if (threadIdx.x == 0) round_starts[n_rounds] = start;
        flip_round();
        outgoing.visit_rows(order + start, stop - start, [&](i32 node, i64 entry) {
            const i32 other = indices[entry];
            const bool is_ready =
                Weighted ? is_tight(node, other, weights[entry]) && atomicSub(pending + other, 1) == 1
                         : !(racy_load(ordered + other / 32) & bit_of(other)) &&
                               !(atomicOr(ordered + other / 32, bit_of(other)) & bit_of(other));
            if (is_ready) order[atomicAdd(&n_ordered, 1)] = other;
        });
        __syncthreads();  // the next round is listed
        start = stop, stop = n_ordered;
        incoming.sum_rows(order + start, stop - start, [&](i32 node, i64 entry) {
            const i32 other = in_indices[entry];
            return (Weighted ? is_tight(other, node, in_weights[entry]) : is_behind(other)) ? value[other] : 0;
        }, [&](i32 node, double count) { value[node] = count; });
        __syncthreads();  // and has its counts
    }

    for (; n_rounds != 0; stop = start) {
        start = round_starts[--n_rounds];
        outgoing.sum_rows(order + start, stop - start, [&](i32 node, i64 entry) {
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
        __syncthreads();  // the round has its loads
        flip_round();
        __syncthreads();  // and no longer counts as behind
    }
}
