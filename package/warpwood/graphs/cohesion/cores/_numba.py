"""Peel on one thread. An edge costs one decrement, with no bucket to update."""

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.runtime import cpu
from warpwood.runtime.jit import kernel, prefetch

ROWS_AHEAD = 4


def peel(indptr: HostArray, indices: HostArray) -> HostArray:
    return cpu.interruptibly(lambda: _peel(indptr, indices.view(np.uint32)), len(indices))


@kernel
def _peel(indptr: HostArray, indices: HostArray) -> HostArray:
    n_nodes = len(indptr) - 1
    degrees = np.empty(n_nodes, dtype=indptr.dtype)
    for node in range(n_nodes):
        degree = 0
        for entry in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            degree += indices[entry] != np.uint32(node)
        degrees[node] = degree

    cores = np.empty(n_nodes, dtype=np.int64)
    left, queue = np.arange(n_nodes, dtype=np.uint32), np.empty(n_nodes, dtype=np.uint32)
    n_left, head, tail, k = n_nodes, 0, 0, 0
    while tail < n_nodes:
        # A node is looked at once for each k up to its core number, which is at most its degree.
        n_before, n_left = n_left, 0
        for node in left[:n_before]:
            if degrees[node] == k:
                queue[tail] = node
                tail += 1
            left[n_left] = node
            n_left += degrees[node] > k
        while head < tail:
            prefetch(indices, int64(indptr[queue[min(head + ROWS_AHEAD, tail - 1)]]))
            node = queue[head]
            head += 1
            cores[node] = k
            for entry in range(uint64(indptr[node]), uint64(indptr[node + 1])):
                neighbour = indices[entry]
                degrees[neighbour] -= 1
                if degrees[neighbour] == k:
                    queue[tail] = neighbour
                    tail += 1
        k += 1
    return cores
