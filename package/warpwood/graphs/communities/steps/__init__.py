"""The steps that each engine takes for Leiden, Louvain and modularity.

In a sweep the nodes take numbered turns. All those of one turn choose from the same frozen state,
and then move together, so the outcome does not depend on the order in which an engine works.

- A node chooses the highest scoring of its own group, taken without itself, and the groups that
  it has weight to. A tie goes to its own, and else to the lowest number. If even that score is
  negative and the group with the node's own number is empty, it chooses to be alone there.
- When refining, each node starts alone in the group with its own number. It chooses only if it is
  still alone, and sees no edge that crosses a wall. It stays put if the node that it chose to
  join chose to leave in the same turn, except that of two that chose each other the later
  one moves. Every group is therefore connected.
"""

from typing import Any, Protocol

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.device import Operation
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.communities.levels import Level, Partition
from warpwood.graphs.communities.steps import _cuda
from warpwood.graphs.csr import Csr, offset_dtype, running_totals
from warpwood.graphs.primitives.both_ways import both_ways
from warpwood.runtime.costs import Cost

TOTAL_BITS = 60  # of the sum of the weights, which may then be counted at both ends of each edge


class Engines(Protocol):
    def sweep(self, level: Level, partition: Partition, turns: Array) -> Array:
        """Move nodes in their uint8 `turns`, which count from 1; 0 is none.

        Unless refining, a node that moves wakes itself and its neighbours outside its new group.
        Returns for each node the number of the turn after the one that last woke it, or else 0.
        """

    def totals(self, strengths: Array, groups: Array, n_groups: int) -> Array:
        """The sums of the rows of `strengths`, by group."""

    def edges_between(self, level: Level, groups: Array, n_groups: int) -> tuple[Array, ...]:
        """The offsets, neighbours and weights of the graph of groups, with no self-loops."""


OPERATION: Operation[Engines] = Operation(
    __name__,
    small=10_000,
    cost=Cost(cpu_ns=12, gpu_ns=0.4, launches=5000, waits=400, modules=20),
    checks=["leiden", "louvain", "modularity"],
)


def contracted(engines: Engines, level: Level, groups: Array, n_groups: int) -> Level:
    """The level with a node for each group. No number below `n_groups` may be unused."""
    indptr, indices, weights = engines.edges_between(level, groups, n_groups)
    return _new_level(indptr, indices, weights, engines.totals(level.strengths, groups, n_groups))


def first_level(graph: Adjacency, weighted: bool, *, device: bool) -> Level:
    """The level whose nodes are the graph's own."""
    edges = graph.successors(device=device)
    xp = arrays.namespace(edges.indptr)
    integers = _fixed_point(edges.weights) if weighted and graph.n_entries else None
    dtype: Any = offset_dtype(2 * graph.n_entries) if integers is None else np.int64
    edges = Csr(edges.indptr, edges.indices, integers)
    # Not the graph's own transpose, which it would keep.
    sides, loop_ends = ([edges], 2) if graph.symmetric else ([edges, edges.transposed()], 1)
    strengths = (_cuda.node_strengths if device else _strengths)(sides, loop_ends, dtype)
    rows = [edges.indptr, edges.indices, integers]
    if not graph.symmetric:  # last, so that nothing adds to its peak of memory
        pairs = [] if integers is None else [(integers, sides[1].weights)]
        rows = both_ways(edges, sides[1], *pairs)
    return _new_level(rows[0], rows[1], xp.zeros(0) if integers is None else rows[2], strengths)


def _fixed_point(weights: Array) -> Array:
    """The weights as integers that add up to about 2^TOTAL_BITS. One above zero stays so."""
    largest = float(weights.max()) or 1.0

    def scaled(bits: int) -> Array:
        if arrays.on_device(weights):
            return _cuda.scale_weights(weights, largest, 2.0**bits)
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


def _new_level(indptr: Array, indices: Array, weights: Array, strengths: Array) -> Level:
    """All are made read-only, as a graph's own arrays are, so that Numba compiles once."""
    indptr, weights = (array.astype(strengths.dtype, copy=False) for array in (indptr, weights))
    return Level(*map(arrays.frozen, (indptr, indices, weights, strengths)))
