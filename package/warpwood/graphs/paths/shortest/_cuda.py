"""Launch shortest_paths.cu. The GPU plans the steps, which the host queues ahead."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.paths.reached import NO_TARGET, Reached
from warpwood.graphs.primitives.multi_source._cuda import first_width, node_bits
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("shortest_paths.cu", Offset=(np.int32, np.int64))

BLOCK = 512
NARROW_ITEMS = 8192  # a step of no more nodes or edges runs inside one block
NARROW_STEPS_PER_LAUNCH = 4096
# A round widens until it has enough edges to fill the card. On a small graph that would relax
# each edge many times over, so there a share of the edges is enough, or what fills one block.
ENOUGH_EDGES_PER_MULTIPROCESSOR = 8192
ENOUGH_SHARE, FEWEST_EDGES = 1 / 64, 1024
# Launches queued between two looks at the state: a quarter of those so far, within these.
FEWEST_STEPS, MOST_STEPS = 4, 64

# The fields of the kernel's State that the host uses, and its size in 64-bit words.
STEP, WIDTH, LIMIT, NEAREST, N_WAITING, STATE_WORDS = 0, 1, 2, 4, 6, 8
DONE = 2


def distances(
    graph: Adjacency, sources: HostArray, cutoff: float, target: int, reverse: bool
) -> Reached:
    cp, n_nodes = cuda.cupy(), graph.n_nodes
    rows = graph.successors(reverse=reverse, device=True)
    distance, is_waiting = cp.full(n_nodes, np.inf), cp.zeros(n_nodes, dtype=np.uint32)
    lists, starts = cp.empty(2 * n_nodes, dtype=np.int32), cp.asarray(sources)
    distance[starts], lists[: len(starts)] = 0, starts
    seen = np.zeros(STATE_WORDS)
    seen[[WIDTH, LIMIT, NEAREST]] = first_width(graph), cutoff, np.inf
    seen.view(np.int32)[2 * N_WAITING] = len(starts)
    state, queues = cp.asarray(seen), cp.empty(2 * n_nodes, dtype=rows.indptr.dtype)
    filling = ENOUGH_EDGES_PER_MULTIPROCESSOR * cuda.card().multiprocessors
    enough_edges = float(min(filling, max(rows.n_entries * ENOUGH_SHARE, FEWEST_EDGES)))
    blocks = blocks_for(max(n_nodes, rows.n_entries // 4), BLOCK, per_multiprocessor=2)
    step = KERNELS.bind(
        "shortest_paths_step", blocks, BLOCK,
        rows.indptr, rows.indices, rows.weights, n_nodes, node_bits(rows), state, queues,
        cp.empty(n_nodes), distance, is_waiting, lists, target, enough_edges,
        NARROW_ITEMS, NARROW_STEPS_PER_LAUNCH,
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
