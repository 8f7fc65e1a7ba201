"""Traversal on the GPU: chunks of rows are encoded, then walked by one block per multiprocessor."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import ZERO_BAND, offsets_of
from warpwood.forests.traversal.packing import PackedForest, key_dtype, packed_forest, slot_readings
from warpwood.runtime import cuda, staging
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile(
    "traversal.cu",
    Key=(np.uint32, np.uint64),
    Sets=(False, True),
    SharedKeys=(False, True),
    SharedTrees=(False, True),
)
WARP, TILE_ROWS = 32, 128  # as in traversal.cu
COMPACT_FIELD = 1 << 16  # an 8-byte node's child and slot are below this
COUNTER_BYTES = 4

THREADS = 256
WALK_THREADS = 1024
SCRATCH_BYTES = 128 << 20  # one chunk's keys and leaves
MAX_CHUNK_STEPS = 1 << 33  # more could outlast the watchdog of a card that drives a display
MAX_QUEUED_STEPS = 1 << 35  # then wait, since Ctrl-C cannot stop work that is queued
STAGE_SHARE = 0.3  # of shared memory, for a stage of several tiles
MAX_TILE_SHARE = 0.6  # a larger tile is read from global memory
MIN_TREES_PER_GROUP = 4  # fewer do not pay for loading every stage once per group


@dataclass(frozen=True)
class _WalkVariant:
    """The kernel variant for one forest, key width and card, and its nodes on that card."""

    shared_keys: bool
    shared_trees: bool
    tile_bytes: int
    tiles_per_stage: int
    nodes_per_group: int
    group_bytes: int
    group_start: Array
    nodes: Array


def count(forest: Forest, rows: Array, sums: Array | None = None) -> Array:
    if sums is not None:
        sum_leaves(forest, rows, sums)
    visits = cuda.cupy().zeros(forest.n_nodes, dtype=np.int64)

    def compute(part: Array, _: None) -> None:
        for _chunk in _walk(forest, part, visits):
            pass

    _run(compute, rows, None)
    return arrays.placed(visits, device=arrays.on_device(rows))


def name_leaves(forest: Forest, rows: Array, out: Array) -> None:
    origin, n_trees = packed_forest(forest).forest_nodes, forest.n_trees
    (leaf_id,) = _resident(forest, "leaf ids", lambda: [forest.nodes.leaf_id[origin]])

    def compute(part: Array, ids: Array) -> None:
        for start, n_rows, reached in _walk(forest, part, None):
            blocks = -(-n_rows // TILE_ROWS) * -(-n_trees // WARP)
            arguments = (reached, n_rows, n_trees, leaf_id, ids[start : start + n_rows])
            KERNELS.launch("name_leaves", blocks, THREADS, *arguments)

    _run(compute, rows, out)


def sum_leaves(forest: Forest, rows: Array, out: Array) -> None:
    terms = _resident(forest, "terms", lambda: _terms(forest))
    n_outputs, width = forest.n_outputs, forest.nodes.value.shape[1]

    def compute(part: Array, sums: Array) -> None:
        for start, n_rows, reached in _walk(forest, part, None):
            arguments = (reached, n_rows, n_outputs, *terms, width, sums[start : start + n_rows])
            blocks = blocks_for(n_rows * n_outputs, THREADS)
            KERNELS.launch("sum_leaves", blocks, THREADS, *arguments)

    _run(compute, rows, out)


def _run(compute: Callable[[Array, Array], None], rows: Array, out: Array) -> None:
    if arrays.on_device(rows):
        compute(rows, out)
    else:
        staging.stream_rows(rows, compute, out)


def _resident(forest: Forest, name: str, build: Callable[[], list[Any]]) -> list[Array]:
    return forest._device_cache.get(
        name, lambda: [None if array is None else arrays.to_device(array) for array in build()]
    )


def _terms(forest: Forest) -> list[HostArray]:
    """For each output, the (tree, column of `value`) pairs that it sums; and `value`, packed."""
    value = forest.nodes.value
    outputs = (forest.tree_output[:, None] + np.arange(value.shape[1])).ravel()
    terms = np.stack(np.divmod(np.argsort(outputs, kind="stable"), value.shape[1]), axis=1)
    offsets = offsets_of(np.bincount(outputs, minlength=forest.n_outputs))
    return [offsets, terms.astype(np.int32), value[packed_forest(forest).forest_nodes]]


def _walk(forest: Forest, rows: Array, visits: Array) -> Iterator[tuple[int, int, Array]]:
    """Walk `rows` chunk by chunk, into `visits` if given. Yields (start, n_rows, reached)."""
    cp, packed = cuda.cupy(), packed_forest(forest)
    plan = forest._device_cache.get(
        (_WalkVariant, rows.dtype), lambda: _choose_variant(packed, rows.dtype)
    )
    trees = [packed.sets, packed.tree_start, packed.tree_depth, packed.forest_nodes]
    sets, tree_start, tree_depth, origin = _resident(forest, "trees", lambda: trees)
    n_slots, n_groups = len(packed.slots), len(plan.group_start) - 1
    scratch = plan.tile_bytes + (4 * TILE_ROWS * forest.n_trees if visits is None else 0)
    steps = TILE_ROWS * (int(packed.tree_depth.sum()) + forest.n_trees)
    tiles = min(-(-len(rows) // TILE_ROWS), SCRATCH_BYTES // scratch, MAX_CHUNK_STEPS // steps)
    step = max(1, tiles) * TILE_ROWS
    keys = cp.empty(step * n_slots, dtype=key_dtype(rows.dtype))
    reached = cp.empty(step * forest.n_trees, dtype=np.int32) if visits is None else None
    multiprocessors = cuda.card().multiprocessors
    chunks_per_wait = max(1, MAX_QUEUED_STEPS // (steps * max(1, tiles)))

    for chunk, start in enumerate(range(0, len(rows), step), 1):
        n_rows = min(step, len(rows) - start)
        encode(forest, rows, start, n_rows, keys)
        n_tiles = -(-n_rows // TILE_ROWS)
        per_stage = max(1, min(plan.tiles_per_stage, n_tiles * n_groups // multiprocessors))
        KERNELS.launch(
            "walk_trees",
            min(multiprocessors, n_groups * -(-n_tiles // per_stage)),
            min(WALK_THREADS, max(THREADS, WARP * per_stage * forest.n_trees)),
            *(keys, n_rows, n_slots, packed.slots.n_values, per_stage),
            *(plan.nodes, sets, tree_start, tree_depth),
            *(plan.group_start, n_groups, plan.nodes_per_group),
            *(origin, visits, reached),
            shared_bytes=plan.shared_keys * per_stage * plan.tile_bytes + plan.group_bytes,
            Sets=sets is not None,
            SharedKeys=plan.shared_keys,
            SharedTrees=plan.shared_trees,
        )
        yield start, n_rows, reached
        if chunk % chunks_per_wait == 0:
            cuda.synchronize()


def encode(forest: Forest, rows: Array, start: int, n_rows: int, keys: Array) -> None:
    """Fill `keys`, (tile, slot, row), from `n_rows` of `rows`."""
    slots, n_columns = packed_forest(forest).slots, rows.shape[1]
    *tables, low, high = forest._cached(
        (slot_readings, n_columns), lambda: slot_readings(forest, n_columns)
    )
    reading = _resident(forest, f"slots of {n_columns} columns", lambda: tables)
    if rows.flags.f_contiguous and not rows.flags.c_contiguous:
        values, place = rows.T, (start, 1, len(rows))
    else:
        values, place = arrays.contiguous(rows[start : start + n_rows]), (0, n_columns, 1)
    KERNELS.launch(
        "encode_rows",
        -(-n_rows // TILE_ROWS) * -(-len(slots) // WARP),
        THREADS,
        *(values.view(keys.dtype), *place, n_rows, len(slots), *reading),
        *(ZERO_BAND, low, high, keys),
    )


def _choose_variant(packed: PackedForest, dtype: np.dtype[Any]) -> _WalkVariant:
    room, n_slots = cuda.card().shared_bytes_per_block, len(packed.slots)
    tile_bytes = n_slots * TILE_ROWS * dtype.itemsize
    shared_keys = tile_bytes <= MAX_TILE_SHARE * room
    tiles_per_stage = max(1, int(STAGE_SHARE * room) // tile_bytes)
    node_bytes = 2 * dtype.itemsize + COUNTER_BYTES
    capacity = (room - shared_keys * tiles_per_stage * tile_bytes) // node_bytes
    largest = int(np.diff(packed.tree_start).max())
    shared_trees = (
        largest * MIN_TREES_PER_GROUP <= capacity and max(largest, n_slots) <= COMPACT_FIELD
    )
    group_start = packed.groups(capacity if shared_trees else len(packed.child))
    nodes_per_group = int(np.diff(packed.tree_start[group_start]).max()) if shared_trees else 0
    nodes = _packed_nodes(packed, dtype, compact=shared_trees and dtype == np.float32)
    return _WalkVariant(
        shared_keys=shared_keys,
        shared_trees=shared_trees,
        tile_bytes=tile_bytes,
        tiles_per_stage=tiles_per_stage,
        nodes_per_group=nodes_per_group,
        group_bytes=nodes_per_group * node_bytes,
        group_start=arrays.to_device(group_start),
        nodes=arrays.to_device(nodes),
    )


def _packed_nodes(packed: PackedForest, dtype: np.dtype[Any], *, compact: bool) -> HostArray:
    """The two forms of traversal.cu's `Node`, as 64-bit words."""
    word, half = (np.uint32, np.uint16) if compact else (np.uint64, np.uint32)
    nodes = np.empty(len(packed.child), dtype=[("limit", word), ("child", half), ("slot", half)])
    nodes["limit"] = packed.limits(dtype)
    nodes["child"] = packed.child - np.repeat(packed.tree_start[:-1], np.diff(packed.tree_start))
    nodes["slot"] = packed.slot
    return nodes.view(np.uint64)
