"""A separate search from each of many sources, with several sharing every pass over the edges.

Without weights a source is one bit (Then et al., "The More the Merrier: Efficient Multi-Source
Graph Traversal"). With weights it is a lane of a vector on the CPU, and a block on the GPU.
An algorithm that does its own work in each search, as betweenness does, calls its engine's pieces.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.device import Operation
from warpwood.graphs.adjacency import Adjacency
from warpwood.runtime.costs import Cost

# The rows of an array of totals, which has a column for each source.
REACHED, SUM, RECIPROCALS, GREATEST = range(4)


class Searches(NamedTuple):
    graph: Adjacency
    weighted: bool
    sources: HostArray  # distinct positions
    advance: Callable[[int], None]  # is told how many more sources are done
    reverse: bool = False


class Engines(Protocol):
    def totals(self, searches: Searches) -> Array:
        """Each source's totals over the nodes that it reaches, as float64."""

    def fill_matrix(self, searches: Searches, targets: HostArray, matrix: Array) -> None:
        """Write the distance from each source to each of some distinct `targets`."""


OPERATION: Operation[Engines] = Operation(
    __name__,
    small=25_000,
    cost=Cost(cpu_ns=2, gpu_ns=0.05, launches=30, waits=5, modules=25),
    checks=["distance_matrix", "closeness_centrality", "harmonic_centrality", "eccentricity"],
    same_bits=False,
)


def add_up(batches: Iterable[tuple[slice, Array]], totals: Array) -> Array:
    """Fill in `totals` from batches of whole rows of distances, on the host or the GPU."""
    xp = arrays.namespace(totals)
    for batch, distances in batches:
        is_reached = distances < np.inf
        finite = xp.where(is_reached, distances, 0.0)
        totals[REACHED, batch] = is_reached.sum(axis=1)
        totals[GREATEST, batch] = finite.max(axis=1)
        with np.errstate(over="ignore"):
            totals[SUM, batch] = finite.sum(axis=1)
            totals[RECIPROCALS, batch] = (1 / xp.where(finite > 0, finite, np.inf)).sum(axis=1)
    return totals
