"""Triangles by marking one row and reading its neighbours' rows.

Nodes are ranked from the highest degree down. Nearly all upward edges then lead to the first few
ranks, whose marks stay in the nearest cache. Where no row is long, as in a road map, ranking would
cost more than it saves, and each node reads its neighbours' whole rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.cohesion.triangles import Advance
from warpwood.graphs.csr import Csr, running_totals
from warpwood.graphs.primitives._numba_csr import Rows
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch, uncounted_kernel

EDGES_PER_TASK = 1 << 14
SHORT_ROW = 10
_ONE = uint64(1)


class Ranked(NamedTuple):
    indptr: HostArray
    indices: HostArray
    weights: HostArray  # empty if they do not count
    nodes: HostArray  # by rank
    ranks: HostArray  # by node


class Upward(NamedTuple):
    """For each rank, its neighbours of higher degree, as ranks."""

    indptr: HostArray
    ranks: HostArray
    weights: HostArray


def count(edges: Csr, advance: Advance) -> HostArray:
    if edges.degrees().max(initial=0) <= SHORT_ROW:
        return _count_unranked(edges, advance)
    graph, up, bounds, workers = _prepare(edges, np.empty(0))
    marks = np.zeros((workers, edges.n_nodes), dtype=np.uint32)
    counts = np.zeros((workers, edges.n_nodes), dtype=np.int64)
    _run(lambda span, w: _count(up, *span, marks[w], counts[w]), bounds, workers, advance)
    by_node: HostArray = counts.sum(axis=0)[graph.ranks]
    return by_node


def _count_unranked(edges: Csr, advance: Advance) -> HostArray:
    rows, n_nodes = edges.unsigned(), edges.n_nodes
    bounds = [*range(0, n_nodes, EDGES_PER_TASK), n_nodes]
    workers = cpu.workers_for(len(bounds) - 1)
    marks, counts = np.zeros((workers, n_nodes), np.uint8), np.empty(n_nodes, np.int64)
    _run(lambda span, w: _count_own(rows, *span, marks[w], counts), bounds, workers, advance)
    return counts


def weigh(edges: Csr, advance: Advance) -> HostArray:
    assert edges.weights is not None
    graph, up, bounds, workers = _prepare(edges, edges.weights)
    marks, sums = np.zeros((workers, edges.n_nodes)), np.empty(edges.n_nodes)
    _run(lambda span, w: _weigh(graph, up, *span, marks[w], sums), bounds, workers, advance)
    return sums


def _prepare(edges: Csr, weights: HostArray) -> tuple[Ranked, Upward, list[int], int]:
    """The ranked graph, its upward rows, the ranks at which tasks start, and their workers."""
    n_nodes, degrees = edges.n_nodes, edges.degrees()
    nodes = np.argsort(-degrees, kind="stable").astype(np.uint32)
    ranks = np.empty(n_nodes, dtype=np.uint32)
    ranks[nodes] = np.arange(n_nodes, dtype=np.uint32)
    weights.flags.writeable = False  # as a graph's are, which spares a second compilation
    graph = Ranked(*edges.unsigned(), weights, nodes, ranks)
    tasks = running_totals(degrees[nodes])[:-1] // EDGES_PER_TASK
    bounds = [*np.flatnonzero(np.diff(tasks, prepend=-1)).tolist(), n_nodes]
    workers = cpu.workers_for(len(bounds) - 1)

    lengths = np.empty(n_nodes, dtype=np.int64)
    _run(lambda span, _: _measure_rows(graph, *span, lengths), bounds, workers)
    indptr = running_totals(lengths).view(np.uint64)
    size = int(indptr[-1])
    up = Upward(indptr, np.empty(size, dtype=np.uint32), np.empty(min(size, len(weights))))
    _run(lambda span, _: _fill_rows(graph, up, *span), bounds, workers)
    return graph, up, bounds, workers


def _run(
    work: Callable[[tuple[int, int], int], None],
    bounds: list[int],
    workers: int,
    advance: Advance = lambda _: None,
) -> None:
    def task(index: int, worker: int) -> None:
        work((bounds[index], bounds[index + 1]), worker)
        advance(bounds[index + 1] - bounds[index])

    cpu.run_tasks(task, len(bounds) - 1, workers)


@inlined
def _row(indptr: HostArray, node: uint64) -> range:
    return range(uint64(indptr[uint64(node)]), uint64(indptr[uint64(node) + _ONE]))


@kernel
def _measure_rows(graph: Ranked, start: int, stop: int, lengths: HostArray) -> None:
    for rank in range(start, stop):
        prefetch(graph.indices, int64(graph.indptr[graph.nodes[min(rank + 4, stop - 1)]]))
        length = 0
        for entry in _row(graph.indptr, graph.nodes[rank]):
            length += graph.ranks[graph.indices[entry]] < rank
        lengths[rank] = length


@kernel
def _fill_rows(graph: Ranked, up: Upward, start: int, stop: int) -> None:
    for rank in range(start, stop):
        prefetch(graph.indices, int64(graph.indptr[graph.nodes[min(rank + 4, stop - 1)]]))
        entry, place = uint64(graph.indptr[graph.nodes[rank]]), up.indptr[rank]
        while place < up.indptr[rank + 1]:  # an edge that leads down is overwritten by the next
            other = graph.ranks[graph.indices[entry]]
            up.ranks[place] = other
            if len(up.weights):
                up.weights[place] = graph.weights[entry]
            place += uint64(other < rank)
            entry += _ONE


@kernel
def _count(up: Upward, start: int, stop: int, marks: HostArray, counts: HostArray) -> None:
    """A marked node's mark is 1, plus the triangles so far that have it as their top corner."""
    indptr, ranks = up.indptr, up.ranks
    for low in range(start, stop):
        for entry in _row(indptr, uint64(low)):
            marks[ranks[entry]] = 1
            prefetch(ranks, int64(indptr[ranks[entry]]))
        for entry in _row(indptr, uint64(low)):
            middle, found = ranks[entry], 0
            for further in _row(indptr, middle):
                top = ranks[further]
                closes = marks[top] != 0
                marks[top] += closes
                found += closes
            counts[middle] += found
            counts[low] += found
        for entry in _row(indptr, uint64(low)):
            counts[ranks[entry]] += marks[ranks[entry]] - 1
            marks[ranks[entry]] = 0


@uncounted_kernel
def _count_own(rows: Rows, start: int, stop: int, marks: HostArray, counts: HostArray) -> None:
    """Each neighbour is looked for in the rows of those that come after it."""
    indptr, indices = rows
    for place in range(start, stop):
        node, found = uint64(place), 0
        for entry in _row(indptr, node):
            middle = indices[entry]
            if middle != node:
                for further in _row(indptr, middle):
                    if indices[further] >= middle:  # rows ascend, so no later one is marked
                        break
                    found += marks[indices[further]]
                marks[middle] = 1
        for entry in _row(indptr, node):
            marks[indices[entry]] = 0
        counts[node] = found


@kernel
def _weigh(
    graph: Ranked, up: Upward, start: int, stop: int, marks: HostArray, sums: HostArray
) -> None:
    for rank in range(start, stop):
        node, total = graph.nodes[rank], 0.0
        for entry in _row(graph.indptr, node):
            marks[graph.ranks[graph.indices[entry]]] = graph.weights[entry]
        marks[rank] = 0
        for entry in _row(graph.indptr, node):
            middle, closing = graph.ranks[graph.indices[entry]], 0.0
            for further in _row(up.indptr, middle):
                closing += up.weights[further] * marks[up.ranks[further]]
            total += marks[middle] * closing
        for entry in _row(graph.indptr, node):
            marks[graph.ranks[graph.indices[entry]]] = 0
        sums[node] = total
