"""SciPy's searches, a few sources at a time."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse.csgraph import dijkstra

from warpwood.arrays import Array, HostArray
from warpwood.graphs.primitives.multi_source import Searches, add_up
from warpwood.runtime import cpu

# A batch has this many sources, or more if their distances are still this few.
FEWEST_SOURCES, FEW_DISTANCES = 4, 1 << 14


def totals(searches: Searches) -> Array:
    return add_up(distance_rows(searches), np.empty((4, len(searches.sources))))


def fill_matrix(searches: Searches, targets: HostArray, matrix: HostArray) -> None:
    for batch, distances in distance_rows(searches):
        matrix[batch] = distances[:, targets]


def distance_rows(searches: Searches) -> Iterator[tuple[slice, HostArray]]:
    """Each batch of the sources, and the distances from them to every node."""
    graph, weighted, sources, advance, reverse = searches
    rows = graph.successors(reverse=reverse)
    matrix = rows.to_scipy(rows.weights if weighted else np.ones(rows.n_entries))
    step = max(FEWEST_SOURCES, FEW_DISTANCES // max(rows.n_nodes, 1))
    work = (rows.n_nodes + rows.n_entries) * step
    for start in range(0, len(sources), step):
        batch = slice(start, start + step)
        yield batch, cpu.interruptibly(partial(dijkstra, matrix, indices=sources[batch]), work)
        advance(len(sources[batch]))
