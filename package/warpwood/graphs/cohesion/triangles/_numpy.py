"""Triangles by sparse products, a block of rows at a time."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.cohesion.triangles import Advance, upward
from warpwood.graphs.csr import Csr, running_totals

PATHS_PER_BLOCK = 1 << 22


def count(edges: Csr, advance: Advance) -> HostArray:
    return weigh(replace(edges, weights=np.ones(edges.n_entries)), advance).astype(np.int64)


def weigh(edges: Csr, advance: Advance) -> HostArray:
    """A triangle at u is a step to v, a step upward to w, and an edge from u to w."""
    edges = edges.filtered(edges.edge_rows() != edges.indices)
    up = upward(edges)
    matrix, up_matrix = edges.to_scipy(edges.weights), up.to_scipy(up.weights)
    blocks = running_totals(up.degrees()[edges.indices])[edges.indptr[:-1]] // PATHS_PER_BLOCK
    sums = np.zeros(edges.n_nodes)
    for start, stop in pairwise([*np.unique(blocks, return_index=True)[1], edges.n_nodes]):
        rows = matrix[start:stop]
        sums[start:stop] = (rows @ up_matrix).multiply(rows).sum(axis=1)
        advance(stop - start)
    return sums
