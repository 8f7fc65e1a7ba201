"""Weighted searches from LANES sources at once, through one heap.

A scan relaxes a node's edges in every lane, and a node is scanned again if some lane improves
(Yanagisawa, "A Multi-Source Label-Correcting Algorithm for the All-Pairs Shortest Paths Problem").
Its key is its least distance in any lane, so that a late lane catches up with the others, and
close sources share most scans. If they do not, the key becomes the least distance that changed.
Then each scan settles a lane for good, which bounds the work by that of separate searches.
"""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.primitives._numba_csr import WeightedRows
from warpwood.graphs.primitives._numba_heap import Heap, drop_first, new_heap, offer
from warpwood.graphs.primitives._numba_lanes import LANES, aligned_zeros, load, spread, store
from warpwood.runtime import simd
from warpwood.runtime.jit import uncounted_kernel

# Lanes stop catching up after this many scans for each node reached, and some to begin with.
SHARED_SCANS, FIRST_SCANS = 4, 256

_ONE = uint64(1)


class DijkstraScratch(NamedTuple):
    """One thread's memory. Whoever reads a search's distances makes them infinite again."""

    distance: HostArray
    changed: HostArray  # for each node, the lanes that changed since its last scan
    heap: Heap
    reached: HostArray
    scanned: HostArray  # the node of each scan
    scanned_lanes: HostArray  # and the lanes that had changed


def new_scratch(n_nodes: int) -> DijkstraScratch:
    distance = aligned_zeros(n_nodes)
    distance.fill(np.inf)
    most_scans = (SHARED_SCANS + 1 + LANES) * n_nodes + FIRST_SCANS + 2
    return DijkstraScratch(
        distance,
        np.zeros(n_nodes, dtype=np.uint8),
        new_heap(n_nodes),
        np.empty(n_nodes + 1, dtype=np.uint32),
        np.empty(most_scans, dtype=np.uint32),
        np.empty(most_scans, dtype=np.uint8),
    )


@uncounted_kernel
def search(
    edges: WeightedRows, sources: HostArray, scratch: DijkstraScratch, rescan_ties: bool
) -> tuple[int, int]:
    """Search from up to LANES distinct sources. Gives the numbers of nodes reached and of scans.

    With `rescan_ties`, a node's last scan in a lane follows those of all that precede it on any
    shortest path.
    """
    indptr, indices, weights = edges
    distance, changed, heap, reached, scanned, scanned_lanes = scratch
    far, size = spread(np.inf), uint64(0)
    for lane, source in enumerate(sources):
        distance[source, lane], changed[source], reached[lane] = 0, 1 << lane, source
        size = offer(heap, size, uint64(source), 0.0)
    n_reached, n_scans, sharing = size, uint64(0), -1
    while size:
        node = uint64(heap.nodes[0])
        size = drop_first(heap, size)
        here, moved = load(distance, node), int64(changed[node])
        scanned[n_scans], scanned_lanes[n_scans], changed[node] = node, moved, 0
        n_scans += _ONE
        if int64(n_scans) > SHARED_SCANS * int64(n_reached) + FIRST_SCANS:
            sharing = 0
        for entry in range(uint64(indptr[node]), uint64(indptr[node + _ONE])):
            target = uint64(indices[entry])
            there, offered = load(distance, target), here + spread(weights[entry])
            better = simd.less(offered, there)
            if rescan_ties:
                better |= moved & simd.equal(offered, there) & simd.less(here, offered)
            if better:
                reached[n_reached] = target
                n_reached += uint64(simd.less(there, far) == 0)
                there = simd.minimum(offered, there)
                store(distance, target, there)
                changed[target] |= better
                key = simd.least(simd.select(better | sharing, there, far))
                size = offer(heap, size, target, key)
    return int(int64(n_reached)), int(int64(n_scans))
