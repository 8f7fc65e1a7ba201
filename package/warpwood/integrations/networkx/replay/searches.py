"""The compiled searches, from nodes to nodes.

A weighted search runs on the weights as last read, and then checks the edges that it scanned,
since no others can have steered it. So it sees an edit in place, and still pays only for the part
of the graph that it visits.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.integrations.networkx.compat import RELEASE
from warpwood.integrations.networkx.conversion import Conversion
from warpwood.integrations.networkx.edges import Edges
from warpwood.integrations.networkx.weights import NUMBER_TYPES, Weights
from warpwood.runtime.loading import load

_Result = TypeVar("_Result")
_NO_NODE = -1


class Settled(NamedTuple):
    """All that Dijkstra's search reached, in order of distance. The sources come first."""

    nodes: list[Any]
    lengths: list[Any]
    parents: HostArray
    discovered: HostArray  # the positions in the order in which they were first seen


@cache
def _kernels() -> Any:
    return load(f"{__package__}._numba")


class Replay:
    """Searches of one conversion, in memory that passes from each to the next."""

    def __init__(self, conversion: Conversion) -> None:
        self._conversion, self._kernels = conversion, _kernels()
        self._n_nodes = len(conversion.nodes.labels)
        self._spare: list[tuple[HostArray, HostArray]] = conversion.cached("spaces", list)
        try:
            self._ints, self._lengths = self._spare.pop()
        except IndexError:
            self._ints, self._lengths = self._kernels.new_space(self._n_nodes)

    def __enter__(self) -> "Replay":
        return self

    def __exit__(self, *error: object) -> None:
        self._spare.append((self._ints, self._lengths))

    def breadth_first(
        self, sources: Sequence[Any], limit: float | None, reverse: bool, most: float = math.inf
    ) -> HostArray:
        """Positions, parents and depths of the first `most` nodes, the distinct sources first."""
        edges, n_nodes = self._conversion.adjacency(reverse=reverse), self._n_nodes
        # NetworkX goes on while `depth < limit`.
        levels = n_nodes if limit is None or limit >= n_nodes else limit > 0 and math.ceil(limit)
        options = self._positions(sources), int(levels), min(most, n_nodes), self._ints
        tree: HostArray = self._kernels.breadth_first(edges.indptr, edges.indices, *options)
        return tree

    def meet_breadth_first(self, source: Any, target: Any) -> list[Any] | None:
        conversion = self._conversion
        out, back = conversion.adjacency(), conversion.adjacency(reverse=True)
        ends = conversion.position(source), conversion.position(target)
        meeting = self._kernels.meet_breadth_first(
            (out.indptr, back.indptr), (out.indices, back.indices), *ends, self._ints
        )
        return None if meeting == _NO_NODE else self._through(meeting, source, target)

    def settle_all(
        self, sources: Sequence[Any], cutoff: float | None, weight: Hashable, reverse: bool = False
    ) -> Settled:
        kernels, n_sources = self._kernels, len(sources)
        count, weights = self._dijkstra(sources, _NO_NODE, cutoff, weight, reverse)
        ints = self._ints[0]
        found = ints[kernels.SETTLED, n_sources:count]
        lengths = weights.typed(self._lengths[0].take(found), ints[kernels.KINDS].take(found))
        return Settled(
            [*sources, *self._conversion.named(found)],
            [0] * n_sources + lengths,
            ints[kernels.PARENTS].take(found),
            ints[kernels.FOUND, n_sources:count].copy(),
        )

    def route(
        self, sources: Sequence[Any], target: Any, cutoff: float | None, weight: Hashable
    ) -> tuple[Any, list[Any]] | None:
        """The length and the path to a node that is not a source, if there is one."""
        kernels, conversion = self._kernels, self._conversion
        end = conversion.position(target)
        count, _ = self._dijkstra(sources, end, cutoff, weight, reverse=False)
        if self._ints[0, kernels.SETTLED, count - 1] != end:
            return None
        path = conversion.named(kernels.way_back(self._ints, 0, end))[::-1]
        path[0] = sources[sources.index(path[0])]
        if RELEASE >= (3, 6):
            path[-1] = target
        return NUMBER_TYPES[self._ints[0, kernels.KINDS, end]](self._lengths[0, end]), path

    def meet_dijkstra(self, source: Any, target: Any, weight: Hashable) -> tuple[Any, Any] | None:
        ends = self._conversion.position(source), self._conversion.position(target)

        def search(*edges: Any) -> tuple[Any, list[int]]:
            options = RELEASE < (3, 6), self._ints, self._lengths
            found = self._kernels.meet_dijkstra(edges, *ends, *options)
            return found[:3], found[3:]

        (meeting, length, kind), _ = self._with_weights(search, weight, (False, True))
        if meeting == _NO_NODE:
            return None
        path = self._through(meeting, source, target)
        if RELEASE < (3, 6):
            path[0] = source
        return NUMBER_TYPES[kind](length), path

    def _dijkstra(
        self,
        sources: Sequence[Any],
        target: int,
        cutoff: float | None,
        weight: Hashable,
        reverse: bool,
    ) -> tuple[int, Weights]:
        options = self._positions(sources), target, math.inf if cutoff is None else float(cutoff)

        def search(edges: Any) -> tuple[int, list[int]]:
            count = self._kernels.dijkstra(edges, *options, self._ints, self._lengths)
            return count, [count - int(self._ints[0, self._kernels.SETTLED, count - 1] == target)]

        return self._with_weights(search, weight, (reverse,))

    def _with_weights(
        self,
        search: Callable[..., tuple[_Result, list[int]]],
        weight: Hashable,
        reversals: tuple[bool, ...],
    ) -> tuple[_Result, Weights]:
        """Run `search`, which also gives each side's count of scanned nodes, on today's weights."""
        sides = [self._conversion.adjacency(reverse=reverse) for reverse in reversals]
        readings = [side.last_weights(weight) for side in sides]
        with suppress(NotImplementedError):  # the weight at fault may have been mended since
            result, counts = search(*map(Edges.with_lengths, sides, readings))
            for number, side in enumerate(sides):
                scanned = self._kernels.scanned_edges(
                    side.first_edges, self._ints, number, counts[number]
                )
                if not side.unchanged(readings[number], weight, scanned):
                    break
            else:
                return result, readings[0]
        began = perf_counter()
        try:
            readings = [side.weights(weight) for side in sides]
            edges = list(map(Edges.with_lengths, sides, readings))
        finally:
            self._conversion.owe(perf_counter() - began)
        return search(*edges)[0], readings[0]

    def _positions(self, nodes: Sequence[Any]) -> HostArray:
        return np.array(list(map(self._conversion.position, nodes)), dtype=np.int64)

    def _through(self, meeting: int, source: Any, target: Any) -> list[Any]:
        """The path of a two-sided search. As in NetworkX, its ends are the caller's objects."""
        first, second = (
            self._conversion.named(self._kernels.way_back(self._ints, side, meeting))
            for side in (0, 1)
        )
        path = first[::-1] + second[1:]
        if len(first) > 1:
            path[0] = source
        if len(second) > 1:
            path[-1] = target
        return path
