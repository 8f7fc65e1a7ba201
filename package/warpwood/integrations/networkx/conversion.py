"""A graph's arrays: each made on first use, and kept until the graph changes."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building import compressed
from warpwood.graphs.building.networkx import Nodes
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels
from warpwood.integrations.networkx.cache import entry_of, is_view, subgraph_nodes
from warpwood.integrations.networkx.edges import Edges, FixedEdges, InducedEdges, ListedEdges
from warpwood.integrations.networkx.weights import Weights, objects

_Value = TypeVar("_Value")
# Reading through a view's filters costs about this many times as much as reading its parent.
VIEW_SLOWDOWN = 8


class Conversion:
    """Everything that the backend derives from one state of a graph's structure."""

    def __init__(self, G: Any) -> None:
        self._source = G
        self.directed: bool = G.is_directed()
        self.nodes = Nodes(list(G))
        self._kept: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, build: Callable[[], _Value]) -> _Value:
        if key not in self._kept:
            self._kept.setdefault(key, build())
        value: _Value = self._kept[key]
        return value

    def owe(self, seconds: float) -> None:
        """After reading every weight for one search, leave NetworkX at least as much to do."""
        if memory := entry_of(self._source):
            memory.credit = -2 * seconds

    def position(self, node: Any) -> int:
        """The position of a node that is in the graph."""
        return self.nodes.position[node]

    def named(self, positions: HostArray) -> list[Any]:
        """The nodes at `positions`."""
        nodes: list[Any] = self._labels.take(positions).tolist()
        return nodes

    def by_node(self, values: HostArray) -> dict[Any, Any]:
        return dict(zip(self.nodes.labels, values.tolist(), strict=True))

    def adjacency(self, *, reverse: bool = False) -> Edges:
        return self._predecessors if reverse and self.directed else self._successors

    @cached_property
    def graph(self) -> Graph:
        """The graph without weights, for the engines. Its labels are positions."""
        return self._graph_with(None)

    @cached_property
    def undirected(self) -> Graph:
        return self.graph.to_undirected()

    def weights(self, weight: Hashable | None) -> Weights:
        """The weights as they are now. Every call reads them again."""
        return self._successors.weights(weight)

    def weighted(self, weight: Hashable | None, repeats: str = "sum") -> Graph:
        return self.graph_of(self.weights(weight), repeats)

    def graph_of(self, weights: Weights, repeats: str) -> Graph:
        """The graph with these weights, taking the "sum" or the "min" of parallel edges."""
        if repeats not in weights.graphs:
            merged = weights.merged(repeats)
            plain = (merged == 1).all()
            weights.graphs[repeats] = self.graph if plain else self._graph_with(merged)
        return weights.graphs[repeats]

    @cached_property
    def _labels(self) -> HostArray:
        return objects(self.nodes.labels, len(self.nodes.labels))

    @cached_property
    def _successors(self) -> Edges:
        return self._edges(reverse=False)

    @cached_property
    def _predecessors(self) -> Edges:
        return self._edges(reverse=True)  # a transpose would lose the order of insertion

    def _edges(self, *, reverse: bool) -> Edges:
        G = self._source
        if isinstance(G, Graph):
            return FixedEdges(G._adjacency.successors(reverse=reverse))
        if self._can_cut_from_parent(reverse):
            parent = converted(G._graph)
            whole: Any = parent.adjacency(reverse=reverse)
            return InducedEdges(whole, parent.nodes.positions(self.nodes.labels))
        return ListedEdges(G._pred if reverse else G._adj, self.nodes, multigraph=G.is_multigraph())

    def _can_cut_from_parent(self, reverse: bool) -> bool:
        G, labels = self._source, self.nodes.labels
        memory = None if subgraph_nodes(G) is None else entry_of(G._graph)
        if memory is None:
            return False
        if memory.conversion is None and VIEW_SLOWDOWN * len(labels) < memory.n_nodes:
            return False
        # A view of a multigraph lists a much longer row in the order of its own set of nodes.
        rows = G._graph._pred if reverse else G._graph._adj
        return not G.is_multigraph() or all(len(rows[node]) <= 2 * len(labels) for node in labels)

    def _graph_with(self, weights: HostArray | None) -> Graph:
        G, edges = self._source, self._successors
        rows = compressed.from_arrays(edges.indptr, edges.indices, weights)
        if not self.directed and is_view(G) and subgraph_nodes(G) is None:
            try:  # such a view may show the two directions differently
                compressed.check_symmetric(rows)
            except InputError as error:
                raise NotImplementedError("the undirected view is not symmetric") from error
        return Graph(Adjacency(rows, symmetric=not self.directed), Labels(rows.n_nodes))


def converted(G: Any) -> Conversion:
    """The conversion of a NetworkX graph, a view or a warpwood Graph: the kept one, if it holds."""
    if isinstance(G, Graph):
        return G._adjacency.kept(("networkx", id(G._labels)), lambda: Conversion(G))
    memory = entry_of(G)
    if memory is None:
        return Conversion(G)
    if memory.conversion is None:
        memory.conversion = Conversion(G)
    conversion: Conversion = memory.conversion
    return conversion


def as_networkx(G: Any) -> Any:
    return G.to_networkx() if isinstance(G, Graph) else G
