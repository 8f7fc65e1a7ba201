"""Components by SciPy."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.runtime import cpu


def component_ids(graph: Adjacency, strong: bool = False) -> HostArray:
    from scipy.sparse.csgraph import connected_components

    # In a symmetric matrix the strong components are the components, and need no transpose.
    connection = "strong" if strong or graph.symmetric else "weak"
    matrix = graph.successors().to_scipy(np.ones(graph.n_entries))
    ids: HostArray = cpu.interruptibly(
        lambda: connected_components(matrix, connection=connection)[1], graph.n_entries
    )
    return ids
