"""Launch the kernels of histogram.cu."""

import numpy as np

from warpwood.arrays import Array
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.layout import QUAD, BinLayout
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("histogram.cu", Bin=(np.uint8, np.uint16), Hessians=(False, True))

SHARED_BLOCK = 1024
GLOBAL_BLOCK = 256
MAX_GROUP_QUADS = 8  # 32 features: one for each bank of shared memory
# A block clears and merges its private histogram, which this many rows per bin and fold pay for.
ROWS_PER_PRIVATE_BIN = 4
MIN_SHARED_BLOCKS = 8  # a node too small to keep these busy goes straight to global memory

_BLOCKS_PER_MULTIPROCESSOR = 2  # of SHARED_BLOCK threads, where shared memory allows
_MAX_GROUPS = 65_535  # a grid's second dimension


def build(
    matrix: BinMatrix, values: Array, rows: Array | None, layout: BinLayout, n_folds: int
) -> Array:
    bins = matrix.by_row
    cp = cuda.cupy()
    n_rows, n_values = len(bins if rows is None else rows), values.shape[1]
    cells = cp.zeros((layout.total_bins, n_folds, 2 * n_values), np.int64)
    quads, starts = layout.device_cache.get(
        "quads", lambda: (cp.asarray(layout.quads), cp.asarray(layout.quad_starts))
    )
    n_quads, hessians = len(layout.quads), n_values == 2
    source = (bins, bins.shape[1] // QUAD, values, rows, n_rows)
    arguments = (*source, quads, n_quads, starts, layout.total_bins, n_folds, cells)

    depth = layout.most_bins * n_folds
    quad_bytes = QUAD * depth * (2 * n_values + 1) * 4  # two words per sum, one for the count
    group_quads = _group_quads(n_quads, quad_bytes)
    blocks = n_rows // (depth * ROWS_PER_PRIVATE_BIN)
    if group_quads == 0 or blocks < MIN_SHARED_BLOCKS:
        grid = blocks_for(n_rows * n_quads, GLOBAL_BLOCK)
        KERNELS.launch("histogram_global", grid, GLOBAL_BLOCK, *arguments, Hessians=hessians)
        return cells

    card, shared_bytes = cuda.card(), group_quads * quad_bytes
    resident = min(card.shared_bytes_per_block // shared_bytes, _BLOCKS_PER_MULTIPROCESSOR)
    n_groups = -(-n_quads // group_quads)
    blocks = min(blocks, max(card.multiprocessors * resident // n_groups, 1))
    KERNELS.launch(
        "histogram_shared",
        (blocks, n_groups),
        SHARED_BLOCK,
        *arguments,
        group_quads,
        depth,
        shared_bytes=shared_bytes,
        Hessians=hessians,
    )
    return cells


def _group_quads(n_quads: int, quad_bytes: int) -> int:
    """How many quads a block takes: a power of two, or 0 if shared memory cannot serve."""
    group = MAX_GROUP_QUADS
    while group and (
        group >= 2 * n_quads or group * quad_bytes > cuda.card().shared_bytes_per_block
    ):
        group //= 2
    return group if n_quads <= group * _MAX_GROUPS else 0
