"""Strong components in NetworkX's order: that in which a depth-first search leaves them.

Tarjan, "Depth-First Search and Linear Graph Algorithms", with Nuutila's change that a node is
stacked when the search leaves it, and only if it does not lead a component.
"""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import kernel


@kernel
def strong_components(
    indptr: HostArray, indices: HostArray, ends_early: bool
) -> tuple[HostArray, HostArray, HostArray, HostArray]:
    """The members and the nodes whose rows were read, each with where every component ends.

    A component lists its leader and then the others from the top of the stack. If the search
    `ends_early`, as soon as all that is left is known to be one, that lists the stack and the path.
    """
    n_nodes = len(indptr) - 1
    unseen, finished = -1, n_nodes
    number, lowest = np.full(n_nodes, unseen, np.int32), np.empty(n_nodes, np.int32)
    stack, path = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    members, read = np.empty(n_nodes, np.int32), np.empty(2 * n_nodes, np.int32)
    member_ends, read_ends = np.zeros(n_nodes + 1, np.int64), np.zeros(n_nodes + 1, np.int64)
    next_entry = indptr.copy()
    n_seen = height = n_members = n_read = n_components = 0
    for root in range(n_nodes):
        path[0], depth = root, 0 if number[root] == unseen else -1
        while depth >= 0:
            node, is_the_rest = path[depth], False
            if number[node] == unseen:
                number[node] = lowest[node] = n_seen
                n_seen += 1
            read[n_read] = node
            n_read += 1
            while next_entry[node] < indptr[node + 1] and not is_the_rest:
                other = indices[next_entry[node]]
                if number[other] == unseen:
                    break
                next_entry[node] += 1
                if lowest[other] < lowest[node]:
                    lowest[node] = lowest[other]
                    is_the_rest = ends_early and n_seen == n_nodes and lowest[node] == number[root]
            if is_the_rest:
                for rank in range(height + depth + 1):
                    members[n_members] = stack[rank] if rank < height else path[rank - height]
                    n_members += 1
                depth = -1
            elif next_entry[node] < indptr[node + 1]:
                depth += 1
                path[depth] = indices[next_entry[node]]
                next_entry[node] += 1
                continue
            elif lowest[node] < number[node]:
                stack[height] = node
                height, depth = height + 1, depth - 1
                lowest[path[depth]] = min(lowest[path[depth]], lowest[node])
                continue
            else:
                members[n_members], lowest[node] = node, finished
                n_members, depth = n_members + 1, depth - 1
                while height and number[stack[height - 1]] > number[node]:
                    height -= 1
                    members[n_members], lowest[stack[height]] = stack[height], finished
                    n_members += 1
            n_components += 1
            member_ends[n_components], read_ends[n_components] = n_members, n_read
    return members, member_ends[: n_components + 1], read[:n_read], read_ends[: n_components + 1]
