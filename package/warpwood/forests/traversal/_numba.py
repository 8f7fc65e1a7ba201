"""Traversal on the CPU: blocks of rows on the thread pool, each encoded once and then walked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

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


@dataclass(frozen=True)
class _Trees:
    """The packed forest, for keys of one width."""

    tile_rows: int
    steps_per_row: int
    arguments: tuple[Any, ...]


def count(forest: Forest, rows: HostArray, sums: HostArray | None = None) -> HostArray:
    """`sums`, if given, is filled in the same walk, as `sum_leaves` would fill it."""
    origin = packed_forest(forest).forest_nodes
    walk = _Walk(forest, rows)
    # Threads share the counters of a huge forest, where they seldom meet on one.
    shared = walk.workers > 1 and walk.workers * len(origin) * 8 > SCRATCH_BYTES
    counters = np.zeros((1 if shared else walk.workers, len(origin)), dtype=np.int64)

    def results(block: slice, worker: int) -> tuple[Any, ...]:
        summing = [None] * 3 if sums is None else _summing(forest, sums[block])
        return counters[0 if shared else worker], shared, None, None, *summing

    walk.run(results)
    visits = np.zeros(forest.n_nodes, dtype=np.int64)
    visits[origin] = counters.sum(axis=0)
    return visits


def name_leaves(forest: Forest, rows: HostArray, out: HostArray) -> None:
    origin = packed_forest(forest).forest_nodes
    leaf_id = forest._cached("packed leaf ids", lambda: forest.nodes.leaf_id[origin])
    _Walk(forest, rows).run(lambda block, _: (None, False, leaf_id, out[block], None, None, None))


def sum_leaves(forest: Forest, rows: HostArray, out: HostArray) -> None:
    _Walk(forest, rows).run(
        lambda block, _: (None, False, None, None, *_summing(forest, out[block]))
    )


def _summing(forest: Forest, sums: HostArray) -> list[HostArray]:
    sums[:] = 0
    return [packed_values(forest), forest.tree_output, sums]


def encoder(
    forest: Forest, rows: HostArray, slots: HostArray | None = None
) -> Callable[[slice, HostArray], None]:
    """A function that fills keys, (tile, slot, row), from a block of `rows`, for `slots` or all."""
    # Always strided and read-only, so that Numba compiles once per dtype and not per layout.
    strided = np.broadcast_to(rows, (2, *rows.shape))
    reading = slot_readings(forest, rows.shape[1])
    wanted = np.arange(len(reading[0])) if slots is None else slots
    return lambda block, keys: kernels.encode_rows(strided[:, block], wanted, *reading, keys)


class _Walk:
    """One batch, cut into tasks."""

    def __init__(self, forest: Forest, rows: HostArray) -> None:
        slots = packed_forest(forest).slots
        self._n_rows = len(rows)
        self._trees = forest._cached((_Trees, rows.dtype), lambda: _prepare(forest, rows.dtype))
        self._encode = encoder(forest, rows)
        tile_rows = self._trees.tile_rows
        threads = cpu.workers_for(-(-len(rows) * self._trees.steps_per_row // MIN_TASK_STEPS))
        tile_bytes, tile_steps = len(slots) * SLOT_BYTES, tile_rows * self._trees.steps_per_row
        n_tiles = -(-len(rows) // tile_rows)
        tiles = max(-(-n_tiles // (threads * TASKS_PER_THREAD)), MIN_TASK_STEPS // tile_steps)
        fitting = min(BLOCK_BYTES, SCRATCH_BYTES // threads) // tile_bytes
        tiles = max(1, min(tiles, n_tiles, fitting, MAX_TASK_STEPS // tile_steps))
        room = max(1, SCRATCH_BYTES // (tiles * tile_bytes))
        self.workers = min(threads, -(-n_tiles // tiles), room)
        self._keys = np.empty((self.workers, tiles, len(slots), tile_rows), key_dtype(rows.dtype))

    def run(self, results: Callable[[slice, int], tuple[Any, ...]]) -> None:
        """`results(block, worker)` gives the last arguments of `kernels.walk_trees`."""

        def task(start: int, stop: int, worker: int) -> None:
            block, keys = slice(start, stop), self._keys[worker]
            self._encode(block, keys)
            kernels.walk_trees(keys, stop - start, *self._trees.arguments, *results(block, worker))

        step = self._keys.shape[1] * self._trees.tile_rows
        cpu.run_ranges(task, self._n_rows, step, self.workers)


def _prepare(forest: Forest, dtype: np.dtype[Any]) -> _Trees:
    packed = packed_forest(forest)
    tile_rows = SLOT_BYTES // dtype.itemsize
    # Up to about the depth of a balanced tree of its size, hardly any rows are all at leaves.
    sure_steps = np.ceil(np.log2(np.diff(packed.tree_start))).astype(np.int32)
    arguments = (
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
    steps_per_row = int(packed.tree_depth.sum()) + forest.n_trees + len(packed.slots)
    return _Trees(tile_rows, steps_per_row, arguments)
