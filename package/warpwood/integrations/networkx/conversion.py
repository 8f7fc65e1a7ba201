"""A graph's arrays: each made on first use, and kept until the graph changes."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import networkx as nx

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building import compressed
from warpwood.graphs.building.networkx import Nodes, rows_of
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels
from warpwood.integrations.networkx import budget, compat
from warpwood.integrations.networkx.cache import entry_of
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.edges import Edges, FixedEdges, ListedEdges
from warpwood.integrations.networkx.rules import NeedsNetworkX
from warpwood.integrations.networkx.watching import objects
from warpwood.integrations.networkx.weights import Weights

_Value = TypeVar("_Value")


class Conversion:
    """Everything that the backend derives from a graph, for as long as its nodes stay the same."""

    def __init__(self, G: AnyGraph) -> None:
        self.source = G
        self.directed: bool = G.is_directed()
        self.nodes = Nodes(list(G))
        self.sides: dict[bool, Edges] = {}  # those read so far, by whether they are reversed
        self._cached: dict[Hashable, Any] = {}

    def update(self) -> None:
        """Forget the edges, and all that came from them, if any has changed."""
        if not all(side.holds() for side in list(self.sides.values())):
            self.sides, self._cached = {}, {}
            budget.charge(self.source, budget.SEARCH_CONVERSION_PASSES)

    def cached(self, key: Hashable, build: Callable[[], _Value]) -> _Value:
        kept = self._cached
        if key not in kept:
            kept.setdefault(key, build())
        value: _Value = kept[key]
        return value

    def position(self, node: Any) -> int:
        """The position of a node that is in the graph."""
        return self.nodes.position[node]

    def named(self, positions: HostArray) -> list[Any]:
        """The nodes at `positions`."""
        nodes: list[Any] = self.labels.take(positions).tolist()
        return nodes

    def by_node(self, values: HostArray) -> dict[Any, Any]:
        return dict(zip(self.nodes.labels, values.tolist(), strict=True))

    def adjacency(self, *, reverse: bool = False) -> Edges:
        """Predecessors are read from NetworkX too: a transpose would lose their order."""
        sides, reverse = self.sides, bool(reverse) and self.directed
        return sides.get(reverse) or sides.setdefault(reverse, self._read(reverse))

    def searchable(self, *, reverse: bool = False) -> Edges:
        """The edges, for a search that reports the nodes which it meets along them."""
        edges = self.adjacency(reverse=reverse)
        if not edges.is_spelled_alike:
            raise NeedsNetworkX("edges spell some nodes differently; give all nodes one type")
        return edges

    @property
    def graph(self) -> Graph:
        """The graph without weights, for the engines. Its labels are positions."""
        return self.cached("graph", lambda: self._graph_with(None))

    @property
    def undirected(self) -> Graph:
        return self.cached("undirected", self.graph.to_undirected)

    def weights(self, weight: Hashable | None) -> Weights:
        """The weights as they are now."""
        return self.adjacency().weights(weight)

    def weighted(self, weight: Hashable | None, repeats: str = "sum") -> Graph:
        return self.graph_of(self.weights(weight), repeats)

    def graph_of(self, weights: Weights, repeats: str) -> Graph:
        """The graph with these weights, taking the "sum" or the "min" of parallel edges."""

        def build() -> Graph:
            merged = weights.merged(repeats)
            return self.graph if (merged == 1).all() else self._graph_with(merged)

        return weights.cached(("graph", repeats), build)

    @cached_property
    def labels(self) -> HostArray:
        return objects(self.nodes.labels, len(self.nodes.labels))

    def _read(self, reverse: bool) -> Edges:
        G, labels = self.source, self.nodes.labels
        if isinstance(G, Graph):
            return FixedEdges(G._adjacency, reverse)
        parent, subgraph = compat.viewed_graph(G), compat.is_subgraph(G)
        table = compat.rows(parent if subgraph else G, reverse)
        # Any other view filters its rows anew at each look, so they are copied once.
        is_filtered = parent is not None and not subgraph
        rows: Any = rows_of(table, labels) if is_filtered else [*map(table.__getitem__, labels)]
        return ListedEdges(rows, self.nodes, multigraph=G.is_multigraph(), subgraph=subgraph)

    def _graph_with(self, weights: HostArray | None) -> Graph:
        G, edges = self.source, self.adjacency()
        rows = compressed.from_arrays(edges.indptr, edges.indices, weights)
        is_view = isinstance(G, nx.Graph) and compat.viewed_graph(G) is not None
        if is_view and not self.directed and not compat.is_subgraph(G):
            try:  # such a view may show the two directions differently
                compressed.check_symmetric(rows)
            except InputError as error:
                raise NotImplementedError("the undirected view is not symmetric") from error
        return Graph(Adjacency(rows, symmetric=not self.directed), Labels(rows.n_nodes))


def converted(G: AnyGraph) -> Conversion:
    """The conversion of a NetworkX graph, a view or a warpwood Graph, as that is now."""
    conversion = last_conversion(G)
    conversion.update()
    return conversion


def last_conversion(G: AnyGraph) -> Conversion:
    """The conversion with its edges as last read, for a search that checks those it scans."""
    if isinstance(G, Graph):
        return G._adjacency.kept(("networkx", id(G._labels)), lambda: Conversion(G))
    entry = entry_of(G)
    if entry is None:
        return Conversion(G)
    if entry.conversion is None:
        entry.conversion = Conversion(G)
    conversion: Conversion = entry.conversion
    return conversion


def as_networkx(G: AnyGraph, *, lengths: bool = False) -> AnyGraph:
    """Of a warpwood Graph's repeated edges, a weight is the sum or, for `lengths`, the least."""
    if not isinstance(G, Graph):
        return G
    return (Graph(G._adjacency.by_length(), G._labels) if lengths else G).to_networkx()
