"""Launch components.cu."""

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.cohesion.components import SAMPLED_EDGES, hub_of
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("components.cu", Offset=(np.int32, np.int64))

BLOCK = 256


def component_ids(graph: Adjacency) -> Array:
    edges, n_nodes = graph.successors(device=True), graph.n_nodes
    parents = cuda.cupy().arange(n_nodes, dtype=np.int32)
    grid = (blocks_for(n_nodes, BLOCK), BLOCK)
    rows = (edges.indptr, edges.indices, n_nodes, SAMPLED_EDGES)
    KERNELS.launch("components_sample", *grid, *rows, parents)
    KERNELS.launch("components_finish", *grid, *rows, hub_of(graph), parents)
    KERNELS.launch("components_flatten", *grid, n_nodes, parents)
    return parents
