"""The steps on CPU threads. Each worker sums a node's weights in its own array, by group."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float64, int64, uint32, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.communities.levels import Level, Partition
from warpwood.graphs.csr import running_totals
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch, uncounted_kernel

EDGES_PER_TASK = 1 << 15
EDGES_PER_NODE = 8  # a node's own cost, in edges
ROWS_AHEAD = 4
GATHERED_EDGES = 128
CONTRACTING_ROUNDS = 16  # a round's rows are held twice
_ONE = uint64(1)


class Links(NamedTuple):
    """One worker's sums. All are zero between nodes."""

    weights: HostArray  # by group
    groups: HostArray  # those with weight
    gathered_groups: HostArray  # of a piece of a row
    gathered_weights: HostArray


def _links_for(level: Level, n_groups: int, most_listed: int, n_edges: int) -> list[Links]:
    """One for each worker, and no more than fit in the memory of the level's edges."""
    fitting = max(2, len(level.indices) // max(n_groups, 1))
    return [
        Links(
            np.zeros(n_groups, level.weights.dtype),
            np.empty(most_listed + 1, np.uint32),
            np.empty(GATHERED_EDGES, np.uint32),
            np.empty(GATHERED_EDGES, level.weights.dtype),
        )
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
    """One pass, a round of tasks at a time. The rows so far give an estimate of the room needed."""
    members, offsets, costs, _ = _sorted_by(groups, n_groups, level.indptr, 0)
    total_cost = int(costs.sum())
    links = _links_for(level, n_groups, n_groups, total_cost // CONTRACTING_ROUNDS)
    bounds = [*np.flatnonzero(np.diff(costs.cumsum() // EDGES_PER_TASK, prepend=-1)), n_groups]
    cost_before = running_totals(costs)[bounds].tolist()
    lengths, dtypes = costs, (np.int32, level.weights.dtype)  # whose memory is free now
    whole, filled = [np.empty(0, dtype) for dtype in dtypes], 0
    pieces: dict[int, list[HostArray]] = {}

    def task(first: int, index: int, worker: int) -> None:
        start, stop = bounds[first + index : first + index + 2]
        cost = cost_before[first + index + 1] - cost_before[first + index]
        room = min(cost, int(stop - start) * n_groups)
        rows = [np.empty(room, dtype) for dtype in dtypes]
        size = _contract(
            level, groups, members, offsets, start, stop, links[worker], lengths, *rows
        )
        pieces[index] = [row[:size] for row in rows]

    n_tasks = len(bounds) - 1
    per_round = max(n_tasks // CONTRACTING_ROUNDS, 1)
    for first in range(0, n_tasks, per_round):
        count = min(per_round, n_tasks - first)
        cpu.run_tasks(partial(task, first), count, len(links))
        start, filled = filled, filled + sum(len(piece[0]) for piece in pieces.values())
        expected = filled * total_cost // cost_before[first + count]
        # An early estimate is rough, and too much room would raise the peak.
        room = max(filled, expected if start else expected * 3 // 4)
        for kind, dtype in enumerate(dtypes):
            if not start:
                whole[kind] = np.empty(room, dtype)
            elif filled > len(whole[kind]):
                whole[kind].resize(room, refcheck=False)
            np.concatenate([pieces[i][kind] for i in range(count)], out=whole[kind][start:filled])
        pieces.clear()
    for array in whole:
        array.resize(filled, refcheck=False)
    return running_totals(lengths), *whole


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
def _prefetch_row(level: Level, nodes: HostArray, place: int) -> None:
    last = len(nodes) - 1
    prefetch(level.indptr, int64(nodes[min(place + 2 * ROWS_AHEAD, last)]))
    start = int64(level.indptr[nodes[min(place + ROWS_AHEAD, last)]])
    prefetch(level.indices, start)
    prefetch(level.weights, start if len(level.weights) else 0)


@uncounted_kernel
def _add_row(
    level: Level,
    groups: HostArray,
    walls: HostArray,
    node: uint32,
    left_out: int,
    links: Links,
    n_listed: uint64,
) -> uint64:
    """Add a node's weights to `links`, less those across a wall or to the group `left_out`.

    A piece of the row is gathered first, so that its reads wait for memory all at once. A group is
    listed when it first gains weight, with no branch to mispredict.
    """
    indptr, indices, weights, _ = level
    sums, listed, gathered_groups, gathered_weights = links
    wall, end = walls[node] if len(walls) else 0, int64(indptr[uint64(node) + _ONE])
    for first in range(int64(indptr[node]), end, GATHERED_EDGES):
        n_gathered, stop = uint64(0), first + GATHERED_EDGES
        for entry in range(uint64(first), uint64(stop if stop < end else end)):
            other, weight = uint32(indices[entry]), weights[entry] if len(weights) else 1
            gathered_groups[n_gathered], gathered_weights[n_gathered] = other, weight
            inside = walls[other] == wall if len(walls) else True
            n_gathered += uint64(inside & (other != node) & (weight != 0))
        for place in range(n_gathered):
            gathered_groups[place] = groups[gathered_groups[place]]
            prefetch(sums, int64(gathered_groups[place]))
        for place in range(n_gathered):
            group = gathered_groups[place]
            before, counts = sums[group], group != left_out
            sums[group], listed[n_listed] = before + gathered_weights[place] * counts, group
            n_listed += uint64((before == 0) & counts)
    return n_listed


@uncounted_kernel
def _choose(
    level: Level,
    partition: Partition,
    nodes: HostArray,
    links: Links,
    targets: HostArray,
    woken: HostArray,
    turn: int,
) -> None:
    indptr, indices, _, strengths = level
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

        n_listed = _add_row(level, groups, walls, node, -1, links, uint64(0))
        expected = float64(out) * float64(others_in) + float64(into) * float64(others_out)
        choice, best = own, float64(links.weights[own]) - scale * expected
        n_rivals = uint64(0)
        for listed in range(n_listed):  # no group scores above its weight
            group = links.groups[listed]
            is_rival = float64(links.weights[group]) > best
            links.groups[n_rivals] = group
            links.weights[group] *= is_rival
            prefetch(group_totals, int64(group if is_rival else own) * (last + 1))
            n_rivals += uint64(is_rival)
        for listed in range(n_rivals):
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
            # Threads that meet here all write the same value.
            for entry in range(uint64(indptr[node]), uint64(indptr[uint64(node) + _ONE])):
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


@uncounted_kernel
def _contract(
    level: Level,
    groups: HostArray,
    members: HostArray,
    offsets: HostArray,
    start: int,
    stop: int,
    links: Links,
    lengths: HostArray,
    indices: HostArray,
    weights: HostArray,
) -> int:
    """Write some groups' rows one after another, and give their total length."""
    size = uint64(0)
    for group in range(start, stop):
        n_listed = uint64(0)
        for place in range(int64(offsets[group]), int64(offsets[group + 1])):
            _prefetch_row(level, members, place)
            n_listed = _add_row(level, groups, groups[:0], members[place], group, links, n_listed)
        for listed in range(n_listed):
            other = links.groups[listed]
            indices[size + listed], weights[size + listed] = other, links.weights[other]
            links.weights[other] = 0
        lengths[group] = n_listed
        size += n_listed
    return int(int64(size))
