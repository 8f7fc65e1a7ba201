"""The graph that communities are sought in: symmetric, and with integer weights.

Integers add up to the same sum in any order, so every engine sees the same numbers.
"""

from typing import NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array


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
