"""Bridges by depth-first search: the edge above a subtree that no other edge leaves.

Tarjan, "A Note on Finding the Bridges of a Graph".
"""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import kernel


@kernel
def parents_over_bridges(indptr: HostArray, indices: HostArray) -> HostArray:
    """Each node's parent in the search if the edge to it is a bridge, and else -1."""
    n_nodes = len(indptr) - 1
    parents, depths = np.full(n_nodes, -1), np.full(n_nodes, -1)
    highest = np.full(n_nodes, 0)  # the least depth that an edge from a node's subtree reaches
    next_entry = indptr.copy()
    for root in range(n_nodes):
        node = root if depths[root] < 0 else -1
        depths[root] = max(depths[root], 0)
        while node >= 0:
            parent = parents[node]
            if next_entry[node] < indptr[node + 1]:
                other = indices[next_entry[node]]
                next_entry[node] += 1
                if depths[other] < 0:
                    parents[other] = node
                    depths[other] = highest[other] = depths[node] + 1
                    node = other
                elif other != parent:
                    highest[node] = min(highest[node], depths[other])
                continue
            if highest[node] < depths[node]:
                parents[node], highest[parent] = -1, min(highest[parent], highest[node])
            node = parent
    return parents
