"""Traversal on the CPU: blocks of rows on the thread pool, each encoded once and then walked."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import typeof

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.traversal import _numba_kernels as kernels
from warpwood.forests.traversal.packing import (
    key_dtype,
    packed_forest,
    packed_values,
    slot_readings,
)
from warpwood.runtime import cpu

SLOT_BYTES = 256  # one slot's keys in one tile; a tile should stay in the L1 cache
GROUP_NODES = 1 << 13  # of the trees that a tile passes in turn; they should stay in L2
BLOCK_BYTES = 1 << 20  # the keys of one task
MIN_TASK_STEPS = 1 << 18  # less does not pay for waking a thread
MAX_TASK_STEPS = 1 << 24  # more would keep Ctrl-C waiting
TASKS_PER_THREAD = 4
SCRATCH_BYTES = 48 << 20  # for all threads' keys, and again for all their private counters


def count(forest: Forest, rows: HostArray, sums: HostArray | None = None) -> HostArray:
    visits = np.zeros(forest.n_nodes, dtype=np.int64)
    _walk(forest, rows, visits=visits, sums=sums)
    return visits


def name_leaves(forest: Forest, rows: HostArray, out: HostArray) -> None:
    _walk(forest, rows, ids=out)


def sum_leaves(forest: Forest, rows: HostArray, out: HostArray) -> None:
    _walk(forest, rows, sums=out)


def few_rows_summer(forest: Forest, n_columns: int) -> Callable[[HostArray], HostArray]:
    """A function from rows, which are float64, C-ordered and writable, to their sums of leaves."""
    packed, n_outputs = packed_forest(forest), forest.n_outputs
    limit, first_set_slot = packed.limits(np.dtype(np.float64)), np.uint32(packed.slots.n_values)
    reading = slot_readings(forest, n_columns)
    trees = (packed.child, packed.slot, limit, first_set_slot, packed.tree_start)
    leaves = (packed_values(forest), forest.tree_output)
    prepared = (reading, trees, packed.sets, leaves)
    # Called directly, since working out the types on each call takes longer than a small forest.
    example = np.empty((1, 1))
    signature = tuple(map(typeof, (example, example, *prepared)))
    compiled = cast(Any, kernels.sum_few_rows).compile(signature)

    def sums_of(rows: HostArray) -> HostArray:
        sums = np.zeros((len(rows), n_outputs))
        compiled(rows, sums, *prepared)
        return sums

    return sums_of


def encoder(
    forest: Forest, rows: HostArray, slots: HostArray | None = None
) -> Callable[[slice, HostArray], None]:
    """A function that fills keys, (tile, slot, row), from a block of `rows`, for `slots` or all."""
    # Always strided and read-only, so that Numba compiles once per dtype and not per layout.
    strided = np.broadcast_to(rows, (2, *rows.shape))
    reading = slot_readings(forest, rows.shape[1])
    wanted = np.arange(len(reading[0])) if slots is None else slots
    return lambda block, keys: kernels.encode_rows(strided[:, block], wanted, *reading, keys)


def _walk(
    forest: Forest,
    rows: HostArray,
    visits: HostArray | None = None,
    ids: HostArray | None = None,
    sums: HostArray | None = None,
) -> None:
    """Take one batch through the trees, and fill whichever results are given."""
    origin, encode = packed_forest(forest).forest_nodes, encoder(forest, rows)
    row_steps, trees = forest._cached((_prepare, rows.dtype), lambda: _prepare(forest, rows.dtype))
    keys = _room_for_keys(rows, len(packed_forest(forest).slots), row_steps)
    workers, tiles, _, tile_rows = keys.shape
    # Threads share the counters of a huge forest, where they seldom meet on one.
    shared = workers > 1 and workers * len(origin) * 8 > SCRATCH_BYTES
    if visits is not None:
        counters = np.zeros((1 if shared else workers, len(origin)), dtype=np.int64)
    if ids is not None:
        leaf_id = forest._cached("packed leaf ids", lambda: forest.nodes.leaf_id[origin])

    def task(start: int, stop: int, worker: int) -> None:
        block = slice(start, stop)
        encode(block, keys[worker])
        counting = (None, False) if visits is None else (counters[0 if shared else worker], shared)
        naming = (None, None) if ids is None else (leaf_id, ids[block])
        summing: tuple[Any, ...] = (None, None, None)
        if sums is not None:
            sums[block] = 0
            summing = (packed_values(forest), forest.tree_output, sums[block])
        kernels.walk_trees(keys[worker], stop - start, *trees, *counting, *naming, *summing)

    cpu.run_ranges(task, len(rows), tiles * tile_rows, workers)
    if visits is not None:
        visits[origin] = counters.sum(axis=0)


def _room_for_keys(rows: HostArray, n_slots: int, row_steps: int) -> HostArray:
    """(worker, tile, slot, row). Its shape says how many threads work, and how long a task is."""
    tile_rows = SLOT_BYTES // rows.itemsize
    threads = cpu.workers_for(-(-len(rows) * row_steps // MIN_TASK_STEPS))
    tile_bytes, tile_steps = n_slots * SLOT_BYTES, tile_rows * row_steps
    n_tiles = -(-len(rows) // tile_rows)
    tiles = max(-(-n_tiles // (threads * TASKS_PER_THREAD)), MIN_TASK_STEPS // tile_steps)
    fitting = min(BLOCK_BYTES, SCRATCH_BYTES // threads) // tile_bytes
    tiles = max(1, min(tiles, n_tiles, fitting, MAX_TASK_STEPS // tile_steps))
    room = max(1, SCRATCH_BYTES // (tiles * tile_bytes))
    workers = min(threads, -(-n_tiles // tiles), room)
    return np.empty((workers, tiles, n_slots, tile_rows), key_dtype(rows.dtype))


def _prepare(forest: Forest, dtype: np.dtype[Any]) -> tuple[int, tuple[Any, ...]]:
    """The steps that one row takes, and the trees as `walk_trees` takes them for this dtype."""
    packed = packed_forest(forest)
    tile_rows = SLOT_BYTES // dtype.itemsize
    # Up to about the depth of a balanced tree of its size, hardly any rows are all at leaves.
    sure_steps = np.ceil(np.log2(np.diff(packed.tree_start))).astype(np.int32)
    trees = (
        packed.child,
        packed.slot * np.uint32(tile_rows),
        packed.limits(dtype),
        packed.sets,
        np.uint64(packed.slots.n_values * tile_rows),
        packed.tree_start,
        packed.tree_depth,
        sure_steps,
        packed.groups(GROUP_NODES),
    )
    return int(packed.tree_depth.sum()) + forest.n_trees + len(packed.slots), trees
