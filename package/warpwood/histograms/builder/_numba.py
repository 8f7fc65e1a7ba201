"""Histograms in Numba: one vector add per row and feature, on cells that stay in the L1 cache.

A whole histogram is far larger than L1, so rows are taken a tile at a time. The tile is gathered
once, and transposed so that each quad of features is contiguous. It is then swept once per quad,
adding to the cells of those four features only. The sweeps leave memory idle, so they prefetch the
next tile's rows, a few at a time.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.layout import QUAD, BinLayout
from warpwood.histograms.row_lists import sizes_of
from warpwood.runtime.jit import element_pointer, intrinsic, kernel, prefetch

TILE_ROWS = 2048  # two tiles and the cells of one slab share the L2 cache
UPDATES_PER_WORKER = 1 << 17  # pays for waking a thread
UPDATES_PER_MERGED_CELL = 4  # pays for clearing and merging its private histogram
UPDATES_PER_TASK = 1 << 24

_SLAB_QUADS = 8  # wider rows are taken this many quads at a time
_PREFETCH_ROWS = 24
_TILE_PADDING = 16  # keeps the quads of a tile from sharing cache sets
_QUAD_DTYPES = {1: np.uint32, 2: np.uint64}  # by the size of a bin

Widths = tuple[tuple[int, ...], tuple[int, ...]]  # as long as a row's values, and as a cell
# The bins, the same as quads, the flat values, widths, quads, quad starts and the rows of a tile.
Table = tuple[HostArray, HostArray, HostArray, Widths, HostArray, HostArray, int]


def build(
    matrix: BinMatrix,
    values: HostArray,
    row_sets: Sequence[HostArray | None],
    layout: BinLayout,
    n_folds: int,
) -> list[HostArray]:
    n_values = values.shape[1]
    is_root = len(row_sets) == 1 and row_sets[0] is None and n_folds == 1 and layout.selected.all()
    if not is_root or matrix.root_counts is None:
        built = _add_up(matrix, values, row_sets, layout, n_folds, n_lanes=2 * n_values)
        if is_root:
            matrix.root_counts = built[0][:, :, n_values].copy()
        return built
    # The root's counts never change, and without them a cell is half as wide.
    cells = aligned_zeros(layout.total_bins * 2 * n_values).reshape(-1, 1, 2 * n_values)
    cells[:, :, :n_values] = _add_up(matrix, values, row_sets, layout, 1, n_lanes=n_values)[0]
    cells[:, :, n_values] = matrix.root_counts
    return [cells]


def table_of(matrix: BinMatrix, values: HostArray, layout: BinLayout, n_lanes: int) -> Table:
    bins = matrix.by_row
    # A tuple's length is part of its type, so each kind of cell gets its own loop.
    widths = (0,) * values.shape[1], (0,) * n_lanes
    bin_quads = bins.view(_QUAD_DTYPES[bins.itemsize])
    return bins, bin_quads, values.reshape(-1), widths, layout.quads, layout.quad_starts, TILE_ROWS


def cells_needed(layout: BinLayout, n_folds: int) -> int:
    """Features that are left out add to spare cells past the end, which saves a branch."""
    return (layout.total_bins + layout.most_bins + QUAD) * n_folds


def plan(n_rows: int, layout: BinLayout, n_folds: int) -> tuple[int, int]:
    """The rows per task, and the workers."""
    step, n_workers = workers.plan(n_rows, rows_per_worker(layout, n_folds))
    return min(step, UPDATES_PER_TASK // _updates_per_row(layout) + 1), n_workers


def rows_per_worker(layout: BinLayout, n_folds: int) -> int:
    updates = UPDATES_PER_WORKER + UPDATES_PER_MERGED_CELL * cells_needed(layout, n_folds)
    return updates // _updates_per_row(layout) + 1


def _updates_per_row(layout: BinLayout) -> int:
    return max(QUAD * len(layout.quads), 1)


def _add_up(
    matrix: BinMatrix,
    values: HostArray,
    row_sets: Sequence[HostArray | None],
    layout: BinLayout,
    n_folds: int,
    n_lanes: int,
) -> list[HostArray]:
    sizes = sizes_of(row_sets, matrix.n_rows)
    add = partial(
        add_rows, table_of(matrix, values, layout, n_lanes), None if n_folds == 1 else n_folds
    )
    built = workers.accumulate_each(
        [partial(add, workers.NO_ROW_LIST if rows is None else rows) for rows in row_sets],
        partial(aligned_zeros, cells_needed(layout, n_folds) * n_lanes),
        sizes,
        *plan(sum(sizes), layout, n_folds),
    )
    return [cells.reshape(-1, n_folds, n_lanes)[: layout.total_bins] for cells in built]


@kernel
def aligned_zeros(size: int) -> HostArray:
    """Numba aligns its arrays to 32 bytes, so no cell straddles two cache lines."""
    return np.zeros(size, np.int64)


@kernel
def add_rows(
    table: Table, n_folds: int | None, rows: HostArray, start: int, stop: int, cells: HostArray
) -> None:
    bins, bin_quads, values, widths, quads, quad_starts, tile_rows = table
    n_values = len(widths[0])
    capacity = min(tile_rows, stop - start) + _TILE_PADDING
    tile_quads = np.empty((_SLAB_QUADS, capacity), bin_quads.dtype)
    tile_bins = tile_quads.view(bins.dtype)
    tile_values = np.empty(capacity * n_values, np.int64)
    tile_folds = np.empty(capacity, np.uint32)
    listed, row_quads = len(rows) > 0, bin_quads.shape[1]

    def row_at(position: int) -> Any:
        return np.int64(rows[np.uint64(position)] if listed else position)

    def prefetch_row(position: int, low: Any, high: Any) -> None:
        row = row_at(min(position, stop - 1))
        prefetch(bin_quads, row * row_quads + low)
        prefetch(bin_quads, row * row_quads + high)
        prefetch(values, row * n_values)

    for first_quad in range(0, len(quads), _SLAB_QUADS):
        slab = quads[first_quad : first_quad + _SLAB_QUADS]
        low, high = np.int64(slab[0]), np.int64(slab[-1])
        unbroken = len(slab) == _SLAB_QUADS and high - low < _SLAB_QUADS
        for first in range(start, stop, tile_rows):
            size = min(tile_rows, stop - first)
            for i in range(size):
                row = row_at(first + i)
                prefetch_row(first + i + _PREFETCH_ROWS, low, high)
                if unbroken:  # the same loop as below, but the compiler can unroll it
                    for q in range(_SLAB_QUADS):
                        tile_quads[q, i] = bin_quads[np.uint64(row), np.uint64(low + q)]
                else:
                    for q in range(len(slab)):
                        tile_quads[q, i] = bin_quads[np.uint64(row), slab[q]]
                for lane in range(n_values):
                    value = values[np.uint64(row * n_values + lane)]
                    tile_values[np.uint64(i * n_values + lane)] = value
                if n_folds is not None:
                    tile_folds[i] = np.uint32(row) % np.uint32(n_folds)

            ahead = first + size
            for q in range(len(slab)):
                own, starts = tile_bins[q], quad_starts[first_quad + q]
                held = (starts[0], starts[1], starts[2], starts[3])  # `cells` cannot alias these
                for i in range(size):
                    if i & (_SLAB_QUADS - 1) == 0:
                        prefetch_row(ahead, low, high)
                        ahead += 1
                    addend = _addend(tile_values, i, widths)
                    for feature in range(QUAD):
                        cell, level = np.int64(held[feature]), np.int64(own[i * QUAD + feature])
                        if n_folds is not None:
                            cell, level = cell * n_folds, level * n_folds + np.int64(tile_folds[i])
                        _add_to_cell(cells, cell, level, addend)


@intrinsic
def _addend(typing_context: Any, values: Any, row: Any, widths: Any) -> Any:
    """What a row adds to a cell: its values, then as far as there is room, a count and padding."""
    n_values, result = widths[0].count, widths[1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = arguments[1].type
        index = builder.mul(arguments[1], word(n_values))
        first = element_pointer(context, builder, values, arguments[0], index)
        lanes = [builder.load(builder.gep(first, [word(k)])) for k in range(n_values)]
        return context.make_tuple(builder, result, [*lanes, word(1), word(0)][: result.count])

    return result(values, types.int64, widths), generate


@intrinsic
def _add_to_cell(typing_context: Any, cells: Any, first_cell: Any, level: Any, addend: Any) -> Any:
    """Add a tuple to cell `first_cell + level`, as one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(64), addend.count)
        vector = ir.Constant(vector_type, ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        array = context.make_array(cells)(context, builder, arguments[0])
        if context.enable_boundscheck:
            index = builder.mul(builder.add(*arguments[1:3]), array.nitems.type(addend.count))
            cgutils.do_boundscheck(context, builder, index, array.nitems)
        # In two steps, so that the first leaves the loop.
        feature = builder.gep(builder.bitcast(array.data, vector_type.as_pointer()), [arguments[1]])
        address = builder.gep(feature, [arguments[2]])
        builder.store(builder.add(builder.load(address, align=8), vector), address, align=8)
        return context.get_dummy_value()

    return types.void(cells, types.int64, types.int64, addend), generate
