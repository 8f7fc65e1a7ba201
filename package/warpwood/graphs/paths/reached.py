"""The distances that one search found. A search that stays near its source lists only its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.graphs.adjacency import Adjacency

NO_TARGET = -1


NODES_PER_LISTED_NODE = 16  # a search that reaches more gives every node's distance


_Scratch = TypeVar("_Scratch")


@dataclass(frozen=True, eq=False)
class Reached:
    """Distances are int32 levels, -1 where unreached, or float64 lengths, infinite there."""

    n_nodes: int
    values: Array  # of every node, or of `nodes`
    nodes: HostArray | None = None  # ascending

    @property
    def unreached(self) -> float:
        return -1 if self.values.dtype == np.int32 else np.inf

    @cached_property
    def everywhere(self) -> Array:
        if self.nodes is None:
            return self.values
        distances = np.full(self.n_nodes, self.unreached, dtype=self.values.dtype)
        distances[self.nodes] = self.values
        return distances

    def placed(self, *, device: bool) -> "Reached":
        if arrays.on_device(self.values) == device:
            return self
        return Reached(self.n_nodes, arrays.placed(self.everywhere, device=device))

    def as_lengths(self) -> "Reached":
        lengths = self.values.astype(np.float64)
        lengths = arrays.namespace(lengths).where(lengths < 0, np.inf, lengths)
        return Reached(self.n_nodes, lengths, self.nodes)

    def at(self, nodes: Any) -> Array:
        """The distance of one node, or of an array of them."""
        if self.nodes is None:
            return self.values[nodes]
        ranks = self.nodes[:-1].searchsorted(np.asarray(nodes, dtype=self.nodes.dtype))
        return np.where(self.nodes[ranks] == nodes, self.values[ranks], self.unreached)

    def listed(self) -> tuple[HostArray, HostArray]:
        """The reached nodes and their distances, on the host."""
        if self.nodes is not None:
            return self.nodes, self.values
        values = arrays.to_host(self.values)
        nodes = np.flatnonzero(values != self.unreached)
        return nodes, values[nodes]


@contextmanager
def borrowed(graph: Adjacency, new_scratch: Callable[[int], _Scratch]) -> Iterator[_Scratch]:
    """Memory for a search, which the graph keeps so that the next need not clear its own.

    The borrower leaves it clean. After an exception it is dropped.
    """
    spare: list[_Scratch] = graph.kept(new_scratch, list)
    try:
        scratch = spare.pop()
    except IndexError:
        scratch = new_scratch(graph.n_nodes)
    yield scratch
    spare.append(scratch)
