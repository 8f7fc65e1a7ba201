"""The squares through a node: any two paths of two edges that end at the same other node."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import kernel


@kernel
def count_squares(
    indptr: HostArray, indices: HostArray, nodes: HostArray, found: HostArray, possible: HostArray
) -> None:
    """Count the squares, and those that the neighbours' degrees allow. Rows have no self-loops."""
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
