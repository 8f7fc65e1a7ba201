"""Launch communities.cu. The host looks at the GPU between sweeps, and never between turns."""

from itertools import pairwise

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.communities.levels import Level, Partition
from warpwood.graphs.communities.steps.sorting import edges_between
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

__all__ = ["edges_between", "sweep", "totals"]

KERNELS = KernelFile("communities.cu", Weight=(np.int32, np.int64))

BLOCK = 256
# Nodes come in three sizes, by degree. A block of the first two keeps its table in shared memory.
WIDEST_ROWS = (128, 1920)
THREADS = (32, 256, 1024)
WORDS_PER_EDGE = 6  # of a table: two slots, each with a group and a weight in two words
BLOCKS_PER_MULTIPROCESSOR = 64


def totals(strengths: Array, groups: Array, n_groups: int) -> Array:
    n_nodes, n_sides = strengths.shape
    sums = cuda.cupy().zeros((n_groups, n_sides), dtype=strengths.dtype)
    blocks = blocks_for(n_nodes, BLOCK)
    KERNELS.launch("communities_totals", blocks, BLOCK, strengths, n_sides, groups, n_nodes, sums)
    return sums


def sweep(level: Level, partition: Partition, turns: Array) -> Array:
    cp = cuda.cupy()
    nodes, bounds_by_turn, widest = _schedule(level, turns)
    # The hubs' tables take about as much memory as the level's neighbours.
    table_words = WORDS_PER_EDGE * widest
    n_tables = blocks_for(len(level.indices), table_words, per_multiprocessor=1)
    tables = cp.empty(n_tables * table_words, dtype=np.uint32)
    woken, targets = cp.zeros(level.n_nodes, np.int32), cp.empty(level.n_nodes, np.int32)
    weights, walls = (array if len(array) else None for array in (level.weights, partition.walls))
    state = (level.strengths, level.strengths.shape[1], *partition[:2], walls, targets)

    def choose(turn: int, size: int, start: int, stop: int) -> None:
        are_hubs = size == len(WIDEST_ROWS)
        blocks = blocks_for(stop - start, 1, per_multiprocessor=BLOCKS_PER_MULTIPROCESSOR)
        KERNELS.launch(
            "communities_choose", n_tables if are_hubs else blocks, THREADS[size],
            nodes, start, stop, *state, level.indptr, level.indices, weights, partition.scale,
            tables if are_hubs else None, table_words, woken, turn,
            shared_bytes=0 if are_hubs else 4 * WORDS_PER_EDGE * WIDEST_ROWS[size],
        )  # fmt: skip

    for turn, bounds in bounds_by_turn.items():
        for size, (start, stop) in enumerate(pairwise(bounds)):
            if start < stop:
                choose(turn, size, start, stop)
        start, stop = bounds[0], bounds[-1]
        blocks = blocks_for(stop - start, BLOCK)
        KERNELS.launch("communities_move", blocks, BLOCK, nodes, start, stop, *state, turns)
    return woken


def _schedule(level: Level, turns: Array) -> tuple[Array, dict[int, list[int]], int]:
    """The nodes by turn and then by size, the bounds of each turn's sizes, and the longest row."""
    cp, n_sizes = cuda.cupy(), len(THREADS)
    nodes = cp.flatnonzero(turns)
    degrees = level.indptr[nodes + 1] - level.indptr[nodes]
    kinds = turns[nodes].astype(np.int32) * n_sizes
    for widest in WIDEST_ROWS:
        kinds += degrees > widest
    order, n_kinds = cp.argsort(kinds), n_sizes << 8 * turns.itemsize
    offsets = cp.searchsorted(kinds[order], cp.arange(n_kinds + 1, dtype=np.int32)).tolist()
    bounds = {
        kind // n_sizes: offsets[kind : kind + n_sizes + 1]
        for kind in range(0, n_kinds, n_sizes)
        if offsets[kind] < offsets[kind + n_sizes]
    }
    return nodes[order].astype(np.int32), bounds, int(degrees.max())
