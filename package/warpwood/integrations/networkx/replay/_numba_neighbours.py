"""What lies two edges away: the neighbours that two nodes share, and the squares through a node."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import inlined, kernel


@inlined
def _has(indptr: HostArray, ascending: HostArray, node: int, other: int) -> bool:
    first, size = indptr[node], indptr[node + 1] - indptr[node]
    while size > 1:
        first += (size >> 1) * (ascending[first + (size >> 1)] <= other)
        size -= size >> 1
    return bool(ascending[first] == other)


@kernel
def common_neighbours(
    indptr: HostArray,
    ascending: HostArray,
    as_listed: HostArray,
    as_sets: HostArray,
    firsts: HostArray,
    seconds: HostArray,
    bounds: HostArray,
) -> HostArray:
    """Those of each pair, which has some, in the order in which NetworkX puts them into a set.

    It intersects u's row with the set of v's row less the pair, and Python walks the shorter.
    """
    found, n_found = np.empty(bounds[-1], np.int32), 0
    for pair in range(len(firsts)):
        u, v = firsts[pair], seconds[pair]
        n_left_out = _has(indptr, ascending, v, u) + (u != v and _has(indptr, ascending, v, v))
        order, walked, searched = as_listed, u, v
        if indptr[u + 1] - indptr[u] > indptr[v + 1] - indptr[v] - n_left_out:
            order, walked, searched = as_sets, v, u
        for node in order[indptr[walked] : indptr[walked + 1]]:
            if node != u and node != v and _has(indptr, ascending, searched, node):
                found[n_found] = node
                n_found += 1
                if n_found == bounds[pair + 1]:
                    break
    return found


@kernel
def count_squares(
    indptr: HostArray, indices: HostArray, nodes: HostArray, found: HostArray, possible: HostArray
) -> None:
    """Count the squares, and those that the neighbours' degrees allow. Rows have no self-loops.

    A square is any two paths of two edges that end at the same other node.
    """
    paths = np.zeros(len(indptr), np.int64)  # to each node, on top of a base that keeps rising
    base = 0
    for slot, node in enumerate(nodes):
        row = indices[indptr[node] : indptr[node + 1]]
        squares = n_paths = 0
        for middle in row:
            for end in indices[indptr[middle] : indptr[middle + 1]]:
                before = max(paths[end], base)
                paths[end] = before + 1
                squares += before - base
                n_paths += 1
        found[slot] = squares - len(row) * (len(row) - 1) // 2  # less the paths that came back
        possible[slot] = (n_paths - len(row)) * (len(row) - 1) - found[slot]
        for middle in row:
            possible[slot] -= max(paths[middle] - base, 0)  # a triangle's edge is in no square
        base += len(row)
