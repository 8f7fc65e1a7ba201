"""Brandes's algorithm from LANES close sources at once, with a lane for each source.

One cache line holds a node's path counts on the way out, and its loads on the way back.

Without weights, a node is visited once for each level at which some sources reach it, for all of
those together. A byte of lanes says which of a neighbour's count, so no inner loop has a branch.

With weights, the search's own scans give the order: in each lane, a node's last scan comes after
those of the nodes before it on shortest paths. An edge is on one if its weight takes the distance
of its tail exactly to that of its head.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.centrality.betweenness.problem import ONE_PATH, Counting, weight_vanishes
from warpwood.graphs.primitives._numba_csr import TwoWayRows, WeightedRows, degree
from warpwood.graphs.primitives._numba_lanes import LANES, aligned_zeros, load, spread, store
from warpwood.graphs.primitives.multi_source import Searches
from warpwood.graphs.primitives.multi_source import _numba_dijkstra as dijkstra
from warpwood.graphs.primitives.multi_source._numba import in_rounds
from warpwood.runtime import simd
from warpwood.runtime.jit import inlined, kernel, uncounted_kernel
from warpwood.runtime.simd import equal, select

TASKS_PER_WORKER = 4  # in a round, each with a score for every node; one if edges are scored
# Pull once the frontier has over 1/PULL_RATIO of the edges of the nodes that some lane still lacks.
PULL_RATIO = 2

_ONE, _TWO = uint64(1), uint64(2)


class LevelScratch(NamedTuple):
    """One thread's memory. A search leaves it as it found it."""

    values: HostArray
    seen: HostArray  # for each node, the lanes that have a count
    arriving: HostArray  # and those that get one at the next level
    visits: HostArray  # the nodes of each level in turn
    visit_lanes: HostArray
    level_starts: HostArray


def _new_level_scratch(n_nodes: int) -> LevelScratch:
    seen, arriving = np.zeros((2, n_nodes), dtype=np.uint8)
    visits, visit_lanes = (np.empty(LANES * n_nodes + 1, kind) for kind in (np.uint32, np.uint8))
    level_starts = np.empty(n_nodes + 1, dtype=np.uint64)
    return LevelScratch(aligned_zeros(n_nodes), seen, arriving, visits, visit_lanes, level_starts)


class WeightedScratch(NamedTuple):
    search: dijkstra.DijkstraScratch
    values: HostArray  # path counts on the way out, and loads on the way back


def _new_weighted_scratch(n_nodes: int) -> WeightedScratch:
    return WeightedScratch(dijkstra.new_scratch(n_nodes), aligned_zeros(n_nodes))


class Sums(NamedTuple):
    """One task's part of the scores."""

    of_nodes: HostArray
    of_edges: HostArray
    endpoints: float  # what a path adds to each of its ends


def dependencies(searches: Searches, counting: Counting) -> tuple[HostArray, HostArray]:
    graph, n_edges = searches.graph, counting.n_edges or 0
    rows = graph.successors()
    numbers = _edge_numbers(*rows.unsigned(), graph.symmetric) if n_edges else None
    totals = np.zeros(graph.n_nodes), np.zeros(n_edges)
    slots: defaultdict[int, Sums] = defaultdict(
        lambda: Sums(np.zeros(graph.n_nodes), np.zeros(n_edges), float(counting.endpoints))
    )

    def by_weight(task: HostArray, scratch: WeightedScratch, slot: int) -> None:
        assert rows.weights is not None
        if not _add_weighted((*rows.unsigned(), rows.weights), task, scratch, numbers, slots[slot]):
            raise weight_vanishes()

    def by_level(task: HostArray, scratch: LevelScratch, slot: int) -> None:
        _add_by_level(two_way, task, scratch, numbers, slots[slot])

    per_worker = 1 if n_edges else TASKS_PER_WORKER
    if searches.weighted:
        rounds = in_rounds(searches, LANES, _new_weighted_scratch, by_weight, per_worker)
    else:
        two_way = TwoWayRows(rows.unsigned(), graph.predecessors().unsigned(), PULL_RATIO)
        rounds = in_rounds(searches, LANES, _new_level_scratch, by_level, per_worker)
    for n_slots in rounds:
        for slot in range(n_slots):
            for total, part in zip(totals, slots[slot][:2], strict=True):
                total += part
                part[:] = 0
    return totals


@kernel
def _edge_numbers(indptr: HostArray, indices: HostArray, symmetric: bool) -> HostArray:
    """As `problem.edge_numbers`, with no temporary array the size of the edges."""
    numbers, next_mirror, n_edges = np.empty(len(indices), indptr.dtype), indptr.copy(), 0
    for node in range(len(indptr) - 1):
        for entry in range(np.int64(indptr[node]), np.int64(indptr[node + 1])):
            other = indices[entry]
            if symmetric and other > node:
                numbers[next_mirror[other]] = n_edges
                next_mirror[other] += 1
            if other >= node or not symmetric:
                numbers[entry] = n_edges
                n_edges += 1
    return numbers


@uncounted_kernel
def _add_by_level(
    edges: TwoWayRows,
    sources: HostArray,
    scratch: LevelScratch,
    edge_numbers: HostArray | None,
    sums: Sums,
) -> None:
    indptr, indices = edges.outgoing
    values, seen, _, visits, visit_lanes, level_starts = scratch
    zero = spread(0.0)
    for first in range(0, len(sources), LANES):
        n_levels = _count_paths(edges, sources[first : first + LANES], scratch)
        for level in range(n_levels - 1, -1, -1):
            # Of a successor's lanes, those that are no longer `seen` are one level deeper.
            for visit in range(level_starts[level], level_starts[level + 1]):
                node, active = uint64(visits[visit]), int64(visit_lanes[visit])
                start, stop = uint64(indptr[node]), uint64(indptr[node + _ONE])
                loads = _row_sum(indices, start, stop, values, seen, -1)
                if edge_numbers is not None:
                    for entry in range(start, stop):
                        other = indices[entry]
                        shares = load(values, node) * load(values, other)
                        shares = select(active & ~int64(seen[other]), shares, zero)
                        sums.of_edges[edge_numbers[entry]] += simd.total(shares)
                _settle(values, node, active, active * (level == 0), loads, sums)
            for visit in range(level_starts[level], level_starts[level + 1]):
                seen[visits[visit]] ^= visit_lanes[visit]
        for node in visits[: level_starts[n_levels]]:
            store(values, node, zero)


@inlined
def _settle(
    values: HostArray, node: uint64, active: int64, as_source: int64, loads: Any, sums: Sums
) -> None:
    """Given the sum of a node's successors' loads, score it and turn its counts into loads."""
    counts = load(values, node)
    through, ends = counts * loads, spread(sums.endpoints)
    scores = select(as_source, through * ends, through + ends)
    sums.of_nodes[node] += simd.total(select(active, scores, spread(0.0)))
    store(values, node, select(active, spread(1.0) / counts + loads, counts))


@inlined
def _row_sum(
    indices: HostArray, entry: uint64, stop: uint64, values: HostArray, seen: HostArray, flip: int
) -> Any:
    """The sum of the neighbours' values in their seen lanes, or in the others if `flip` is -1."""
    zero = even = odd = spread(0.0)
    while entry + _TWO <= stop:
        first, second = indices[entry], indices[entry + _ONE]
        even = even + select(int64(seen[first]) ^ flip, load(values, first), zero)
        odd = odd + select(int64(seen[second]) ^ flip, load(values, second), zero)
        entry += _TWO
    if entry < stop:
        last = indices[entry]
        even = even + select(int64(seen[last]) ^ flip, load(values, last), zero)
    return even + odd


@uncounted_kernel
def _count_paths(edges: TwoWayRows, sources: HostArray, scratch: LevelScratch) -> int:
    """Search from up to LANES sources. Gives the number of levels."""
    (indptr, indices), (in_indptr, in_indices), pull_ratio = edges
    values, seen, arriving, visits, visit_lanes, level_starts = scratch
    for lane, source in enumerate(sources):
        visits[lane], arriving[source], values[source, lane] = source, 1 << lane, ONE_PATH
    zero, every_lane, open_edges = spread(0.0), (1 << len(sources)) - 1, len(indices)
    head, tail, n_levels = uint64(0), uint64(len(sources)), 0
    while head < tail:
        level_starts[n_levels], end = head, tail
        n_levels, frontier_edges, moving = n_levels + 1, 0, int64(0)
        for visit in range(head, end):
            node = uint64(visits[visit])
            active = int64(arriving[node])
            visit_lanes[visit], arriving[node], moving = active, 0, moving | active
            seen[node] |= active
            frontier_edges += int(degree(indptr, node))
            open_edges -= int(degree(in_indptr, node)) * (seen[node] == every_lane)
        if frontier_edges * pull_ratio > open_edges + 2 * len(seen):
            tail = _pull(in_indptr, in_indices, values, seen, arriving, visits, tail, moving)
        else:
            for visit in range(head, end):
                node, active = uint64(visits[visit]), int64(visit_lanes[visit])
                counts = load(values, node)
                for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
                    other = indices[entry]
                    new, had = active & ~int64(seen[other]), int64(arriving[other])
                    store(values, other, load(values, other) + select(new, counts, zero))
                    arriving[other], visits[tail] = had | new, other
                    tail += uint64((new != 0) & (had == 0))
        head = end
    level_starts[n_levels] = tail
    return n_levels


@uncounted_kernel
def _pull(
    indptr: HostArray,
    indices: HostArray,
    values: HostArray,
    seen: HostArray,
    arriving: HostArray,
    visits: HostArray,
    tail: uint64,
    moving: int64,
) -> uint64:
    """Make the next level from the nodes that lack a moving lane. Gives the new end of `visits`."""
    for node in range(uint64(len(seen))):
        lacking = moving & ~int64(seen[node])
        if lacking:
            start, stop = uint64(indptr[node]), uint64(indptr[node + _ONE])
            counts = _row_sum(indices, start, stop, values, seen, 0)
            new = lacking & simd.less(spread(0.0), counts)
            store(values, node, select(new, counts, load(values, node)))
            arriving[node], visits[tail] = new, node
            tail += uint64(new != 0)
    return tail


@uncounted_kernel
def _add_weighted(
    edges: WeightedRows,
    sources: HostArray,
    scratch: WeightedScratch,
    edge_numbers: HostArray | None,
    sums: Sums,
) -> bool:
    """False if some edge on a shortest path is too short to change a distance."""
    indptr, indices, weights = edges
    search, values = scratch
    distance, flags, _, reached, scanned, scanned_lanes = search
    zero, vanished = spread(0.0), 0
    for first in range(0, len(sources), LANES):
        group = sources[first : first + LANES]
        n_reached, n_scans = dijkstra.search(edges, group, search, True)
        kept = n_scans
        for scan in range(n_scans - 1, -1, -1):  # move each lane's last scans to the end
            node = uint64(scanned[scan])
            active = int64(scanned_lanes[scan]) & ~int64(flags[node])
            scanned[kept - 1], scanned_lanes[kept - 1] = node, active
            flags[node] |= active
            kept -= active != 0

        for lane, source in enumerate(group):
            values[source, lane] = ONE_PATH
        for scan in range(kept, n_scans):
            node, active = uint64(scanned[scan]), int64(scanned_lanes[scan])
            here, counts = load(distance, node), load(values, node)
            for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
                other, offered = uint64(indices[entry]), here + spread(weights[entry])
                tight = equal(offered, load(distance, other)) & active * (other != node)
                vanished |= tight & equal(offered, here)
                store(values, other, load(values, other) + select(tight, counts, zero))

        for scan in range(n_scans - 1, kept - 1, -1):
            node, active = uint64(scanned[scan]), int64(scanned_lanes[scan])
            here, loads = load(distance, node), zero
            for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
                other, offered = uint64(indices[entry]), here + spread(weights[entry])
                tight = equal(offered, load(distance, other)) & active * (other != node)
                loads = loads + select(tight, load(values, other), zero)
                if edge_numbers is not None:
                    shares = load(values, node) * load(values, other)
                    sums.of_edges[edge_numbers[entry]] += simd.total(select(tight, shares, zero))
            _settle(values, node, active, equal(here, zero), loads, sums)

        for node in reached[:n_reached]:
            store(distance, node, spread(np.inf))
            store(values, node, zero)
            flags[node] = 0
    return vanished == 0
