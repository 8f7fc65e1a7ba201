"""What the engines of betweenness share."""

from typing import NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.graphs.csr import Csr

# Only ratios of path counts matter, so one path counts for this little. That leaves room for
# 2^2013 of them, which is more than cross a 1000 x 1000 grid, and for 2^31 over it.
ONE_PATH = 2.0**-990


class Counting(NamedTuple):
    weighted: bool
    endpoints: bool  # a path also counts for its two ends
    n_edges: int | None  # given if edges are to be scored, and not nodes


def edge_numbers(rows: Csr, symmetric: bool) -> Array:
    """For each entry, its edge's place in `Adjacency.edges_once`."""
    xp = arrays.namespace(rows.indices)
    if not symmetric:
        return xp.arange(rows.n_entries, dtype=rows.indptr.dtype)
    owners, others = rows.edge_rows(), rows.indices
    keys = xp.minimum(owners, others).astype(np.int64) * rows.n_nodes + xp.maximum(owners, others)
    return xp.searchsorted(keys[owners <= others], keys).astype(rows.indptr.dtype)


def weight_vanishes() -> InputError:
    return InputError(
        "some weight is so small that adding it to a distance changes nothing, so it acts as zero, "
        "and betweenness cannot count the shortest paths; raise the smallest weights to at least "
        "1e-15 of the longest distance"
    )
