"""Histograms in Numba: one vector add per row and feature, on cells that stay in the L1 cache.

A whole histogram is far larger than L1, so rows are taken a tile at a time. The tile is gathered
once, with prefetch, and turned so that each quad of features is contiguous. It is then swept
once per quad, adding to the cells of those four features only.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.layout import QUAD, BinLayout
from warpwood.runtime.jit import element_pointer, inlined, intrinsic, kernel, prefetch

TILE_ROWS = 2048  # a tile and the cells of one slab share the L2 cache
SLAB_QUADS = 8  # wider rows are taken this many quads at a time
UPDATES_PER_WORKER = 1 << 17  # pays for waking a thread
UPDATES_PER_MERGED_CELL = 4  # pays for clearing and merging its private histogram
UPDATES_PER_TASK = 1 << 24

_PREFETCH_ROWS = 24
_TILE_PADDING = 16  # keeps the quads of a tile from sharing cache sets
_QUAD_DTYPES = {1: np.uint32, 2: np.uint64}  # by the size of a bin

Widths = tuple[tuple[int, ...], tuple[int, ...]]  # as long as a row's values, and as a cell


def build(
    matrix: BinMatrix, values: HostArray, rows: HostArray | None, layout: BinLayout, n_folds: int
) -> HostArray:
    bins, n_values = matrix.by_row, values.shape[1]
    is_root = rows is None and n_folds == 1 and layout.selected.all()
    if not is_root or matrix.root_counts is None:
        cells = _add_up(bins, values, rows, layout, n_folds, n_lanes=2 * n_values)
        if is_root:
            matrix.root_counts = cells[:, :, n_values].copy()
        return cells
    # The root's counts never change, and without them a cell is half as wide.
    cells = _aligned_zeros(layout.total_bins * 2 * n_values).reshape(-1, 1, 2 * n_values)
    cells[:, :, :n_values] = _add_up(bins, values, None, layout, 1, n_lanes=n_values)
    cells[:, :, n_values] = matrix.root_counts
    return cells


def _add_up(
    bins: HostArray,
    values: HostArray,
    rows: HostArray | None,
    layout: BinLayout,
    n_folds: int,
    n_lanes: int,
) -> HostArray:
    n_rows = len(bins if rows is None else rows)
    # A tuple's length is part of its type, so each kind of cell gets its own loop.
    widths = (0,) * values.shape[1], (0,) * n_lanes
    listed = workers.NO_ROW_LIST if rows is None else rows
    source = (bins, bins.view(_QUAD_DTYPES[bins.itemsize]), values.reshape(-1), widths, listed)
    target = (layout.quads, layout.quad_starts, None if n_folds == 1 else n_folds)
    # Features that are left out add to spare cells past the end, which saves a branch.
    n_cells = (layout.total_bins + layout.most_bins + QUAD) * n_folds
    updates_per_row = max(QUAD * len(layout.quads), 1)
    cells = workers.accumulate(
        lambda start, stop, cells: _add_rows(
            *source, start, stop, *target, TILE_ROWS, SLAB_QUADS, cells
        ),
        lambda: _aligned_zeros(n_cells * n_lanes),
        n_rows,
        (UPDATES_PER_WORKER + UPDATES_PER_MERGED_CELL * n_cells) // updates_per_row + 1,
        max_task_rows=UPDATES_PER_TASK // updates_per_row + 1,
    )
    return cells.reshape(-1, n_folds, n_lanes)[: layout.total_bins]


@kernel
def _aligned_zeros(size: int) -> HostArray:
    """Numba aligns its arrays to 32 bytes, so no cell straddles two cache lines."""
    return np.zeros(size, np.int64)


@kernel
def _add_rows(
    bins: HostArray,
    bin_quads: HostArray,
    values: HostArray,
    widths: Widths,
    rows: HostArray,
    start: int,
    stop: int,
    quads: HostArray,
    quad_starts: HostArray,
    n_folds: int | None,
    tile_rows: int,
    slab_quads: int,
    cells: HostArray,
) -> None:
    n_values = len(widths[0])
    capacity = min(tile_rows, stop - start) + _TILE_PADDING
    tile_quads = np.empty((slab_quads, capacity), bin_quads.dtype)
    tile_bins = tile_quads.view(bins.dtype)
    tile_values = np.empty(capacity * n_values, np.int64)
    tile_folds = np.empty(capacity, np.uint32)
    for first_quad in range(0, len(quads), slab_quads):
        slab = quads[first_quad : first_quad + slab_quads]
        for first in range(start, stop, tile_rows):
            size = min(tile_rows, stop - first)
            for i in range(size):
                row = np.int64(first + i)
                if len(rows):
                    row = np.int64(rows[np.uint64(first + i)])
                    ahead = np.int64(rows[np.uint64(min(first + i + _PREFETCH_ROWS, stop - 1))])
                    prefetch(bin_quads, ahead * bin_quads.shape[1] + slab[0])
                    prefetch(bin_quads, ahead * bin_quads.shape[1] + slab[-1])
                    prefetch(values, ahead * n_values)
                for q in range(len(slab)):
                    tile_quads[q, i] = bin_quads[np.uint64(row), slab[q]]
                for lane in range(n_values):
                    value = values[np.uint64(row * n_values + lane)]
                    tile_values[np.uint64(i * n_values + lane)] = value
                if n_folds is not None:
                    tile_folds[i] = np.uint32(row) % np.uint32(n_folds)
            for q in range(len(slab)):
                starts = quad_starts[first_quad + q]
                _add_quad(
                    tile_bins[q], tile_values, widths, tile_folds, size, starts, n_folds, cells
                )


@inlined
def _add_quad(
    bins: HostArray,
    values: HostArray,
    widths: Widths,
    folds: HostArray,
    size: int,
    starts: HostArray,
    n_folds: int | None,
    cells: HostArray,
) -> None:
    held = (starts[0], starts[1], starts[2], starts[3])  # in registers: `cells` cannot alias them
    for i in range(size):
        addend = _addend(values, i, widths)
        for feature in range(QUAD):
            first_cell, level = np.int64(held[feature]), np.int64(bins[i * QUAD + feature])
            if n_folds is not None:
                first_cell, level = first_cell * n_folds, level * n_folds + np.int64(folds[i])
            _add_to_cell(cells, first_cell, level, addend)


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
