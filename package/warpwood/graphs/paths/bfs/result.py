"""What a search returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.graphs.graph import Graph
from warpwood.graphs.paths.bfs import _numpy


@dataclass(frozen=True, eq=False)
class BfsResult:
    """Arrays by position in the graph's `labels`, which live where the graph lives."""

    distances: Array  # int32; -1 where unreached
    parents: Array | None  # the lowest neighbour one level closer; -1 at sources and unreached
    engine: Engine
    _graph: Graph = field(repr=False)
    _reverse: bool = field(repr=False)

    def to_dict(self) -> dict[Any, int]:
        """{label: distance} for the reached nodes."""
        reached, distances = self._reached()
        return dict(zip(self._graph._labels.at(reached), distances.tolist(), strict=True))

    def to_arrow(self) -> Any:
        """The reached nodes as a table of `node`, `distance` and, if asked for, `parent`."""
        import pyarrow as pa

        from warpwood.io.columns import from_numpy

        labels = self._graph._labels
        reached, distances = self._reached()
        columns = {"node": labels.to_arrow(reached), "distance": from_numpy(distances)}
        if self.parents is not None:
            parents = self._host_parents[reached]
            columns["parent"] = labels.to_arrow().take(from_numpy(parents, parents >= 0))
        return pa.table(columns)

    def path_to(self, label: Hashable) -> list[Any] | None:
        """The labels along a shortest path from a source to `label`; None if it was not reached."""
        labels = self._graph._labels
        node = int(labels.positions([label], "label")[0])
        length = int(self.distances[node])
        if length < 0:
            return None
        path = [node]
        for _ in range(length):
            path.append(self._host_parents[path[-1]])
        return labels.at(np.array(path[::-1]))

    def _reached(self) -> tuple[HostArray, HostArray]:
        distances = arrays.to_host(self.distances)
        reached = np.flatnonzero(distances >= 0)
        return reached, distances[reached]

    @cached_property
    def _host_parents(self) -> HostArray:
        if self.parents is not None:
            return arrays.to_host(self.parents)
        return _numpy.parents(self._graph._adjacency, arrays.to_host(self.distances), self._reverse)
