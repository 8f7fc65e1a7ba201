"""SciPy's searches, a few sources at a time."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import dijkstra

from warpwood.arrays import Array, HostArray
from warpwood.graphs.csr import Csr
from warpwood.runtime import cpu

# A batch has this many sources, or more if their distances are still this few.
FEWEST_SOURCES, FEW_DISTANCES = 4, 1 << 14


def distance_rows(
    rows: Csr, weighted: bool, sources: HostArray
) -> Iterator[tuple[slice, HostArray]]:
    """Each batch of the sources, and the distances from them to every node."""
    matrix = rows.to_scipy(rows.weights if weighted else np.ones(rows.n_entries))

    def search(batch: slice) -> Array:
        work = (rows.n_nodes + rows.n_entries) * step
        return cpu.interruptibly(lambda: dijkstra(matrix, indices=sources[batch]), work)

    step = max(FEWEST_SOURCES, FEW_DISTANCES // max(rows.n_nodes, 1))
    for start in range(0, len(sources), step):
        batch = slice(start, start + step)
        yield batch, search(batch)
