"""Strong components in NetworkX's order: that in which a depth-first search leaves them.

Tarjan, "Depth-First Search and Linear Graph Algorithms".
"""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import kernel


@kernel
def strong_components(indptr: HostArray, indices: HostArray) -> tuple[HostArray, HostArray]:
    """The nodes, one component after another, and where each component ends among them."""
    n_nodes = len(indptr) - 1
    unseen, finished = -1, n_nodes
    place = np.full(n_nodes, unseen, np.int32)  # on the stack of nodes that await a component
    lowest = np.empty(n_nodes, np.int32)  # the least such place that a node is known to reach
    stack, path = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    members, ends = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    next_entry = indptr.copy()
    height = n_members = n_components = 0
    for root in range(n_nodes):
        path[0], depth = root, 0 if place[root] == unseen else -1
        while depth >= 0:
            node = path[depth]
            if place[node] == unseen:
                place[node] = lowest[node] = height
                stack[height] = node
                height += 1
            if next_entry[node] < indptr[node + 1]:
                other = indices[next_entry[node]]
                if place[other] == unseen:  # this entry is read again on the way back
                    depth += 1
                    path[depth] = other
                else:
                    lowest[node] = min(lowest[node], lowest[other])
                    next_entry[node] += 1
                continue
            depth -= 1
            if lowest[node] == place[node]:
                for member in stack[place[node] : height]:
                    members[n_members], lowest[member] = member, finished
                    n_members += 1
                height, ends[n_components] = place[node], n_members
                n_components += 1
    return members, ends[:n_components]
