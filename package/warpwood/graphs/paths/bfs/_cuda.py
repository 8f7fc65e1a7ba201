"""Launch bfs.cu. The GPU plans each level itself; the host queues steps and looks now and then."""

import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.paths.reached import NO_TARGET, Reached
from warpwood.graphs.primitives.multi_source._cuda import node_bits
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("bfs.cu", Offset=(np.int32, np.int64))

BLOCK = 256
PLANNER_BLOCK = 1024
# Levels with up to this many edges run inside the first planner's one block. The later planners'
# blocks are smaller, and so is their limit.
NARROW_EDGES = 8192
NARROW_LEVELS_PER_LAUNCH = 4096
# Pull once the frontier has over 1/PULL_RATIO of the edges that are left.
PULL_RATIO = 30
# Wide steps queued between two looks at the state: a quarter of those so far, within these.
FEWEST_STEPS = 4
MOST_STEPS = 32

# The fields of bfs.cu's State that the host reads, and its size in 64-bit words.
STEP, STEPS_TAKEN, STATE_WORDS = 0, 6, 11
PUSH, PULL, GATHER, NARROW, DONE = range(5)


def distances(
    graph: Adjacency, sources: HostArray, depth_limit: int, target: int, reverse: bool
) -> Reached:
    return Reached(graph.n_nodes, search(graph, sources, depth_limit, reverse, target)[0])


def search(
    graph: Adjacency, sources: HostArray, depth_limit: int, reverse: bool, target: int = NO_TARGET
) -> tuple[Array, HostArray]:
    """The distances, and how many steps of each kind the search took."""
    cp = cuda.cupy()
    n_nodes, n_entries = graph.n_nodes, graph.n_entries
    outgoing = graph.successors(reverse=reverse, device=True)
    incoming = graph.predecessors(reverse=reverse, device=True)
    distance = cp.empty(n_nodes, dtype=np.int32)
    state = cp.empty(STATE_WORDS, dtype=np.int64)
    visited = cp.empty(2 * -(-n_nodes // 32), dtype=np.uint32)
    queues = cp.empty(4 * n_nodes, dtype=outgoing.indptr.dtype)
    rows = outgoing.indptr, outgoing.indices, n_nodes, node_bits(outgoing)
    shared = (*rows, state, visited, queues, distance)

    node_blocks = blocks_for(n_nodes, BLOCK)
    KERNELS.launch("bfs_clear", node_blocks, BLOCK, n_nodes, state, visited, distance)
    source_blocks = blocks_for(len(sources), BLOCK)
    KERNELS.launch("bfs_seed", source_blocks, BLOCK, *shared, cp.asarray(sources), len(sources))
    KERNELS.launch(
        "bfs_plan", 1, PLANNER_BLOCK, *shared,
        depth_limit, NARROW_EDGES, NARROW_LEVELS_PER_LAUNCH, PULL_RATIO,
    )  # fmt: skip
    # Bound while the GPU plans.
    wide_step = KERNELS.bind(
        "bfs_wide_step", blocks_for(max(n_nodes, n_entries // 4), BLOCK), BLOCK, *shared,
        incoming.indptr, incoming.indices,
        depth_limit, NARROW_EDGES * BLOCK // PLANNER_BLOCK, NARROW_LEVELS_PER_LAUNCH, PULL_RATIO,
    )  # fmt: skip
    queued = 0
    while (seen := state.get())[STEP] != DONE:
        if target != NO_TARGET and int(distance[target]) >= 0:
            break  # levels are whole between launches
        for _ in range(min(max(queued // 4, FEWEST_STEPS), MOST_STEPS)):
            wide_step()
            queued += 1
    if target != NO_TARGET and (last_level := int(distance[target])) >= 0:
        distance = cp.where(distance > last_level, np.int32(-1), distance)
    return distance, seen[STEPS_TAKEN : STEPS_TAKEN + DONE]


def parents(graph: Adjacency, distance: Array, reverse: bool) -> Array:
    incoming = graph.predecessors(reverse=reverse, device=True)
    parent = cuda.cupy().empty(graph.n_nodes, dtype=np.int32)
    KERNELS.launch(
        "bfs_parents", blocks_for(graph.n_nodes, BLOCK), BLOCK,
        incoming.indptr, incoming.indices, graph.n_nodes, distance, parent,
    )  # fmt: skip
    return parent
