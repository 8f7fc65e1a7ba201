"""Peel in NumPy, a frontier at a time."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import entries_of, owners_of

# A frontier with fewer edges is not worth a round of NumPy calls. A path has one at every step.
NARROW_EDGES = 64


def peel(indptr: HostArray, indices: HostArray) -> HostArray:
    n_nodes = len(indptr) - 1
    loops = indices[owners_of(indptr, len(indices)) == indices]
    degrees = np.diff(indptr) - np.bincount(loops, minlength=n_nodes)
    cores, left = np.empty(n_nodes, dtype=np.int64), np.arange(n_nodes)
    while len(left):
        k = int(degrees[left].min())
        frontier = left[degrees[left] == k].tolist()
        while frontier:
            frontier = _remove(indptr, indices, frontier, degrees, k)
        stays = degrees[left] > k
        cores[left[~stays]], left = k, left[stays]
    return cores


def _remove(
    indptr: HostArray, indices: HostArray, nodes: list[int], degrees: HostArray, k: int
) -> list[int]:
    """Take `nodes` from their neighbours' degrees, and list those that fall to `k`."""
    if len(nodes) < NARROW_EDGES:
        rows = [indices[indptr[node] : indptr[node + 1]] for node in nodes]
        if sum(map(len, rows)) < NARROW_EDGES:
            fallen = []
            for neighbour in np.concatenate(rows).tolist():
                degrees[neighbour] -= 1
                if degrees[neighbour] == k:
                    fallen.append(neighbour)
            return fallen
    neighbours = indices[entries_of(indptr, np.array(nodes))[2]]
    neighbours = neighbours[degrees[neighbours] > k]
    np.subtract.at(degrees, neighbours, 1)
    return list(np.unique(neighbours[degrees[neighbours] <= k]).tolist())
