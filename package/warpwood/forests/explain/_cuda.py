"""SHAP values on the GPU: a warp owns a tile of 32 rows, and one part of their work."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.explain.engines import Pairing, Routed, Rows, Totals
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import TableGroup
from warpwood.forests.traversal import _cuda as traversal
from warpwood.forests.traversal.packing import key_dtype, packed_forest
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("explain.cu", Key=(np.uint32, np.uint64))
TILE_ROWS, POINTS, TERM_WORDS, FRAME_WORDS = 32, 4, 24, 4  # as in explain.cu
STEP_CELLS = 1 << 28
TILE_PAIRS = 1 << 15
LAUNCH_CELLS = 1 << 28  # in one launch, unless that would leave warps idle

WARPS = 4  # in a block
MIN_WARPS = 8192  # about what fills a large card; fewer tiles than this are cut into parts
MAX_PARTS = 128  # that are kept between launches
SUBTREE_NODES = 8  # at least, for each level above: a subtree's walk must pay for its way there
GREATEST_SUBTREE = 1 << 12  # larger ones would save nothing, and their stacks are taller
SCRATCH_BYTES = 64 << 20  # for the parts' sums; the stacks get twice that
SHARED_STACK_SHARE = 0.25  # of shared memory; a block's larger stacks go to global memory


def new_sums(n_rows: int, n_outputs: int, n_columns: int, work: int) -> Array:
    n_tiles = -(-n_rows // TILE_ROWS)
    n_parts = _n_parts(n_tiles, n_outputs * n_columns, min(MAX_PARTS, work))
    return cuda.cupy().zeros((n_tiles, n_parts, n_outputs, n_columns, TILE_ROWS))


def route(paths: Paths, group: Group, rows: Rows) -> Routed:
    cuda.synchronize()  # the last step ends first, since Ctrl-C cannot stop work that is queued
    cp, forest, dtype, n_rows = cuda.cupy(), rows.forest, rows.values.dtype, len(rows.values)
    packed = packed_forest(forest)
    splits = forest._device_cache.get(
        (route, dtype),
        lambda: [
            None if each is None else arrays.to_device(each)
            for each in (packed.slot, packed.limits(dtype), packed.sets)
        ],
    )
    n_slots, n_tiles = len(packed.slots), -(-n_rows // TILE_ROWS)
    keys = cp.empty((n_rows + -n_rows % traversal.TILE_ROWS) * n_slots, dtype=key_dtype(dtype))
    traversal.encode(forest, rows.values, 0, n_rows, keys)
    turns, passes = (cp.empty((n_tiles, group.n_nodes), dtype=np.uint32) for _ in range(2))
    child, earlier = _resident(paths, "child", "earlier")
    blocks, nodes = _blocks(n_tiles * -(-group.n_nodes // TILE_ROWS)), _span(group)
    slots = (n_slots, packed.slots.n_values)
    _launch("turn_rows", blocks, keys, n_rows, *slots, *nodes, child, earlier, *splits, turns)
    _launch("find_passes", blocks, turns, n_tiles, *nodes, earlier, passes)
    return Routed(paths, group, n_rows, passes)


def add_by_covers(routed: Routed, shares: Array, quadrature: HostArray, into: Totals) -> None:
    cp, paths, group = cuda.cupy(), routed.paths, routed.group
    sums, pair_columns = into
    even = group.n_nodes * len(sums) // MIN_WARPS
    max_nodes = 1 << (max(min(even, GREATEST_SUBTREE), SUBTREE_NODES * group.depth)).bit_length()
    subtrees, height = paths.device_cache.get(
        (*_span(group), max_nodes), lambda: _subtrees(paths, group, max_nodes)
    )
    cells = group.n_nodes // len(subtrees) * (1 if pair_columns is None else 1 + group.depth // 2)
    stack_bytes = 8 * WARPS * TILE_ROWS * POINTS * height
    in_shared = stack_bytes <= SHARED_STACK_SHARE * cuda.card().shared_bytes_per_block
    terms = cp.empty((group.n_nodes, TERM_WORDS))
    *trees, values = _resident(paths, "child", "parent", "earlier", "column", "value")
    with _spread(sums, len(subtrees)) as parts:
        blocks = _blocks(len(parts) * parts.shape[1], 0 if in_shared else stack_bytes)
        spill = None if in_shared else cp.empty(blocks * stack_bytes // 8)
        for points in paths.device_cache.get(quadrature.size, lambda: _walks(quadrature)):
            for offset in range(values.shape[1]):
                _launch(
                    "prepare_terms",
                    _blocks(-(-group.n_nodes * POINTS // TILE_ROWS)),
                    *(*_span(group), trees[0], trees[2], values, values.shape[1], offset),
                    *(shares, points, terms),
                )
                for jobs in _runs(len(sums), len(subtrees), cells):
                    _launch(
                        "add_by_covers",
                        blocks,
                        *(routed.passes, len(sums), *_span(group)),
                        *(subtrees[jobs], jobs.stop - jobs.start, offset, *trees, terms, points),
                        *(height, spill, *_pairs(pair_columns), *parts.shape[1:4], parts),
                        shared_bytes=in_shared * stack_bytes,
                    )


def _walks(quadrature: HostArray) -> Array:
    """(walk, 3, POINTS): the `quadrature` of each launch."""
    padding = np.tile([[0.5], [0.0]], -quadrature.shape[1] % POINTS)  # points that weigh nothing
    points, weights = np.hstack([quadrature, padding]).reshape(2, -1, POINTS)
    return arrays.to_device(np.stack([points, weights, 0.5 / (1 - points)], axis=1))


def _subtrees(paths: Paths, group: Group, max_nodes: int) -> tuple[Array, int]:
    """The top and the first output of each greatest subtree within `max_nodes`; their height."""
    first = group.nodes.start
    parent = paths.parent[group.nodes] - first
    size, height = np.ones(group.n_nodes, np.int32), np.zeros(group.n_nodes, np.int32)
    for nodes in reversed(list(paths.levels(group))):
        lefts = nodes[::2] - first
        size[parent[lefts]] += size[lefts] + size[lefts + 1]
        height[parent[lefts]] = 1 + np.maximum(height[lefts], height[lefts + 1])
    is_top = (parent < 0) | (size[np.maximum(parent, 0)] > max_nodes)
    tops = np.flatnonzero(is_top & (size <= max_nodes))
    tops = tops[np.argsort(-size[tops], kind="stable")]  # dealt out in turn, they come out even
    table = np.stack([tops + first, paths.outputs(group, tops + first)], axis=1)
    return arrays.to_device(table.astype(np.int32)), int(height[tops].max())


def count_patterns(leaves: TableGroup, routed: Routed, counts: Array) -> None:
    (branches,) = _resident(leaves, "branches")
    passes, blocks = routed.passes, _blocks(len(routed.passes) * len(counts))
    _launch("count_patterns", blocks, passes, *passes.shape, branches, *branches.shape, counts)


def add_by_tables(leaves: TableGroup, tables: Array, routed: Routed, sums: Array) -> None:
    resident = _resident(leaves, "branches", "columns", "outputs", "values")
    widths = [each.shape[1] for each in (leaves.branches, leaves.columns, leaves.values)]
    for jobs in _runs(len(sums), len(tables), widths[0] * widths[2]):
        _launch(
            "add_by_tables",
            _blocks(len(sums) * sums.shape[1]),
            *(routed.passes, *routed.passes.shape, *(each[jobs] for each in resident)),
            *(jobs.stop - jobs.start, *widths, tables[jobs], *sums.shape[1:4], sums),
        )


def add_by_pairs(pairing: Pairing, into: Totals) -> None:
    cp, (routed, background, scale, min_width, slopes) = cuda.cupy(), pairing
    sums, pair_columns = into
    paths, group, n_values = routed.paths, routed.group, routed.paths.value.shape[1]
    tree_start, tree_output = _resident(paths, "tree_start", "tree_output")
    trees = (tree_start[group.trees.start :], len(group.roots), tree_output[group.trees])
    n_jobs = len(group.roots) * len(background.passes)
    cells = TILE_ROWS * n_values * group.n_nodes // len(group.roots)
    words = [WARPS * TILE_ROWS * n for n in (FRAME_WORDS * (2 * group.depth + 1), group.depth)]
    with _spread(sums, n_jobs) as parts:
        blocks = _blocks(len(parts) * parts.shape[1], 4 * sum(words))
        stacks = [cp.empty(blocks * each, dtype=np.int32) for each in words]
        for jobs in _runs(len(sums), n_jobs, cells):
            _launch(
                "add_by_pairs",
                blocks,
                *(routed.passes, len(sums), background.passes, jobs.start, jobs.stop, *trees),
                *(*_resident(paths, "child", "earlier", "column", "value"), n_values),
                *(*_resident(paths, "widest"), min_width, scale, group.depth, *stacks),
                *((None, 0, 0) if slopes is None else (slopes, *slopes.shape[1::2])),
                *(*_pairs(pair_columns), *parts.shape[1:4], parts),
            )


def _n_parts(n_tiles: int, n_cells: int, n_jobs: int) -> int:
    fitting = SCRATCH_BYTES // (8 * n_tiles * n_cells * TILE_ROWS)
    return max(1, min(n_jobs, MIN_WARPS // n_tiles, fitting))


@contextmanager
def _spread(sums: Array, n_jobs: int) -> Iterator[Array]:
    """`sums`, or in their place enough parts to fill the card, which are added to them after."""
    n_parts = _n_parts(len(sums), sums.shape[2] * sums.shape[3], n_jobs)
    if n_parts < 2 * sums.shape[1]:
        yield sums
        return
    parts, first = cuda.cupy().zeros((len(sums), n_parts, *sums.shape[2:])), sums[:, 0]
    yield parts
    first += parts.sum(axis=1)


def _runs(n_tiles: int, n_jobs: int, cells_per_job: int) -> Iterator[slice]:
    """The jobs of each launch. Every tile does every job, for so many cells a row."""
    step = max(-(-MIN_WARPS // n_tiles), LAUNCH_CELLS // (n_tiles * TILE_ROWS * cells_per_job))
    for start in range(0, n_jobs, step):
        if start:
            cuda.synchronize()  # so that Ctrl-C is heard
        yield slice(start, min(start + step, n_jobs))


def _resident(owner: Paths | TableGroup, *names: str) -> list[Array]:
    def upload(name: str) -> Array:
        return owner.device_cache.get(name, lambda: arrays.to_device(getattr(owner, name)))

    return list(map(upload, names))


def _span(group: Group) -> tuple[int, int]:
    return group.nodes.start, group.n_nodes


def _pairs(pair_columns: Array | None) -> tuple[Array | None, int]:
    return pair_columns, 0 if pair_columns is None else len(pair_columns)


def _blocks(n_warps: int, scratch_bytes_per_block: int = 0) -> int:
    fitting = max(1, 2 * SCRATCH_BYTES // max(1, scratch_bytes_per_block))
    return min(blocks_for(n_warps, WARPS, per_multiprocessor=16), fitting)


def _launch(name: str, blocks: int, *arguments: object, shared_bytes: int = 0) -> None:
    KERNELS.launch(name, blocks, WARPS * TILE_ROWS, *arguments, shared_bytes=shared_bytes)
