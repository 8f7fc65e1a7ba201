"""Launch groups.cu."""

import numpy as np

from warpwood.arrays import Array
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("groups.cu")

BLOCK = 256


def tally(ids: Array) -> tuple[Array, Array]:
    cp, n_nodes = cuda.cupy(), len(ids)
    sizes, firsts = cp.zeros(n_nodes, dtype=np.int32), cp.full(n_nodes, n_nodes, dtype=np.int32)
    KERNELS.launch("groups_tally", blocks_for(n_nodes, BLOCK), BLOCK, ids, n_nodes, sizes, firsts)
    return sizes, firsts
