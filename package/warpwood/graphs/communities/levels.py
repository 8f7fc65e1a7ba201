"""The graph that communities are sought in: symmetric, and with integer weights.

Integers add up to the same sum in any order, so every engine sees the same numbers.
"""

from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.communities import _cuda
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
        return np.ones(len(entries), dtype=self.weights.dtype)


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
    # Not the graph's own transpose, which it would keep.
    sides, loop_ends = ([edges], 2) if graph.symmetric else ([edges, edges.transposed()], 1)
    strengths = (_cuda.strengths if device else _strengths)(sides, loop_ends, dtype)
    rows = [edges.indptr, edges.indices, integers]
    if not graph.symmetric:  # last, so that nothing adds to its peak of memory
        pairs = [] if integers is None else [(integers, sides[1].weights)]
        rows = both_ways(edges, sides[1], *pairs)
    return new_level(rows[0], rows[1], xp.zeros(0) if integers is None else rows[2], strengths)


def _fixed_point(weights: Array) -> Array:
    """The weights as integers that add up to about 2^TOTAL_BITS. One above zero stays so."""
    largest = float(weights.max()) or 1.0

    def scaled(bits: int) -> Array:
        if arrays.on_device(weights):
            return _cuda.scaled(weights, largest, 2.0**bits)
        integers = (weights / largest * 2.0**bits).astype(np.int64)
        return np.maximum(integers, weights > 0, out=integers)

    # A sum of floats would differ between engines, so even the scale comes from one of integers.
    safe_bits = TOTAL_BITS - len(weights).bit_length()
    upper_bound = int(scaled(safe_bits).sum(dtype=np.int64)) + len(weights)
    return scaled(safe_bits + TOTAL_BITS - upper_bound.bit_length())


def _strengths(sides: list[Csr], loop_ends: int, dtype: type) -> Array:
    """The sum of each row, with a column for each side. A self-loop counts `loop_ends` times."""
    sums: Array = np.empty((sides[0].n_nodes, len(sides)), dtype=dtype)
    for side, rows in enumerate(sides):
        weights = rows.weights
        sums[:, side] = np.diff(
            rows.indptr if weights is None else running_totals(weights)[rows.indptr]
        )
        if loop_ends == 2:
            loops = np.flatnonzero(rows.edge_rows() == rows.indices)
            sums[rows.indices[loops], side] += 1 if weights is None else weights[loops]
    return sums


def total_weight(level: Level) -> int:
    """A directed graph's total weight, or twice an undirected graph's."""
    return int(level.strengths.sum(dtype=np.int64)) // int(level.strengths.shape[1])


def modularity_of_nodes(level: Level, resolution: float) -> float:
    """The modularity of the partition whose groups are a contracted level's nodes."""
    total, n_sides = total_weight(level), int(level.strengths.shape[1])
    if total == 0:
        return 0.0
    between = int(level.weights.sum(dtype=np.int64)) // n_sides
    shares = arrays.to_host(level.strengths).astype(np.float64) / float(total)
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
