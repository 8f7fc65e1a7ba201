"""Histograms in Numba: one vector add per row and feature, on cells that stay in the L1 cache.

A whole histogram is far larger than L1, so rows are taken a tile at a time. The tile is gathered
once, with prefetch, and turned so that each quad of features is contiguous. It is then swept
several times, each sweep adding to the cells of a few features only.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.layout import QUAD, Layout
from warpwood.runtime.jit import element_pointer, inlined, intrinsic, kernel, prefetch

TILE_ROWS = 2048  # a tile and the cells of one slab share the L2 cache
SLAB_QUADS = 8  # wider rows are taken this many quads at a time
UPDATES_PER_WORKER = 1 << 17  # pays for waking a thread
UPDATES_PER_MERGED_CELL = 4  # pays for clearing and merging its private histogram
UPDATES_PER_TASK = 1 << 24

_PREFETCH_ROWS = 24
_SWEEP_LANES = 8  # lanes x features per sweep: 16 KB of cells at 256 bins
_TILE_PADDING = 16  # keeps the quads of a tile from sharing cache sets
_QUAD_DTYPES = {1: np.uint32, 2: np.uint64}  # by the size of a bin


def build(
    bins: HostArray, values: HostArray, rows: HostArray | None, layout: Layout, n_folds: int
) -> HostArray:
    n_rows, n_lanes = len(bins if rows is None else rows), 2 * values.shape[1]
    # The length of this tuple is part of its type, so each kind of cell gets its own loop.
    counter = (1,) if n_lanes == 2 else (1, 0)
    listed = workers.NO_ROW_LIST if rows is None else rows
    source = (bins, bins.view(_QUAD_DTYPES[bins.itemsize]), values.reshape(-1), counter, listed)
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
    counter: tuple[int, ...],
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
    n_values = len(counter)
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
                    tile_bins[q], tile_values, counter, tile_folds, size, starts, n_folds, cells
                )


@inlined
def _add_quad(
    bins: HostArray,
    values: HostArray,
    counter: tuple[int, ...],
    folds: HostArray,
    size: int,
    starts: HostArray,
    n_folds: int | None,
    cells: HostArray,
) -> None:
    """Add a tile's rows to four features: in one sweep, or in two where cells are twice as wide."""
    per_sweep = _SWEEP_LANES // (2 * len(counter))
    held = (starts[0], starts[1], starts[2], starts[3])  # in registers: `cells` cannot alias them
    for sweep in range(QUAD // per_sweep):
        for i in range(size):
            addend = _addend(values, i, counter)
            for k in range(per_sweep):
                feature = sweep * per_sweep + k
                cell = np.int64(held[feature]) + np.int64(bins[np.uint64(i * QUAD + feature)])
                if n_folds is not None:
                    cell = cell * n_folds + np.int64(folds[i])
                _add_to_cell(cells, cell, addend)


@intrinsic
def _addend(typing_context: Any, values: Any, row: Any, counter: Any) -> Any:
    """What a row adds to a cell: its values followed by `counter`, which is as long."""
    result = type(counter)(types.int64, 2 * counter.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index = builder.mul(arguments[1], arguments[1].type(counter.count))
        first = element_pointer(context, builder, values, arguments[0], index)
        loaded = [builder.load(builder.gep(first, [index.type(k)])) for k in range(counter.count)]
        lanes = loaded + cgutils.unpack_tuple(builder, arguments[2])
        return context.make_tuple(builder, result, lanes)

    return result(values, types.int64, counter), generate


@intrinsic
def _add_to_cell(typing_context: Any, cells: Any, cell: Any, addend: Any) -> Any:
    """Add a tuple to the cell of that width, as one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(64), addend.count)
        vector = ir.Constant(vector_type, ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        index = builder.mul(arguments[1], arguments[1].type(addend.count))
        if context.enable_boundscheck:
            size = context.make_array(cells)(context, builder, arguments[0]).nitems
            cgutils.do_boundscheck(context, builder, index, size)
        first = element_pointer(context, builder, cells, arguments[0], index)
        address = builder.bitcast(first, vector_type.as_pointer())
        builder.store(builder.add(builder.load(address, align=8), vector), address, align=8)
        return context.get_dummy_value()

    return types.void(cells, types.int64, addend), generate
