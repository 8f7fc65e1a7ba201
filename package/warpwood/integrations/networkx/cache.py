"""What the backend remembers about one state of a graph, and where.

It has a single entry in `G.__networkx_cache__`, which NetworkX empties whenever a method changes
the graph. A view is told of no change, so a subgraph view is remembered in its parent's entry,
and other views are not remembered at all.
"""

from typing import Any

import networkx as nx

_CACHE_KEY = "warpwood"
KEPT_SUBGRAPHS = 4


class CacheEntry:
    def __init__(self, n_nodes: int) -> None:
        self.n_nodes = n_nodes
        self.conversion: Any = None
        self.size: int | None = None
        # Seconds that NetworkX has worked on this graph, less those we spent on edited weights.
        self.credit = 0.0
        self._subgraphs: list[tuple[set[Any], list[Any], CacheEntry]] = []

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A pickle or deep copy of the NetworkX graph holds None here, and needs no warpwood."""
        return type(None), ()

    def of_subgraph(self, nodes: set[Any]) -> "CacheEntry":
        """Views made from the same nodes share a memory, if they list them in the same order."""
        for shown, _, memory in self._subgraphs:
            if shown is nodes and memory.n_nodes == len(nodes):
                return memory
        order = list(nodes)
        same = (memory for _, listed, memory in self._subgraphs if listed == order)
        memory = next(same, None) or CacheEntry(len(nodes))
        others = [kept for kept in self._subgraphs if kept[2] is not memory]
        self._subgraphs = [(nodes, order, memory), *others][:KEPT_SUBGRAPHS]
        return memory


def entry_of(G: Any) -> CacheEntry | None:
    """G's memory, which is blank after a change; None if a change could go unnoticed."""
    if is_view(G):
        nodes = subgraph_nodes(G)
        parent = None if nodes is None else entry_of(G._graph)
        return None if parent is None or nodes is None else parent.of_subgraph(nodes)
    cache = getattr(G, "__networkx_cache__", None)
    if cache is None or not nx.config.cache_converted_graphs:
        return None
    memory: CacheEntry | None = cache.get(_CACHE_KEY)
    # An `add_nodes_from` that fails halfway leaves new nodes beside the old cache.
    if memory is None or memory.n_nodes != len(G._node):
        memory = cache[_CACHE_KEY] = CacheEntry(len(G._node))
    return memory


def is_view(G: Any) -> bool:
    return hasattr(G, "_graph")


def subgraph_nodes(view: Any) -> set[Any] | None:
    """The nodes, if the view is `G.subgraph(nodes)` of a graph that is not itself a view."""
    shows: Any = getattr(view, "_NODE_OK", None)
    if type(shows) is not nx.filters.show_nodes or view._EDGE_OK is not nx.filters.no_filter:
        return None
    return None if is_view(view._graph) else shows.nodes


def forget_dispatch(G: Any) -> None:
    """Drop NetworkX's note that it has passed G to us, which makes it warn of a stale cache."""
    cache = getattr(G, "__networkx_cache__", None)
    if cache and "backends" in cache:
        cache["backends"].pop(_CACHE_KEY, None)
