"""The graph that communities are sought in: symmetric, and with integer weights.

Integers add up to the same sum in any order, so every engine sees the same numbers.
"""

from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr, offset_dtype, running_totals
from warpwood.graphs.primitives.both_ways import both_ways

TOTAL_BITS = 60  # of the sum of the weights, which may then be counted at both ends of each edge


class Level(NamedTuple):
    """The graph itself, or one whose nodes are groups of another level's nodes.

    A row is in no order, and may repeat a neighbour. Self-loops count only through `strengths`.
    All but `indices` have one dtype: int32 if the graph has no weights and that is enough.
    """

    indptr: Array
    indices: Array
    weights: Array  # empty if all are 1
    strengths: Array  # for each node, its weight out and its weight in; one column if undirected

    @property
    def n_nodes(self) -> int:
        return len(self.strengths)

    def weights_at(self, entries: Array) -> Array:
        if len(self.weights):
            return self.weights[entries]
        return arrays.namespace(entries).ones(len(entries), dtype=self.weights.dtype)


def new_level(indptr: Array, indices: Array, weights: Array, strengths: Array) -> Level:
    """All are made read-only, as a graph's own arrays are, so that Numba compiles once."""
    indptr, weights = (array.astype(strengths.dtype, copy=False) for array in (indptr, weights))
    return Level(*map(arrays.frozen, (indptr, indices, weights, strengths)))


def first_level(graph: Adjacency, weighted: bool, *, device: bool) -> Level:
    edges = graph.successors(device=device)
    xp = arrays.namespace(edges.indptr)
    integers = _fixed_point(edges.weights) if weighted and graph.n_entries else None
    dtype: Any = offset_dtype(2 * graph.n_entries) if integers is None else np.int64
    edges = Csr(edges.indptr, edges.indices, integers)
    sums = [_row_sums(edges)]

    if graph.symmetric:
        loops = xp.flatnonzero(edges.edge_rows() == edges.indices)
        sums[0][edges.indices[loops]] += 1 if integers is None else integers[loops]  # second ends
        indptr, indices, weights = (
            edges.indptr,
            edges.indices,
            [] if integers is None else [integers],
        )
    else:
        incoming = edges.transposed()  # not the graph's own, which it would keep
        sums.append(_row_sums(incoming))
        pairs = [] if integers is None else [(integers, incoming.weights)]
        indptr, indices, *weights = both_ways(edges, incoming, *pairs)
    strengths = xp.stack(sums, axis=1).astype(dtype, copy=False)
    return new_level(indptr, indices, weights[0] if weights else xp.zeros(0), strengths)


def _fixed_point(weights: Array) -> Array:
    """The weights as integers that add up to about 2^TOTAL_BITS. One above zero stays so."""
    largest = float(weights.max()) or 1.0

    def scaled(bits: int) -> Array:
        integers = (weights / largest * 2.0**bits).astype(np.int64)
        return arrays.namespace(weights).maximum(integers, weights > 0, out=integers)

    # A sum of floats would differ between engines, so even the scale comes from one of integers.
    safe_bits = TOTAL_BITS - len(weights).bit_length()
    upper_bound = int(scaled(safe_bits).sum()) + len(weights)
    return scaled(safe_bits + TOTAL_BITS - upper_bound.bit_length())


def _row_sums(edges: Csr) -> Array:
    if edges.weights is None:
        return edges.degrees()
    ends = running_totals(edges.weights)[edges.indptr]
    return ends[1:] - ends[:-1]


def total_weight(level: Level) -> int:
    """A directed graph's total weight, or twice an undirected graph's."""
    return int(level.strengths[:, 0].sum(dtype=np.int64))


def modularity_of_nodes(level: Level, resolution: float) -> float:
    """The modularity of the partition whose groups are a contracted level's nodes."""
    total, n_sides = total_weight(level), int(level.strengths.shape[1])
    if total == 0:
        return 0.0
    between = int(level.weights.sum(dtype=np.int64)) // n_sides
    shares = level.strengths.astype(np.float64) / float(total)
    return (total - between) / total - resolution * float((shares[:, 0] * shares[:, -1]).sum())


class Partition(NamedTuple):
    """A level's nodes in groups, as a sweep changes them.

    A node scores each group by the weight between them, less `scale` times the sum of two
    products: the node's strength out by the group's in, and the node's in by the group's out.
    """

    groups: Array  # int32, below the number of nodes
    totals: Array  # the strengths of each group
    scale: float
    walls: Array  # when refining, the community that each node must stay within; else empty
