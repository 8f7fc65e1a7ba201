"""A frontier's edges as arrays, a bounded piece at a time."""

from collections.abc import Iterator

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr

EDGES_PER_PIECE = 1 << 20


def distinct(nodes: HostArray, scratch: HostArray) -> HostArray:
    """One of each node, without sorting: of all the stamps written to it, one stays."""
    stamps = np.arange(len(nodes), dtype=np.int32)
    scratch[nodes] = stamps
    once: HostArray = nodes[scratch[nodes] == stamps]
    return once


def edges_of(rows: Csr, nodes: HostArray) -> Iterator[tuple[HostArray, HostArray, HostArray]]:
    """Pieces of `nodes`, each with its degrees and all its neighbours end to end."""
    starts = rows.indptr[nodes]
    degrees = rows.indptr[nodes + 1] - starts
    ends = np.cumsum(degrees, dtype=np.int64)
    first = 0
    while first < len(nodes):
        done = ends[first] - degrees[first]
        piece = slice(first, int(np.searchsorted(ends, done + EDGES_PER_PIECE)) + 1)
        shifts = np.repeat(starts[piece] - (ends[piece] - degrees[piece]), degrees[piece])
        entries = shifts + np.arange(done, done + len(shifts))
        yield nodes[piece], degrees[piece], rows.indices[entries]
        first = piece.stop
