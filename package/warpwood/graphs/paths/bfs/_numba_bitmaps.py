"""Advance a frontier over bitmaps of nodes, with no atomics.

Each worker pushes into a bitmap of its own, or pulls for its own words of a shared one. Indices
are unsigned, which spares Numba's test for negative ones.
"""

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch, trailing_zeros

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


@kernel
def pull(
    indptr: HostArray,
    indices: HostArray,
    visited: HostArray,
    found: HostArray,
    start: int,
    stop: int,
) -> None:
    """Fill some words of `found` with the unvisited nodes that have a visited predecessor."""
    n_nodes = len(indptr) - 1
    for word in range(start, stop):
        ahead = min(word + 1, stop - 1)
        waiting = _unvisited(visited, ahead, n_nodes)
        while waiting:
            prefetch(indices, int64(indptr[uint64(ahead * 64) + trailing_zeros(waiting)]))
            waiting &= waiting - _ONE
        waiting, reached = _unvisited(visited, word, n_nodes), uint64(0)
        while waiting:
            node = uint64(word * 64) + trailing_zeros(waiting)
            waiting &= waiting - _ONE
            for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
                source = uint64(indices[entry])
                if visited[source >> _SHIFT] & bit(source):
                    reached |= bit(node)
                    break
        found[word] = reached
