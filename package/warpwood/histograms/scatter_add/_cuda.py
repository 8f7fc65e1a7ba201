"""Launch the kernels of scatter_add.cu."""

import numpy as np

from warpwood.arrays import Array
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("scatter_add.cu", Value=(np.float32, np.float64), Private=(False, True))

BLOCK = 512
MAX_PRIVATE_SLOTS = 4096  # 64 KB; with more slots than this, global atomics seldom collide
ROWS_PER_PRIVATE_SLOT = 4  # pays for clearing and merging a block's slots
_SLOT_BYTES = 16


def scatter_add(index: Array, values: Array, size: int, radix: float) -> Array:
    cp = cuda.cupy()
    n_rows = len(index)
    exponents, parts = cp.zeros(size, np.int32), cp.zeros((size, 2), np.int64)
    grid = blocks_for(n_rows, BLOCK, per_multiprocessor=4)
    fits = 0 < size <= min(MAX_PRIVATE_SLOTS, cuda.card().shared_bytes_per_block // _SLOT_BYTES)
    private_blocks = min(grid, n_rows // (size * ROWS_PER_PRIVATE_SLOT)) if fits else 0
    common = (private_blocks or grid, BLOCK, index, values, n_rows)
    variant = {
        "shared_bytes": size * _SLOT_BYTES if private_blocks else 0,
        "Private": private_blocks > 0,
    }
    KERNELS.launch("raise_exponents", *common, size, exponents, **variant)
    KERNELS.launch("add_parts", *common, exponents, size, radix, parts, **variant)
    sums = cp.empty(size, np.float64)
    KERNELS.launch(
        "join_parts", blocks_for(size, BLOCK), BLOCK, parts, exponents, size, radix, sums
    )
    return sums
