"""What a breadth-first search returns."""

from dataclasses import dataclass
from typing import Any

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.paths.search_result import SearchResult


@dataclass(frozen=True, eq=False, repr=False)
class BfsResult(SearchResult):
    """What `bfs` found. Index it by label for the distance of a reached node.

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

    parents: Array | None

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
        parents = arrays.to_host(self.parents)[self._listed()[0]]
        column = self._labels.to_arrow().take(from_numpy(parents, parents >= 0))
        return table.append_column("parent", column)
