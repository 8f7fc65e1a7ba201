"""The graph that communities are sought in: symmetric, and with integer weights.

Integers add up to the same sum in any order, so every engine sees the same numbers.
"""

from collections.abc import Callable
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
    sides = [graph.successors(device=device)]
    if not graph.symmetric:
        sides.append(graph.predecessors(device=device))
    edges, xp = sides[0], arrays.namespace(sides[0].indptr)
    dtype: Any = offset_dtype(2 * graph.n_entries)
    weights = []
    if weighted and graph.n_entries:
        dtype, to_integers = np.int64, _fixed_point(edges.weights)
        weights = [to_integers(side.weights) for side in sides]
        sums = [_row_sums(*pair) for pair in zip(sides, weights, strict=True)]
    else:
        sums = [side.degrees() for side in sides]

    if graph.symmetric:
        loops = xp.flatnonzero(edges.edge_rows() == edges.indices)
        sums[0][edges.indices[loops]] += weights[0][loops] if weights else 1  # their second ends
        indptr, indices = edges.indptr, edges.indices
    else:
        pairs = [(weights[0], weights[1])] if weights else []
        indptr, indices, *weights = both_ways(edges, sides[1], *pairs)
    strengths = xp.stack(sums, axis=1).astype(dtype, copy=False)
    return new_level(indptr, indices, weights[0] if weights else xp.zeros(0), strengths)


def _fixed_point(weights: Array) -> Callable[[Array], Array]:
    """Scales weights so that these add up to about 2^TOTAL_BITS. One above zero stays so."""
    largest = float(weights.max()) or 1.0

    def scaled(values: Array, bits: int) -> Array:
        integers = (values / largest * 2.0**bits).astype(np.int64)
        return arrays.namespace(values).maximum(integers, values > 0, out=integers)

    # A sum of floats would differ between engines, so even the scale comes from one of integers.
    safe_bits = TOTAL_BITS - len(weights).bit_length()
    upper_bound = int(scaled(weights, safe_bits).sum()) + len(weights)
    return lambda values: scaled(values, safe_bits + TOTAL_BITS - upper_bound.bit_length())


def _row_sums(edges: Csr, weights: Array) -> Array:
    ends = running_totals(weights)[edges.indptr]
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
