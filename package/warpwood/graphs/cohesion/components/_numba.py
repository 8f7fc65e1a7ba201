"""Union-find on one thread: after the sample, there is too little left to share out."""

import numpy as np
from numpy import int64, uint32

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.cohesion.components import NO_HUB, SAMPLED_EDGES, hub_of
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch

ROWS_AHEAD = 16


def component_ids(graph: Adjacency) -> HostArray:
    rows, hub = graph.successors().unsigned(), hub_of(graph)
    return cpu.interruptibly(lambda: _roots(*rows, hub), graph.n_entries).view(np.int32)


@inlined
def _find_root(parents: HostArray, node: uint32) -> uint32:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def _link(parents: HostArray, root: uint32, indices: HostArray, start: int64, stop: int64) -> None:
    """Hooks the larger root under the smaller, so that no parent is above its child."""
    for entry in range(start, stop):
        other = _find_root(parents, indices[entry])
        if other != root:
            parents[max(root, other)] = min(root, other)
            root = min(root, other)


@kernel
def _roots(indptr: HostArray, indices: HostArray, hub: int) -> HostArray:
    n_nodes = len(indptr) - 1
    parents = np.arange(n_nodes, dtype=np.uint32)
    for node in range(n_nodes):
        prefetch(indices, int64(indptr[min(node + ROWS_AHEAD, n_nodes)]))
        start, stop = int64(indptr[node]), int64(indptr[node + 1])
        root = _find_root(parents, uint32(node))
        _link(parents, root, indices, start, min(start + SAMPLED_EDGES, stop))
    for node in range(n_nodes):
        start, stop = int64(indptr[node]) + SAMPLED_EDGES, int64(indptr[node + 1])
        if start < stop:
            root = _find_root(parents, uint32(node))
            if hub == NO_HUB or root != _find_root(parents, uint32(hub)):
                _link(parents, root, indices, start, stop)
    for node in range(n_nodes):
        parents[node] = parents[parents[node]]
    return parents
