"""Launch neighbors.cu."""

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.csr import Csr
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("neighbors.cu", Offset=(np.int32, np.int64))

BLOCK = 256


def aggregate(edges: Csr, values: Array, stat: str) -> Array:
    found = cuda.cupy().empty(values.shape)
    KERNELS.launch(
        "neighbors_aggregate", blocks_for(edges.n_nodes, BLOCK // 32), BLOCK,
        edges.indptr, edges.indices, edges.weights, *values.shape, values,
        {"min": -1.0, "max": 1.0}.get(stat, 0.0), stat == "mean", found,
    )  # fmt: skip
    return found
