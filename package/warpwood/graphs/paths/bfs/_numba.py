"""Direction-optimising BFS on the CPU.

Narrow levels run on one thread from a queue, thousands to a call. Wide ones are pushed or pulled on
the pool. A pull needs no frontier: an unvisited node's visited predecessors are all in it.
"""

from typing import Any

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.graphs.paths.bfs import _numba_bitmaps as bitmaps
from warpwood.graphs.paths.bfs._numba_bitmaps import bit
from warpwood.graphs.paths.reached import NO_TARGET, NODES_PER_LISTED_NODE, Reached, borrowed
from warpwood.graphs.primitives._numba_csr import degree
from warpwood.runtime import cpu
from warpwood.runtime.jit import (
    inlined,
    kernel,
    prefetch,
    prefetch_far,
    trailing_zeros,
    uncounted_kernel,
)

# Pull once the frontier has over 1/PULL_RATIO of the edges that are left (GAP's alpha is 15).
PULL_RATIO = 15
# A level is narrow up to this many edges, or one per NODES_PER_NARROW_EDGE nodes if that is more.
NARROW_EDGES = 2048
NODES_PER_NARROW_EDGE = 16
EDGES_PER_CALL = 1 << 24  # between looks at Ctrl-C

_LOOK_AHEAD = uint64(16)
_LINE = 16  # entries in a cache line
_ONE, _SHIFT = uint64(1), uint64(6)


def distances(
    graph: Adjacency, sources: HostArray, depth_limit: int, target: int, reverse: bool
) -> Reached:
    rows = graph.successors(reverse=reverse)
    if target == NO_TARGET and depth_limit >= graph.n_nodes:
        search = _Search(rows, sources, _BfsScratch(graph.n_nodes))
        search.run(graph, depth_limit, target, reverse)
        return Reached(graph.n_nodes, search.distance)
    with borrowed(graph, _BfsScratch) as scratch:
        search = _Search(rows, sources, scratch)
        search.run(graph, depth_limit, target, reverse)
        return scratch.take(search.tail if search.stayed_narrow else graph.n_nodes)


def parents(graph: Adjacency, distance: HostArray, reverse: bool) -> HostArray:
    incoming = graph.predecessors(reverse=reverse).unsigned()
    parent = np.empty(graph.n_nodes, dtype=np.int32)
    cpu.run_ranges(
        lambda start, stop, _: _find_parents(*incoming, distance, parent, start, stop),
        graph.n_nodes,
        bitmaps.WORDS_PER_TASK * 64,
    )
    return parent


class _BfsScratch:
    def __init__(self, n_nodes: int) -> None:
        self.distance = np.full(n_nodes, -1, dtype=np.int32)
        self.visited = np.zeros(-(-n_nodes // 64), dtype=np.uint64)
        self.queue = np.empty(n_nodes, dtype=np.uint32)

    def take(self, most_reached: int) -> Reached:
        """Move a search's distances out. If they are few, the queue lists their nodes."""
        n_nodes = len(self.distance)
        if most_reached * NODES_PER_LISTED_NODE >= n_nodes:
            reached = Reached(n_nodes, self.distance.copy())
            self.distance[:], self.visited[:] = -1, 0
        else:
            nodes = np.sort(self.queue[:most_reached].view(np.int32))
            reached = Reached(n_nodes, self.distance[nodes], nodes)
            self.distance[nodes], self.visited[nodes // 64] = -1, 0
        return reached


class _Search:
    """The frontier is `queue[head:tail]` after a narrow level, and `frontier` after a wide one."""

    def __init__(self, rows: Csr, sources: HostArray, scratch: _BfsScratch) -> None:
        self.indptr, self.indices = rows.unsigned()
        self.distance, self.visited, self.queue = scratch.distance, scratch.visited, scratch.queue
        self.n_words = len(self.visited)
        self.stayed_narrow = True
        self.queue[: len(sources)] = sources
        self.head, self.tail = 0, len(sources)
        self.frontier: HostArray | None = None
        self.level = 0
        self.frontier_edges = _seed(
            self.indptr, self.queue[: self.tail], self.visited, self.distance
        )
        self.explored_edges = self.frontier_edges

    def run(self, graph: Adjacency, depth_limit: int, target: int, reverse: bool) -> None:
        narrow_edges = max(NARROW_EDGES, graph.n_nodes // NODES_PER_NARROW_EDGE)
        while self.frontier_edges and self.level < depth_limit:
            if target != NO_TARGET and self.distance[target] >= 0:
                return
            if self.frontier_edges <= narrow_edges:
                self.run_narrow_levels(narrow_edges, depth_limit, target)
            elif self.frontier_edges * PULL_RATIO > graph.n_entries - self.explored_edges:
                self.pull(graph, reverse)
            else:
                self.push()

    def run_narrow_levels(self, narrow_edges: int, depth_limit: int, target: int) -> None:
        if self.frontier is not None:
            self.head, self.tail = 0, bitmaps.list_nodes(self.frontier, self.queue)
            self.frontier = None
        self.head, self.tail, self.level, self.frontier_edges, explored = _narrow_levels(
            self.indptr, self.indices, self.visited, self.distance, self.queue,
            self.head, self.tail, self.level, depth_limit, target, narrow_edges, EDGES_PER_CALL,
        )  # fmt: skip
        self.explored_edges += explored

    def push(self) -> None:
        if self.frontier is not None:
            self.head, self.tail = 0, bitmaps.list_nodes(self.frontier, self.queue)
        nodes = self.queue[self.head : self.tail]
        found = bitmaps.push(self.indptr, self.indices, nodes, self.frontier_edges) & ~self.visited
        self._advance(found, None)

    def pull(self, graph: Adjacency, reverse: bool) -> None:
        hints = graph.kept(("hints", reverse), lambda: np.arange(graph.n_nodes, dtype=np.uint32))
        incoming = (*graph.predecessors(reverse=reverse).unsigned(), hints)
        self._advance(np.empty(self.n_words, dtype=np.uint64), incoming)

    def _advance(
        self, found: HostArray, incoming: tuple[HostArray, HostArray, HostArray] | None
    ) -> None:
        """Make `found` the frontier, after filling it by pulling if `incoming` is given."""
        self.level += 1
        self.stayed_narrow = False
        edges = []

        def settle(start: int, stop: int, _worker: int) -> None:
            if incoming is not None:
                bitmaps.pull(*incoming, self.visited, found, start, stop)
            edges.append(_settle(self.indptr, found, self.distance, self.level, start, stop))

        workers = cpu.workers_for(-(-self.n_words // bitmaps.WORDS_PER_TASK))
        cpu.run_ranges(settle, self.n_words, bitmaps.WORDS_PER_TASK, workers)
        self.visited |= found
        self.frontier, self.frontier_edges = found, sum(edges)
        self.explored_edges += self.frontier_edges


@kernel
def _seed(indptr: HostArray, sources: HostArray, visited: HostArray, distance: HostArray) -> int:
    edges = int64(0)
    for source in sources:
        node = uint64(source)
        visited[node >> _SHIFT] |= bit(node)
        distance[node] = 0
        edges += degree(indptr, node)
    return int(edges)


@uncounted_kernel
def _narrow_levels(
    indptr: HostArray,
    indices: HostArray,
    visited: HostArray,
    distance: HostArray,
    queue: HostArray,
    head: int,
    tail: int,
    level: int,
    depth_limit: int,
    goal: int,
    narrow_edges: int,
    budget: int,
) -> tuple[int, int, int, int, int]:
    first_level, explored = level, int64(0)
    is_doubtful: Any = True
    while True:
        is_last: Any = level == depth_limit or head == tail or explored > budget
        is_last |= goal != NO_TARGET and visited[uint64(goal) >> _SHIFT] & bit(uint64(goal)) != 0
        if is_last or is_doubtful:
            edges = int64(0)
            for place in range(uint64(head), uint64(tail)):
                distance[queue[place]] = level
                edges += degree(indptr, uint64(queue[place]))
            if is_last or edges == 0 or edges > narrow_edges:
                return head, tail, level, int(edges), int(explored + edges * (level > first_level))
        end, edges = _expand(
            indptr, indices, visited, distance, queue, head, tail, level, narrow_edges
        )
        # A level that grew slowly is taken to be narrow, which spares a pass to count its edges.
        is_doubtful = edges > narrow_edges or end - tail > 2 * (tail - head)
        if edges > narrow_edges:
            for place in range(uint64(tail), uint64(end)):
                visited[uint64(queue[place]) >> _SHIFT] ^= bit(uint64(queue[place]))
        else:
            explored += edges * (level > first_level)
            head, tail, level = tail, end, level + 1


@inlined
def _expand(
    indptr: HostArray,
    indices: HostArray,
    visited: HostArray,
    distance: HostArray,
    queue: HostArray,
    head: int,
    tail: int,
    level: int,
    most_edges: int,
) -> tuple[int, int64]:
    """Queue the next level, unless this one has too many edges. Gives the end and the edges."""
    end, edges = uint64(tail), int64(0)
    for place in range(uint64(head), uint64(tail)):
        if place + _LOOK_AHEAD < end:
            # Where close nodes have close numbers, later levels need the cache lines that follow.
            soon = int64(queue[place + _LOOK_AHEAD])
            prefetch_far(indices, int64(indptr[uint64(soon)]))
            prefetch_far(indices, int64(indptr[uint64(soon)]) + _LINE)
            prefetch_far(indptr, soon + _LINE)
            prefetch_far(distance, soon + _LINE)
        node = uint64(queue[place])
        entry, stop = uint64(indptr[node]), uint64(indptr[node + _ONE])
        distance[node] = level
        edges += int64(stop - entry)
        if edges > most_edges:
            break
        while entry < stop:
            target = uint64(indices[entry])
            entry += _ONE
            if not visited[target >> _SHIFT] & bit(target):
                visited[target >> _SHIFT] |= bit(target)
                queue[end] = target
                end += _ONE
    return int(int64(end)), edges


@kernel
def _settle(
    indptr: HostArray, found: HostArray, distance: HostArray, level: int, start: int, stop: int
) -> int:
    edges = int64(0)
    for word in range(start, stop):
        bits = found[word]
        while bits:
            node = uint64(word * 64) + trailing_zeros(bits)
            bits &= bits - _ONE
            distance[node] = level
            edges += degree(indptr, node)
    return int(edges)


@kernel
def _find_parents(
    indptr: HostArray,
    indices: HostArray,
    distance: HostArray,
    parent: HostArray,
    start: int,
    stop: int,
) -> None:
    for node in range(uint64(start), uint64(stop)):
        prefetch(indices, int64(indptr[min(uint64(node + 16), uint64(stop))]))
        parent[node] = -1
        if distance[node] > 0:
            for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
                if distance[indices[entry]] == distance[node] - 1:
                    parent[node] = indices[entry]  # rows ascend, so the first is the lowest
                    break
