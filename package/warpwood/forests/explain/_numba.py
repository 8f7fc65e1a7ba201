"""SHAP values on the CPU: a task owns some tiles of rows, and one part of their work."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.explain import _numba_covers as walk
from warpwood.forests.explain import _numba_kernels as kernels
from warpwood.forests.explain._numba_tiles import FEW_LANES, LANES, TILE_ROWS
from warpwood.forests.explain.engines import Routed, Rows
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import Shelf
from warpwood.forests.traversal._numba import encoder
from warpwood.forests.traversal.packing import key_dtype, packed_forest
from warpwood.runtime import cpu

STEP_CELLS = 1 << 26

MIN_TASKS = 8  # fewer tiles than this are cut into parts
PART_WORK = 1 << 13  # less does not pay for another call
SHARE_VISITS = 1 << 11  # of one tile to one node or branch: a tenth of a millisecond or so
WALK_VISITS = 1 << 15  # in one task
LOOK_UP_TILES = 4  # in one task: enough to pay for fetching a table, while their sums stay in cache
COUNTED_BYTES = 1 << 17  # of the counts that one task owns; they should stay in the L2 cache
MAX_POINTS = 8  # in one walk, so that the lowest levels' products stay in the L1 cache
SCRATCH_BYTES = 32 << 20  # for all threads
CACHE_LINE = 64

_NO_SETS = np.zeros(1, dtype=np.uint8)


def new_sums(n_tiles: int, n_outputs: int, n_columns: int, work: int) -> HostArray:
    part_bytes = 8 * n_tiles * n_outputs * n_columns * TILE_ROWS
    worth_cutting = 1 << (work // PART_WORK).bit_length()  # a power of two divides evenly
    n_parts = max(1, min(MIN_TASKS // n_tiles, worth_cutting, SCRATCH_BYTES // part_bytes))
    return _aligned_zeros(n_tiles, n_parts, n_outputs, n_columns, TILE_ROWS)


def route(paths: Paths, group: Group, rows: Rows) -> HostArray:
    forest, dtype, nodes = rows.forest, rows.values.dtype, group.nodes
    packed, encode, n_rows = packed_forest(forest), encoder(forest, rows.values), len(rows.values)
    limits = forest._cached(("limits", dtype), lambda: packed.limits(dtype))
    trees = (
        nodes.start,
        paths.child[nodes],
        paths.earlier[nodes],
        packed.slot[nodes],
        limits[nodes],
    )
    sets = (_NO_SETS if packed.sets is None else packed.sets, packed.slots.n_values)
    passes = np.empty((-(-n_rows // TILE_ROWS), group.n_nodes), dtype=np.int64)

    def task(start: int, stop: int, _: int) -> None:
        keys = np.empty((stop - start, len(packed.slots), TILE_ROWS), key_dtype(dtype))
        encode(slice(start * TILE_ROWS, stop * TILE_ROWS), keys)
        kernels.route(keys, n_rows - start * TILE_ROWS, *trees, *sets, passes[start:stop])

    step = max(1, 4 * WALK_VISITS // (group.n_nodes + TILE_ROWS * len(packed.slots)))
    cpu.run_ranges(task, len(passes), step)
    return passes


def add_by_covers(
    paths: Paths, routed: Routed, shares: HostArray, quadrature: HostArray, sums: HostArray
) -> None:
    group, n_levels = routed.group, routed.group.depth + 1
    point_bytes = 8 * n_levels * (2 * TILE_ROWS + walk.N_TERMS)
    n_walks = -(-quadrature.shape[1] // max(1, min(MAX_POINTS, SCRATCH_BYTES // point_bytes)))
    step = -(-quadrature.shape[1] // n_walks)
    workers = min(_workers(routed, group.n_nodes), max(1, SCRATCH_BYTES // (step * point_bytes)))
    points = np.zeros((2, step + -step % FEW_LANES))
    products = _aligned_zeros(workers, 2 * n_levels, TILE_ROWS // LANES, step, LANES)
    terms = _aligned_zeros(workers, n_levels, walk.N_TERMS, points.shape[1])
    nodes = (*_nodes(paths, group), shares[group.nodes])
    outputs = paths.tree_output[group.trees]

    def task(tiles: slice, n_rows: int, part: int, worker: int) -> None:
        trees = _part(len(outputs), part, sums)
        arguments: tuple[Any, ...] = (
            *(routed.passes[tiles], n_rows, group.nodes.start, group.roots[trees], outputs[trees]),
            *(*nodes, points, n_points, products[worker], terms[worker], part, sums[tiles]),
        )
        walk.add_by_covers(*arguments)

    for start in range(0, quadrature.shape[1], step):
        n_points = min(step, quadrature.shape[1] - start)
        points[:, :n_points] = quadrature[:, start : start + step]
        _run(task, routed, sums, WALK_VISITS // (group.n_nodes * paths.value.shape[1]), workers)


def count_patterns(shelf: Shelf, routed: Routed, counts: HostArray) -> None:
    def task(start: int, stop: int, _: int) -> None:
        own = slice(start, stop)
        kernels.count_patterns(routed.passes, routed.n_rows, shelf.branches[own], counts[own])

    step = max(1, COUNTED_BYTES // counts[0].nbytes)
    cpu.run_ranges(task, len(counts), step, _workers(routed, len(counts)))


def add_by_tables(shelf: Shelf, tables: HostArray, routed: Routed, sums: HostArray) -> None:
    def task(tiles: slice, n_rows: int, part: int, _: int) -> None:
        own = _part(len(tables), part, sums)
        leaves = (shelf.branches[own], shelf.columns[own], shelf.outputs[own], shelf.values[own])
        kernels.add_by_tables(routed.passes[tiles], n_rows, *leaves, tables[own], part, sums[tiles])

    step = min(LOOK_UP_TILES, len(sums) // MIN_TASKS)
    _run(task, routed, sums, step, _workers(routed, shelf.branches.size))


def add_by_pairs(
    paths: Paths, routed: Routed, background: Routed, min_width: int, scale: float, sums: HostArray
) -> None:
    group = routed.group

    def task(tiles: slice, n_rows: int, part: int, _: int) -> None:
        arguments: tuple[Any, ...] = (
            *(routed.passes[tiles], min(n_rows, TILE_ROWS), background.passes, group.nodes.start),
            *(group.roots, paths.tree_output[group.trees], *_nodes(paths, group)),
            *(paths.widest[group.nodes], min_width, scale, group.depth, part, sums[tiles]),
        )
        kernels.add_by_pairs(*arguments)

    _run(task, routed, sums, 1, _workers(routed, group.n_nodes * len(background.passes)))


def _nodes(paths: Paths, group: Group) -> list[HostArray]:
    return [each[group.nodes] for each in (paths.child, paths.earlier, paths.column, paths.value)]


def _workers(routed: Routed, visits_per_tile: int) -> int:
    return cpu.workers_for(len(routed.passes) * visits_per_tile // SHARE_VISITS)


def _part(size: int, part: int, sums: HostArray) -> slice:
    return slice(size * part // sums.shape[1], size * (part + 1) // sums.shape[1])


def _run(
    task: Callable[[slice, int, int, int], None],
    routed: Routed,
    sums: HostArray,
    tiles_per_task: int,
    workers: int,
) -> None:
    """Call `task(tiles, the rows from there on, part, worker)` for all tiles and parts."""
    step, n_parts = max(1, tiles_per_task), sums.shape[1]

    def call(index: int, worker: int) -> None:
        start, part = index // n_parts * step, index % n_parts
        task(slice(start, start + step), routed.n_rows - start * TILE_ROWS, part, worker)

    cpu.run_tasks(call, -(-len(sums) // step) * n_parts, workers)


def _aligned_zeros(*shape: int) -> HostArray:
    """A vector that straddles two cache lines takes twice as long to load or store."""
    room = np.zeros(prod(shape) + CACHE_LINE // 8)
    start = -room.ctypes.data % CACHE_LINE // 8
    return room[start : start + prod(shape)].reshape(shape)
