"""Launch the kernels of partition.cu."""

from collections.abc import Sequence

import numpy as np

from warpwood.arrays import Array
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.partition.rules import Rule
from warpwood.histograms.row_lists import joined_on_device, sizes_of
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("partition.cu", Bin=(np.uint8, np.uint16))

BLOCK = 256
ROWS_PER_THREAD = 4
_WARP = 32


def partition(
    bins: BinMatrix, row_sets: Sequence[Array | None], rules: Sequence[Rule]
) -> tuple[Array, list[int]]:
    cp = cuda.cupy()
    sizes = sizes_of(row_sets, bins.n_rows)
    n_rows, block_warps = sum(sizes), BLOCK // _WARP
    ordered = cp.empty(n_rows, np.int32)
    if n_rows == 0:
        return ordered, sizes
    grid = blocks_for(n_rows, BLOCK * ROWS_PER_THREAD)
    warp_rows = -(-n_rows // (grid * BLOCK)) * _WARP
    nodes: tuple[object, ...]
    if len(sizes) == 1:  # described by its arguments, so nothing is uploaded
        count, place = "count_left", "place_rows"
        nodes, totals = (*rules[0], row_sets[0], n_rows), cp.empty(1, np.int32)
    else:
        count, place = "count_left_many", "place_rows_many"
        table = _node_of_each_block(np.array(sizes), rules, warp_rows, block_warps)
        nodes = (cp.asarray(table), joined_on_device(row_sets, bins.n_rows))
        grid, totals = len(table), cp.zeros(len(sizes), np.int32)
    lefts = cp.empty(grid * block_warps, np.int32)
    arguments = (bins.by_row, bins.by_row.shape[1], *nodes, warp_rows, lefts)
    KERNELS.launch(count, grid, BLOCK, *arguments)
    KERNELS.launch(place, grid, BLOCK, *arguments, totals, ordered)
    return ordered, totals.tolist()


def _node_of_each_block(
    sizes: Array, rules: Sequence[Rule], warp_rows: int, block_warps: int
) -> Array:
    """A row for each block, with the fields of the kernels' `Node`."""
    blocks = -(-sizes // (warp_rows * block_warps))
    warps = blocks * block_warps
    fields = (np.arange(len(sizes)), sizes.cumsum() - sizes, sizes, warps.cumsum() - warps, warps)
    return np.repeat(np.column_stack([*fields, rules]).astype(np.int64), blocks, axis=0)
