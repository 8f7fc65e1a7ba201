"""Brandes's algorithm as two triangular solves for each source.

With the nodes in order of distance, the edges on shortest paths form a triangular matrix T.
The counts solve (I - T')counts = the source's one path, and the loads (I - T)loads = 1 / counts.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve_triangular

from warpwood.arrays import HostArray
from warpwood.graphs.centrality.betweenness import problem
from warpwood.graphs.primitives.multi_source import Searches
from warpwood.graphs.primitives.multi_source._numpy import distance_rows


def dependencies(searches: Searches, counting: problem.Counting) -> tuple[HostArray, HostArray]:
    graph, rows = searches.graph, searches.graph.successors()
    owners, lengths = rows.edge_rows(), rows.weights if searches.weighted else 1
    of_nodes, of_edges = np.zeros(graph.n_nodes), np.zeros(counting.n_edges or 0)
    numbers = problem.edge_numbers(rows, graph.symmetric) if counting.n_edges else None
    for _, distances in distance_rows(searches):
        for distance in distances:
            distance[distance == np.inf] = np.nan  # which equals nothing, and sorts last
            is_tight = distance[owners] + lengths == distance[rows.indices]
            tight = np.flatnonzero(is_tight & (owners != rows.indices))
            tails, heads = owners[tight], rows.indices[tight]
            if (distance[tails] == distance[heads]).any():
                raise problem.weight_vanishes()
            order = np.argsort(distance)[: np.count_nonzero(distance >= 0)]
            shares = _shares(order, tails, heads, graph.n_nodes)
            through = np.bincount(tails, shares, graph.n_nodes)[order]
            of_nodes[order[1:]] += through[1:] + counting.endpoints
            of_nodes[order[0]] += (len(order) - 1) * counting.endpoints
            if numbers is not None:
                of_edges[numbers[tight]] += shares
    return of_nodes, of_edges


def _shares(order: HostArray, tails: HostArray, heads: HostArray, n_nodes: int) -> HostArray:
    """The dependency of `order[0]` on each edge of its shortest paths; NaN if counts overflow."""
    rank, size = np.empty(n_nodes, dtype=np.int32), len(order)
    rank[order] = np.arange(size)
    tails, heads = rank[tails], rank[heads]
    steps = csr_array((np.ones(len(tails)), (tails, heads)), shape=(size, size))
    system = eye_array(size, format="csr") - steps
    start = np.append(problem.ONE_PATH, np.zeros(size - 1))
    with np.errstate(over="ignore", invalid="ignore"):
        counts = spsolve_triangular(system.T, start, lower=True, unit_diagonal=True)
        loads = spsolve_triangular(system, 1 / counts, lower=False, unit_diagonal=True)
        return np.where(np.isfinite(counts).all(), counts[tails] * loads[heads], np.nan)
