"""Expand sparse rows that are on the GPU, without a copy through the host."""

import numpy as np

from warpwood.arrays import Array, contiguous
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("sparse_rows.cu", Value=(np.float32, np.float64))
THREADS = 128


def expand_rows(
    offsets: Array, features: Array, values: Array, places: Array, batch: Array
) -> None:
    n_rows, n_columns = batch.shape
    KERNELS.launch(
        "expand_rows",
        blocks_for(n_rows, THREADS),
        THREADS,
        *(contiguous(offsets, np.int64), contiguous(features, np.int32), contiguous(values)),
        *(n_rows, places, n_columns, batch),
    )
