"""Simple paths in NetworkX's order: all of them depth first, and the detours from one of them."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.integrations.networkx.replay import _numba as searches
from warpwood.integrations.networkx.replay._numba import (
    ALL_SCANNED,
    FOUND,
    HIDDEN,
    IS_SCANNED,
    SETTLED,
)
from warpwood.runtime.jit import kernel

MOST_STEPS = 1 << 24  # in one call, so that Ctrl-C is heard


@kernel
def next_paths(
    first_edges: HostArray,
    heads: HostArray,
    steps_left: HostArray,
    cutoff: int,
    trail: HostArray,
    on_trail: HostArray,
    depth: int,
    n_targets: int,
    room: int,
) -> tuple[HostArray, HostArray, int, int, int]:
    """More paths' edges, where each ends, the edges looked at, and `depth` and `n_targets`.

    `steps_left` is each node's distance to the nearest target, and `n_targets` counts those off
    the trail. The rows of `trail` are its nodes and the next edge of each. It ends at depth -1.

    NetworkX walks every simple path of the allowed length. This search enters no node that is too
    many steps from every target, which leaves the paths and their order the same.
    """
    edges, ends = np.empty(room + cutoff, np.int64), np.zeros(room + 1, np.int64)
    n_edges = n_paths = n_steps = 0
    while depth >= 0 and n_edges < room and n_steps < MOST_STEPS:
        node, edge = trail[0, depth], trail[1, depth]
        stop, allowed = first_edges[node + 1], cutoff - depth - 1
        while edge < stop and (steps_left[heads[edge]] > allowed or on_trail[heads[edge]]):
            edge += 1
        n_steps += 1 + edge - trail[1, depth]
        if edge == stop:
            on_trail[node], depth = False, depth - 1
            n_targets += steps_left[node] == 0
            continue
        other, trail[1, depth] = heads[edge], edge + 1
        is_target = steps_left[other] == 0
        if is_target:
            for rank in range(depth + 1):
                edges[n_edges + rank] = trail[1, rank] - 1
            n_edges, n_paths = n_edges + depth + 1, n_paths + 1
            ends[n_paths] = n_edges
        if allowed > 0 and n_targets > is_target:
            depth, n_targets = depth + 1, n_targets - is_target
            trail[0, depth], trail[1, depth], on_trail[other] = other, first_edges[other], True
    return edges[:n_edges], ends[: n_paths + 1], n_steps, depth, n_targets


@kernel
def detours(
    edges: tuple[tuple[HostArray, HostArray, HostArray, HostArray], ...],
    request: HostArray,
    ints: HostArray,
    lengths: HostArray,
    table: HostArray,
) -> tuple[HostArray, int, int]:
    """A search from each of the last starts of a path. With no lengths, it counts the nodes.

    `request` lists the target, the number of starts, the starts, how many steps each one searched
    has tried, and those steps. Each gets a row of `table`: its length, that length's kind, and
    where its detour begins, meets and ends among those returned. Also returned is how many nodes
    each side has scanned, which are listed in its ALL_SCANNED.
    """
    target, starts, n_searches = request[0], request[2 : 2 + request[1]], len(table)
    n_tried, tried = request[2 + len(starts) :], request[2 + len(starts) + n_searches :]
    hidden, is_weighted = ints[0, HIDDEN], len(edges[0][2]) > 0
    steps, n_scanned = [target][:0], np.zeros(2, np.int64)
    for node in starts[:-n_searches]:
        hidden[node] = searches.HIDDEN_FROM_ALL
    for number, start in enumerate(starts[-n_searches:]):
        for node in tried[: n_tried[number]]:
            hidden[node] |= searches.HIDDEN_FROM_SOURCE
        if is_weighted:
            found = searches.meet_dijkstra(edges, start, target, True, ints, lengths)
            meeting, length, kind, n_out, n_back = found
        else:
            rows = (edges[0][0], edges[1][0]), (edges[0][1], edges[1][1])
            meeting, n_out, n_back = searches.meet_breadth_first(*rows, start, target, ints)
            kind = 0
        for node in tried[: n_tried[number]]:
            hidden[node] &= searches.HIDDEN_FROM_ALL
        hidden[start], tried = searches.HIDDEN_FROM_ALL, tried[n_tried[number] :]
        for side in range(2):
            for node in ints[side, SETTLED if is_weighted else FOUND, : n_back if side else n_out]:
                if not ints[side, IS_SCANNED, node]:
                    ints[side, IS_SCANNED, node], ints[side, ALL_SCANNED, n_scanned[side]] = 1, node
                    n_scanned[side] += 1
        row = table[number]
        row[1], row[2], row[3] = kind, len(steps), len(steps)
        if meeting != searches.NO_NODE:
            steps.extend(searches.way_back(ints, 0, meeting)[::-1])
            row[3] = len(steps) - 1
            steps.extend(searches.way_back(ints, 1, meeting)[1:])
        row[0], row[4] = length if is_weighted else len(steps) - row[2], len(steps)
    for node in starts:
        hidden[node] = 0
    for side in range(2):
        for node in ints[side, ALL_SCANNED, : n_scanned[side]]:
            ints[side, IS_SCANNED, node] = 0
    return np.array(steps), n_scanned[0], n_scanned[1]
