"""Dijkstra's algorithm. `_nearby` is the specification, and SciPy takes the long searches."""

import heapq
import math

import numpy as np
from scipy.sparse.csgraph import dijkstra

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.graphs.paths.reached import NO_TARGET, Reached
from warpwood.runtime import cpu

# A search that may stop early first tries this share of the nodes and edges in Python.
NEARBY_SHARE = 1 / 256


def distances(
    graph: Adjacency, sources: HostArray, cutoff: float, target: int, reverse: bool
) -> Reached:
    rows, work = graph.successors(reverse=reverse), graph.n_nodes + graph.n_entries
    may_stop = target != NO_TARGET or cutoff < math.inf
    if may_stop and (near := _nearby(rows, sources, cutoff, target, work * NEARBY_SHARE)):
        return near
    matrix = rows.to_scipy(rows.weights)
    distance = cpu.interruptibly(
        lambda: dijkstra(matrix, indices=sources, min_only=True, limit=cutoff), work
    )
    if target != NO_TARGET:
        distance[distance > distance[target]] = np.inf
    return Reached(graph.n_nodes, distance)


def _nearby(
    rows: Csr, sources: HostArray, cutoff: float, target: int, budget: float
) -> Reached | None:
    """The search, unless it takes more than `budget` edges."""
    assert rows.weights is not None
    settled: dict[int, float] = {}
    heap = [(0.0, source) for source in sources.tolist()]
    while heap and heap[0][0] <= cutoff and heap[0][0] < math.inf:
        distance, node = heapq.heappop(heap)
        if node in settled:
            continue
        settled[node] = distance
        if node == target:
            cutoff = distance
        row = slice(*rows.indptr[node : node + 2].tolist())
        if (budget := budget - 1 - (row.stop - row.start)) < 0:
            return None
        others, weights = rows.indices[row].tolist(), rows.weights[row].tolist()
        for other, weight in zip(others, weights, strict=True):
            if other not in settled:
                heapq.heappush(heap, (distance + weight, other))
    nodes = sorted(settled)
    lengths = np.array([settled[node] for node in nodes])
    return Reached(rows.n_nodes, lengths, np.array(nodes, dtype=np.int32))
