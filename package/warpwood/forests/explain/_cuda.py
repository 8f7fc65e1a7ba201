"""SHAP values on the GPU: a warp owns a tile of 32 rows, and one part of their work."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.explain.engines import Routed, Rows
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import Shelf
from warpwood.forests.traversal import _cuda as traversal
from warpwood.forests.traversal.packing import key_dtype, packed_forest
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("explain.cu", Key=(np.uint32, np.uint64))
TILE_ROWS, POINTS, FRAME_WORDS = 32, 4, 4  # as in explain.cu
STEP_CELLS = 1 << 29

WARPS = 4  # in a block
MIN_WARPS = 8192  # about what fills a large card; fewer tiles than this are cut into parts
MAX_PARTS = 128
SCRATCH_BYTES = 64 << 20  # for the parts' sums, and again for the stacks
SHARED_STACK_SHARE = 0.45  # of shared memory; a block's larger stacks go to global memory


def new_sums(n_tiles: int, n_outputs: int, n_columns: int, work: int) -> Array:
    part_bytes = 8 * n_tiles * n_outputs * n_columns * TILE_ROWS
    n_parts = max(1, min(MAX_PARTS, work, MIN_WARPS // n_tiles, SCRATCH_BYTES // part_bytes))
    return cuda.cupy().zeros((n_tiles, n_parts, n_outputs, n_columns, TILE_ROWS))


def route(paths: Paths, group: Group, rows: Rows) -> Array:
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
    passes = cp.empty((n_tiles, group.n_nodes), dtype=np.uint32)
    _launch(
        "route_rows",
        _blocks(n_tiles * len(group.roots)),
        *(keys, n_rows, n_slots, packed.slots.n_values, *_trees(paths, group)[:2]),
        *(*_resident(paths, "child", "earlier"), *splits, passes),
    )
    return passes


def add_by_covers(
    paths: Paths, routed: Routed, shares: Array, quadrature: HostArray, sums: Array
) -> None:
    cp, group = cuda.cupy(), routed.group
    stack_bytes = 8 * WARPS * TILE_ROWS * POINTS * group.depth
    in_shared = stack_bytes <= SHARED_STACK_SHARE * cuda.card().shared_bytes_per_block
    blocks = _blocks(len(sums) * sums.shape[1], 0 if in_shared else stack_bytes)
    spill = None if in_shared else cp.empty(blocks * stack_bytes // 8)
    padding = np.tile([[0.5], [0.0]], -quadrature.shape[1] % POINTS)  # points that weigh nothing
    walks = np.hstack([quadrature, padding]).reshape(2, -1, POINTS).swapaxes(0, 1)
    for points in cp.asarray(walks.copy()):
        gains = 1 / ((1 - points[0]) * shares[group.nodes, None] + points[0])
        _launch(
            "add_by_covers",
            blocks,
            *(routed.passes, len(sums), *_trees(paths, group)),
            *_resident(paths, "child", "parent", "earlier", "column", "value"),
            *(paths.value.shape[1], shares, points, gains, group.depth, spill),
            *(*sums.shape[1:4], sums),
            shared_bytes=in_shared * stack_bytes,
        )


def count_patterns(shelf: Shelf, routed: Routed, counts: Array) -> None:
    (branches,) = _resident(shelf, "branches")
    _launch(
        "count_patterns",
        _blocks(len(routed.passes) * len(counts)),
        *(routed.passes, *routed.passes.shape, branches, *branches.shape, counts),
    )


def add_by_tables(shelf: Shelf, tables: Array, routed: Routed, sums: Array) -> None:
    _launch(
        "add_by_tables",
        _blocks(len(sums) * sums.shape[1]),
        *(routed.passes, *routed.passes.shape),
        *_resident(shelf, "branches", "columns", "outputs", "values"),
        *(*shelf.branches.shape, shelf.values.shape[1], tables, *sums.shape[1:4], sums),
    )


def add_by_pairs(
    paths: Paths, routed: Routed, background: Routed, min_width: int, scale: float, sums: Array
) -> None:
    cp, depth = cuda.cupy(), routed.group.depth
    words = [WARPS * TILE_ROWS * each for each in (FRAME_WORDS * (2 * depth + 1), depth)]
    blocks = _blocks(len(sums) * sums.shape[1], 4 * sum(words))
    _launch(
        "add_by_pairs",
        blocks,
        *(routed.passes, len(sums), background.passes, len(background.passes)),
        *(*_trees(paths, routed.group), *_resident(paths, "child", "earlier", "column", "value")),
        *(paths.value.shape[1], *_resident(paths, "widest"), min_width, scale, depth),
        *(cp.empty(blocks * each, dtype=np.int32) for each in words),
        *(*sums.shape[1:4], sums),
    )


def _resident(owner: Paths | Shelf, *names: str) -> list[Array]:
    def upload(name: str) -> Array:
        return owner.device_cache.get(name, lambda: arrays.to_device(getattr(owner, name)))

    return list(map(upload, names))


def _trees(paths: Paths, group: Group) -> tuple[Array, int, Array]:
    tree_start, tree_output = _resident(paths, "tree_start", "tree_output")
    return tree_start[group.trees.start :], len(group.roots), tree_output[group.trees]


def _blocks(n_warps: int, scratch_bytes_per_block: int = 0) -> int:
    fitting = max(1, SCRATCH_BYTES // max(1, scratch_bytes_per_block))
    return min(blocks_for(n_warps, WARPS, per_multiprocessor=16), fitting)


def _launch(name: str, blocks: int, *arguments: object, shared_bytes: int = 0) -> None:
    KERNELS.launch(name, blocks, WARPS * TILE_ROWS, *arguments, shared_bytes=shared_bytes)
