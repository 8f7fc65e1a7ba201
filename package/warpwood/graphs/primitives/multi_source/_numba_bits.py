"""Breadth-first searches from 512 sources at once, with a cache line of bits for each node.

Source k is bit k // 64 of byte k % 64, so that shifting the line leaves one source in each byte,
ready to be counted. A level touches only the frontier's neighbours, unless they are so many that
it is cheaper for every node to pull.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.primitives._numba_csr import Rows, TwoWayRows, degree
from warpwood.graphs.primitives._numba_lanes import LANES, aligned_zeros, load, spread, store
from warpwood.graphs.primitives.multi_source import GREATEST, REACHED, RECIPROCALS, SUM
from warpwood.runtime import simd
from warpwood.runtime.jit import inlined, prefetch, trailing_zeros, uncounted_kernel
from warpwood.runtime.simd import union, without

SOURCES_PER_PASS = 64 * LANES
PULL_RATIO = 4  # pull once the frontier has over 1/PULL_RATIO of the nodes and edges

_ONE, _TWO, _THREE, _FOUR = uint64(1), uint64(2), uint64(3), uint64(4)
_LOW_BITS = uint64(0x0101010101010101)
_BYTE_MAX = 255
_LOOK_AHEAD = uint64(16)


class Answers(NamedTuple):
    """Where some sources' searches write. A matrix with no cells is not wanted."""

    totals: HostArray
    matrix: HostArray  # gets source k's distance to a node at `rows[k], columns[node]`
    rows: HostArray
    columns: HostArray  # -1 for a node that is not a target


class BitSearchScratch(NamedTuple):
    """One thread's memory. A search leaves it as it found it."""

    seen: HostArray  # the sources that have reached each node
    arriving: HostArray  # those that reach it at this level, and perhaps some that had
    is_touched: HostArray
    touched: HostArray  # the nodes at which something arrives
    frontier: HostArray  # those at which something was new
    visited: HostArray  # every node that was reached
    byte_counts: HostArray  # for each source, a count of new nodes that is emptied before it wraps
    counts: HostArray  # and the level's whole count


def new_scratch(n_nodes: int) -> BitSearchScratch:
    seen, arriving, byte_counts = (aligned_zeros(n, uint64) for n in (n_nodes, n_nodes, 8))
    touched, frontier, visited = np.empty((3, n_nodes + 1), dtype=np.uint32)
    is_touched, counts = np.zeros(n_nodes, np.uint8), np.zeros(SOURCES_PER_PASS, np.int32)
    return BitSearchScratch(
        seen, arriving, is_touched, touched, frontier, visited, byte_counts, counts
    )


@uncounted_kernel
def search(
    edges: TwoWayRows, sources: HostArray, scratch: BitSearchScratch, answers: Answers
) -> None:
    """Search from up to SOURCES_PER_PASS distinct sources, whose totals must start at zero."""
    indptr, indices = edges.outgoing
    totals, matrix, _, columns = answers
    seen, arriving, is_touched, touched, frontier, visited, byte_counts, counts = scratch
    for k, source in enumerate(sources):
        arriving[source, k % 64 // 8] = _ONE << uint64(k % 8 * 8 + k // 64)
        touched[k] = source
    nothing, n_touched, n_visited, level = spread(0), len(sources), uint64(0), 0
    while n_touched:
        n_frontier, n_edges, moving = uint64(0), 0, nothing
        for first in range(0, n_touched, _BYTE_MAX):
            for place in range(first, min(first + _BYTE_MAX, n_touched)):
                node = uint64(touched[uint64(place)])
                before = load(seen, node)
                new = without(load(arriving, node), before)
                store(seen, node, union(before, new))
                store(arriving, node, nothing)
                is_touched[node], moving = 0, union(moving, new)
                frontier[n_frontier] = visited[n_visited] = node
                n_frontier += uint64(simd.unequal(new, nothing) != 0)
                n_visited += uint64(simd.unequal(before, nothing) == 0)
                n_edges += int(degree(indptr, node))
                _count(byte_counts, new)
                if matrix.size and columns[node] >= 0:
                    _write_distances(answers, arriving, node, new, level)
            _empty_into(counts, byte_counts.view(np.uint8))
        _add_level(totals, counts, level)
        level += 1
        if n_edges * edges.pull_ratio > len(seen) + len(indices):
            n_touched = _pull(edges.incoming, scratch, moving)
        else:
            n_touched = _push(edges.outgoing, scratch, frontier[:n_frontier])
    for node in visited[:n_visited]:
        store(seen, node, nothing)


@inlined
def _count(byte_counts: HostArray, new: Any) -> None:
    for bit in range(8):
        ones = simd.common(simd.shift_right(new, spread(bit)), spread(_LOW_BITS))
        store(byte_counts, bit, load(byte_counts, bit) + ones)


@uncounted_kernel
def _empty_into(counts: HostArray, small_counts: HostArray) -> None:
    for bit in range(8):
        for byte in range(64):
            counts[bit * 64 + byte] += small_counts[bit, byte]
            small_counts[bit, byte] = 0


@uncounted_kernel
def _add_level(totals: HostArray, counts: HostArray, level: int) -> None:
    for k in range(totals.shape[1]):
        totals[REACHED, k] += counts[k]
    if level:
        for k in range(totals.shape[1]):
            totals[SUM, k] += float(counts[k]) * level
            totals[RECIPROCALS, k] += counts[k] / level
            totals[GREATEST, k] += counts[k] > 0
    counts[:] = 0


@inlined
def _write_distances(
    answers: Answers, spare: HostArray, node: uint64, new: Any, level: int
) -> None:
    matrix, rows, column = answers.matrix, answers.rows, answers.columns[node]
    store(spare, node, new)
    for word in range(LANES):
        while spare[node, word]:
            bit = int64(trailing_zeros(spare[node, word]))
            spare[node, word] &= spare[node, word] - _ONE
            matrix[rows[bit % 8 * 64 + word * 8 + bit // 8], column] = level


@uncounted_kernel
def _push(outgoing: Rows, scratch: BitSearchScratch, frontier: HostArray) -> int:
    indptr, indices = outgoing
    seen, arriving, is_touched, touched = scratch[:4]
    n_touched = uint64(0)
    for node in frontier:
        sources = load(seen, node)
        for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
            target = indices[entry]
            store(arriving, target, union(load(arriving, target), sources))
            touched[n_touched] = target
            n_touched += _ONE - uint64(is_touched[target])
            is_touched[target] = 1
    return int(int64(n_touched))


@uncounted_kernel
def _pull(incoming: Rows, scratch: BitSearchScratch, moving: Any) -> int:
    """A node stops looking once every search that is still `moving` has reached it."""
    indptr, indices = incoming
    seen, arriving, _, touched = scratch[:4]
    nothing, n_touched, last = spread(0), uint64(0), uint64(len(indices) - 1)
    for node in range(uint64(len(seen))):
        before = found = load(seen, node)
        entry, end = uint64(indptr[node]), uint64(indptr[node + _ONE])
        while entry < end and simd.unequal(without(moving, found), nothing):
            for step in (uint64(0), _ONE, _TWO, _THREE):  # a short row repeats its last entry
                prefetch(seen, int64(indices[min(entry + step + _LOOK_AHEAD, last)]) * LANES)
                found = union(found, load(seen, indices[min(entry + step, end - _ONE)]))
            entry += _FOUR
        if simd.unequal(found, before):
            store(arriving, node, found)
            touched[n_touched] = node
            n_touched += _ONE
    return int(int64(n_touched))
