"""Keep each edge at one end, with array operations on the host or the GPU."""

import numpy as np

from warpwood import arrays
from warpwood.graphs.csr import Csr


def upward(edges: Csr) -> Csr:
    """The edges to a node of higher degree, or of the same degree and a later position."""
    xp = arrays.namespace(edges.indptr)
    heights = edges.degrees().astype(np.int64) << 32 | xp.arange(edges.n_nodes)
    return edges.filtered(heights[edges.indices] > heights[edges.edge_rows()])
