"""Advance a frontier over bitmaps of nodes, with no atomics.

Each worker pushes into a bitmap of its own, or pulls for its own words of a shared one. Indices
are unsigned, which spares Numba's test for negative ones.
"""

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch, trailing_zeros, uncounted_kernel

WORDS_PER_TASK = 1024

_ONE, _SHIFT, _LOW_BITS = uint64(1), uint64(6), uint64(63)


def push(indptr: HostArray, indices: HostArray, nodes: HostArray, n_edges: int) -> HostArray:
    """The bitmap of the successors of `nodes`, which have `n_edges` between them."""
    n_tasks = min(len(nodes), 1 + n_edges // (64 * WORDS_PER_TASK))
    workers = cpu.workers_for(n_tasks)
    marks = np.zeros((workers, -(-(len(indptr) - 1) // 64)), dtype=np.uint64)
    cpu.run_ranges(
        lambda start, stop, worker: _push(indptr, indices, nodes[start:stop], marks[worker]),
        len(nodes),
        -(-len(nodes) // n_tasks),
        workers,
    )
    successors: HostArray = np.bitwise_or.reduce(marks, axis=0)
    return successors


@inlined
def bit(node: uint64) -> uint64:
    return _ONE << (node & _LOW_BITS)


@kernel
def list_nodes(bitmap: HostArray, queue: HostArray) -> int:
    size = 0
    for word in range(len(bitmap)):
        bits = bitmap[word]
        while bits:
            queue[size] = uint64(word * 64) + trailing_zeros(bits)
            size += 1
            bits &= bits - _ONE
    return size


@kernel
def _push(indptr: HostArray, indices: HostArray, nodes: HostArray, marks: HostArray) -> None:
    for place in range(len(nodes)):
        prefetch(indices, int64(indptr[nodes[min(place + 4, len(nodes) - 1)]]))
        node = uint64(nodes[place])
        for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
            target = uint64(indices[entry])
            marks[target >> _SHIFT] |= bit(target)


@inlined
def _unvisited(visited: HostArray, word: int, n_nodes: int) -> uint64:
    inside = ~uint64(0) >> uint64(max(word * 64 + 64 - n_nodes, 0))
    return uint64(~visited[word] & inside)


@uncounted_kernel
def pull(
    indptr: HostArray,
    indices: HostArray,
    hints: HostArray,
    visited: HostArray,
    found: HostArray,
    start: int,
    stop: int,
) -> None:
    """Fill some words of `found` with the unvisited nodes that have a visited predecessor.

    A node's hint is itself, or the predecessor that last led to it, which is often a hub. Trying
    that first spares a miss of the cache for its row. Any search may change it at any time.
    """
    n_nodes, waiting = len(indptr) - 1, uint64(0)
    for word in range(start, stop + 1):
        to_scan, waiting = waiting, uint64(0)
        if word < stop:
            unvisited, hinted = _unvisited(visited, word, n_nodes), uint64(0)
            while unvisited:
                place = trailing_zeros(unvisited)
                unvisited &= unvisited - _ONE
                node = uint64(word * 64) + place
                hint = uint64(hints[node])
                is_reached = visited[hint >> _SHIFT] >> (hint & _LOW_BITS) & _ONE
                hinted |= is_reached << place
                waiting |= (uint64(indptr[node] < indptr[node + _ONE]) & ~is_reached) << place
            found[word], ahead = hinted, waiting
            while ahead:
                prefetch(indices, int64(indptr[uint64(word * 64) + trailing_zeros(ahead)]))
                ahead &= ahead - _ONE
        while to_scan:  # the word before, whose rows have had time to arrive
            node = uint64(word * 64 - 64) + trailing_zeros(to_scan)
            to_scan &= to_scan - _ONE
            for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
                source = uint64(indices[entry])
                if visited[source >> _SHIFT] & bit(source):
                    found[word - 1] |= bit(node)
                    hints[node] = source
                    break
