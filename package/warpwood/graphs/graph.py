"""The Graph: immutable CSR with labelled nodes."""

import os
import sys
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs import csr
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building.edges import encode_edges
from warpwood.graphs.building.matrices import matrix_rows
from warpwood.graphs.labels import Labels, label_array


class Graph:
    """An immutable graph. Build one with a `from_` method or `read_graph`.

    Callers speak in labels; results are arrays by position in `labels`. The transpose and the
    GPU buffers are built on first need and kept, so reuse a Graph across calls.
    """

    def __init__(self, adjacency: Adjacency, labels: Labels) -> None:
        self._adjacency = adjacency
        self._labels = labels

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any | None = None,
        *,
        directed: bool = True,
        nodes: Any | None = None,
    ) -> "Graph":
        """Build from two columns of ids: lists, or NumPy, Arrow, pandas, Polars or GPU arrays.

        The nodes are those that occur, sorted, unless `nodes` lists them all. Repeated edges count
        once, or add up if weighted; if undirected, a-b and b-a are repeats.
        """
        directed = scalars.flag(directed, "directed")
        labels, edges = encode_edges(sources, targets, nodes, room_to_mirror=not directed)
        n_edges = len(edges) if directed else len(edges) // 2
        values = csr.edge_weights(weights, n_edges, device=arrays.on_device(edges), copy=False)
        build = csr.from_edge_list if directed else csr.from_undirected_edge_list
        return cls(Adjacency(build(edges, values, labels.size), symmetric=not directed), labels)

    @classmethod
    def from_csr(
        cls,
        indptr: Any,
        indices: Any,
        weights: Any | None = None,
        *,
        directed: bool = True,
        labels: Any | None = None,
    ) -> "Graph":
        """Build from a copy of CSR arrays. The nodes are 0..n-1 unless `labels` names them.

        Rows may be unsorted and hold repeats. Undirected arrays must be symmetric.
        """
        return cls._from_rows(csr.from_arrays(indptr, indices, weights), directed, labels)

    @classmethod
    def from_scipy(cls, matrix: Any, *, directed: bool = True) -> "Graph":
        """Build from a square SciPy sparse matrix, or a cupyx CSR matrix on the GPU.

        Every stored entry is an edge, a stored zero too. A matrix of ones is unweighted.
        """
        return cls._from_rows(matrix_rows(matrix), directed, None)

    @classmethod
    def from_networkx(cls, G: Any, *, weight: Hashable | None = "weight") -> "Graph":
        """Build from any NetworkX graph, keeping its node order. Parallel edges add up."""
        from warpwood.graphs.building.networkx import adjacency_arrays

        if not is_networkx_graph(G):
            raise InputError(f"G must be a NetworkX graph, not {type(G).__name__}")
        if callable(weight):
            raise InputError("weight must name an edge attribute or be None, not be a function")
        nodes, indptr, indices, weights = adjacency_arrays(G, weight)
        rows = csr.from_arrays(indptr, indices, weights)
        if not G.is_directed() and hasattr(G, "_graph"):
            csr.check_symmetric(rows)  # an undirected view of a digraph may have two weights
        labels = Labels(len(nodes), label_array(nodes))
        return cls(Adjacency(rows, symmetric=not G.is_directed()), labels)

    @classmethod
    def _from_rows(cls, rows: csr.Csr, directed: bool, labels: Any | None) -> "Graph":
        if not scalars.flag(directed, "directed"):
            csr.check_symmetric(rows)
        names = Labels(rows.n_nodes)
        if labels is not None:
            names = Labels.checked(labels, "labels")
            arrays.check_length(names.array, "labels", rows.n_nodes, per="node")
        return cls(Adjacency(rows, symmetric=not directed), names)

    @property
    def n_nodes(self) -> int:
        return self._adjacency.n_nodes

    @property
    def n_edges(self) -> int:
        """An undirected edge or self-loop counts once."""
        if self.directed:
            return self._adjacency.n_entries
        return (self._adjacency.n_entries + self._adjacency.count_self_loops()) // 2

    @property
    def directed(self) -> bool:
        return not self._adjacency.symmetric

    @property
    def on_device(self) -> bool:
        return self._adjacency.on_device

    @property
    def labels(self) -> HostArray:
        """The label at each position: integers, or objects. Always on the host."""
        return self._labels.array

    @property
    def indptr(self) -> Array:
        return self._adjacency.csr.indptr

    @property
    def indices(self) -> Array:
        """Positions of neighbours, ascending in each row. An undirected edge is in both rows."""
        return self._adjacency.csr.indices

    @property
    def weights(self) -> Array | None:
        return self._adjacency.csr.weights

    def positions(self, labels: Iterable[Hashable]) -> HostArray:
        """The int32 position of each label."""
        return self._labels.positions(labels, "labels")

    def reverse(self) -> "Graph":
        """The graph with every edge turned round."""
        return Graph(self._adjacency.reversed(), self._labels)

    def to_undirected(self) -> "Graph":
        """The graph without directions. The weights of a->b and b->a add up."""
        if not self.directed:
            return self
        edges = self._adjacency.csr.edge_list(room_to_mirror=True)
        rows = csr.from_undirected_edge_list(edges, self.weights, self.n_nodes)
        return Graph(Adjacency(rows, symmetric=True), self._labels)

    def to_scipy(self) -> Any:
        """A new `scipy.sparse.csr_array` by position, holding ones if there are no weights."""
        rows = self._adjacency.successors()
        values = np.ones(rows.n_entries) if rows.weights is None else rows.weights
        return rows.to_scipy(values).copy()

    def to_device(self) -> "Graph":
        """The same graph on the current GPU. Its results are CuPy arrays."""
        return self._placed(device=True)

    def to_host(self) -> "Graph":
        """The same graph in host memory. Its results are NumPy arrays."""
        return self._placed(device=False)

    def _placed(self, *, device: bool) -> "Graph":
        rows = self._adjacency.csr.placed(device=device)
        return Graph(Adjacency(rows, symmetric=not self.directed), self._labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned file that `read_graph` loads without pickle."""
        from warpwood.graphs.storage import save_graph

        save_graph(path, self._adjacency.successors(), self.labels, directed=self.directed)

    def __repr__(self) -> str:
        traits = ["directed" if self.directed else "undirected"]
        traits += ["weighted"] * (self.weights is not None) + ["on the GPU"] * self.on_device
        return f"<Graph: {self.n_nodes:,} nodes, {self.n_edges:,} edges, {', '.join(traits)}>"


def is_networkx_graph(value: object) -> bool:
    networkx = sys.modules.get("networkx")  # if it is not loaded, nobody has one of its graphs
    return networkx is not None and isinstance(value, networkx.Graph)


def as_graph(value: Any, *, weighted: bool) -> Graph:
    """What an algorithm was given, as a Graph."""
    if isinstance(value, Graph):
        return value
    if is_networkx_graph(value):
        return Graph.from_networkx(value, weight="weight" if weighted else None)
    if hasattr(value, "tocsr"):
        return Graph.from_scipy(value)
    raise InputError(
        f"g must be a warpwood Graph, a NetworkX graph or a SciPy sparse matrix, "
        f"not {type(value).__name__}"
    )
