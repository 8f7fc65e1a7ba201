"""The distances that one search found, as an engine gives them and as a user reads them.

A search that stays near its source lists only the nodes that it reached.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from warpwood import scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.labels import Labels, UnknownNodeError
from warpwood.graphs.paths.reached import Reached
from warpwood.graphs.results.node_scores import highest
from warpwood.graphs.results.node_values import NodeValues
from warpwood.graphs.results.tables import ROWS_SHOWN, Preview
from warpwood.support.wording import counted

LONG_ROW = 32  # from here on, a few NumPy calls are quicker than a loop


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult(NodeValues):
    """What `bfs` and `shortest_paths` both return: distances by label, and paths from them."""

    engine: Engine
    _reached: Reached
    _sources: HostArray
    _labels: Labels
    _adjacency: Adjacency
    _reverse: bool

    _COLUMN = "distance"

    @property
    def distances(self) -> Array:
        """The distances by position in `labels`, on the host or the GPU as the graph is."""
        return self._reached.everywhere

    @property
    def _values(self) -> Array:
        return self.distances

    def _is_listed(self, values: Array) -> Array:
        return values != self._reached.unreached

    def _listed(self) -> tuple[HostArray, HostArray]:
        return self._reached.listed()

    def __getitem__(self, label: Hashable) -> Any:
        distance = self._reached.at(self._labels.position(label, "label")).item()
        if not self._is_listed(distance):
            raise UnknownNodeError(f"{label!r} was not reached, so it has no distance")
        return distance

    def __len__(self) -> int:
        return int(self._is_listed(self._reached.values).sum())

    def nearest(self, k: int = 10) -> list[tuple[Any, Any]]:
        """List the reached nodes that are nearest, from the sources on.

        Parameters
        ----------
        k : int
            How many to list.

        Returns
        -------
        list of (label, distance)
            Nearest first, with ties in order of position.

        Examples
        --------
        >>> ww.bfs(ww.generators.grid(1, 5), 3).nearest(3)
        [(3, 0), (2, 1), (4, 1)]
        """
        reached, distances = self._listed()
        best = highest(-distances, scalars.integer(k, "k"))
        return list(zip(self._labels.at(reached[best]), distances[best].tolist(), strict=True))

    def path_to(self, label: Hashable) -> list[Any] | None:
        """Follow a shortest path from a source. Every engine gives the same one.

        Parameters
        ----------
        label : hashable
            The node at which the path ends.

        Returns
        -------
        list or None
            The labels along the path, or None if the node was not reached.

        Examples
        --------
        >>> ww.bfs(ww.generators.grid(2, 2), 0).path_to(3)
        [0, 1, 3]
        """
        end = self._labels.position(label, "label")
        if not self._is_listed(self._on_host.at(end)):
            return None
        return self._labels.at(np.array(self._trace(end)))

    def _trace(self, end: int) -> list[int]:
        """Search back from `end`, depth first, over edges that lie on shortest paths.

        Only edges of no length can lead in a circle, so without them there is no turning back.
        """
        before = self._predecessor_finder()
        path, untried, met = [end], [iter(before(end))], {end}
        while path[-1] not in self._source_set:
            node = next((node for node in untried[-1] if node not in met), None)
            if node is None:
                del path[-1], untried[-1]
            else:
                met.add(node)
                path.append(node)
                untried.append(iter(before(node)))
        return path[::-1]

    def _predecessor_finder(self) -> Callable[[int], list[int]]:
        """A function that lists, ascending, the nodes just before a node on its shortest paths."""
        incoming, reached = self._adjacency.predecessors(reverse=self._reverse), self._on_host
        weights: Any = incoming.weights
        if weights is None or reached.values.dtype == np.int32:
            weights = np.broadcast_to(1, incoming.n_entries)
        distance = reached.values.item if reached.nodes is None else reached.at

        def before(node: int) -> list[int]:
            row = slice(incoming.indptr.item(node), incoming.indptr.item(node + 1))
            others, lengths, here = incoming.indices[row], weights[row], distance(node)
            if len(others) >= LONG_ROW or reached.nodes is not None:
                with np.errstate(over="ignore"):
                    return list(others[reached.at(others) + lengths == here].tolist())
            edges = zip(others.tolist(), lengths.tolist(), strict=True)
            return [other for other, length in edges if distance(other) + length == here]

        return before

    @cached_property
    def _on_host(self) -> Reached:
        return self._reached.placed(device=False)

    @cached_property
    def _source_set(self) -> set[int]:
        return set(self._sources.tolist())

    def _preview(self) -> Preview:
        title = f"{len(self):,} of {counted(self._labels.size, 'node')} reached, on {self.engine}"
        return Preview(title, ["node", "distance"], self.nearest(ROWS_SHOWN), len(self))
