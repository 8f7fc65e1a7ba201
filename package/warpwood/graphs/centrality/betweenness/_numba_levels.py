"""Brandes's algorithm without weights, with a lane for each source.

A node is visited once for each level at which some sources reach it, for all of those together.
One cache line holds its path counts on the way out, and its loads on the way back. A byte of
lanes says which of a neighbour's count, so no inner loop has a branch.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.centrality.betweenness.problem import ONE_PATH
from warpwood.graphs.primitives._numba_csr import degree
from warpwood.graphs.primitives._numba_lanes import LANES, aligned_zeros, load, spread, store
from warpwood.runtime import simd
from warpwood.runtime.jit import inlined, uncounted_kernel
from warpwood.runtime.simd import select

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


def new_scratch(n_nodes: int) -> LevelScratch:
    seen, arriving = np.zeros((2, n_nodes), dtype=np.uint8)
    visits, visit_lanes = (np.empty(LANES * n_nodes + 1, kind) for kind in (np.uint32, np.uint8))
    level_starts = np.empty(n_nodes + 1, dtype=np.uint64)
    return LevelScratch(aligned_zeros(n_nodes), seen, arriving, visits, visit_lanes, level_starts)


@uncounted_kernel
def add_sources(
    outgoing: tuple[HostArray, HostArray],
    incoming: tuple[HostArray, HostArray],
    sources: HostArray,
    scratch: LevelScratch,
    pull_ratio: int,
    endpoints: float,
    edge_numbers: HostArray | None,
    of_nodes: HostArray,
    of_edges: HostArray,
) -> None:
    indptr, indices = outgoing
    values, seen, _, visits, visit_lanes, level_starts = scratch
    zero = spread(0.0)
    for first in range(0, len(sources), LANES):
        n_levels = _count_paths(
            outgoing, incoming, sources[first : first + LANES], scratch, pull_ratio
        )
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
                        of_edges[edge_numbers[entry]] += simd.total(shares)
                settle(values, node, active, active * (level == 0), loads, endpoints, of_nodes)
            for visit in range(level_starts[level], level_starts[level + 1]):
                seen[visits[visit]] ^= visit_lanes[visit]
        for node in visits[: level_starts[n_levels]]:
            store(values, node, zero)


@inlined
def settle(
    values: HostArray,
    node: uint64,
    active: int64,
    as_source: int64,
    loads: Any,
    endpoints: float,
    of_nodes: HostArray,
) -> None:
    """Given the sum of a node's successors' loads, score it and turn its counts into loads."""
    counts = load(values, node)
    through, ends = counts * loads, spread(endpoints)
    scores = select(as_source, through * ends, through + ends)
    of_nodes[node] += simd.total(select(active, scores, spread(0.0)))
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
def _count_paths(
    outgoing: tuple[HostArray, HostArray],
    incoming: tuple[HostArray, HostArray],
    sources: HostArray,
    scratch: LevelScratch,
    pull_ratio: int,
) -> int:
    """Search from up to LANES sources. Gives the number of levels."""
    indptr, indices = outgoing
    in_indptr, in_indices = incoming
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
