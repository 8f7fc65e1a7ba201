"""Launch bfs.cu. The GPU plans each level itself; the host queues rounds and looks now and then."""

import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("bfs.cu", Offset=(np.int32, np.int64))

BLOCK = 256
PLANNER_BLOCK = 1024
# Levels with up to this many edges run inside the planner's one block.
NARROW_EDGES = 8192
NARROW_LEVELS_PER_LAUNCH = 4096
# Pull once the frontier has over 1/PULL_RATIO of the edges that are left.
PULL_RATIO = 30
# Rounds queued before the first look at the state, and the most between two looks.
FIRST_ROUNDS = 8
MOST_ROUNDS = 32

# The fields of bfs.cu's State that the host reads, and its size in 64-bit words.
STEP, STEPS_TAKEN, STATE_WORDS = 0, 6, 10
PUSH, PULL, GATHER, NARROW, DONE = range(5)


def distances(graph: Adjacency, sources: HostArray, depth_limit: int, reverse: bool) -> Array:
    return search(graph, sources, depth_limit, reverse)[0]


def search(
    graph: Adjacency, sources: HostArray, depth_limit: int, reverse: bool
) -> tuple[Array, HostArray]:
    """The distances, and how many steps of each kind the search took."""
    cp = cuda.cupy()
    n_nodes, n_entries = graph.n_nodes, graph.n_entries
    node_bits = n_nodes.bit_length()
    if node_bits + n_entries.bit_length() > 64:  # a tally packs both counts into one word
        raise InputError("this graph is too large for a GPU search; pass engine='numba'")
    outgoing = graph.successors(reverse=reverse, device=True)
    incoming = graph.predecessors(reverse=reverse, device=True)
    distance = cp.empty(n_nodes, dtype=np.int32)
    state = cp.empty(STATE_WORDS, dtype=np.int64)
    visited = cp.empty(2 * -(-n_nodes // 32), dtype=np.uint32)
    queues = cp.empty(4 * n_nodes, dtype=outgoing.indptr.dtype)
    shared = (
        outgoing.indptr,
        outgoing.indices,
        n_nodes,
        node_bits,
        state,
        visited,
        queues,
        distance,
    )

    node_blocks = blocks_for(n_nodes, BLOCK)
    KERNELS.launch("bfs_clear", node_blocks, BLOCK, n_nodes, state, visited, distance)
    KERNELS.launch(
        "bfs_seed",
        blocks_for(len(sources), BLOCK),
        BLOCK,
        *shared,
        cp.asarray(sources),
        len(sources),
    )
    plan = KERNELS.bind(
        "bfs_plan", 1, PLANNER_BLOCK, *shared,
        depth_limit, NARROW_EDGES, NARROW_LEVELS_PER_LAUNCH, PULL_RATIO,
    )  # fmt: skip
    wide_step = KERNELS.bind(
        "bfs_wide_step", blocks_for(max(n_nodes, n_entries // 4), BLOCK), BLOCK, *shared,
        incoming.indptr, incoming.indices,
    )  # fmt: skip

    plan()
    rounds = FIRST_ROUNDS
    while True:
        for _ in range(min(rounds, 2 * depth_limit)):
            wide_step()
            plan()
        seen = state.get()
        if seen[STEP] == DONE:
            return distance, seen[STEPS_TAKEN:]
        rounds = min(2 * rounds, MOST_ROUNDS)


def parents(graph: Adjacency, distance: Array, reverse: bool) -> Array:
    incoming = graph.predecessors(reverse=reverse, device=True)
    parent = cuda.cupy().empty(graph.n_nodes, dtype=np.int32)
    KERNELS.launch(
        "bfs_parents", blocks_for(graph.n_nodes, BLOCK), BLOCK,
        incoming.indptr, incoming.indices, graph.n_nodes, distance, parent,
    )  # fmt: skip
    return parent
