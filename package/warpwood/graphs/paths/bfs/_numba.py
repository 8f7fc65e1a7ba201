"""Direction-optimising BFS on the CPU.

Narrow levels run on one thread from a queue, thousands to a call. Wide ones are pushed or pulled on
the pool. A pull needs no frontier: an unvisited node's visited predecessors are all in it.

Wide levels need no atomics. Each worker pushes into a bitmap of its own, or pulls for its own words
of a shared one.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.paths.reached import NO_TARGET, NODES_PER_LISTED_NODE, Reached, borrowed
from warpwood.graphs.primitives._numba_csr import Rows, degree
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
WORDS_PER_TASK = 1024

_LOOK_AHEAD = uint64(16)
_LINE = 16  # entries in a cache line
_ONE, _SHIFT, _LOW_BITS = uint64(1), uint64(6), uint64(63)

# These are plain tuples, since Numba takes a microsecond longer to pass a named one.
_Scratch: TypeAlias = tuple[HostArray, HostArray, HostArray]  # distances, visited bits and a queue
_Hinted: TypeAlias = tuple[HostArray, HostArray, HostArray]  # incoming rows, and `_pull`'s hints
_Limits: TypeAlias = tuple[int, int, int, int]  # depth, target, and edges to a level and to a call


def distances(
    graph: Adjacency, sources: HostArray, depth_limit: int, target: int, reverse: bool
) -> Reached:
    narrow_edges = max(NARROW_EDGES, graph.n_nodes // NODES_PER_NARROW_EDGE)
    limits = depth_limit, target, narrow_edges, EDGES_PER_CALL
    if target == NO_TARGET and depth_limit >= graph.n_nodes:
        distance, _, _ = scratch = _new_scratch(graph.n_nodes)
        _search(graph, sources, reverse, limits, scratch)
        return Reached(graph.n_nodes, distance)
    with borrowed(graph, _new_scratch) as scratch:
        return _take(scratch, _search(graph, sources, reverse, limits, scratch))


def parents(graph: Adjacency, distance: HostArray, reverse: bool) -> HostArray:
    incoming = graph.predecessors(reverse=reverse).unsigned()
    parent = np.empty(graph.n_nodes, dtype=np.int32)
    cpu.run_ranges(
        lambda start, stop, _: _find_parents(incoming, distance, parent, start, stop),
        graph.n_nodes,
        WORDS_PER_TASK * 64,
    )
    return parent


def _new_scratch(n_nodes: int) -> _Scratch:
    distance, visited = np.full(n_nodes, -1, np.int32), np.zeros(-(-n_nodes // 64), np.uint64)
    return distance, visited, np.empty(n_nodes, np.uint32)


def _take(scratch: _Scratch, most_reached: int) -> Reached:
    """Move a search's distances out. If they are few, the queue lists their nodes."""
    distance, visited, queue = scratch
    if most_reached * NODES_PER_LISTED_NODE >= len(distance):
        reached = Reached(len(distance), distance.copy())
        distance[:], visited[:] = -1, 0
    else:
        nodes = np.sort(queue[:most_reached].view(np.int32))
        reached = Reached(len(distance), distance[nodes], nodes)
        distance[nodes], visited[nodes // 64] = -1, 0
    return reached


def _search(
    graph: Adjacency, sources: HostArray, reverse: bool, limits: _Limits, scratch: _Scratch
) -> int:
    """Fill in the distances. Gives the nodes reached, or all if some level was wide.

    The frontier is `queue[head:tail]` after a narrow level, and `bitmap` after a wide one.
    """
    rows = graph.successors(reverse=reverse).unsigned()
    distance, visited, queue = scratch
    depth_limit, target, narrow_edges, _ = limits
    queue[: len(sources)] = sources
    head, tail, level = 0, len(sources), 0
    bitmap, stayed_narrow = None, True
    explored = edges = _seed(rows[0], queue[:tail], visited, distance)
    while edges and level < depth_limit:
        if target != NO_TARGET and distance[target] >= 0:
            break
        is_narrow = edges <= narrow_edges
        pulls = not is_narrow and edges * PULL_RATIO > graph.n_entries - explored
        if bitmap is not None and not pulls:
            head, tail, bitmap = 0, _list_nodes(bitmap, queue), None
        if is_narrow:
            head, tail, level, edges, more = _narrow_levels(
                rows, scratch, head, tail, level, limits
            )
            explored += more
            continue
        if pulls:
            hints = graph.kept(("hints", reverse), lambda: np.arange(len(queue), dtype=np.uint32))
            incoming = (*graph.predecessors(reverse=reverse).unsigned(), hints)
            bitmap = np.empty_like(visited)
        else:
            bitmap, incoming = _successors(*rows, queue[head:tail], edges) & ~visited, None
        level, stayed_narrow = level + 1, False
        edges = _visit(rows[0], scratch, bitmap, level, incoming)
        explored += edges
    return tail if stayed_narrow else graph.n_nodes


def _visit(
    indptr: HostArray, scratch: _Scratch, found: HostArray, level: int, incoming: _Hinted | None
) -> int:
    """Put the nodes of `found` at `level`, after pulling them if `incoming`. Gives their edges."""
    distance, visited, _ = scratch
    edges = []

    def task(start: int, stop: int, _worker: int) -> None:
        if incoming is not None:
            _pull(incoming, visited, found, start, stop)
        edges.append(_settle(indptr, found, distance, level, start, stop))

    workers = cpu.workers_for(-(-len(found) // WORDS_PER_TASK))
    cpu.run_ranges(task, len(found), WORDS_PER_TASK, workers)
    visited |= found
    return sum(edges)


def _successors(indptr: HostArray, indices: HostArray, nodes: HostArray, n_edges: int) -> HostArray:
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
def _bit(node: uint64) -> uint64:
    return _ONE << (node & _LOW_BITS)


@kernel
def _seed(indptr: HostArray, sources: HostArray, visited: HostArray, distance: HostArray) -> int:
    edges = int64(0)
    for source in sources:
        node = uint64(source)
        visited[node >> _SHIFT] |= _bit(node)
        distance[node] = 0
        edges += degree(indptr, node)
    return int(edges)


@uncounted_kernel
def _narrow_levels(
    rows: Rows, scratch: _Scratch, head: int, tail: int, level: int, limits: _Limits
) -> tuple[int, int, int, int, int]:
    """Gives the new frontier and level, the frontier's edges, and all the edges that were met."""
    distance, visited, queue = scratch
    depth_limit, goal, narrow_edges, budget = limits
    first_level, explored = level, int64(0)
    is_doubtful: Any = True
    while True:
        is_last: Any = level == depth_limit or head == tail or explored > budget
        is_last |= goal != NO_TARGET and visited[uint64(goal) >> _SHIFT] & _bit(uint64(goal)) != 0
        if is_last or is_doubtful:
            edges = int64(0)
            for place in range(uint64(head), uint64(tail)):
                distance[queue[place]] = level
                edges += degree(rows[0], uint64(queue[place]))
            if is_last or edges == 0 or edges > narrow_edges:
                return head, tail, level, int(edges), int(explored + edges * (level > first_level))
        end, edges = _expand(rows, scratch, head, tail, level, narrow_edges)
        # A level that grew slowly is taken to be narrow, which spares a pass to count its edges.
        is_doubtful = edges > narrow_edges or end - tail > 2 * (tail - head)
        if edges > narrow_edges:
            for place in range(uint64(tail), uint64(end)):
                visited[uint64(queue[place]) >> _SHIFT] ^= _bit(uint64(queue[place]))
        else:
            explored += edges * (level > first_level)
            head, tail, level = tail, end, level + 1


@inlined
def _expand(
    rows: Rows, scratch: _Scratch, head: int, tail: int, level: int, most_edges: int
) -> tuple[int, int64]:
    """Queue the next level, unless this one has too many edges. Gives the end and the edges."""
    indptr, indices = rows
    distance, visited, queue = scratch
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
            if not visited[target >> _SHIFT] & _bit(target):
                visited[target >> _SHIFT] |= _bit(target)
                queue[end] = target
                end += _ONE
    return int(int64(end)), edges


@kernel
def _list_nodes(bitmap: HostArray, queue: HostArray) -> int:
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
            marks[target >> _SHIFT] |= _bit(target)


@inlined
def _unvisited(visited: HostArray, word: int, n_nodes: int) -> uint64:
    inside = ~uint64(0) >> uint64(max(word * 64 + 64 - n_nodes, 0))
    return uint64(~visited[word] & inside)


@uncounted_kernel
def _pull(incoming: _Hinted, visited: HostArray, found: HostArray, start: int, stop: int) -> None:
    """Fill some words of `found` with the unvisited nodes that have a visited predecessor.

    A node's hint is itself, or the predecessor that last led to it, which is often a hub. Trying
    that first spares a miss of the cache for its row. Any search may change it at any time.
    """
    indptr, indices, hints = incoming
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
                if visited[source >> _SHIFT] & _bit(source):
                    found[word - 1] |= _bit(node)
                    hints[node] = source
                    break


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
    incoming: Rows, distance: HostArray, parent: HostArray, start: int, stop: int
) -> None:
    indptr, indices = incoming
    for node in range(uint64(start), uint64(stop)):
        prefetch(indices, int64(indptr[min(uint64(node + 16), uint64(stop))]))
        parent[node] = -1
        if distance[node] > 0:
            for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
                if distance[indices[entry]] == distance[node] - 1:
                    parent[node] = indices[entry]  # rows ascend, so the first is the lowest
                    break
