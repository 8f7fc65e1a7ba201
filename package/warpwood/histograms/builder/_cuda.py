"""Launch the kernels of histogram.cu."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import Array
from warpwood.histograms import workers
from warpwood.histograms.layout import QUAD, BinLayout, BinMatrix
from warpwood.histograms.row_lists import RowLists, joined, sizes_of
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("histogram.cu", Bin=(np.uint8, np.uint16), Hessians=(False, True))

SHARED_BLOCK = 1024
GLOBAL_BLOCK = 256
MAX_GROUP_QUADS = 8  # 32 features: one for each bank of shared memory
# A block clears and merges its private histogram, which this many rows per bin and fold pay for.
ROWS_PER_PRIVATE_BIN = 4
MIN_SHARED_BLOCKS = 8  # a node too small to keep these busy goes straight to global memory
WAVES_OF_PIECES = 2  # many nodes are cut into about this many pieces for each resident block

_BLOCKS_PER_MULTIPROCESSOR = 2  # of SHARED_BLOCK threads, where shared memory allows
_MAX_GROUPS = 65_535  # a grid's second dimension
_STATIC_SHARED_BYTES = 16  # left for a kernel's own variables


class HistogramLaunch(NamedTuple):
    """What every kernel over histogram.cuh is told."""

    table: tuple[Any, ...]  # the members of its `Table`
    group_quads: int  # how many quads a private histogram holds, or 0 if none fits
    depth: int
    resident_blocks: int  # how many of SHARED_BLOCK threads the card runs at once
    options: dict[str, Any]  # for the launch


def plan(matrix: BinMatrix, values: Array, layout: BinLayout, n_folds: int) -> HistogramLaunch:
    cp, card, bins = cuda.cupy(), cuda.card(), matrix.by_row
    quads, starts = layout.device_cache.get(
        "quads", lambda: (cp.asarray(layout.quads), cp.asarray(layout.quad_starts))
    )
    n_values, depth = values.shape[1], layout.most_bins * n_folds
    quad_bytes = QUAD * depth * (2 * n_values + 1) * 4  # two words per sum, one for the count
    room = card.shared_bytes_per_block - _STATIC_SHARED_BYTES
    group_quads = _group_quads(len(quads), room // quad_bytes)
    shared_bytes = group_quads * quad_bytes
    resident = min(room // max(shared_bytes, 1), _BLOCKS_PER_MULTIPROCESSOR)
    table = (bins, bins.shape[1] // QUAD, values, quads, len(quads), starts, layout.total_bins)
    options = {"shared_bytes": shared_bytes, "Hessians": n_values == 2}
    return HistogramLaunch(
        (*table, n_folds), group_quads, depth, card.multiprocessors * resident, options
    )


def build(
    matrix: BinMatrix, values: Array, row_sets: RowLists, layout: BinLayout, n_folds: int
) -> list[Array]:
    sizes, planned = sizes_of(row_sets, matrix.n_rows), plan(matrix, values, layout, n_folds)
    shape = (len(sizes), layout.total_bins, n_folds, 2 * values.shape[1])
    cells = cuda.cupy().zeros(shape, np.int64)
    if len(sizes) == 1:
        _add_one(planned, len(layout.quads), row_sets[0], sizes[0], cells)
    else:
        _add_many(planned, joined(row_sets, matrix.n_rows, device=True), sizes, cells)
    return list(cells)


def _add_one(
    planned: HistogramLaunch, n_quads: int, rows: Array | None, n_rows: int, cells: Array
) -> None:
    table, group_quads, depth, resident_blocks, options = planned
    arguments = (*table, rows, n_rows, cells)
    blocks = n_rows // (depth * ROWS_PER_PRIVATE_BIN)
    if group_quads == 0 or blocks < MIN_SHARED_BLOCKS:
        grid, hessians = blocks_for(n_rows * n_quads, GLOBAL_BLOCK), options["Hessians"]
        KERNELS.launch("histogram_global", grid, GLOBAL_BLOCK, *arguments, Hessians=hessians)
        return
    n_groups = -(-n_quads // group_quads)
    shape = (min(blocks, max(resident_blocks // n_groups, 1)), n_groups)
    KERNELS.launch(
        "histogram_shared", shape, SHARED_BLOCK, *arguments, group_quads, depth, **options
    )


def _add_many(planned: HistogramLaunch, rows: Array, sizes: list[int], cells: Array) -> None:
    table, group_quads, depth, resident_blocks, options = planned
    step = max(-(-len(rows) // (resident_blocks * WAVES_OF_PIECES)), SHARED_BLOCK)
    pieces = np.array(workers.pieces(sizes, step), np.int64).reshape(-1, 3)
    pieces[:, 1:] += np.array([0, *accumulate(sizes)])[pieces[:, :1]]
    arguments = (*table, rows, cuda.cupy().asarray(pieces), cells, group_quads, depth)
    KERNELS.launch("histogram_many", len(pieces), SHARED_BLOCK, *arguments, **options)


def _group_quads(n_quads: int, most_that_fit: int) -> int:
    """How many quads a block takes: a power of two, or 0 if shared memory cannot serve."""
    group = MAX_GROUP_QUADS
    while group and (group >= 2 * n_quads or group > most_that_fit):
        group //= 2
    return group if n_quads <= group * _MAX_GROUPS else 0
