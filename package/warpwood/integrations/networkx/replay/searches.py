"""The compiled searches, from nodes to nodes.

A search runs on the edges and weights as last read, and then checks those of the nodes that it
scanned, since no others can have steered it. So it sees every edit, and still pays only for the
part of the graph that it visits.
"""

import math
from array import array
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.integrations.networkx import budget
from warpwood.integrations.networkx.compat import RELEASE
from warpwood.integrations.networkx.conversion import Conversion
from warpwood.integrations.networkx.edges import Edges
from warpwood.integrations.networkx.watching import kernels
from warpwood.integrations.networkx.weights import NUMBER_TYPES, Weights
from warpwood.runtime.loading import load

_Result = TypeVar("_Result")
_Scanned = list[HostArray]  # the nodes whose rows each side of a search has read
Detour = tuple[Any, list[Any]]  # a length and a path
_NO_NODE = -1
_NO_LENGTHS = np.empty(0), np.empty(0, np.uint8)


class Settled(NamedTuple):
    """All that Dijkstra's search reached, in order of distance. The sources come first."""

    nodes: list[Any]
    lengths: list[Any]
    parents: HostArray
    discovered: HostArray  # the positions in the order in which they were first seen


class Replay:
    """Searches of one conversion, in memory that passes from each to the next."""

    def __init__(self, conversion: Conversion) -> None:
        self._conversion, self._kernels = conversion, kernels()
        self._n_nodes = len(conversion.nodes.labels)
        self._spare: list[tuple[HostArray, HostArray]] = conversion.cached("scratch", list)
        try:
            self._ints, self._lengths = self._spare.pop()
        except IndexError:
            self._ints, self._lengths = self._kernels.new_scratch(self._n_nodes)

    def __enter__(self) -> "Replay":
        return self

    def close(self, *error: object) -> None:
        self._spare.append((self._ints, self._lengths))

    __exit__ = close

    def breadth_first(
        self, sources: Sequence[Any], limit: float | None, reverse: bool
    ) -> HostArray:
        """Positions, parents and depths of the nodes reached, the distinct sources first."""

        def search(edges: Edges) -> tuple[HostArray, _Scanned]:
            tree = self.tree_of(edges, sources, limit)
            return tree, [tree[0, : tree[2].searchsorted(np.int32(self.levels(limit)))]]

        return self._checked(search, None, (reverse,))

    def tree_of(
        self, edges: Edges, sources: Sequence[Any], limit: float | None, most: float = math.inf
    ) -> HostArray:
        """The same for the first `most` nodes, unchecked."""
        options = self._positions(sources), self.levels(limit), min(most, self._n_nodes), self._ints
        tree: HostArray = self._kernels.breadth_first(edges.indptr, edges.indices, *options)
        return tree

    def levels(self, limit: float | None) -> int:
        """NetworkX goes on while `depth < limit`."""
        if limit is None or limit >= self._n_nodes:
            return self._n_nodes
        return math.ceil(limit) if limit > 0 else 0

    def meet_breadth_first(self, source: Any, target: Any) -> list[Any] | None:
        ends = self._conversion.position(source), self._conversion.position(target)

        def search(out: Edges, back: Edges) -> tuple[int, _Scanned]:
            meeting, *counts = self._kernels.meet_breadth_first(
                (out.indptr, back.indptr), (out.indices, back.indices), *ends, self._ints
            )
            return meeting, self._listed(self._kernels.FOUND, counts)

        meeting = self._checked(search, None, (False, True))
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

    def meet_dijkstra(self, source: Any, target: Any, weight: Hashable) -> Detour | None:
        copies_paths = RELEASE < (3, 6)  # and so keeps the best one as it was first found
        ends = self._conversion.position(source), self._conversion.position(target)

        def search(*sides: Edges) -> tuple[Any, _Scanned]:
            edges = tuple(side.with_lengths(side.last_weights(weight)) for side in sides)
            found = self._kernels.meet_dijkstra(
                edges, *ends, copies_paths, self._ints, self._lengths
            )
            return found[:3], self._listed(self._kernels.SETTLED, found[3:])

        meeting, length, kind = self._checked(search, weight, (False, True))
        if meeting == _NO_NODE:
            return None
        path = self._through(meeting, source, target)
        if copies_paths:
            path[0] = source
        return NUMBER_TYPES[kind](length), path

    def detours(
        self, nodes: list[Any], tried: Sequence[Collection[Any]], target: Any, weight: Hashable
    ) -> list[Detour | None]:
        """From each of the last `nodes`, avoiding those before it and the steps it has `tried`."""
        position = self._conversion.nodes.position.__getitem__
        request = [position(target), len(nodes), *map(position, nodes), *map(len, tried)]
        request += map(position, chain.from_iterable(tried))
        table = np.empty((len(tried), 5))
        options = np.asarray(array("q", request)), self._ints, self._lengths, table

        def search(out: Edges, back: Edges) -> tuple[HostArray, _Scanned]:
            edges = _with_lengths(out, weight), _with_lengths(back, weight)
            steps, *counts = _detours_kernel()(edges, *options)
            return steps, self._listed(self._kernels.ALL_SCANNED, counts)

        steps = self._conversion.named(self._checked(search, weight, (False, True)))
        found: list[Detour | None] = []
        rows = zip(nodes[-len(tried) :], table.tolist(), strict=True)
        for node, (length, kind, start, meeting, stop) in rows:
            path = steps[int(start) : int(stop)]
            # As in NetworkX, the ends are the caller's objects unless the sides met there.
            if path and (meeting > start or weight is not None):
                path[0] = node
            if meeting < stop - 1:
                path[-1] = target
            found.append((NUMBER_TYPES[int(kind)](length), path) if path else None)
        return found

    def arrays(self, weight: Hashable) -> list[object]:
        """What the two-sided searches read. Those that replace them after an edit are unequal."""
        sides = [self._conversion.adjacency(reverse=reverse) for reverse in (False, True)]
        return [*sides, *(side.last_weights(weight) for side in sides)]

    def holds(self, weight: Hashable) -> bool:
        """Whether all of those are current."""
        return all(side.holds(None, weight) for side in self._conversion.sides.values())

    def _dijkstra(
        self,
        sources: Sequence[Any],
        target: int,
        cutoff: float | None,
        weight: Hashable,
        reverse: bool,
    ) -> tuple[int, Weights]:
        options = self._positions(sources), target, math.inf if cutoff is None else float(cutoff)

        def search(side: Edges) -> tuple[tuple[int, Weights], _Scanned]:
            weights = side.last_weights(weight)
            edges = side.with_lengths(weights)
            count = self._kernels.dijkstra(edges, *options, self._ints, self._lengths)
            return (count, weights), self._listed(self._kernels.SETTLED, [count])

        return self._checked(search, weight, (reverse,))

    def _checked(
        self,
        search: Callable[..., tuple[_Result, _Scanned]],
        weight: Hashable | None,
        reversals: tuple[bool, ...],
    ) -> _Result:
        """Run `search` on each direction's edges, and again if any that it read has changed."""
        conversion = self._conversion
        with suppress(NotImplementedError):  # what is at fault may have been mended since
            sides = [conversion.searchable(reverse=reverse) for reverse in reversals]
            result, scanned = search(*sides)
            for side, nodes in zip(sides, scanned, strict=True):
                if not side.holds(nodes, weight):
                    break
            else:
                return result
        budget.charge(conversion.source, budget.CONVERSION_PASSES)
        conversion.update()
        sides = [conversion.searchable(reverse=reverse) for reverse in reversals]
        for side in sides:
            side.weights(weight)
        return search(*sides)[0]

    def _listed(self, row: int, counts: Sequence[int]) -> _Scanned:
        return [self._ints[side, row, :count] for side, count in enumerate(counts)]

    def _positions(self, nodes: Sequence[Any]) -> HostArray:
        return np.array(list(map(self._conversion.nodes.position.__getitem__, nodes)), np.int64)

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


@cache
def _detours_kernel() -> Any:
    return load(f"{__package__}._numba_simple_paths").detours


def _with_lengths(edges: Edges, weight: Hashable) -> tuple[HostArray, ...]:
    if weight is None:
        return edges.indptr, edges.indices, *_NO_LENGTHS
    return edges.with_lengths(edges.last_weights(weight))
