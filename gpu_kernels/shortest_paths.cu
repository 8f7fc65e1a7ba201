// Shortest paths by weight from the nearest source, by the near-far method (Davidson, Baxter,
// Garland and Owens, "Work-Efficient Parallel GPU Methods for Single-Source Shortest Paths").
//
// A node waits in a list once its distance has improved. Steps take turns to queue the waiting
// nodes that are near, and to relax their edges, so a round costs only its own nodes. The last block
// to finish a step plans the next, and runs the narrow ones itself, so the host queues launches
// without waiting.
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
    i32 n_waiting;     // in this round's list
    i32 n_next;        // in the next round's, so far
    i32 side;          // which of the two lists is this round's
    u32 finished_blocks;
};

template <typename Offset>
struct Search : Frontiers<Offset> {
    const double* weights;
    double* distance;
    u32* is_waiting;
    i32* lists;
    double* queued_distance;
    State* state;

    __device__ i32* list(i64 side) const { return lists + side * this->n_nodes; }

    // A thread owns a waiting node. Gives the least distance that it left waiting.
    __device__ double select(Team team) const {
        const i32 n_waiting = state->n_waiting, side = state->side;
        double nearest = infinity();
        for (i64 item = team.thread; warp_has_item(item, n_waiting); item += team.size) {
            const i32 node = item < n_waiting ? list(side)[item] : -1;
            const double here = node == -1 ? infinity() : distance[node];
            const bool is_near = node != -1 && here <= state->threshold;
            if (is_near) is_waiting[node] = 0;
            else nearest = fmin(nearest, here);
            append(list(side ^ 1), &state->n_next, is_near ? -1 : node);
            const i32 nodes[1] = {is_near && this->indptr[node + 1] != this->indptr[node] ? node : -1};
            const i32 place = this->enqueue(nodes, 0, &state->frontier);
            if (nodes[0] != -1) queued_distance[place] = here;
        }
        return nearest;
    }

    // A thread owns EDGES_PER_THREAD consecutive edges of the queue, as in `advance`. Gives the least
    // distance that it improved.
    __device__ double relax(Team team) const {
        const Queue<Offset> queue = this->queue(0);
        const i32 n_entries = this->nodes_in(state->frontier);
        const i64 n_edges = this->edges_in(state->frontier);
        const i64 n_items = (n_edges + EDGES_PER_THREAD - 1) / EDGES_PER_THREAD;
        double nearest = infinity();
        for (i64 item = team.thread; warp_has_item(item, n_items); item += team.size) {
            const i64 edge = item * EDGES_PER_THREAD;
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
                const bool improves = lower(distance + nodes[k], offered[k]);
                if (improves) nearest = fmin(nearest, offered[k]);
                const bool is_new = improves && !atomicExch(is_waiting + nodes[k], 1u);
                append(list(state->side ^ 1), &state->n_next, is_new ? nodes[k] : -1);
            }
        }
        return nearest;
    }

    // One thread closes the step that has just run.
    __device__ void plan(i32 target, double enough_edges) const {
        if (state->step == SELECT) {
            const double share = this->edges_in(state->frontier) / enough_edges;
            state->width = next_width(state->width, share, state->n_next != 0);
            state->step = RELAX;
            return;
        }
        if (target != -1) state->limit = fmin(state->limit, distance[target]);
        state->step = state->n_next != 0 && state->nearest <= state->limit ? SELECT : DONE;
        state->threshold = fmin(state->nearest + state->width, state->limit);
        state->nearest = infinity();
        state->frontier = 0;
        state->n_waiting = state->n_next;
        state->n_next = 0;
        state->side ^= 1;
    }
};

// One step on the whole grid, and then up to `narrow_steps` in the last block, while each has at most
// `narrow_items` nodes or edges. `target` is -1 for none. Rounds widen until they have `enough_edges`.
template <typename Offset>
__global__ void __launch_bounds__(512, 2)
shortest_paths_step(const Offset* indptr, const i32* indices, const double* weights, i32 n_nodes,
                    i32 node_bits, double* state_words, Offset* queues, double* queued_distance,
                    double* distance, u32* is_waiting, i32* lists, i32 target, double enough_edges,
                    i32 narrow_items, i32 narrow_steps) {
    State* state = reinterpret_cast<State*>(state_words);
    const Search<Offset> search{{indptr, indices, n_nodes, node_bits, queues},
                                weights, distance, is_waiting, lists, queued_distance, state};
    if (state->step == DONE) return;
    for (bool is_alone = false;; is_alone = true) {
        const Team team = is_alone ? this_block() : whole_grid();
        lower(&state->nearest, state->step == SELECT ? search.select(team) : search.relax(team));
        if (is_alone) __syncthreads();  // the step is complete
        else if (!is_last_block(&state->finished_blocks)) return;
        if (threadIdx.x == 0) search.plan(target, enough_edges);
        __syncthreads();  // the next is planned
        if (state->step == DONE || narrow_steps-- == 0) return;
        const i64 n_items = state->step == SELECT ? state->n_waiting : search.edges_in(state->frontier);
        if (n_items > narrow_items) return;
    }
}
