"""Brandes's algorithm with weights, with a lane for each source.

The search's own scans give the order: in each lane, a node's last scan comes after those of the
nodes before it on shortest paths. An edge is on one if its weight takes the distance of its tail
exactly to that of its head.
"""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.centrality.betweenness._numba_levels import settle
from warpwood.graphs.centrality.betweenness.problem import ONE_PATH
from warpwood.graphs.primitives._numba_lanes import LANES, aligned_zeros, load, spread, store
from warpwood.graphs.primitives.multi_source import _numba_dijkstra as dijkstra
from warpwood.runtime import simd
from warpwood.runtime.jit import uncounted_kernel
from warpwood.runtime.simd import equal, select

_ONE = uint64(1)


class WeightedScratch(NamedTuple):
    search: dijkstra.DijkstraScratch
    values: HostArray  # path counts on the way out, and loads on the way back


def new_scratch(n_nodes: int) -> WeightedScratch:
    return WeightedScratch(dijkstra.new_scratch(n_nodes), aligned_zeros(n_nodes))


@uncounted_kernel
def add_sources(
    indptr: HostArray,
    indices: HostArray,
    weights: HostArray,
    sources: HostArray,
    scratch: WeightedScratch,
    endpoints: float,
    edge_numbers: HostArray | None,
    of_nodes: HostArray,
    of_edges: HostArray,
) -> bool:
    """False if some edge on a shortest path is too short to change a distance."""
    search, values = scratch
    distance, flags, _, reached, scanned, scanned_lanes = search
    zero, vanished = spread(0.0), 0
    for first in range(0, len(sources), LANES):
        group = sources[first : first + LANES]
        n_reached, n_scans = dijkstra.search(indptr, indices, weights, group, search, True)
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
                    of_edges[edge_numbers[entry]] += simd.total(select(tight, shares, zero))
            settle(values, node, active, equal(here, zero), loads, endpoints, of_nodes)

        for node in reached[:n_reached]:
            store(distance, node, spread(np.inf))
            store(values, node, zero)
            flags[node] = 0
    return vanished == 0
