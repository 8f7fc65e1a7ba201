"""Launch the steps. The host looks at the GPU between sweeps, and never between turns."""

from functools import partial
from itertools import pairwise

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.communities.levels import Level, Partition
from warpwood.graphs.csr import Csr
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("communities.cu", together=True, Weight=(np.int32, np.int64))

BLOCK = 256
SMALL_LEVEL = 1 << 14  # with no more nodes and edges, a whole sweep runs in one block
# Nodes come in three sizes, by degree. A block of the first two keeps its table in shared memory.
WIDEST_ROWS = (128, 1920)
THREADS = (32, 256, 1024)
SLOT_WORDS = 3  # of a table: a group, and a weight in two words
WORDS_PER_EDGE = 2 * SLOT_WORDS
BLOCKS_PER_MULTIPROCESSOR = 64
HASH_MULTIPLIERS = (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35)

# These three take one launch each, where CuPy would take a dozen.
draw_turns = cuda.Elementwise(
    "draw_turns",
    "bool is_waiting, uint32 salt, uint32 n_turns",
    "uint8 turn",
    "u32 hash = (u32)i + salt;"
    + "".join(f"hash *= {each}u; hash ^= hash >> 16;" for each in HASH_MULTIPLIERS)
    + "turn = is_waiting ? hash % n_turns + 1 : 0",
)
scale_weights = cuda.Elementwise(
    "scale_weights",
    "float64 weight, float64 largest, float64 factor",
    "int64 scaled",
    "scaled = max((i64)(weight / largest * factor), (i64)(weight > 0))",
)


def node_strengths(sides: list[Csr], loop_ends: int, dtype: type) -> Array:
    n_nodes = sides[0].n_nodes
    sums = cuda.cupy().empty((n_nodes, len(sides)), dtype=dtype)
    for side, rows in enumerate(sides):
        KERNELS.launch(
            "communities_strengths", blocks_for(32 * n_nodes, BLOCK), BLOCK,
            rows.indptr.astype(dtype, copy=False), rows.indices, rows.weights,
            n_nodes, loop_ends, len(sides), side, sums,
        )  # fmt: skip
    return sums


def totals(strengths: Array, groups: Array, n_groups: int) -> Array:
    n_nodes, n_sides = strengths.shape
    sums = cuda.cupy().zeros((n_groups, n_sides), dtype=strengths.dtype)
    blocks = blocks_for(n_nodes, BLOCK)
    KERNELS.launch("communities_totals", blocks, BLOCK, strengths, n_sides, groups, n_nodes, sums)
    return sums


def sweep(level: Level, partition: Partition, turns: Array) -> Array:
    cp, n_nodes = cuda.cupy(), level.n_nodes
    woken, targets = cp.zeros(n_nodes, np.int32), cp.empty(n_nodes, np.int32)
    weights, walls = (array if len(array) else None for array in (level.weights, partition.walls))
    moving = (level.strengths, level.strengths.shape[1], *partition[:2], walls, targets, turns)
    choosing = (*moving, level.indptr, level.indices, weights, partition.scale, woken)
    if n_nodes + len(level.indices) <= SMALL_LEVEL:
        tables = cp.empty(WORDS_PER_EDGE * len(level.indices), dtype=np.uint32)
        threads = min(32 * -(-n_nodes // 32), THREADS[-1])
        KERNELS.launch("communities_small_sweep", 1, threads, *choosing, n_nodes, tables)
        return woken

    nodes, offsets, widest = _schedule(level, turns)
    # The hubs' tables take about as much memory as the level's neighbours.
    table_words = WORDS_PER_EDGE * widest
    n_tables = widest and blocks_for(len(level.indices), table_words, per_multiprocessor=1)
    tables = cp.empty(n_tables * table_words, dtype=np.uint32)

    def choose(size: int, start: int, stop: int) -> None:
        are_hubs = size == len(WIDEST_ROWS)
        blocks = blocks_for(stop - start, 1, per_multiprocessor=BLOCKS_PER_MULTIPROCESSOR)
        KERNELS.launch(
            "communities_choose", n_tables if are_hubs else blocks, THREADS[size],
            *choosing, nodes, start, stop, tables if are_hubs else None, table_words,
            shared_bytes=0 if are_hubs else 4 * WORDS_PER_EDGE * WIDEST_ROWS[size],
        )  # fmt: skip

    for first_kind in range(0, len(offsets) - 1, len(THREADS)):
        bounds = offsets[first_kind : first_kind + len(THREADS) + 1]
        for size, (start, stop) in enumerate(pairwise(bounds)):
            if start < stop:
                choose(size, start, stop)
        if (start := bounds[0]) < (stop := bounds[-1]):
            blocks = blocks_for(stop - start, BLOCK)
            KERNELS.launch("communities_move", blocks, BLOCK, *moving, nodes, start, stop)
    return woken


def _schedule(level: Level, turns: Array) -> tuple[Array, list[int], int]:
    """The nodes by turn and then by size, where each such kind starts, and the longest row."""
    cp, n_nodes = cuda.cupy(), level.n_nodes
    place = partial(
        KERNELS.launch, "communities_schedule", blocks_for(n_nodes, BLOCK), BLOCK,
        turns, level.indptr, n_nodes, *WIDEST_ROWS,
    )  # fmt: skip
    counts = cp.zeros(len(THREADS) << 8 * turns.itemsize, dtype=np.int32)
    place(counts, None)
    widest, *sizes = counts.tolist()
    offsets, nodes = np.cumsum([0, 0, *sizes], dtype=np.int32), cp.empty(n_nodes, dtype=np.int32)
    place(cp.asarray(offsets), nodes)
    return nodes, offsets.tolist(), widest


def edges_between(level: Level, groups: Array, n_groups: int) -> tuple[Array, ...]:
    cp, dtype = cuda.cupy(), level.indptr.dtype
    degrees = (level.indptr[1:] - level.indptr[:-1]).reshape(-1, 1)
    edges_through = totals(degrees, groups, n_groups).ravel().cumsum(dtype=dtype)
    n_slots = len(level.indices) * 5 // 4 + n_groups  # as the kernel's GroupTables lays them out
    tables = (edges_through, n_groups, cp.zeros(SLOT_WORDS * n_slots, dtype=np.uint32))
    lengths = cp.zeros(n_groups + 1, dtype=dtype)
    KERNELS.launch(
        "communities_link", blocks_for(32 * level.n_nodes, BLOCK), BLOCK, *tables,
        level.indptr, level.indices, level.weights if len(level.weights) else None,
        groups, level.n_nodes, lengths,
    )  # fmt: skip
    indptr = lengths.cumsum(dtype=dtype)
    n_entries = int(indptr[-1])
    rows = indptr, cp.empty(n_entries, dtype=np.int32), cp.empty(n_entries, dtype=dtype)
    KERNELS.launch("communities_gather", blocks_for(32 * n_groups, BLOCK), BLOCK, *tables, *rows)
    return rows
