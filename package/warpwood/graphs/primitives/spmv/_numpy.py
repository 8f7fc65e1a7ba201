"""SpMV in SciPy: the specification."""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency


def multiply(graph: Adjacency, vector: HostArray, weighted: bool, reverse: bool) -> HostArray:
    """`vector` may also be several, side by side."""

    def both_ways() -> tuple[Any, Any]:
        edges = graph.successors()
        matrix = edges.to_scipy(edges.weights if weighted else np.ones(edges.n_entries))
        return matrix.T, matrix  # the transpose is a view by columns, which needs no sorting

    product: HostArray = graph.kept(("matrices", weighted), both_ways)[reverse] @ vector
    return product
