"""Betweenness and closeness to NetworkX's last bit, by doing its arithmetic in its order.

Brandes, "A Faster Algorithm for Betweenness Centrality". Numba fuses no multiply with an add unless
asked to. A graph is its offsets, its neighbours, their lengths (none if each edge counts one), and
the offsets of each node's room for predecessors.
"""

from typing import TypeAlias

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.runtime.jit import kernel

Arrays: TypeAlias = tuple[HostArray, ...]
NODES, ENDPOINTS, EDGES, EDGES_OF_SUBSET = range(4)
_ONE, _NODE_BITS = uint64(1), uint64(32)


@kernel
def _new_search(n_nodes: int, n_entries: int) -> Arrays:
    """The nodes in order, their distances, counts of paths and of predecessors, and the latter."""
    order, n_before = np.empty(n_nodes + 1, np.uint32), np.empty(n_nodes, np.uint32)
    before = np.empty((n_entries, 2), np.uint32)  # a predecessor, and the place in its row
    return order, np.empty(n_nodes), np.empty(n_nodes), n_before, before


@kernel
def _search_by_hops(graph: Arrays, source: int, search: Arrays) -> int:
    """A level's edges to new nodes are listed first, which needs no unpredictable branch."""
    indptr, indices, _, room = graph
    order, _, n_paths, n_before, before = search
    is_new, onward = np.ones(len(n_paths), np.uint8), np.empty(len(indices) + 1, np.uint64)
    n_paths.fill(0.0)
    n_before.fill(0)
    order[0], n_paths[source], first, count = source, 1.0, uint64(0), _ONE
    while first < count:
        level, n_onward = order[first:count], uint64(0)
        for node in level:
            is_new[node] = 0
        for node in level:
            step = uint64(node) << _NODE_BITS
            for entry in range(indptr[node], indptr[node + _ONE]):
                onward[n_onward], step = step, step + _ONE
                n_onward += uint64(is_new[indices[entry]])
        first = count
        for step in onward[:n_onward]:
            node, offset = step >> _NODE_BITS, np.uint32(step)
            other = indices[indptr[node] + offset]
            order[count] = other
            count += uint64(n_before[other] == 0)
            n_paths[other] += n_paths[node]
            place = room[other] + n_before[other]
            before[place, 0], before[place, 1] = node, offset
            n_before[other] += 1
    return int(np.int64(count))


@kernel
def _search_by_lengths(graph: Arrays, source: int, search: Arrays) -> int:
    """A heap orders nodes by distance and then by a ticket, which shares a word with the node.

    A node is given its first predecessor's paths only when it is settled. The source is its own,
    and so counts two. An edge of length zero may add a predecessor to a node already settled.
    """
    indptr, indices, lengths, room = graph
    order, distances, n_paths, n_before, before = search
    keys, tags = np.empty(len(indices) + 2), np.empty(len(indices) + 2, np.uint64)
    distances.fill(np.inf)
    distances[source], n_paths[source], n_before[source] = 0.0, 1.0, 0
    keys[1], tags[1], height, ticket, count = 0.0, source, _ONE, uint64(0), 0
    while height:
        distance, node = keys[1], np.uint32(tags[1])
        key, tag, hole = keys[height], tags[height], _ONE
        height -= _ONE
        while hole + hole <= height:
            child = uint64(hole + hole)
            after = child + _ONE  # which is at worst the item being placed
            is_tie = keys[after] == keys[child]
            child += uint64((keys[after] < keys[child]) | (is_tie & (tags[after] < tags[child])))
            if key < keys[child] or (key == keys[child] and tag <= tags[child]):
                break
            keys[hole], tags[hole], hole = keys[child], tags[child], child
        keys[hole], tags[hole] = key, tag
        if distance > distances[node]:
            continue
        n_paths[node] += n_paths[before[room[node], 0] if count else node]
        order[count], start = node, indptr[node]
        count += 1
        for entry in range(start, indptr[node + _ONE]):
            other, further = indices[entry], distance + lengths[entry]
            if further > distances[other]:
                continue
            if further < distances[other]:
                distances[other], n_paths[other], n_before[other] = further, 0.0, 0
                height, ticket = uint64(height + _ONE), uint64(ticket + _ONE)
                hole = height
                while hole > _ONE and further < keys[uint64(hole >> _ONE)]:
                    parent = uint64(hole >> _ONE)
                    keys[hole], tags[hole], hole = keys[parent], tags[parent], parent
                keys[hole], tags[hole] = further, ticket << _NODE_BITS | uint64(other)
            else:
                n_paths[other] += n_paths[node]
            place = room[other] + n_before[other]
            before[place, 0], before[place, 1] = node, entry - start
            n_before[other] += 1
    return count


@kernel
def dependencies(
    graph: Arrays, sources: HostArray, is_target: HostArray, edge_of: HostArray, counting: int
) -> tuple[HostArray, HostArray]:
    """What NetworkX would add to which node's or edge's total, in the order of its additions."""
    indptr, indices, lengths, room = graph
    n_nodes, on_edges = len(indptr) - 1, counting >= EDGES
    order, _, n_paths, n_before, before = search = _new_search(n_nodes, len(indices))
    most = len(sources) * (len(indices) if on_edges else n_nodes)
    owners, shares, n_shares = np.empty(most, np.int32), np.empty(most), 0
    beyond = np.empty(n_nodes)  # each node's share of the paths to the targets beyond it
    for source in sources:
        if len(lengths):
            count = _search_by_lengths(graph, source, search)
        else:
            count = _search_by_hops(graph, source, search)
        beyond.fill(0.0)
        for rank in range(count - 1, -1, -1):
            node = order[uint64(rank)]
            if beyond[node] == 0 and not is_target[node] and n_paths[node] < np.inf:
                continue  # it would only add zeros
            per_path = (beyond[node] + is_target[node]) / n_paths[node]
            for place in range(room[node], room[node] + n_before[node]):
                other = before[place, 0]
                if counting != EDGES_OF_SUBSET:
                    share = n_paths[other] * per_path
                elif is_target[node]:
                    share = n_paths[other] / n_paths[node] * (1.0 + beyond[node])
                else:
                    share = beyond[node] / n_before[node]
                beyond[other] += share
                if on_edges:
                    owners[uint64(n_shares)] = edge_of[indptr[other] + before[place, 1]]
                    shares[uint64(n_shares)] = share
                    n_shares += 1
            if counting == ENDPOINTS:
                owners[uint64(n_shares)], shares[uint64(n_shares)] = (
                    node,
                    beyond[node] + 1 if rank else count - 1.0,
                )
                n_shares += 1
            elif counting == NODES and rank:
                owners[uint64(n_shares)], shares[uint64(n_shares)] = node, beyond[node]
                n_shares += 1
    return owners[:n_shares], shares[:n_shares]


@kernel
def add_in_order(totals: HostArray, owners: HostArray, shares: HostArray) -> None:
    for index in range(len(owners)):
        totals[owners[index]] += shares[index]


@kernel
def distance_sums(graph: Arrays, sources: HostArray, compensated: bool) -> HostArray:
    """How many nodes each source reaches, and their distances added up nearest first.

    From Python 3.12 the built-in `sum` of floats is `compensated`, by Neumaier's method.
    """
    search, totals = _new_search(len(graph[0]) - 1, len(graph[1])), np.empty((2, len(sources)))
    order, distances = search[0], search[1]
    for number, source in enumerate(sources):
        count, total, lost = _search_by_lengths(graph, source, search), 0.0, 0.0
        for node in order[:count]:
            larger, smaller = max(total, distances[node]), min(total, distances[node])
            total = larger + smaller
            lost += (larger - total) + smaller
        totals[0, number], totals[1, number] = count, total + lost if compensated else total
    return totals
