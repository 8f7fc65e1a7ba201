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
    in_side = (owners_of(halves, n_entries).astype(np.uint8) & 1).astype(bool)
    rows = [halves[::2].astype(offset_dtype(n_entries))]
    del halves
    for pair in ((outgoing.indices, incoming.indices), *values):
        rows.append(xp.empty(n_entries, dtype=pair[0].dtype))
        for side in pair:
            in_side ^= True  # the mask changes sides in place, to spare the memory of a second
            rows[-1][in_side] = side
    return list(map(arrays.frozen, rows))
