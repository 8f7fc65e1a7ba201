"""SHAP values on the CPU: a task owns some tiles of rows, and one part of their work."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.explain import _numba_covers as walk
from warpwood.forests.explain import _numba_kernels as kernels
from warpwood.forests.explain._numba_tiles import FEW_LANES, LANES, TILE_ROWS
from warpwood.forests.explain.engines import Pairing, Routed, Rows
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import TableGroup, table_groups
from warpwood.forests.traversal._numba import encoder
from warpwood.forests.traversal.packing import key_dtype, packed_forest
from warpwood.runtime import cpu

STEP_CELLS = 1 << 26
TILE_PAIRS = 1 << 12  # more would keep Ctrl-C waiting

MIN_TASKS = 8  # fewer tiles than this are cut into parts
PART_WORK = 1 << 13  # less does not pay for another call
SHARE_VISITS = 1 << 11  # of one tile to one node or branch: a tenth of a millisecond or so
WALK_VISITS = 1 << 15  # in one task
LOOK_UP_TILES = 4  # in one task: enough to pay for fetching a table, while their sums stay in cache
COUNTED_BYTES = 1 << 17  # of the counts that one task owns; they should stay in the L2 cache
MAX_POINTS = 8  # in one walk, so that the lowest levels' products stay in the L1 cache
SYMMETRIC_ROWS = 4  # for each leaf of a symmetric tree, to pay for its table
MAX_SLOPED_WIDTH = 14  # a wider leaf is seldom reached, so the walk in pairs is quicker
SCRATCH_BYTES = 32 << 20  # for all threads
KEPT_TABLE_BYTES = 8 << 20  # for all of a forest's symmetric trees, in each way of grouping them
CACHE_LINE = 64

# In place of None, for which each kernel would be compiled again.
_NO_SETS, _NO_PAIRS = np.zeros(1, dtype=np.uint8), np.zeros((0, 0), dtype=np.int32)
_NO_SLOPES = np.zeros((0, 0, 0, 0))


def new_sums(n_rows: int, n_outputs: int, n_columns: int, work: int) -> HostArray:
    n_tiles, lanes = -(-n_rows // TILE_ROWS), min(TILE_ROWS, n_rows + -n_rows % LANES)
    part_bytes = 8 * n_tiles * n_outputs * n_columns * lanes
    worth_cutting = 1 << (work // PART_WORK).bit_length()  # a power of two divides evenly
    n_parts = max(1, min(MIN_TASKS // n_tiles, worth_cutting, SCRATCH_BYTES // part_bytes))
    return _aligned_zeros(n_tiles, n_parts, n_outputs, n_columns, lanes)


def route(paths: Paths, group: Group, rows: Rows) -> HostArray:
    forest, dtype, nodes = rows.forest, rows.values.dtype, group.nodes
    packed, n_rows = packed_forest(forest), len(rows.values)
    tested = np.flatnonzero(np.bincount(packed.slot[nodes])[: len(packed.slots)])
    encode = encoder(forest, rows.values, tested)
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

    step = max(1, 4 * WALK_VISITS // (group.n_nodes + TILE_ROWS * len(tested)))
    cpu.run_ranges(task, len(passes), step)
    return passes


def add_by_covers(
    paths: Paths,
    routed: Routed,
    shares: HostArray,
    quadrature: HostArray,
    pair_columns: HostArray | None,
    sums: HostArray,
) -> None:
    group = routed.group
    if pair_columns is None and _suits_tables(paths, routed):
        _add_by_leaves(paths, routed, shares, quadrature, sums)
    else:
        _walk(paths, routed, paths.column[group.nodes], shares, quadrature, pair_columns, sums)


def _suits_tables(paths: Paths, routed: Routed) -> bool:
    """Whether the trees are symmetric, of much the same depth, and small beside the rows."""
    group, n_leaves = routed.group, 1 << routed.group.depth
    is_worth_it = SYMMETRIC_ROWS * n_leaves <= routed.n_rows and n_leaves > 1
    is_even = len(group.roots) * n_leaves <= 2 * group.n_nodes
    return is_worth_it and is_even and bool(paths.is_symmetric[group.trees].all())


def _add_by_leaves(
    paths: Paths, routed: Routed, shares: HostArray, quadrature: HostArray, sums: HostArray
) -> None:
    """In a symmetric tree a row's values depend only on its leaf, so one row is walked for each."""
    group, n_trees = routed.group, len(routed.group.roots)
    key = (_add_by_leaves, group.nodes.start, group.nodes.stop)
    made_from, trees = paths.host_cache.get(key, (None, None))
    if made_from is not shares:  # other covers give other tables
        trees = _leaf_tables(paths, group, shares, quadrature, sums.shape[2])
        if trees[-1].nbytes * len(shares) <= KEPT_TABLE_BYTES * group.n_nodes:
            paths.host_cache[key] = shares, trees

    def task(tiles: slice, n_rows: int, part: int, _: int) -> None:
        own = (each[_part(n_trees, part, sums)] for each in trees)
        arguments: tuple[Any, ...] = (routed.passes[tiles], n_rows, *own, part, sums[tiles])
        kernels.add_by_leaves(*arguments)

    _run(task, routed, sums, 2 * LOOK_UP_TILES, _workers(routed, n_trees * group.depth))


def _leaf_tables(
    paths: Paths, group: Group, shares: HostArray, quadrature: HostArray, n_outputs: int
) -> list[HostArray]:
    """For each tree: its root, depth, output, each level's column, and each leaf's values."""
    n_trees, depth = len(group.roots), group.depth
    roots = group.roots - group.nodes.start
    tree = np.repeat(np.arange(n_trees), np.diff(roots, append=group.n_nodes))
    levels = np.frexp(np.arange(group.n_nodes) - roots[tree] + 1)[1] - 1
    depths = np.maximum.reduceat(levels, roots)
    players = paths.column[
        np.minimum(group.roots[:, None] + (2 << np.arange(depth)), group.nodes.stop - 1)
    ]
    first_level = (players[:, :, None] == players[:, None]).argmax(axis=2)

    # Row i turns right at each level whose bit it has. Every tree and player gets its own column.
    n_leaves, turns = 1 << depth, np.arange(max(1 << depth, TILE_ROWS), dtype=np.uint32)
    keys = turns.reshape(-1, 1, TILE_ROWS) >> np.arange(depth, dtype=np.uint32)[:, None] & 1
    passes = np.empty((len(keys), group.n_nodes), dtype=np.int64)
    splits = (levels.astype(np.uint32), np.zeros(group.n_nodes, np.uint32), _NO_SETS, depth)
    child, earlier, *_ = _nodes(paths, group)
    kernels.route(keys, n_leaves, group.nodes.start, child, earlier, *splits, passes)
    apart = (tree * depth + first_level[tree, levels - 1]).astype(np.int32)
    found = new_sums(n_leaves, n_outputs, n_trees * depth, 0)
    _walk(paths, Routed(group, n_leaves, passes), apart, shares, quadrature, None, found)

    outputs = paths.tree_output[group.trees]
    tables = found[:, 0].transpose(1, 2, 0, 3).reshape(n_outputs, n_trees, depth, -1)
    tables = tables[outputs[:, None] + np.arange(paths.value.shape[1]), np.arange(n_trees)[:, None]]
    columns = np.where(first_level == np.arange(depth), players, -1)
    return [np.ascontiguousarray(each) for each in (roots, depths, outputs, columns, tables)]


def _walk(
    paths: Paths,
    routed: Routed,
    columns: HostArray,
    shares: HostArray,
    quadrature: HostArray,
    pair_columns: HostArray | None,
    sums: HostArray,
) -> None:
    group, n_levels = routed.group, routed.group.depth + 1
    point_bytes = 8 * n_levels * (2 * TILE_ROWS + walk.N_TERMS)
    n_walks = -(-quadrature.shape[1] // max(1, min(MAX_POINTS, SCRATCH_BYTES // point_bytes)))
    step = -(-quadrature.shape[1] // n_walks)
    workers = min(_workers(routed, group.n_nodes), max(1, SCRATCH_BYTES // (step * point_bytes)))
    points = np.zeros((3, step + -step % FEW_LANES))
    products = _aligned_zeros(workers, 2 * n_levels, TILE_ROWS // LANES, step, LANES)
    terms = _aligned_zeros(workers, n_levels, walk.N_TERMS, points.shape[1])
    changes = _aligned_zeros(workers, step + 1, TILE_ROWS)
    child, earlier, _, values = _nodes(paths, group)
    nodes = (child, earlier, columns, values, shares[group.nodes])
    outputs = paths.tree_output[group.trees]
    pairs = _NO_PAIRS if pair_columns is None else pair_columns

    def task(tiles: slice, n_rows: int, part: int, worker: int) -> None:
        trees = _part(len(outputs), part, sums)
        arguments: tuple[Any, ...] = (
            *(routed.passes[tiles], n_rows, group.nodes.start, group.roots[trees], outputs[trees]),
            *(*nodes, points, n_points, products[worker], terms[worker]),
            *(changes[worker], pairs, part),
            sums[tiles],
        )
        walk.add_by_covers(*arguments)

    for start in range(0, quadrature.shape[1], step):
        n_points = min(step, quadrature.shape[1] - start)
        points[:2, :n_points] = quadrature[:, start : start + step]
        points[2] = -0.5 / (1 - points[0])
        _run(task, routed, sums, WALK_VISITS // (group.n_nodes * paths.value.shape[1]), workers)


def count_patterns(leaves: TableGroup, routed: Routed, counts: HostArray) -> None:
    def task(start: int, stop: int, _: int) -> None:
        own = slice(start, stop)
        kernels.count_patterns(routed.passes, routed.n_rows, leaves.branches[own], counts[own])

    step = max(1, COUNTED_BYTES // counts[0].nbytes)
    cpu.run_ranges(task, len(counts), step, _workers(routed, len(counts)))


def add_by_tables(leaves: TableGroup, tables: HostArray, routed: Routed, sums: HostArray) -> None:
    def task(tiles: slice, n_rows: int, part: int, _: int) -> None:
        own = _part(len(tables), part, sums)
        parts = (leaves.branches[own], leaves.columns[own], leaves.outputs[own], leaves.values[own])
        kernels.add_by_tables(routed.passes[tiles], n_rows, *parts, tables[own], part, sums[tiles])

    step = min(LOOK_UP_TILES, len(sums) // MIN_TASKS)
    _run(task, routed, sums, step, _workers(routed, leaves.branches.size))


def add_by_pairs(
    paths: Paths, pairing: Pairing, pair_columns: HostArray | None, sums: HostArray
) -> None:
    routed, background, scale, min_width, slopes = pairing
    group = routed.group
    if slopes is not None and pair_columns is None and routed.n_rows >= LANES:
        _add_by_slopes(paths, pairing, slopes, sums)
        min_width = MAX_SLOPED_WIDTH + 1
        if paths.widest[group.roots].max() < min_width:
            return

    def task(tiles: slice, n_rows: int, part: int, _: int) -> None:
        arguments: tuple[Any, ...] = (
            *(routed.passes[tiles], min(n_rows, TILE_ROWS), background.passes, group.nodes.start),
            *(group.roots, paths.tree_output[group.trees], *_nodes(paths, group)),
            *(paths.widest[group.nodes], min_width, scale, group.depth),
            _NO_SLOPES if slopes is None else slopes[tiles.start * TILE_ROWS :],
            *(_NO_PAIRS if pair_columns is None else pair_columns, part, sums[tiles]),
        )
        kernels.add_by_pairs(*arguments)

    _run(task, routed, sums, 1, _workers(routed, group.n_nodes * len(background.passes)))


def _add_by_slopes(paths: Paths, pairing: Pairing, slopes: HostArray, sums: HostArray) -> None:
    """The narrow leaves, where rows side by side do far better than each row's own walk."""
    (routed, background, scale, *_), group = pairing, pairing.rows.group
    if (key := (_add_by_slopes, group.nodes.start, group.nodes.stop)) not in paths.host_cache:
        paths.host_cache[key] = list(table_groups(paths, group, range(1, MAX_SLOPED_WIDTH + 1)))
    by_lane = _aligned_zeros(len(sums), *slopes.shape[1:3], background.n_rows, sums.shape[4])
    for tile, own in enumerate(by_lane):
        rows = slopes[tile * TILE_ROWS : (tile + 1) * TILE_ROWS, ..., : background.n_rows]
        np.multiply(np.moveaxis(rows, 0, -1), scale, out=own[..., : len(rows)])

    def task(tiles: slice, n_rows: int, part: int, _: int) -> None:
        for leaves in paths.host_cache[key]:
            own = _part(len(leaves.branches), part, sums)
            parts = (
                leaves.branches[own],
                leaves.columns[own],
                leaves.outputs[own],
                leaves.values[own],
            )
            rows = (routed.passes[tiles], n_rows, background.passes)
            kernels.add_by_slopes(*rows, *parts, by_lane[tiles], part, sums[tiles])

    _run(task, routed, sums, min(2, len(sums) // MIN_TASKS), _workers(routed, 8 * group.n_nodes))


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
