"""Launch shortest_paths.cu. The GPU plans the steps, which the host queues ahead."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.paths import _cuda_advance as advance
from warpwood.graphs.paths.reached import NO_TARGET, Reached
from warpwood.graphs.primitives.multi_source._cuda import first_width
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("shortest_paths.cu", Offset=(np.int32, np.int64))

BLOCK = 256
ENOUGH_EDGES_PER_MULTIPROCESSOR = 8192  # a smaller step costs little more than its launch
# Steps queued between two looks at the state: a quarter of those so far, within these.
FEWEST_STEPS, MOST_STEPS = 8, 64

# The fields of the kernel's State that the host uses, and its size in 64-bit words.
STEP, WIDTH, LIMIT, NEAREST, STATE_WORDS = 0, 1, 2, 4, 7
DONE = 2


def distances(
    graph: Adjacency, sources: HostArray, cutoff: float, target: int, reverse: bool
) -> Reached:
    cp, n_nodes = cuda.cupy(), graph.n_nodes
    rows = graph.successors(reverse=reverse, device=True)
    distance, is_waiting = cp.full(n_nodes, np.inf), cp.zeros(n_nodes, dtype=np.uint32)
    starts = cp.asarray(sources)
    distance[starts], is_waiting[starts] = 0, 1
    seen = np.zeros(STATE_WORDS)
    seen[[WIDTH, LIMIT, NEAREST]] = first_width(graph), cutoff, np.inf
    state, queues, queued_distance = cp.asarray(seen), advance.new_queues(rows), cp.empty(n_nodes)
    step = KERNELS.bind(
        "shortest_paths_step", blocks_for(max(n_nodes, rows.n_entries // 4), BLOCK), BLOCK,
        rows.indptr, rows.indices, rows.weights, n_nodes, advance.node_bits(rows), state, queues,
        queued_distance, distance, is_waiting, target,
        float(ENOUGH_EDGES_PER_MULTIPROCESSOR * cuda.card().multiprocessors),
    )  # fmt: skip
    queued = 0
    while seen.view(np.int64)[STEP] != DONE:
        for _ in range(min(max(queued // 4, FEWEST_STEPS), MOST_STEPS)):
            step()
            queued += 1
        seen = state.get()
    if target != NO_TARGET or cutoff < np.inf:
        distance = cp.where(distance > float(seen[LIMIT]), np.inf, distance)
    return Reached(n_nodes, distance)
