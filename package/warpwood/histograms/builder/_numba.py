"""Histograms in Numba: one vector add per row and feature, on cells that stay in the L1 cache.

A whole histogram is far larger than L1, so rows are taken a tile at a time. The tile is gathered
once, and transposed so that each quad of features is contiguous. It is then swept once per quad,
adding to the cells of those four features only. The sweeps leave memory idle, so they prefetch the
next tile's rows, a few at a time.
"""

from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.layout import QUAD, BinLayout, BinMatrix
from warpwood.histograms.row_lists import RowLists, joined, sizes_of
from warpwood.runtime.jit import element_pointer, intrinsic, kernel, prefetch, prefetch_far

TILE_ROWS = 512  # two tiles and the cells of one slab share the L2 cache; other sizes did not help
UPDATES_PER_WORKER = 1 << 17  # pays for waking a thread
UPDATES_PER_MERGED_CELL = 4  # pays for clearing and merging its private histogram
UPDATES_PER_TASK = 1 << 24

SQUARE = 8  # the rows, and the quads, that are transposed together
_CACHED_BYTES = 1 << 20  # a smaller table stays in L2, where prefetching only costs
_PREFETCH_ROWS = 24  # how far ahead a gather fetches from L2
_PREFETCHED_TOGETHER = 4  # rows of the next tile, between two runs of a sweep
_TILE_PADDING = 16  # keeps the quads of a tile from sharing cache sets
_QUAD_DTYPES = {1: np.uint32, 2: np.uint64}  # by the size of a bin

Widths = tuple[tuple[int, ...], tuple[int, ...]]  # as long as a row's values, and as a cell
# The bins, the same as quads, the flat values, widths, quads, quad starts and the rows of a tile.
Table = tuple[HostArray, HostArray, HostArray, Widths, HostArray, HostArray, int]


def build(
    matrix: BinMatrix, values: HostArray, row_sets: RowLists, layout: BinLayout, n_folds: int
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
    row_sets: RowLists,
    layout: BinLayout,
    n_folds: int,
    n_lanes: int,
) -> list[HostArray]:
    sizes = sizes_of(row_sets, matrix.n_rows)
    table, folds = table_of(matrix, values, layout, n_lanes), None if n_folds == 1 else n_folds
    step, n_workers = plan(sum(sizes), layout, n_folds)
    n_words, shape = cells_needed(layout, n_folds) * n_lanes, (-1, n_folds, n_lanes)
    if len(sizes) > 1 and n_workers == 1 and sum(sizes) <= step:  # calls would outweigh the work
        rows = joined(row_sets, matrix.n_rows, device=False)
        block = aligned_zeros(len(sizes) * n_words)
        add_rows(table, folds, rows, np.array([0, *accumulate(sizes)]), block)
        return list(block.reshape(len(sizes), *shape)[:, : layout.total_bins])

    def add(rows: HostArray, start: int, stop: int, cells: HostArray) -> None:
        add_rows(table, folds, rows, np.array([start, stop]), cells)

    adds = [partial(add, workers.NO_ROW_LIST if rows is None else rows) for rows in row_sets]
    built = workers.accumulate_each(adds, partial(aligned_zeros, n_words), sizes, step, n_workers)
    return [cells.reshape(shape)[: layout.total_bins] for cells in built]


@kernel
def aligned_zeros(size: int) -> HostArray:
    """Numba aligns its arrays to 32 bytes, so no cell straddles two cache lines."""
    return np.zeros(size, np.int64)


@kernel
def add_rows(
    table: Table, n_folds: int | None, rows: HostArray, offsets: HostArray, cells: HostArray
) -> None:
    """Add the rows between each two `offsets` to that node's equal share of the flat `cells`."""
    bins, bin_quads, values, widths, quads, quad_starts, tile_rows = table
    n_values, n_nodes, last = len(widths[0]), len(offsets) - 1, offsets[-1] - 1
    capacity = min(tile_rows, offsets[-1] - offsets[0]) + _TILE_PADDING
    tile_quads = np.empty((SQUARE, capacity), bin_quads.dtype)
    tile_bins = tile_quads.view(bins.dtype)
    tile_values = np.empty(capacity * n_values, np.int64)
    tile_folds = np.empty(capacity, np.uint32)
    square_starts = np.empty(SQUARE, np.int64)
    listed, row_quads = len(rows) > 0, bin_quads.shape[1]
    is_large = bins.nbytes + values.nbytes > _CACHED_BYTES
    run_rows = SQUARE * _PREFETCHED_TOGETHER if is_large else tile_rows

    def row_at(position: int) -> Any:
        return np.int64(rows[np.uint64(position)] if listed else position)

    def take_values(position: int, i: int, low: Any) -> Any:
        row = row_at(position)
        if is_large and listed:
            soon = row_at(min(position + _PREFETCH_ROWS, last))
            prefetch(bin_quads, soon * row_quads + low)
            prefetch(values, soon * n_values)
        for lane in range(n_values):
            tile_values[np.uint64(i * n_values + lane)] = values[np.uint64(row * n_values + lane)]
        if n_folds is not None:
            tile_folds[i] = np.uint32(row) % np.uint32(n_folds)
        return row

    n_slabs = -(-len(quads) // SQUARE)  # wider rows are taken a slab at a time
    for part in range(n_nodes * n_slabs):
        node, first_quad = part // n_slabs, part % n_slabs * SQUARE
        start, stop = offsets[node], offsets[node + 1]
        node_cells = cells[node * (len(cells) // n_nodes) :]
        slab = quads[first_quad : first_quad + SQUARE]
        low, high = np.int64(slab[0]), np.int64(slab[-1])
        is_unbroken = len(slab) == SQUARE and high - low < SQUARE
        for first in range(start, stop, tile_rows):
            size = min(tile_rows, stop - first)
            in_squares = size - size % SQUARE if is_unbroken else 0
            for corner in range(0, in_squares, SQUARE):
                for k in range(SQUARE):
                    row = take_values(first + corner + k, corner + k, low)
                    square_starts[k] = row * row_quads + low
                transpose_square(bin_quads, square_starts, tile_quads, corner)
            for i in range(in_squares, size):
                row = take_values(first + i, i, low)
                for q in range(len(slab)):
                    tile_quads[q, np.uint64(i)] = bin_quads[np.uint64(row), slab[q]]

            ahead = first + size
            for q in range(len(slab)):
                own, starts = tile_bins[q], quad_starts[first_quad + q]
                held = (starts[0], starts[1], starts[2], starts[3])  # `cells` cannot alias these
                for run in range(0, size, run_rows):
                    for _ in range(_PREFETCHED_TOGETHER):
                        later, ahead = row_at(min(ahead, last)), ahead + 1
                        prefetch_far(bin_quads, later * row_quads + low)
                        prefetch_far(bin_quads, later * row_quads + high)
                        prefetch_far(values, later * n_values)
                    for i in range(run, min(run + run_rows, size)):
                        addend = addend_of(tile_values, i, widths)
                        for feature in range(QUAD):
                            cell = np.int64(held[feature])
                            level = np.int64(own[np.uint64(i * QUAD + feature)])
                            if n_folds is not None:
                                cell, level = cell * n_folds, level * n_folds + tile_folds[i]
                            add_to_cell(node_cells, cell, level, addend)


# The vector instructions of that loop, which Numba would not find by itself.


@intrinsic
def addend_of(typing_context: Any, values: Any, row: Any, widths: Any) -> Any:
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
def add_to_cell(typing_context: Any, cells: Any, first_cell: Any, level: Any, addend: Any) -> Any:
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


@intrinsic
def transpose_square(typing_context: Any, source: Any, starts: Any, tile: Any, column: Any) -> Any:
    """Copy the SQUARE quads at each of SQUARE flat `starts` to the next column of `tile`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        vector_type = ir.VectorType(context.get_data_type(source.dtype), SQUARE)

        def vector_at(kind: Any, array: Any, index: Any) -> Any:
            if context.enable_boundscheck:
                size = context.make_array(kind)(context, builder, array).nitems
                cgutils.do_boundscheck(context, builder, builder.add(index, word(SQUARE - 1)), size)
            address = element_pointer(context, builder, kind, array, index)
            return builder.bitcast(address, vector_type.as_pointer())

        vectors = []
        for row in range(SQUARE):
            start = builder.load(element_pointer(context, builder, starts, arguments[1], word(row)))
            vectors.append(builder.load(vector_at(source, arguments[0], start), align=4))
        # Interleaving the first half of the vectors with the second, log2(SQUARE) times, does it.
        half, order = SQUARE // 2, ir.VectorType(ir.IntType(32), SQUARE)
        zips = [order([at + k // 2 + k % 2 * SQUARE for k in range(SQUARE)]) for at in (0, half)]
        for _ in range(half.bit_length()):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [builder.shuffle_vector(*pair, each) for pair in pairs for each in zips]
        shape = context.make_array(tile)(context, builder, arguments[2]).shape
        for quad, vector in enumerate(vectors):
            index = builder.add(
                builder.mul(builder.extract_value(shape, 1), word(quad)), arguments[3]
            )
            builder.store(vector, vector_at(tile, arguments[2], index), align=4)
        return context.get_dummy_value()

    return types.void(source, starts, tile, types.int64), generate
