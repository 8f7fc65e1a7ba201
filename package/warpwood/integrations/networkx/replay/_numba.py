"""NetworkX's searches, step for step, so that they meet nodes and break ties as it does.

A search costs only what it visits. It works in `ints` and `lengths`, which have a part for each
of its two sides, and it leaves the marks clear for the next search.
"""

from heapq import heappop, heappush
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import inlined, kernel

# The rows of one side's `ints`. FOUND, SETTLED and ALL_SCANNED list nodes, and the others have a
# value for each.
MARKS, FOUND, SETTLED, PARENTS, KINDS, ALL_SCANNED, IS_SCANNED, HIDDEN = range(8)
UNSEEN, SEEN, DONE = range(3)
HIDDEN_FROM_SOURCE, HIDDEN_FROM_ALL = 1, 2  # in the first side's row, for two-sided searches
NO_NODE = -1
int64: Any = np.int64  # what Numba makes of an int; a list or a heap holds one type only


def new_scratch(n_nodes: int) -> tuple[HostArray, HostArray]:
    return np.zeros((2, HIDDEN + 1, n_nodes), dtype=np.int32), np.empty((2, n_nodes))


@inlined
def _discover(ints: HostArray, side: int, count: int, node: int, parent: int) -> int:
    ints[side, MARKS, node], ints[side, PARENTS, node] = SEEN, parent
    ints[side, FOUND, count] = node
    return count + 1


@inlined
def _is_hidden(ints: HostArray, source: int, node: int, other: int) -> bool:
    """Whether a search must pass over the edge between two nodes, in either direction."""
    if other == source:
        return bool(ints[0, HIDDEN, node] != 0)
    return bool(ints[0, HIDDEN, other] + (node == source) >= HIDDEN_FROM_ALL)


@inlined
def _clear(ints: HostArray, side: int, count: int) -> None:
    for rank in range(count):
        ints[side, MARKS, ints[side, FOUND, rank]] = UNSEEN


@kernel
def breadth_first(
    indptr: HostArray,
    indices: HostArray,
    sources: HostArray,
    max_depth: int,
    max_found: int,
    ints: HostArray,
) -> HostArray:
    """Three rows: the nodes in order of discovery, their parents and their depths."""
    count = 0
    for source in sources:
        count = _discover(ints, 0, count, source, NO_NODE)
    rank, depth, level_ends = 0, 0, [count]
    while rank < count < max_found and depth < max_depth:
        node = ints[0, FOUND, rank]
        for entry in range(indptr[node], indptr[node + 1]):
            if ints[0, MARKS, indices[entry]] == UNSEEN:
                count = _discover(ints, 0, count, indices[entry], node)
                if count == max_found:
                    break
        rank += 1
        if rank == level_ends[depth]:
            level_ends.append(count)
            depth += 1
    level_ends.append(count)
    tree, depth = np.empty((3, count), dtype=np.int32), 0
    for rank in range(count):
        depth += rank == level_ends[depth]
        node = ints[0, FOUND, rank]
        tree[0, rank], tree[1, rank], tree[2, rank] = node, ints[0, PARENTS, node], depth
    _clear(ints, 0, count)
    return tree


@kernel
def meet_breadth_first(
    indptrs: tuple[HostArray, HostArray],
    indices: tuple[HostArray, HostArray],
    source: int,
    target: int,
    ints: HostArray,
) -> tuple[int, int, int]:
    """Grow the smaller fringe by a level until the sides meet: where, and how many each scanned."""
    counts = [_discover(ints, 0, 0, source, NO_NODE), _discover(ints, 1, 0, target, NO_NODE)]
    starts, meeting = [0, 0], int64(NO_NODE)
    while meeting == NO_NODE and starts[0] < counts[0] and starts[1] < counts[1]:
        side = int64(counts[0] - starts[0] > counts[1] - starts[1])
        indptr, neighbours, count, stop = indptrs[side], indices[side], counts[side], counts[side]
        for rank in range(starts[side], stop):
            node = ints[side, FOUND, rank]
            for entry in range(indptr[node], indptr[node + 1]):
                other = neighbours[entry]
                if _is_hidden(ints, source, node, other):
                    continue
                if ints[side, MARKS, other] == UNSEEN:
                    count = _discover(ints, side, count, other, node)
                if ints[1 - side, MARKS, other] != UNSEEN:
                    meeting = other
                    break
            if meeting != NO_NODE:
                break
        starts[side], counts[side] = stop, count
    for side in range(2):
        _clear(ints, side, counts[side])
    return int(meeting), starts[0], starts[1]


@kernel
def dijkstra(
    edges: tuple[HostArray, HostArray, HostArray, HostArray],
    sources: HostArray,
    target: int,
    cutoff: float,
    ints: HostArray,
    lengths: HostArray,
) -> int:
    """Gives the number of nodes settled. `edges` is offsets, neighbours, lengths and kinds."""
    indptr, indices, weights, kinds = edges
    fringe = [(0.0, ticket, int64(source)) for ticket, source in enumerate(sources)]
    n_found, n_settled, ticket = 0, 0, len(sources)
    for source in sources:
        n_found = _discover(ints, 0, n_found, source, NO_NODE)
        lengths[0, source], ints[0, KINDS, source] = 0.0, 0
    while fringe:
        length, _, node = heappop(fringe)
        if ints[0, MARKS, node] == DONE:
            continue
        ints[0, MARKS, node], ints[0, SETTLED, n_settled] = DONE, node
        n_settled += 1
        if node == target:
            break
        for entry in range(indptr[node], indptr[node + 1]):
            other, further = int64(indices[entry]), length + weights[entry]
            is_new = ints[0, MARKS, other] == UNSEEN
            if not further > cutoff and (is_new or further < lengths[0, other]):
                if is_new:
                    n_found = _discover(ints, 0, n_found, other, node)
                lengths[0, other], ints[0, PARENTS, other] = further, node
                ints[0, KINDS, other] = ints[0, KINDS, node] | kinds[entry]
                heappush(fringe, (further, ticket, other))
                ticket += 1
    _clear(ints, 0, n_found)
    return n_settled


@kernel
def meet_dijkstra(
    edges: tuple[tuple[HostArray, HostArray, HostArray, HostArray], ...],
    source: int,
    target: int,
    keep_first_parents: bool,
    ints: HostArray,
    lengths: HostArray,
) -> tuple[int, float, int, int, int]:
    """Gives where the sides meet, the length and its kind, and how many nodes each has scanned.

    The sides take turns, and an outdated entry of a heap uses up a turn. Rounding may hide an
    improvement to the meeting node; `keep_first_parents` then keeps the path as first found.
    """
    fringes = ([(0.0, 0, source)], [(0.0, 1, target)])
    n_found, n_scanned = [0, 0], [0, 0]
    for side, end in enumerate((source, target)):
        n_found[side] = _discover(ints, side, 0, end, NO_NODE)
        lengths[side, end], ints[side, KINDS, end] = 0.0, 0
    side, ticket, met = 1, 2, False
    meeting, best, kind, first_parents = int64(NO_NODE), np.inf, 0, (source, target)
    while fringes[0] and fringes[1]:
        side = 1 - side
        length, _, node = heappop(fringes[side])
        if ints[side, MARKS, node] == DONE:
            continue
        met = ints[1 - side, MARKS, node] == DONE
        if met:
            break
        ints[side, MARKS, node], ints[side, SETTLED, n_scanned[side]] = DONE, node
        n_scanned[side] += 1
        indptr, indices, weights, kinds = edges[side]
        for entry in range(indptr[node], indptr[node + 1]):
            other, further = int64(indices[entry]), length + weights[entry]
            if _is_hidden(ints, source, node, other):
                continue
            if ints[side, MARKS, other] == UNSEEN:
                n_found[side] = _discover(ints, side, n_found[side], other, node)
            elif not further < lengths[side, other]:
                continue
            lengths[side, other], ints[side, PARENTS, other] = further, node
            ints[side, KINDS, other] = ints[side, KINDS, node] | kinds[entry]
            heappush(fringes[side], (further, ticket, other))
            ticket += 1
            if ints[1 - side, MARKS, other] != UNSEEN and further + lengths[1 - side, other] < best:
                meeting, best = other, further + lengths[1 - side, other]
                kind = ints[0, KINDS, other] | ints[1, KINDS, other]
                first_parents = int64(ints[0, PARENTS, other]), int64(ints[1, PARENTS, other])
    for side in range(2):
        _clear(ints, side, n_found[side])
        if met and keep_first_parents:
            ints[side, PARENTS, meeting] = first_parents[side]
    return meeting if met else NO_NODE, best, kind, n_scanned[0], n_scanned[1]


@kernel
def way_back(ints: HostArray, side: int, node: int) -> HostArray:
    """The path from a node to where its side of the last search began."""
    path = [node]
    while ints[side, PARENTS, path[-1]] != NO_NODE:
        path.append(int64(ints[side, PARENTS, path[-1]]))
    return np.array(path)


@kernel
def components(
    indptrs: tuple[HostArray, HostArray], indices: tuple[HostArray, HostArray], n_sides: int
) -> tuple[HostArray, HostArray]:
    """The nodes as searches from each new one find them, and where each search starts and ends."""
    n_nodes = len(indptrs[0]) - 1
    found, seen = np.empty(n_nodes, np.int32), np.zeros(n_nodes, np.bool_)
    offsets, count, n_components = np.zeros(n_nodes + 1, np.int64), 0, 0
    for root in range(n_nodes):
        if seen[root]:
            continue
        found[count], seen[root], rank, count = root, True, count, count + 1
        while rank < count:
            for side in range(n_sides):
                indptr, neighbours = indptrs[side], indices[side]
                for entry in range(indptr[found[rank]], indptr[found[rank] + 1]):
                    if not seen[neighbours[entry]]:
                        found[count], seen[neighbours[entry]] = neighbours[entry], True
                        count += 1
            rank += 1
        n_components += 1
        offsets[n_components] = count
    return found, offsets[: n_components + 1]


@kernel
def are_equal(
    memory: HostArray, places: HostArray, values: HostArray, starts: HostArray, nodes: HostArray
) -> bool:
    """Whether `memory[places]` equals `values`, in each node's span of the two."""
    differences = 0
    for node in nodes:
        for index in range(starts[node], starts[node + 1]):
            differences |= memory[places[index]] ^ values[index]
    return differences == 0
