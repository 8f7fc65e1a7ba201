"""Launch triangles.cu."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.cohesion.triangles.orientation import upward
from warpwood.graphs.csr import Csr
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("triangles.cu", Offset=(np.int32, np.int64))

BLOCK = 128
TILE = 1024  # the entries of a row that shared memory holds at a time
# Far more blocks than fit at once, so that the card evens out the nodes' unequal work.
BLOCKS_PER_MULTIPROCESSOR = 256


def count(edges: Csr, advance: Callable[[int], None]) -> Array:
    up = upward(replace(edges, weights=None))
    counts = cuda.cupy().zeros(edges.n_nodes, dtype=np.int64)
    KERNELS.launch(
        "triangles_count", _blocks(edges), BLOCK,
        up.indptr, up.indices, edges.n_nodes, TILE, counts, shared_bytes=8 * TILE,
    )  # fmt: skip
    advance(edges.n_nodes)
    return counts


def weigh(edges: Csr, advance: Callable[[int], None]) -> Array:
    up, sums = upward(edges), cuda.cupy().empty(edges.n_nodes, dtype=np.float64)
    KERNELS.launch(
        "triangles_weigh", _blocks(edges), BLOCK, edges.indptr, edges.indices, edges.weights,
        up.indptr, up.indices, up.weights, edges.n_nodes, sums,
    )  # fmt: skip
    advance(edges.n_nodes)
    return sums


def _blocks(edges: Csr) -> int:
    return blocks_for(edges.n_nodes, 1, per_multiprocessor=BLOCKS_PER_MULTIPROCESSOR)
