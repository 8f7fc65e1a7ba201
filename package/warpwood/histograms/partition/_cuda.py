"""Launch the kernels of partition.cu."""

import numpy as np

from warpwood.arrays import Array
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.partition import Rule
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("partition.cu", Bin=(np.uint8, np.uint16))

BLOCK = 256
ROWS_PER_THREAD = 4
_WARP = 32


def partition(bins: BinMatrix, rows: Array | None, rule: Rule) -> tuple[Array, Array | int]:
    """The count stays on the device, for a caller that needs it to fetch."""
    cp = cuda.cupy()
    n_rows = bins.n_rows if rows is None else len(rows)
    ordered = cp.empty(n_rows, np.int32)
    if n_rows == 0:
        return ordered, 0
    grid = blocks_for(n_rows, BLOCK * ROWS_PER_THREAD)
    n_warps = grid * BLOCK // _WARP
    lefts = cp.empty(n_warps + 1, np.int32)  # each warp's count, then the total
    warp_rows = -(-n_rows // (n_warps * _WARP)) * _WARP
    arguments = (bins.by_row, bins.by_row.shape[1], *rule, rows, n_rows, warp_rows, lefts)
    KERNELS.launch("count_left", grid, BLOCK, *arguments)
    KERNELS.launch("place_rows", grid, BLOCK, *arguments, ordered)
    return ordered, lefts[n_warps]
