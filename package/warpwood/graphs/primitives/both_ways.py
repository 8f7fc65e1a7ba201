"""A directed graph's edges, listed at both their ends."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.csr import Csr, offset_dtype, owners_of, running_totals


def both_ways(outgoing: Csr, incoming: Csr, *values: tuple[Array, Array]) -> list[Array]:
    """Offsets and neighbours of rows that hold each node's successors, then its predecessors.

    A node that is both is listed twice. Each pair of `values`, by entry, is laid out alike.
    """
    xp, n_entries = arrays.namespace(outgoing.indptr), 2 * outgoing.n_entries
    halves = running_totals(xp.stack([outgoing.degrees(), incoming.degrees()], axis=1).ravel())
    is_incoming = (owners_of(halves, n_entries).astype(np.uint8) & 1).astype(bool)
    rows = [halves[::2].astype(offset_dtype(n_entries))]
    for forwards, backwards in ((outgoing.indices, incoming.indices), *values):
        rows.append(xp.empty(n_entries, dtype=forwards.dtype))
        rows[-1][~is_incoming], rows[-1][is_incoming] = forwards, backwards
    return list(map(arrays.frozen, rows))
