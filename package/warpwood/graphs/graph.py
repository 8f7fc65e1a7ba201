"""The Graph: immutable CSR with labelled nodes."""

import os
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs import csr
from warpwood.graphs.adjacency import Adjacency, check_direction
from warpwood.graphs.building import compressed, edges, networkx
from warpwood.graphs.building.unused import Unused
from warpwood.graphs.labels import Labels
from warpwood.graphs.results.edge_scores import edge_table
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.support.wording import counted


class Graph:
    """An immutable graph. Build one with a `from_` method or `read_graph`.

    Callers speak in labels; results are arrays by position in `labels`. The transpose and the
    GPU buffers are built on first need and kept, so reuse a Graph across calls.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["a", "b"], ["b", "c"])
    >>> g
    <Graph: 3 nodes, 2 edges, directed>
    >>> len(g), "b" in g, list(g)
    (3, True, ['a', 'b', 'c'])
    """

    # With this, `is_directed` and `is_multigraph`, NetworkX hands a Graph straight to our backend.
    __networkx_backend__ = "warpwood"
    _unused = Unused()  # also what an older pickle has

    def __init__(self, adjacency: Adjacency, labels: Labels, unused: Unused = _unused) -> None:
        self._adjacency = adjacency
        self._labels = labels
        self._unused = unused

    def _with(self, edges: csr.Csr, *, directed: bool, labels: Labels | None = None) -> "Graph":
        """A graph that is derived from this one."""
        return Graph(Adjacency(edges, symmetric=not directed), labels or self._labels, self._unused)

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any | None = None,
        *,
        directed: bool = True,
        nodes: Any | None = None,
        repeats: str | None = None,
    ) -> "Graph":
        """Build a graph from two columns of node ids.

        Parameters
        ----------
        sources, targets : column
            The two ends of each edge: lists, or NumPy, Arrow, pandas, Polars or GPU arrays.
        weights : column, optional
            A number for each edge.
        directed : bool
            If False, a-b and b-a are the same edge.
        nodes : collection, optional
            Every node, in the order wanted. By default, those that occur, sorted.
        repeats : {"sum", "min", "max", "count"}, optional
            How the weights of a repeated edge merge. By default, distances take the least and all
            else the sum; without weights, it counts once. "count" weighs it by its number of rows.

        Returns
        -------
        Graph
            It is on the GPU if `sources` is.

        Examples
        --------
        >>> g = ww.Graph.from_edges(["a", "a"], ["b", "b"], [5, 3])
        >>> g.weights, ww.shortest_paths(g, "a")["b"]
        (array([8.]), 3.0)
        """
        return cls(*edges.from_columns(sources, targets, weights, directed, repeats, nodes=nodes))

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        source: Hashable,
        target: Hashable,
        weight: Hashable | None = None,
        *,
        directed: bool = True,
        repeats: str | None = None,
        bipartite: bool = False,
    ) -> "Graph":
        """Build a graph from a table with one edge in each row.

        Parameters
        ----------
        frame : table
            A pandas, Polars or Arrow table, or a dictionary of columns.
        source, target : str
            The names of the columns that hold the two ends.
        weight : str, optional
            The name of a column of weights, none of which may be missing.
        directed : bool
            If False, a-b and b-a are the same edge.
        repeats : {"sum", "min", "max", "count"}, optional
            How the weights of a repeated edge merge, as in `from_edges`.
        bipartite : bool
            The two columns hold different kinds of node, so card 7 is not merchant 7. Each label
            is then a pair of the column's name and the id.

        Returns
        -------
        Graph
            Its nodes are those that occur, sorted; if bipartite, the sources come first.

        Examples
        --------
        >>> payments = {"payer": ["ann", "ann"], "payee": ["bo", "bo"], "amount": [5, 7]}
        >>> ww.Graph.from_frame(payments, "payer", "payee", "amount").weights
        array([12.])
        >>> list(ww.Graph.from_frame({"card": [7], "shop": [7]}, "card", "shop", bipartite=True))
        [('card', 7), ('shop', 7)]
        """
        bipartite = scalars.flag(bipartite, "bipartite")
        return cls(*edges.from_frame(frame, source, target, weight, directed, repeats, bipartite))

    @classmethod
    def from_csr(
        cls,
        indptr: Any,
        indices: Any,
        weights: Any | None = None,
        *,
        directed: bool = True,
        labels: Any | None = None,
        repeats: str | None = None,
    ) -> "Graph":
        """Build a graph from a copy of CSR arrays on the host or the GPU.

        Parameters
        ----------
        indptr, indices : array of int
            Node i's successors are `indices[indptr[i]:indptr[i + 1]]`, in any order.
        weights : array, optional
            A number for each of `indices`.
        directed : bool
            If False, the arrays must be symmetric.
        labels : collection, optional
            The name of each node. By default they are 0..n-1.
        repeats : {"sum", "min", "max", "count"}, optional
            How the weights of a repeated edge merge, as in `from_edges`.

        Returns
        -------
        Graph

        Examples
        --------
        >>> ww.Graph.from_csr([0, 2, 2, 2], [2, 1], labels=["x", "y", "z"]).neighbors("x")
        ['y', 'z']
        """
        successors = compressed.from_arrays(indptr, indices, weights, csr.check_repeats(repeats))
        return cls(*compressed.with_labels(successors, directed, labels))

    @classmethod
    def from_scipy(
        cls,
        matrix: Any,
        *,
        directed: bool = True,
        labels: Any | None = None,
        repeats: str | None = None,
    ) -> "Graph":
        """Build a graph from an adjacency matrix.

        Parameters
        ----------
        matrix : sparse matrix
            A square SciPy matrix, or a cupyx one on the GPU. Every stored entry is an edge, a
            stored zero too. A matrix of ones is unweighted.
        directed : bool
            If False, the matrix must be symmetric.
        labels : collection, optional
            The name of each row's node. By default they are 0..n-1.
        repeats : {"sum", "min", "max", "count"}, optional
            How the weights of entries that are stored twice merge, as in `from_edges`.

        Returns
        -------
        Graph

        Examples
        --------
        >>> from scipy.sparse import csr_array
        >>> ww.Graph.from_scipy(csr_array([[0, 2], [2, 0]]), directed=False)
        <Graph: 2 nodes, 1 edge, undirected, weighted>
        """
        successors = compressed.from_matrix(matrix, csr.check_repeats(repeats))
        return cls(*compressed.with_labels(successors, directed, labels))

    @classmethod
    def from_networkx(
        cls, G: Any, *, weight: Hashable | None = "weight", repeats: str | None = None
    ) -> "Graph":
        """Build a graph from any NetworkX graph, keeping its node order.

        Parameters
        ----------
        G : networkx.Graph
            A graph, digraph, multigraph or view.
        weight : hashable or None
            The edge attribute that holds the weights. An edge without it weighs 1.
        repeats : {"sum", "min", "max", "count"}, optional
            How the weights of a multigraph's parallel edges merge, as in `from_edges`.

        Returns
        -------
        Graph

        Examples
        --------
        >>> import networkx as nx
        >>> ww.Graph.from_networkx(nx.karate_club_graph())
        <Graph: 34 nodes, 78 edges, undirected, weighted>
        """
        return cls(*networkx.convert(G, weight, csr.check_repeats(repeats)))

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return self._adjacency.n_nodes

    @property
    def n_edges(self) -> int:
        """The number of edges. An undirected edge or self-loop counts once."""
        if self.directed:
            return self._adjacency.n_entries
        return (self._adjacency.n_entries + self._adjacency.count_self_loops()) // 2

    @property
    def directed(self) -> bool:
        """Whether edges have a direction."""
        return not self._adjacency.symmetric

    @property
    def on_device(self) -> bool:
        """Whether the arrays, and those of results, are in GPU memory."""
        return self._adjacency.on_device

    @property
    def labels(self) -> HostArray:
        """The label at each position: integers, or objects. Always on the host."""
        return self._labels.array

    @property
    def indptr(self) -> Array:
        """Where each node's row starts in `indices`, and where the last one ends."""
        return self._adjacency.csr.indptr

    @property
    def indices(self) -> Array:
        """Positions of neighbours, ascending in each row. An undirected edge is in both rows."""
        return self._adjacency.csr.indices

    @property
    def weights(self) -> Array | None:
        """The float64 weight of each of `indices`, or None."""
        return self._adjacency.csr.weights

    @property
    def lengths(self) -> Array | None:
        """What distances add up: `weights`, but the least of repeats that merged under no rule."""
        return self._adjacency.by_length().csr.weights

    def __len__(self) -> int:
        return self.n_nodes

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels.at(slice(None)))

    def __contains__(self, label: object) -> bool:
        try:
            return self._labels.position(label, "label") >= 0
        except InputError:
            return False

    def is_directed(self) -> bool:
        """Say whether edges have a direction, as NetworkX asks it.

        Returns
        -------
        bool

        Examples
        --------
        >>> ww.generators.grid(2, 2).is_directed()
        False
        """
        return self.directed

    def is_multigraph(self) -> bool:
        """Tell NetworkX that there are no parallel edges.

        Returns
        -------
        bool
            Always False.

        Examples
        --------
        >>> ww.generators.grid(2, 2).is_multigraph()
        False
        """
        return False

    def number_of_nodes(self) -> int:
        """Give `n_nodes` as NetworkX asks for it.

        Returns
        -------
        int

        Examples
        --------
        >>> ww.generators.grid(2, 3).number_of_nodes()
        6
        """
        return self.n_nodes

    def number_of_edges(self) -> int:
        """Give `n_edges` as NetworkX asks for it.

        Returns
        -------
        int

        Examples
        --------
        >>> ww.generators.grid(2, 3).number_of_edges()
        7
        """
        return self.n_edges

    def positions(self, labels: Iterable[Hashable]) -> HostArray:
        """Find where some nodes stand in `labels` and in every result's arrays.

        Parameters
        ----------
        labels : collection
            Labels of nodes: a list, or a NumPy, Arrow, pandas or Polars column.

        Returns
        -------
        ndarray of int32

        Examples
        --------
        >>> ww.Graph.from_edges(["a", "b"], ["b", "c"]).positions(["c", "a"])
        array([2, 0], dtype=int32)
        """
        return self._labels.positions(labels, "labels")

    def neighbors(self, label: Hashable, *, reverse: bool = False) -> list[Any]:
        """List the nodes that one node's edges lead to.

        Parameters
        ----------
        label : hashable
            The node.
        reverse : bool
            List those whose edges lead to it instead.

        Returns
        -------
        list
            Labels, in order of position.

        Examples
        --------
        >>> ww.Graph.from_edges(["a", "b"], ["b", "c"]).neighbors("b")
        ['c']
        """
        node, reverse = self._labels.position(label, "label"), scalars.flag(reverse, "reverse")
        rows = self._adjacency.successors(reverse=reverse, device=self.on_device)
        start, stop = rows.indptr[node : node + 2].tolist()
        return self._labels.at(arrays.to_host(rows.indices[start:stop]))

    def degrees(self, direction: str = "out", weighted: bool = False) -> NodeScores:
        """Count each node's edges. In an undirected graph a self-loop counts twice.

        Parameters
        ----------
        direction : {"out", "in", "all"}
            Which edges of a directed graph to count.
        weighted : bool
            Add up their weights instead.

        Returns
        -------
        NodeScores
            The scores are int64, or float64 if `weighted`.

        Examples
        --------
        >>> ww.Graph.from_edges(["a", "b"], ["c", "c"], [2, 5]).degrees("in", weighted=True)["c"]
        7.0
        """
        if (weighted := scalars.flag(weighted, "weighted")) and self._unused.names:
            raise self._unused.refusal("weighted=True")
        totals = self._adjacency.degrees(check_direction(direction), weighted=weighted)
        return NodeScores(totals, "cuda" if self.on_device else "numpy", self._labels)

    def subgraph(self, labels: Iterable[Hashable]) -> "Graph":
        """Take some nodes and the edges among them.

        Parameters
        ----------
        labels : collection
            The nodes to keep, in any order; or a search's result, for those that it reached.

        Returns
        -------
        Graph
            A copy, in the same memory, whose nodes keep their labels and their order.

        Examples
        --------
        >>> ww.generators.grid(3, 3).subgraph([0, 1, 3, 4])
        <Graph: 4 nodes, 4 edges, undirected>
        """
        return self._induced(np.unique(self.positions(labels)))

    def ego(self, label: Hashable, radius: int = 1, *, direction: str = "out") -> "Graph":
        """Take the nodes near one node, and the edges among them. The cost follows their number.

        Parameters
        ----------
        label : hashable
            The node at the centre.
        radius : int
            The most edges between it and a node that is kept.
        direction : {"out", "in", "all"}
            Follow a directed graph's edges forwards, backwards or both ways.

        Returns
        -------
        Graph
            As from `subgraph`.

        Examples
        --------
        >>> list(ww.generators.grid(3, 3).ego(0))
        [0, 1, 3]
        """
        centre, radius = self._labels.position(label, "label"), scalars.integer(radius, "radius")
        return self._induced(self._adjacency.within(centre, radius, check_direction(direction)))

    def _induced(self, nodes: HostArray) -> "Graph":
        kept = arrays.placed(nodes, device=self.on_device)
        whole = self._adjacency.successors(device=self.on_device)
        part = whole.carried(lambda rows: rows.induced(kept))
        return self._with(part, directed=self.directed, labels=self._labels.taken(nodes))

    def reverse(self) -> "Graph":
        """Turn every edge round.

        Returns
        -------
        Graph

        Examples
        --------
        >>> ww.Graph.from_edges(["a"], ["b"]).reverse().neighbors("b")
        ['a']
        """
        return Graph(self._adjacency.reversed(), self._labels, self._unused)

    def to_undirected(self, *, repeats: str | None = None) -> "Graph":
        """Drop the edges' directions.

        Parameters
        ----------
        repeats : {"sum", "min", "max", "count"}, optional
            How the weights of a->b and b->a merge, as in `from_edges`.

        Returns
        -------
        Graph

        Examples
        --------
        >>> ww.Graph.from_edges([0, 1], [1, 0], [2, 5]).to_undirected(repeats="max").weights
        array([5., 5.])
        """
        repeats = csr.check_repeats(repeats)
        if not self.directed:
            return self
        merged = Adjacency(self._adjacency.csr.undirected(repeats), symmetric=True)
        return Graph(merged, self._labels, Unused() if repeats == "count" else self._unused)

    def to_scipy(self) -> Any:
        """Make the adjacency matrix.

        Returns
        -------
        scipy.sparse.csr_array
            A new matrix by position, which holds ones if there are no weights.

        Examples
        --------
        >>> ww.Graph.from_edges(["a"], ["b"]).to_scipy().toarray()
        array([[0., 1.],
               [0., 0.]])
        """
        rows = self._adjacency.successors()
        values = np.ones(rows.n_entries) if rows.weights is None else rows.weights
        return rows.to_scipy(values).copy()

    def to_networkx(self) -> Any:
        """Make a NetworkX graph with the same labels, in the same order.

        Returns
        -------
        networkx.Graph or networkx.DiGraph
            Any weights are in the edge attribute `weight`.

        Examples
        --------
        >>> list(ww.Graph.from_edges(["a"], ["b"], [2]).to_networkx().edges(data=True))
        [('a', 'b', {'weight': 2.0})]
        """
        import networkx as nx

        G = nx.DiGraph() if self.directed else nx.Graph()
        G.add_nodes_from((label, {}) for label in self)  # a label may be a pair
        rows = self._adjacency.edges_once()
        ends = self._labels.at(rows.edge_rows()), self._labels.at(rows.indices)
        if rows.weights is None:
            G.add_edges_from(zip(*ends, strict=True))
        else:
            G.add_weighted_edges_from(zip(*ends, rows.weights.tolist(), strict=True))
        return G

    def to_arrow(self) -> Any:
        """Make a table of the edges. An undirected edge is listed once.

        Returns
        -------
        pyarrow.Table
            Its columns are `source`, `target` and, if there are weights, `weight`.

        Examples
        --------
        >>> ww.Graph.from_edges(["b"], ["a"], directed=False).to_arrow().to_pydict()
        {'source': ['a'], 'target': ['b']}
        """
        rows = self._adjacency.edges_once()
        return edge_table(rows, self._labels, "weight", rows.weights)

    def to_device(self) -> "Graph":
        """Put the graph on the current GPU, so that its results are CuPy arrays.

        Returns
        -------
        Graph

        Examples
        --------
        >>> g = ww.generators.grid(2, 2)
        >>> g = g.to_device() if ww.device.info().gpu_available else g
        >>> g.degrees().scores.tolist()
        [2, 2, 2, 2]
        """
        return self._placed(device=True)

    def to_host(self) -> "Graph":
        """Put the graph in host memory, so that its results are NumPy arrays.

        Returns
        -------
        Graph

        Examples
        --------
        >>> ww.generators.grid(2, 2).to_host().on_device
        False
        """
        return self._placed(device=False)

    def _placed(self, *, device: bool) -> "Graph":
        moved = self._adjacency.csr.carried(lambda rows: rows.placed(device=device))
        return self._with(moved, directed=self.directed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned file that `read_graph` loads without pickle.

        Parameters
        ----------
        path : path
            The file, which is written whole or not at all.

        Examples
        --------
        >>> ww.generators.grid(2, 2).save("grid.ww")
        >>> ww.read_graph("grid.ww")
        <Graph: 4 nodes, 4 edges, undirected>
        """
        from warpwood.graphs.storage import save_graph

        edges = self.to_host()._adjacency.csr
        save_graph(path, edges, self.labels, self._unused, directed=self.directed)

    def __repr__(self) -> str:
        traits = ["directed" if self.directed else "undirected"]
        traits += ["weighted"] * (self.weights is not None) + ["on the GPU"] * self.on_device
        sizes = [counted(self.n_nodes, "node"), counted(self.n_edges, "edge")]
        return f"<Graph: {', '.join(sizes + traits)}>"
