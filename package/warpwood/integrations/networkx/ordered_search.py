"""Breadth-first search that finds nodes in the very order of NetworkX's queue.

There are two routes to that order, and neither needs a compiler. NumPy steps one level at a time,
at a cost that follows the edges it meets. SciPy's serial search is several times quicker per edge,
but can be neither stopped nor limited. A search steps until that has cost about as much as SciPy's
whole run, and then takes the rest from SciPy: a shallow or abandoned search stays cheap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.building.networkx import row_blocks
from warpwood.graphs.primitives.serial_search import serial_search

# Costs are counted in edges that NumPy steps over.
LEVEL_COST = 3_000  # the NumPy calls of one level
SCIPY_CALL_COST = 6_000
SCIPY_COST_PER_ENTRY = 1 / 16
# A first search has just paid far more for the conversion, and should not wait for SciPy's import.
FIRST_SEARCH_COST_PER_ENTRY = 2
BLOCK_ENTRIES = 1 << 15


class Found(NamedTuple):
    """Some nodes in order of discovery, the nodes that found them, and their depths."""

    nodes: HostArray
    parents: HostArray
    depths: HostArray


class OrderedAdjacency:
    """CSR whose rows keep NetworkX's order of insertion."""

    def __init__(self, indptr: HostArray, indices: HostArray) -> None:
        self.indptr = indptr
        self.indices = indices
        self.n_nodes = len(indptr) - 1
        self._searched = False

    def search(self, sources: HostArray, depth_limit: int) -> Iterator[Found]:
        """What distinct `sources` reach within `depth_limit` steps, in runs of whole levels."""
        per_entry = SCIPY_COST_PER_ENTRY if self._searched else FIRST_SEARCH_COST_PER_ENTRY
        allowance = SCIPY_CALL_COST + per_entry * (self.n_nodes + len(self.indices))
        self._searched = True
        claims = np.zeros(self.n_nodes, dtype=np.int32)
        claims[sources] = 1
        frontier, n_found = sources, len(sources)
        for depth in range(1, depth_limit + 1):
            if n_found == self.n_nodes or not len(frontier):
                return
            offsets = np.zeros(len(frontier) + 1, dtype=np.int64)
            np.cumsum(self.indptr[1:][frontier] - self.indptr[frontier], out=offsets[1:])
            allowance -= LEVEL_COST + int(offsets[-1])
            if allowance < 0 and depth < depth_limit:
                yield self._rest(sources, depth, depth_limit)
                return
            frontier, parents = self._next_level(frontier, offsets, claims)
            n_found += len(frontier)
            yield Found(frontier, parents, np.full(len(frontier), depth))

    def _next_level(
        self, frontier: HostArray, offsets: HostArray, claims: HostArray
    ) -> tuple[HostArray, HostArray]:
        """The frontier's new neighbours and their parents. A claim marks a node as seen.

        `offsets` places the frontier's rows end to end.
        """
        shifts = self.indptr[frontier] - offsets[:-1]
        sizes = offsets[1:] - offsets[:-1]
        nodes, winners = [], []
        for block, span in row_blocks(offsets, BLOCK_ENTRIES):
            entries = shifts[block].repeat(sizes[block])
            entries += np.arange(span.start, span.stop)
            neighbours = self.indices.take(entries)
            unseen = (claims.take(neighbours) == 0).nonzero()[0]
            candidates = neighbours[unseen]
            bids = np.arange(len(unseen), 0, -1, dtype=np.int32)  # the earliest edge bids highest
            np.maximum.at(claims, candidates, bids)
            won = claims[candidates] == bids
            nodes.append(candidates[won])
            winners.append(unseen[won] + span.start)
        rows = offsets.searchsorted(np.concatenate(winners), "right") - 1
        return np.concatenate(nodes), frontier[rows]

    def _rest(self, sources: HostArray, first_depth: int, last_depth: int) -> Found:
        """The levels from `first_depth` to `last_depth`, cut from SciPy's complete search."""
        order, parents, depths = serial_search(self.indptr, self.indices, sources)
        wanted = slice(*depths.searchsorted([first_depth, last_depth + 1]))
        return Found(order[wanted], parents[wanted], depths[wanted])
