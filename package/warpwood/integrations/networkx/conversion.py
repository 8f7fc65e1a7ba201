"""A NetworkX graph's arrays: each made on first use, and kept until the graph changes.

NetworkX would keep one conversion per set of edge attributes, and would keep a view's after its
parent changed. So the backend keeps a single entry of its own in `G.__networkx_cache__`, which
NetworkX empties on every change, and none for a view.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building import compressed
from warpwood.graphs.building.networkx import Nodes, Rows, edge_weights, rows_of, structure
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels
from warpwood.integrations.networkx.ordered_search import OrderedAdjacency

_CACHE_KEY = "warpwood"
# Beyond these, a row's total weight or its reciprocal may overflow, in NetworkX or here.
_LEAST_WEIGHT, _GREATEST_WEIGHT = 1e-270, 1e270


class Conversion:
    """Everything that the backend derives from one state of a NetworkX graph."""

    def __init__(self, G: Any) -> None:
        self._source = G
        self.nodes = Nodes(list(G))
        self._weighted: dict[Hashable, Graph] = {}

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A pickle or deep copy of the NetworkX graph holds None here, and needs no warpwood."""
        return type(None), ()

    def position(self, node: Any) -> int:
        """The position of a node that is in the graph."""
        return int(self.nodes.positions([node])[0])

    def named(self, positions: HostArray) -> list[Any]:
        """The nodes at `positions`."""
        nodes: list[Any] = self._labels.take(positions).tolist()
        return nodes

    def adjacency(self, *, reverse: bool = False) -> OrderedAdjacency:
        return self._predecessors if reverse and self._source.is_directed() else self._successors

    @cached_property
    def graph(self) -> Graph:
        """The graph without weights, for the ordinary engines. Its labels are positions."""
        return self._graph_with(None)

    @cached_property
    def undirected(self) -> Graph:
        return self.graph.to_undirected()

    def weighted(self, weight: Hashable | None) -> Graph:
        """The graph as PageRank sees it. Declines weights whose answer cannot be matched."""
        if weight not in self._weighted:
            weights = self._matchable_weights(weight)
            self._weighted[weight] = self.graph if weights is None else self._graph_with(weights)
        return self._weighted[weight]

    @cached_property
    def _labels(self) -> HostArray:
        return np.fromiter(self.nodes.labels, dtype=object, count=len(self.nodes.labels))

    @cached_property
    def _rows(self) -> Rows:
        return rows_of(self._source._adj, self.nodes.labels)

    @cached_property
    def _successors(self) -> OrderedAdjacency:
        return OrderedAdjacency(*structure(self._rows, self.nodes))

    @cached_property
    def _predecessors(self) -> OrderedAdjacency:
        # A transpose would lose the order in which the edges were inserted.
        rows = rows_of(self._source._pred, self.nodes.labels)
        return OrderedAdjacency(*structure(rows, self.nodes))

    def _matchable_weights(self, weight: Hashable | None) -> HostArray | None:
        try:
            weights = edge_weights(self._source, self._rows, self._successors.indptr, weight)
        except InputError as error:
            raise NotImplementedError(str(error)) from error
        if weights is not None:
            ordinary = (weights >= _LEAST_WEIGHT) & (weights <= _GREATEST_WEIGHT)
            if weights[~ordinary].any():
                raise NotImplementedError("some weight is negative, or of an extreme magnitude")
        return weights

    def _graph_with(self, weights: HostArray | None) -> Graph:
        edges = self._successors
        rows = compressed.from_arrays(edges.indptr, edges.indices, weights)
        symmetric = not self._source.is_directed()
        if symmetric and _is_view(self._source):  # a view may show the two directions differently
            try:
                compressed.check_symmetric(rows)
            except InputError as error:
                raise NotImplementedError("the undirected view is not symmetric") from error
        return Graph(Adjacency(rows, symmetric=symmetric), Labels(rows.n_nodes))


def converted(G: Any) -> Conversion:
    """G's conversion: the one that was kept, if it still holds."""
    conversion = kept_conversion(G)
    if conversion is None:
        conversion = Conversion(G)
        if may_keep(G):
            G.__networkx_cache__[_CACHE_KEY] = conversion
    return conversion


def kept_conversion(G: Any) -> Conversion | None:
    conversion: Conversion | None = G.__networkx_cache__.get(_CACHE_KEY) if may_keep(G) else None
    # An `add_nodes_from` that fails halfway leaves new nodes beside the old cache.
    return conversion if conversion and len(conversion.nodes.labels) == len(G) else None


def may_keep(G: Any) -> bool:
    """Whether caching is on, and NetworkX will tell us when G changes. It cannot for a view."""
    return (
        nx.config.cache_converted_graphs
        and getattr(G, "__networkx_cache__", None) is not None
        and not _is_view(G)
    )


def _is_view(G: Any) -> bool:
    return hasattr(G, "_graph")
