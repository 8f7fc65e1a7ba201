"""Brandes's algorithm as two triangular solves for each source.

With the nodes in order of distance, the edges on shortest paths form a triangular matrix T.
The counts solve (I - T')counts = the source's one path, and the loads (I - T)loads = 1 / counts.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve_triangular

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.betweenness.problem import (
    ONE_PATH,
    Counting,
    edge_numbers,
    weight_vanishes,
)
from warpwood.graphs.primitives.multi_source import Advance
from warpwood.graphs.primitives.multi_source._numpy import distance_rows


def dependencies(
    graph: Adjacency, sources: HostArray, counting: Counting, advance: Advance
) -> tuple[HostArray, HostArray]:
    rows = graph.successors()
    owners, lengths = rows.edge_rows(), rows.weights if counting.weighted else 1
    of_nodes, of_edges = np.zeros(graph.n_nodes), np.zeros(counting.n_edges or 0)
    numbers = edge_numbers(rows, graph.symmetric) if counting.n_edges else None
    for _, distances in distance_rows(rows, counting.weighted, sources):
        for distance in distances:
            distance[distance == np.inf] = np.nan  # which equals nothing, and sorts last
            is_tight = distance[owners] + lengths == distance[rows.indices]
            tight = np.flatnonzero(is_tight & (owners != rows.indices))
            tails, heads = owners[tight], rows.indices[tight]
            if (distance[tails] == distance[heads]).any():
                raise weight_vanishes()
            order = np.argsort(distance)[: np.count_nonzero(distance >= 0)]
            shares = _shares(order, tails, heads, graph.n_nodes)
            through = np.bincount(tails, shares, graph.n_nodes)[order]
            of_nodes[order[1:]] += through[1:] + counting.endpoints
            of_nodes[order[0]] += (len(order) - 1) * counting.endpoints
            if numbers is not None:
                of_edges[numbers[tight]] += shares
        advance(len(distances))
    return of_nodes, of_edges


def _shares(order: HostArray, tails: HostArray, heads: HostArray, n_nodes: int) -> HostArray:
    """The dependency of `order[0]` on each edge of its shortest paths; NaN if counts overflow."""
    rank, size = np.empty(n_nodes, dtype=np.int32), len(order)
    rank[order] = np.arange(size)
    tails, heads = rank[tails], rank[heads]
    system = eye_array(size, format="csr") - csr_array(
        (np.ones(len(tails)), (tails, heads)), shape=(size, size)
    )
    start = np.append(ONE_PATH, np.zeros(size - 1))
    with np.errstate(over="ignore", invalid="ignore"):
        counts = spsolve_triangular(system.T, start, lower=True, unit_diagonal=True)
        loads = spsolve_triangular(system, 1 / counts, lower=False, unit_diagonal=True)
        return np.where(np.isfinite(counts).all(), counts[tails] * loads[heads], np.nan)
