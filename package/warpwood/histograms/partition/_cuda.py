"""Launch the kernels of partition.cu."""

import numpy as np

from warpwood.arrays import Array
from warpwood.histograms.layout import BinMatrix
from warpwood.histograms.partition import Rule
from warpwood.histograms.row_lists import RowLists, joined, sizes_of
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("partition.cu", Bin=(np.uint8, np.uint16))

BLOCK = 256
ROWS_PER_THREAD = 4
SMALL_NODE_BLOCK = 1024
# Nodes up to this size take one block each and a single launch. An estimate: at 16 rows a thread,
# the longer wait for a block should be about what the second launch costs.
SMALL_NODE_ROWS = 16 * SMALL_NODE_BLOCK
_WARP = 32


def partition(bins: BinMatrix, row_sets: RowLists, rules: list[Rule]) -> tuple[Array, list[int]]:
    cp = cuda.cupy()
    sizes = sizes_of(row_sets, bins.n_rows)
    n_rows, matrix = sum(sizes), (bins.by_row, bins.by_row.shape[1])
    ordered = cp.empty(n_rows, np.int32)
    if n_rows == 0:
        return ordered, sizes
    grid = blocks_for(n_rows, BLOCK * ROWS_PER_THREAD)
    are_small = len(sizes) > 1 and max(sizes) <= SMALL_NODE_ROWS
    block = SMALL_NODE_BLOCK if are_small else BLOCK
    rows_per_thread = -(-max(sizes) // block) if are_small else -(-n_rows // (grid * block))
    warp_rows, block_warps = rows_per_thread * _WARP, block // _WARP
    nodes: tuple[object, ...]
    if len(sizes) == 1:  # described by its arguments, so nothing is uploaded
        count, place = "count_left", "place_rows"
        nodes, totals = (*rules[0], row_sets[0], n_rows), cp.empty(1, np.int32)
    else:
        count, place = "count_left_many", "place_rows_many"
        table = _node_of_each_block(np.array(sizes), rules, warp_rows, block_warps)
        nodes = (cp.asarray(table), joined(row_sets, bins.n_rows, device=True))
        grid, totals = len(table), cp.zeros(len(sizes), np.int32)
    arguments = (*matrix, *nodes, warp_rows)
    if are_small:
        KERNELS.launch("partition_small_nodes", grid, block, *arguments, totals, ordered)
    else:
        lefts = cp.empty(grid * block_warps, np.int32)
        KERNELS.launch(count, grid, block, *arguments, lefts)
        KERNELS.launch(place, grid, block, *arguments, lefts, totals, ordered)
    return ordered, totals.tolist()


def _node_of_each_block(sizes: Array, rules: list[Rule], warp_rows: int, block_warps: int) -> Array:
    """A row for each block, with the fields of the kernels' `Node`."""
    blocks = -(-sizes // (warp_rows * block_warps))
    warps = blocks * block_warps
    fields = (np.arange(len(sizes)), sizes.cumsum() - sizes, sizes, warps.cumsum() - warps, warps)
    return np.repeat(np.column_stack([*fields, rules]).astype(np.int64), blocks, axis=0)
