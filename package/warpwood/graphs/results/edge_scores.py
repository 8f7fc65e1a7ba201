"""A score for each edge."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.graphs.labels import Labels, UnknownNodeError
from warpwood.graphs.results.node_scores import highest
from warpwood.graphs.results.tables import ROWS_SHOWN, LabelledResult, Preview
from warpwood.support.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class EdgeScores(LabelledResult):
    """A score for each edge of a graph. Index it by two labels, in either order if undirected.

    Attributes
    ----------
    scores : array of float64
        In the order of the graph's `to_arrow()`, on the host or the GPU as the graph is.
    engine : str
        The engine that ran.

    Examples
    --------
    >>> path = ww.Graph.from_edges(["a", "b"], ["b", "c"], directed=False)
    >>> loads = ww.edge_betweenness_centrality(path, normalized=False)
    >>> loads["b", "a"], len(loads)
    (2.0, 2)
    """

    scores: Array
    engine: Engine
    _labels: Labels
    _adjacency: Adjacency

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, edge: tuple[Hashable, Hashable]) -> float:
        if not (isinstance(edge, tuple) and len(edge) == 2):
            raise InputError(f"an edge is a pair of labels, not {edge!r}")
        ends = self._labels.positions(edge, "edge").tolist()
        source, target = sorted(ends) if self._adjacency.symmetric else ends
        edges = self._adjacency.edges_once()
        start, stop = edges.indptr[source : source + 2]
        number = int(start + edges.indices[start:stop].searchsorted(target))
        if number == stop or edges.indices[number] != target:
            raise UnknownNodeError(f"the graph has no edge from {edge[0]!r} to {edge[1]!r}")
        return float(self.scores[number])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        return np.array(arrays.to_host(self.scores), dtype=dtype, copy=copy)

    def top(self, k: int = 10) -> list[tuple[tuple[Any, Any], float]]:
        """List the edges that score highest.

        Parameters
        ----------
        k : int
            How many to list.

        Returns
        -------
        list of ((source, target), score)
            Highest first, with ties in the order of `scores`.

        Examples
        --------
        >>> ww.edge_betweenness_centrality(ww.generators.grid(1, 4), normalized=False).top(1)
        [((1, 2), 4.0)]
        """
        scores = arrays.to_host(self.scores)
        best = highest(scores, scalars.integer(k, "k"))
        return list(zip(self._ends(best), scores[best].tolist(), strict=True))

    def to_dict(self) -> dict[tuple[Any, Any], float]:
        """Map each edge's pair of labels to its score. An undirected edge is listed once.

        Returns
        -------
        dict

        Examples
        --------
        >>> ww.edge_betweenness_centrality(ww.Graph.from_edges(["a"], ["b"])).to_dict()
        {('a', 'b'): 0.5}
        """
        return dict(zip(self._ends(np.arange(len(self))), self.scores.tolist(), strict=True))

    def to_arrow(self) -> Any:
        """Make a table of the edges and their scores.

        Returns
        -------
        pyarrow.Table
            Its columns are `source`, `target` and `score`.

        Examples
        --------
        >>> ww.edge_betweenness_centrality(ww.Graph.from_edges(["a"], ["b"])).to_arrow().to_pydict()
        {'source': ['a'], 'target': ['b'], 'score': [0.5]}
        """
        scores = arrays.to_host(self.scores)
        return edge_table(self._adjacency.edges_once(), self._labels, "score", scores)

    def to_pandas(self) -> Any:
        """Make a Series of the scores, ready to join to a data frame of edges.

        Returns
        -------
        pandas.Series
            Its index has the levels `source` and `target`.

        Examples
        --------
        >>> ww.edge_betweenness_centrality(ww.Graph.from_edges(["a"], ["b"])).to_pandas().idxmax()
        ('a', 'b')
        """
        import pandas as pd

        edges = self._adjacency.edges_once()
        index = pd.MultiIndex(
            [self._labels.to_pandas(slice(None), "node")] * 2,
            [edges.edge_rows(), edges.indices],
            names=["source", "target"],
        )
        return pd.Series(arrays.to_host(self.scores), index=index, name="score", copy=True)

    def _ends(self, numbers: HostArray) -> list[tuple[Any, Any]]:
        edges = self._adjacency.edges_once()
        sources = self._labels.at(edges.indptr.searchsorted(numbers, side="right") - 1)
        return list(zip(sources, self._labels.at(edges.indices[numbers]), strict=True))

    def _preview(self) -> Preview:
        title = f"{counted(len(self), 'edge')}, highest first, on {self.engine}"
        rows = [(*edge, score) for edge, score in self.top(ROWS_SHOWN)]
        return Preview(title, ["source", "target", "score"], rows, len(self))


def edge_table(edges: Csr, labels: Labels, column: str, values: HostArray | None) -> Any:
    """An Arrow table of each edge's source and target, with any `values` as a third column."""
    import pyarrow as pa

    from warpwood.io.columns import from_numpy

    names = labels.to_arrow()
    ends = [names.take(from_numpy(end)) for end in (edges.edge_rows(), edges.indices)]
    table = pa.table(ends, names=["source", "target"])
    return table if values is None else table.append_column(column, from_numpy(values))
