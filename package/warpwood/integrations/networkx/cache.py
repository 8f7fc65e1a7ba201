"""What the backend keeps about one state of a graph, and where.

It has a single entry in `G.__networkx_cache__`, which NetworkX empties whenever a method has
finished changing the graph. A view is told of no change, so a subgraph view is kept in its
parent's entry, and other views are not kept at all.
"""

from collections.abc import Callable, Mapping
from typing import Any

import networkx as nx

from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.compat import AnyGraph

_CACHE_KEY = "warpwood"
KEPT_SUBGRAPHS = 4


class CacheEntry:
    def __init__(self, n_nodes: int, rows: object = None, last_node: object = None) -> None:
        self.n_nodes, self.rows, self.last_node = n_nodes, rows, last_node
        self.conversion: Any = None
        self.size: int | None = None
        # NetworkX's work on this graph, less ours on reading it again after unannounced edits.
        self.balance = 0.0
        self.obstacle: str | None = None  # why our last answer for it could not be given
        self._subgraphs: list[tuple[set[Any], list[Any], CacheEntry]] = []

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A pickle or deep copy of the NetworkX graph holds None here, and needs no warpwood."""
        return type(None), ()

    def of_subgraph(self, nodes: set[Any]) -> "CacheEntry":
        """Views made from the same nodes share an entry, if they list them in the same order."""
        for shown, _, entry in self._subgraphs:
            if shown is nodes and entry.n_nodes == len(nodes):
                return entry
        order = list(nodes)
        same = (entry for _, listed, entry in self._subgraphs if _spelled_alike(listed, order))
        entry = next(same, None) or CacheEntry(len(nodes))
        others = [kept for kept in self._subgraphs if kept[2] is not entry]
        self._subgraphs = [(nodes, order, entry), *others][:KEPT_SUBGRAPHS]
        return entry


def entry_of(G: AnyGraph) -> CacheEntry | None:
    """G's entry, which is blank after an edit; None if an edit could go unnoticed."""
    parent = compat.viewed_graph(G)
    if parent is not None:
        whole = entry_of(parent) if compat.is_subgraph(G) else None
        return None if whole is None else whole.of_subgraph(compat.shown_nodes(G) or set())
    cache = compat.cache_of(G)
    if cache is None or not nx.config.cache_converted_graphs:
        return None
    entry: CacheEntry | None = cache.get(_CACHE_KEY)
    # An edit that is under way, or that raised, leaves the old entry beside other nodes. Any such
    # edit changes their number, or puts a new dictionary of attributes last.
    nodes, rows = compat.node_table(G), compat.rows(G)
    n_nodes, last = len(nodes), _last_value(nodes)
    if not (entry and entry.n_nodes == n_nodes and entry.rows is rows and entry.last_node is last):
        entry = cache[_CACHE_KEY] = CacheEntry(n_nodes, rows, last)
    return entry


def edit_check(G: AnyGraph) -> Callable[[], bool]:
    """A quick test that no edit of G has finished since now, and that no node has come or gone."""
    if not isinstance(G, nx.Graph):
        return lambda: True
    G = _whole(G)
    entry, cache, nodes = entry_of(G), compat.cache_of(G), compat.node_table(G)
    if entry is None or cache is None:
        return lambda: False
    n_nodes, get = entry.n_nodes, cache.get
    return lambda: get(_CACHE_KEY) is entry and len(nodes) == n_nodes


def forget_dispatch(G: AnyGraph) -> None:
    """Drop NetworkX's note that it has passed G to us, which makes it warn of a stale cache."""
    cache = compat.cache_of(G)
    if cache and "backends" in cache:
        cache["backends"].pop(_CACHE_KEY, None)


def _whole(G: AnyGraph) -> AnyGraph:
    while (parent := compat.viewed_graph(G)) is not None:
        G = parent
    return G


def _last_value(nodes: Mapping[Any, Any]) -> object:
    return next(reversed(nodes.values()), None) if isinstance(nodes, dict) else None


def _spelled_alike(some: list[Any], others: list[Any]) -> bool:
    return some == others and list(map(type, some)) == list(map(type, others))
