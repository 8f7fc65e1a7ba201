"""SHAP values on the CPU: a task owns some tiles of rows, and one part of their work."""

from collections.abc import Callable
from math import prod

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.explain import _numba_covers as walk
from warpwood.forests.explain import _numba_kernels as kernels
from warpwood.forests.explain._numba_kernels import LANES, TILE_ROWS, Task, Trees
from warpwood.forests.explain.engines import Pairing, Routed, Rows, Totals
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


def route(paths: Paths, group: Group, rows: Rows) -> Routed:
    forest, dtype, nodes = rows.forest, rows.values.dtype, group.nodes
    packed, n_rows = packed_forest(forest), len(rows.values)
    tested = np.flatnonzero(np.bincount(packed.slot[nodes])[: len(packed.slots)])
    encode = encoder(forest, rows.values, tested)
    limits = forest._cached(("limits", dtype), lambda: packed.limits(dtype))
    trees = (nodes.start, paths.child[nodes], paths.earlier[nodes])
    tests = (packed.slot[nodes], limits[nodes])
    sets = (_NO_SETS if packed.sets is None else packed.sets, packed.slots.n_values)
    passes = np.empty((-(-n_rows // TILE_ROWS), group.n_nodes), dtype=np.int64)

    def task(start: int, stop: int, _: int) -> None:
        keys = np.empty((stop - start, len(packed.slots), TILE_ROWS), key_dtype(dtype))
        encode(slice(start * TILE_ROWS, stop * TILE_ROWS), keys)
        kernels.route(keys, n_rows - start * TILE_ROWS, *trees, *tests, *sets, passes[start:stop])

    step = max(1, 4 * WALK_VISITS // (group.n_nodes + TILE_ROWS * len(tested)))
    cpu.run_ranges(task, len(passes), step)
    return Routed(paths, group, n_rows, passes)


def add_by_covers(routed: Routed, shares: HostArray, quadrature: HostArray, into: Totals) -> None:
    if into.pair_columns is None and _suits_tables(routed):
        _add_by_leaves(routed, shares, quadrature, into.sums)
    else:
        _walk(routed, routed.paths.column[routed.group.nodes], shares, quadrature, into)


def _suits_tables(routed: Routed) -> bool:
    """Whether the trees are symmetric, of much the same depth, and small beside the rows."""
    group, n_leaves = routed.group, 1 << routed.group.depth
    is_worth_it = SYMMETRIC_ROWS * n_leaves <= routed.n_rows and n_leaves > 1
    is_even = len(group.roots) * n_leaves <= 2 * group.n_nodes
    return is_worth_it and is_even and bool(routed.paths.is_symmetric[group.trees].all())


def _add_by_leaves(
    routed: Routed, shares: HostArray, quadrature: HostArray, sums: HostArray
) -> None:
    """In a symmetric tree a row's values depend only on its leaf, so one row is walked for each."""
    paths, group, n_trees = routed.paths, routed.group, len(routed.group.roots)
    key = (_add_by_leaves, group.nodes.start, group.nodes.stop)
    made_from, trees = paths.host_cache.get(key, (None, None))
    if made_from is not shares:  # other covers give other tables
        trees = _leaf_tables(paths, group, shares, quadrature, sums.shape[2])
        if trees[-1].nbytes * len(shares) <= KEPT_TABLE_BYTES * group.n_nodes:
            paths.host_cache[key] = shares, trees

    def run(task: Task, start: int, worker: int) -> None:
        kernels.add_by_leaves(task, _part(task, *trees))

    _run(run, routed, sums, 2 * LOOK_UP_TILES, _workers(routed, n_trees * group.depth))


def _leaf_tables(
    paths: Paths, group: Group, shares: HostArray, quadrature: HostArray, n_outputs: int
) -> list[HostArray]:
    """For each tree: its root, depth, output, each level's column, and each leaf's values."""
    n_trees, depth = len(group.roots), group.depth
    roots = group.roots - group.nodes.start
    tree = np.repeat(np.arange(n_trees), np.diff(roots, append=group.n_nodes))
    levels = np.frexp(np.arange(group.n_nodes) - roots[tree] + 1)[1] - 1
    depths = np.maximum.reduceat(levels, roots)
    on_each_level = group.roots[:, None] + (2 << np.arange(depth))
    players = paths.column[np.minimum(on_each_level, group.nodes.stop - 1)]
    first_level = (players[:, :, None] == players[:, None]).argmax(axis=2)

    # Row i turns right at each level whose bit it has. Every tree and player gets its own column.
    n_leaves, turns = 1 << depth, np.arange(max(1 << depth, TILE_ROWS), dtype=np.uint32)
    keys = turns.reshape(-1, 1, TILE_ROWS) >> np.arange(depth, dtype=np.uint32)[:, None] & 1
    passes = np.empty((len(keys), group.n_nodes), dtype=np.int64)
    splits = (levels.astype(np.uint32), np.zeros(group.n_nodes, np.uint32), _NO_SETS, depth)
    child, earlier = paths.child[group.nodes], paths.earlier[group.nodes]
    kernels.route(keys, n_leaves, group.nodes.start, child, earlier, *splits, passes)
    apart = (tree * depth + first_level[tree, levels - 1]).astype(np.int32)
    found = new_sums(n_leaves, n_outputs, n_trees * depth, 0)
    _walk(Routed(paths, group, n_leaves, passes), apart, shares, quadrature, Totals(found))

    outputs = paths.tree_output[group.trees]
    tables = found[:, 0].transpose(1, 2, 0, 3).reshape(n_outputs, n_trees, depth, -1)
    tables = tables[outputs[:, None] + np.arange(paths.value.shape[1]), np.arange(n_trees)[:, None]]
    columns = np.where(first_level == np.arange(depth), players, -1)
    return [np.ascontiguousarray(each) for each in (roots, depths, outputs, columns, tables)]


def _walk(
    routed: Routed, columns: HostArray, shares: HostArray, quadrature: HostArray, into: Totals
) -> None:
    group, n_levels = routed.group, routed.group.depth + 1
    point_bytes = 8 * n_levels * (2 * TILE_ROWS + walk.N_TERMS)
    n_walks = -(-quadrature.shape[1] // max(1, min(MAX_POINTS, SCRATCH_BYTES // point_bytes)))
    step = -(-quadrature.shape[1] // n_walks)
    workers = min(_workers(routed, group.n_nodes), max(1, SCRATCH_BYTES // (step * point_bytes)))
    points = np.zeros((3, step + -step % walk.FEW_LANES))
    products = _aligned_zeros(workers, 2 * n_levels, TILE_ROWS // LANES, step, LANES)
    terms = _aligned_zeros(workers, n_levels, walk.N_TERMS, points.shape[1])
    changes = _aligned_zeros(workers, step + 1, TILE_ROWS)
    trees, shares = _trees(routed, columns), shares[group.nodes]
    pairs = _NO_PAIRS if into.pair_columns is None else into.pair_columns

    def run(task: Task, start: int, worker: int) -> None:
        roots, outputs = _part(task, trees.roots, trees.outputs)
        own = trees._replace(roots=roots, outputs=outputs)
        scratch = products[worker], terms[worker], changes[worker]
        walk.add_by_covers(task, own, shares, points, n_points, *scratch, pairs)

    for start in range(0, quadrature.shape[1], step):
        n_points = min(step, quadrature.shape[1] - start)
        points[:2, :n_points] = quadrature[:, start : start + step]
        points[2] = -0.5 / (1 - points[0])
        _run(run, routed, into.sums, WALK_VISITS // trees.values.size, workers)


def count_patterns(leaves: TableGroup, routed: Routed, counts: HostArray) -> None:
    def task(start: int, stop: int, _: int) -> None:
        own = slice(start, stop)
        kernels.count_patterns(routed.passes, routed.n_rows, leaves.branches[own], counts[own])

    step = max(1, COUNTED_BYTES // counts[0].nbytes)
    cpu.run_ranges(task, len(counts), step, _workers(routed, len(counts)))


def add_by_tables(leaves: TableGroup, tables: HostArray, routed: Routed, sums: HostArray) -> None:
    def run(task: Task, start: int, worker: int) -> None:
        kernels.add_by_tables(task, _leaves(task, leaves), *_part(task, tables))

    step = min(LOOK_UP_TILES, len(sums) // MIN_TASKS)
    _run(run, routed, sums, step, _workers(routed, leaves.branches.size))


def add_by_pairs(pairing: Pairing, into: Totals) -> None:
    routed, background, scale, min_width, slopes = pairing
    paths, group, theirs = routed.paths, routed.group, background.passes
    if slopes is not None and into.pair_columns is None and routed.n_rows >= LANES:
        _add_by_slopes(pairing, slopes, into.sums)
        min_width = MAX_SLOPED_WIDTH + 1
        if paths.widest[group.roots].max() < min_width:
            return
    trees, widest = _trees(routed, paths.column[group.nodes]), paths.widest[group.nodes]
    pairs = _NO_PAIRS if into.pair_columns is None else into.pair_columns

    def run(task: Task, start: int, worker: int) -> None:
        own = _NO_SLOPES if slopes is None else slopes[start * TILE_ROWS :]
        kernels.add_by_pairs(task, trees, theirs, widest, min_width, scale, group.depth, own, pairs)

    _run(run, routed, into.sums, 1, _workers(routed, group.n_nodes * len(theirs)))


def _add_by_slopes(pairing: Pairing, slopes: HostArray, sums: HostArray) -> None:
    """The narrow leaves, where rows side by side do far better than each row's own walk."""
    routed, background, scale, *_ = pairing
    paths, group = routed.paths, routed.group
    if (key := (_add_by_slopes, group.nodes.start, group.nodes.stop)) not in paths.host_cache:
        paths.host_cache[key] = list(table_groups(paths, group, range(1, MAX_SLOPED_WIDTH + 1)))
    by_lane = _aligned_zeros(len(sums), *slopes.shape[1:3], background.n_rows, sums.shape[4])
    for tile, own in enumerate(by_lane):
        rows = slopes[tile * TILE_ROWS : (tile + 1) * TILE_ROWS, ..., : background.n_rows]
        np.multiply(np.moveaxis(rows, 0, -1), scale, out=own[..., : len(rows)])

    def run(task: Task, start: int, worker: int) -> None:
        for leaves in paths.host_cache[key]:
            kernels.add_by_slopes(task, _leaves(task, leaves), background.passes, by_lane[start:])

    _run(run, routed, sums, min(2, len(sums) // MIN_TASKS), _workers(routed, 8 * group.n_nodes))


def _trees(routed: Routed, columns: HostArray) -> Trees:
    paths, (trees, nodes, roots, _) = routed.paths, routed.group
    child, earlier, values = paths.child[nodes], paths.earlier[nodes], paths.value[nodes]
    return Trees(nodes.start, roots, paths.tree_output[trees], child, earlier, columns, values)


def _leaves(task: Task, leaves: TableGroup) -> tuple[HostArray, ...]:
    return _part(task, leaves.branches, leaves.columns, leaves.outputs, leaves.values)


def _part(task: Task, *lists: HostArray) -> tuple[HostArray, ...]:
    """The task's share of some arrays of one length."""
    size, n_parts = len(lists[0]), task.sums.shape[1]
    own = slice(size * task.part // n_parts, size * (task.part + 1) // n_parts)
    return tuple(each[own] for each in lists)


def _workers(routed: Routed, visits_per_tile: int) -> int:
    return cpu.workers_for(len(routed.passes) * visits_per_tile // SHARE_VISITS)


def _run(
    run: Callable[[Task, int, int], None], routed: Routed, sums: HostArray, step: int, workers: int
) -> None:
    """Call `run(task, its first tile, worker)` for each part of each `step` tiles."""
    step, n_parts = max(1, step), sums.shape[1]

    def call(index: int, worker: int) -> None:
        start, part = index // n_parts * step, index % n_parts
        n_rows = min(routed.n_rows - start * TILE_ROWS, step * TILE_ROWS)
        tiles = slice(start, start + step)
        run(Task(routed.passes[tiles], n_rows, part, sums[tiles]), start, worker)

    cpu.run_tasks(call, -(-len(sums) // step) * n_parts, workers)


def _aligned_zeros(*shape: int) -> HostArray:
    """A vector that straddles two cache lines takes twice as long to load or store."""
    room = np.zeros(prod(shape) + CACHE_LINE // 8)
    start = -room.ctypes.data % CACHE_LINE // 8
    return room[start : start + prod(shape)].reshape(shape)
