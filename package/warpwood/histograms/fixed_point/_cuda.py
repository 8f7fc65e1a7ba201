"""Launch the kernels of fixed_point.cu."""

import numpy as np

from warpwood.arrays import Array, HostArray, to_host
from warpwood.histograms.fixed_point import N_EXPONENTS
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("fixed_point.cu", Value=(np.float32, np.float64))

BLOCK = 256
COUNTED_PER_THREAD = 16  # pays for clearing and merging a block's table


def count_exponents(columns: list[Array]) -> HostArray:
    n_rows = len(columns[0])
    counts = cuda.cupy().zeros((len(columns), N_EXPONENTS), np.int64)
    grid = blocks_for(n_rows, BLOCK * COUNTED_PER_THREAD)
    for lane, column in enumerate(columns):
        KERNELS.launch("count_exponents", grid, BLOCK, column, n_rows, counts[lane])
    return to_host(counts)


def quantise(columns: list[Array], steps: list[float]) -> Array:
    n_rows = len(columns[0])
    values = cuda.cupy().empty((n_rows, len(columns)), np.int64)
    hessians = columns[1] if len(columns) == 2 else None
    arguments = (columns[0], hessians, n_rows, steps[0], steps[-1], values)
    KERNELS.launch("quantise", blocks_for(n_rows, BLOCK), BLOCK, *arguments)
    return values
