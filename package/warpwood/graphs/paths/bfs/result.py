"""What a search returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.labels import Labels
from warpwood.graphs.paths.bfs import _numpy
from warpwood.graphs.results.node_scores import highest
from warpwood.graphs.results.node_values import NodeValues
from warpwood.graphs.results.tables import ROWS_SHOWN, Preview
from warpwood.io.text import counted


@dataclass(frozen=True, eq=False, repr=False)
class BfsResult(NodeValues):
    """What `bfs` found, and a read-only mapping from each reached label to its distance.

    Attributes
    ----------
    distances : array of int32
        By position in `labels`, on the host or the GPU as the graph is; -1 where unreached.
    parents : array of int32, or None
        The lowest position among the neighbours one level closer; -1 at sources and unreached
        nodes.
    engine : str
        The engine that ran.

    Examples
    --------
    >>> search = ww.bfs(ww.Graph.from_edges(["a", "b"], ["b", "c"]), "b")
    >>> search.distances, search["c"], "a" in search
    (array([-1,  0,  1], dtype=int32), 1, False)
    """

    distances: Array
    parents: Array | None
    engine: Engine
    _labels: Labels
    _adjacency: Adjacency
    _reverse: bool

    _COLUMN = "distance"

    @property
    def _values(self) -> Array:
        return self.distances

    def _is_listed(self, values: Array) -> Array:
        return values >= 0

    def to_arrow(self) -> Any:
        """Make a table of the reached nodes.

        Returns
        -------
        pyarrow.Table
            Its columns are `node`, `distance` and, if the search was asked for it, `parent`.

        Examples
        --------
        >>> ww.bfs(ww.Graph.from_edges(["a"], ["b"]), "a", parents=True).to_arrow().to_pydict()
        {'node': ['a', 'b'], 'distance': [0, 1], 'parent': [None, 'a']}
        """
        from warpwood.io.columns import from_numpy

        table = super().to_arrow()
        if self.parents is None:
            return table
        parents = self._host_parents[self._listed()[0]]
        column = self._labels.to_arrow().take(from_numpy(parents, parents >= 0))
        return table.append_column("parent", column)

    def path_to(self, label: Hashable) -> list[Any] | None:
        """Follow a shortest path from a source.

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
        labels = self._labels
        node = labels.position(label, "label")
        length = int(self.distances[node])
        if length < 0:
            return None
        path = [node]
        for _ in range(length):
            path.append(self._host_parents[path[-1]])
        return labels.at(np.array(path[::-1]))

    def _preview(self) -> Preview:
        reached, distances = self._listed()
        nearest = highest(-distances, ROWS_SHOWN)
        labels = self._labels.at(np.arange(len(self.distances))[reached][nearest])
        nodes = counted(len(self.distances), "node")
        title = f"{len(distances):,} of {nodes} reached, on {self.engine}"
        rows = list(zip(labels, distances[nearest].tolist(), strict=True))
        return Preview(title, ["node", "distance"], rows, len(distances))

    @cached_property
    def _host_parents(self) -> HostArray:
        if self.parents is not None:
            return arrays.to_host(self.parents)
        return _numpy.parents(self._adjacency, arrays.to_host(self.distances), self._reverse)
