"""The steps on CPU threads. Each worker sums a node's weights in its own array, by group."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float64, int64, uint32, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.communities.levels import Level, Partition
from warpwood.graphs.csr import running_totals
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch

EDGES_PER_TASK = 1 << 15
EDGES_PER_NODE = 8  # a node's own cost, in edges
ROWS_AHEAD = 4
_ONE = uint64(1)


class Links(NamedTuple):
    """One worker's sums. All are zero between nodes."""

    weights: HostArray  # by group
    groups: HostArray  # those with weight


def _links_for(level: Level, n_groups: int, most_listed: int, n_edges: int) -> list[Links]:
    """One for each worker, and no more than fit in the memory of the level's edges."""
    fitting = max(2, len(level.indices) // max(n_groups, 1))
    return [
        Links(np.zeros(n_groups, level.weights.dtype), np.empty(most_listed + 1, np.uint32))
        for _ in range(min(cpu.workers_for(n_edges // EDGES_PER_TASK), fitting))
    ]


def sweep(level: Level, partition: Partition, turns: HostArray) -> HostArray:
    nodes, offsets, costs, widest = _sorted_by(turns, int(turns.max()) + 1, level.indptr, 1)
    links = _links_for(level, level.n_nodes, min(widest, level.n_nodes), int(costs.max()))
    woken, targets = np.zeros_like(turns), np.empty_like(partition.groups)

    def choose(turn: int, nodes: HostArray, start: int, stop: int, worker: int) -> None:
        _choose(level, partition, nodes[start:stop], links[worker], targets, woken, turn)

    for turn in np.flatnonzero(costs).tolist():
        taking = nodes[offsets[turn] : offsets[turn + 1]]
        step = 1 + len(taking) * EDGES_PER_TASK // int(costs[turn])
        cpu.run_ranges(partial(choose, turn, taking), len(taking), step, len(links))
        _move(level.strengths, partition, taking, targets, turns)
    return woken


def edges_between(level: Level, groups: HostArray, n_groups: int) -> tuple[HostArray, ...]:
    """Measures the rows and then fills them, so as to allocate no more than they need."""
    members, offsets, costs, _ = _sorted_by(groups, n_groups, level.indptr, 0)
    links = _links_for(level, n_groups, n_groups, int(costs.sum()))
    bounds = [*np.flatnonzero(np.diff(costs.cumsum() // EDGES_PER_TASK, prepend=-1)), n_groups]

    def run(*rows: HostArray) -> None:
        def task(index: int, worker: int) -> None:
            start, stop = bounds[index : index + 2]
            _contract(level, groups, members, offsets, start, stop, links[worker], *rows)

        cpu.run_tasks(task, len(bounds) - 1, len(links))

    lengths = costs  # whose memory is free now
    run(lengths, np.empty(0, np.int32), np.empty(0, level.weights.dtype))
    indptr = running_totals(lengths)
    rows = indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], level.weights.dtype)
    if indptr[-1]:
        run(*rows)
    return rows


@kernel
def totals(strengths: HostArray, groups: HostArray, n_groups: int) -> HostArray:
    sums = np.zeros((n_groups, strengths.shape[1]), dtype=strengths.dtype)
    for node in range(len(groups)):
        for side in range(strengths.shape[1]):
            sums[groups[node], side] += strengths[node, side]
    return sums


@kernel
def _sorted_by(
    keys: HostArray, n_keys: int, indptr: HostArray, lowest: int
) -> tuple[HostArray, HostArray, HostArray, int]:
    """The nodes with keys from `lowest` up, each key's offset and cost, and the longest row."""
    offsets, costs, widest = np.zeros(n_keys + 2, np.uint32), np.zeros(n_keys, np.int64), 0
    for node in range(len(keys)):
        if keys[node] >= lowest:
            degree = indptr[node + 1] - indptr[node]
            offsets[keys[node] + 2] += 1
            costs[keys[node]] += degree + EDGES_PER_NODE
            widest = max(widest, degree)
    for key in range(n_keys):
        offsets[key + 2] += offsets[key + 1]
    nodes = np.empty(offsets[-1], np.uint32)
    for node in range(len(keys)):
        if keys[node] >= lowest:
            nodes[offsets[keys[node] + 1]] = node
            offsets[keys[node] + 1] += 1
    return nodes, offsets, costs, widest


@inlined
def _row(level: Level, node: uint32) -> range:
    return range(uint64(level.indptr[node]), uint64(level.indptr[uint64(node) + _ONE]))


@inlined
def _prefetch_row(level: Level, nodes: HostArray, place: int) -> None:
    last = len(nodes) - 1
    prefetch(level.indptr, int64(nodes[min(place + 2 * ROWS_AHEAD, last)]))
    start = int64(level.indptr[nodes[min(place + ROWS_AHEAD, last)]])
    prefetch(level.indices, start)
    prefetch(level.weights, start if len(level.weights) else 0)


@inlined
def _add(links: Links, n_listed: uint64, group: uint32, weight: int64) -> uint64:
    """Lists a group when it first gains weight, with no branch to mispredict."""
    before = links.weights[group]
    links.weights[group] = before + weight
    links.groups[n_listed] = group
    return n_listed + uint64((before == 0) & (weight != 0))


@kernel
def _choose(
    level: Level,
    partition: Partition,
    nodes: HostArray,
    links: Links,
    targets: HostArray,
    woken: HostArray,
    turn: int,
) -> None:
    _, indices, weights, strengths = level
    groups, group_totals, scale, walls = partition
    last = strengths.shape[1] - 1
    for place in range(len(nodes)):
        _prefetch_row(level, nodes, place)
        node = nodes[place]
        own, out, into = uint32(groups[node]), strengths[node, 0], strengths[node, last]
        targets[node] = own
        others_out, others_in = group_totals[own, 0] - out, group_totals[own, last] - into
        if len(walls) and (others_out or others_in):
            continue

        n_listed, wall = uint64(0), walls[node] if len(walls) else 0
        for entry in _row(level, node):
            other = uint32(indices[entry])
            counts = (other != node) & (walls[other] == wall if len(walls) else True)
            weight = weights[entry] if len(weights) else 1
            n_listed = _add(links, n_listed, uint32(groups[other]), weight * counts)

        expected = float64(out) * float64(others_in) + float64(into) * float64(others_out)
        choice, best = own, float64(links.weights[own]) - scale * expected
        for listed in range(n_listed):
            group = links.groups[listed]
            expected = float64(out) * float64(group_totals[group, last])
            expected += float64(into) * float64(group_totals[group, 0])
            score = float64(links.weights[group]) - scale * expected
            links.weights[group] = 0
            # Its own group scores no higher here than above, where the node was left out of it.
            if score > best or (score == best and choice != own and group < choice):
                choice, best = group, score
        if best < 0 and not (group_totals[node, 0] or group_totals[node, last]):
            choice = node
        targets[node] = choice

        if choice != own and not len(walls):
            woken[node] = turn + 1
            for entry in _row(level, node):  # threads that meet here all write the same value
                other = uint32(indices[entry])
                woken[other if uint32(groups[other]) != choice else node] = turn + 1


@kernel
def _move(
    strengths: HostArray,
    partition: Partition,
    nodes: HostArray,
    targets: HostArray,
    turns: HostArray,
) -> None:
    groups, group_totals, _, walls = partition
    for node in nodes:
        own, target = groups[node], targets[node]
        if target == own:
            continue
        host_leaves = len(walls) > 0 and turns[target] == turns[node] and targets[target] != target
        if host_leaves and not (targets[target] == node and target < node):
            continue
        groups[node] = target
        for side in range(strengths.shape[1]):
            group_totals[own, side] -= strengths[node, side]
            group_totals[target, side] += strengths[node, side]


@kernel
def _contract(
    level: Level,
    groups: HostArray,
    members: HostArray,
    offsets: HostArray,
    start: int,
    stop: int,
    links: Links,
    indptr: HostArray,
    indices: HostArray,
    weights: HostArray,
) -> None:
    """Fill some groups' rows; or, if there are no `indices` yet, put their lengths in `indptr`."""
    for group in range(start, stop):
        n_listed = uint64(0)
        for place in range(int64(offsets[group]), int64(offsets[group + 1])):
            _prefetch_row(level, members, place)
            for entry in _row(level, members[place]):
                other = uint32(groups[uint32(level.indices[entry])])
                weight = level.weights[entry] if len(level.weights) else 1
                n_listed = _add(links, n_listed, other, weight * (other != group))
        if not len(indices):
            indptr[group] = n_listed
        first = uint64(indptr[group])
        for listed in range(n_listed):
            other = links.groups[listed]
            if len(indices):
                indices[first + listed], weights[first + listed] = other, links.weights[other]
            links.weights[other] = 0
