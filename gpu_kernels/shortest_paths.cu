// Shortest paths by weight from the nearest source, by the near-far method (Davidson, Baxter,
// Garland and Owens, "Work-Efficient Parallel GPU Methods for Single-Source Shortest Paths").
//
// A node waits once its distance has improved. Steps take turns to queue the waiting nodes that are
// near, and to relax their edges. The last block to finish a step plans the next, so the host
// queues steps without waiting.
#include "advance.cuh"
#include "last_block.cuh"
#include "lengths.cuh"

enum Step { SELECT, RELAX, DONE };

struct State {
    i64 step;
    double width;
    double limit;      // the cutoff, or the target's distance so far if that is less
    double threshold;  // of what is near
    double nearest;    // the least distance of a waiting node
    u64 frontier;      // the tally of the queue
    u32 finished_blocks;
};

template <typename Offset>
struct Search : Frontiers<Offset> {
    const double* weights;
    double* distance;
    u32* is_waiting;
    double* queued_distance;

    // A thread owns a node. Gives the least distance that it left waiting.
    __device__ double select(double threshold, u64* frontier) const {
        double nearest = infinity();
        for (i64 node = thread_in_grid(); warp_has_item(node, this->n_nodes); node += threads_in_grid()) {
            const double here = node < this->n_nodes && is_waiting[node] ? distance[node] : infinity();
            const bool is_near = here <= threshold && isfinite(here);
            if (is_near) is_waiting[node] = 0;
            else nearest = fmin(nearest, here);
            const i32 nodes[1] = {is_near && this->indptr[node + 1] != this->indptr[node] ? (i32)node : -1};
            if (!__any_sync(ALL_LANES, nodes[0] != -1)) continue;
            const i32 place = this->enqueue(nodes, 0, frontier);
            if (nodes[0] != -1) queued_distance[place] = here;
        }
        return nearest;
    }

    // A thread owns EDGES_PER_THREAD consecutive edges of the queue, as in `advance`. Gives the least
    // distance that it improved.
    __device__ double relax(u64 frontier) const {
        const Queue<Offset> queue = this->queue(0);
        const i32 n_entries = this->nodes_in(frontier);
        const i64 n_edges = this->edges_in(frontier);
        double nearest = infinity();
        for (i64 edge = thread_in_grid() * EDGES_PER_THREAD; edge < n_edges;
             edge += threads_in_grid() * EDGES_PER_THREAD) {
            i32 entry = queue.owner_of(edge, n_entries), nodes[EDGES_PER_THREAD];
            double offered[EDGES_PER_THREAD];
#pragma unroll
            for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
                const i64 mine = min(edge + k, n_edges - 1);  // the last edge may be relaxed again
                if (entry + 1 < n_entries && queue.edges_before[entry + 1] == mine) ++entry;
                nodes[k] = this->indices[mine + queue.shift[entry]];
                offered[k] = queued_distance[entry] + weights[mine + queue.shift[entry]];
            }
#pragma unroll
            for (i32 k = 0; k < EDGES_PER_THREAD; ++k) {
                if (!lower(distance + nodes[k], offered[k])) continue;
                atomicExch(is_waiting + nodes[k], 1u);
                nearest = fmin(nearest, offered[k]);
            }
        }
        return nearest;
    }
};

// `target` is -1 for none. A step of `enough_edges` fills the card.
template <typename Offset>
__global__ void __launch_bounds__(256, 4)
shortest_paths_step(const Offset* indptr, const i32* indices, const double* weights, i32 n_nodes,
                    i32 node_bits, double* state_words, Offset* queues, double* queued_distance,
                    double* distance, u32* is_waiting, i32 target, double enough_edges) {
    const Search<Offset> search{
        {indptr, indices, n_nodes, node_bits, queues}, weights, distance, is_waiting, queued_distance};
    State* state = reinterpret_cast<State*>(state_words);
    const i64 step = state->step;
    if (step == DONE) return;
    lower(&state->nearest, step == SELECT ? search.select(state->threshold, &state->frontier)
                                          : search.relax(state->frontier));
    if (!is_last_block(&state->finished_blocks) || threadIdx.x != 0) return;

    if (step == SELECT) {
        const double share = search.edges_in(state->frontier) / enough_edges;
        state->width = next_width(state->width, share, isfinite(state->nearest));
        state->step = RELAX;
        return;
    }
    if (target != -1) state->limit = fmin(state->limit, distance[target]);
    state->step = isfinite(state->nearest) && state->nearest <= state->limit ? SELECT : DONE;
    state->threshold = fmin(state->nearest + state->width, state->limit);
    state->nearest = infinity();
    state->frontier = 0;
}
