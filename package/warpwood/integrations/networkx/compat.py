"""All that the backend knows about NetworkX's releases and its private names.

Error messages that the backend repeats word for word, since programs may match them, are the
work of the NetworkX developers.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import networkx as nx

# One of NetworkX's four classes, a view or a subclass, or a warpwood Graph. NetworkX has no types.
AnyGraph: TypeAlias = Any
Rows: TypeAlias = Mapping[Any, Mapping[Any, Any]]

RELEASE = tuple(int(part) for part in re.findall(r"\d+", nx.__version__)[:2])
NEWEST_TESTED = (3, 7)
# Ours by name only: before 3.7, `centroid` is a function of trees and not the barycentre.
SHADOWED_NAMES = frozenset(["centroid"] if RELEASE < (3, 7) else [])

PLAIN_CLASSES = (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
STAND_IN = "_is_stand_in"  # among the attributes of a `stand_in`
_WAYS_TO_READ = (
    *("adj", "succ", "pred", "adjacency", "neighbors", "successors", "predecessors"),
    *("edges", "degree", "get_edge_data", "_adj", "_succ", "_pred", "_node"),
    *("__getitem__", "__iter__", "__contains__", "__len__"),
)


def plain_class(G: AnyGraph) -> Any:
    return PLAIN_CLASSES[G.is_directed() + 2 * G.is_multigraph()]


@lru_cache(maxsize=64)
def is_read_plainly(kind: type) -> bool:
    """Whether a subclass leaves alone every way to read NetworkX's dictionaries."""
    return issubclass(kind, nx.Graph) and all(
        vars(ancestor).keys().isdisjoint(_WAYS_TO_READ)
        for ancestor in kind.__mro__
        if ancestor not in PLAIN_CLASSES
    )


def rows(G: AnyGraph, reverse: bool = False) -> Rows:
    """Each node's successors, or its predecessors, with the attributes of the edges to them."""
    adjacency: Rows = G._pred if reverse and G.is_directed() else G._adj
    return adjacency


def node_table(G: AnyGraph) -> Mapping[Any, Any]:
    """Each node's attributes."""
    nodes: Mapping[Any, Any] = G._node
    return nodes


def cache_of(G: AnyGraph) -> dict[str, Any] | None:
    """The dictionary that NetworkX empties when one of G's methods has finished an edit."""
    cache = getattr(G, "__networkx_cache__", None)
    return cache if isinstance(cache, dict) else None


def viewed_graph(G: AnyGraph) -> AnyGraph | None:
    """The graph that G is a view of, if it is one. A subclass may have a `_graph` of its own."""
    parent = G.__dict__.get("_graph")
    return (
        parent if parent is not None and isinstance(parent, nx.Graph) and nx.is_frozen(G) else None
    )


def shown_nodes(view: AnyGraph) -> set[Any] | None:
    """The set of nodes that a view is limited to, if there is one."""
    shows = view.__dict__.get("_NODE_OK")
    return shows.nodes if type(shows) is nx.filters.show_nodes else None


def is_subgraph(G: AnyGraph) -> bool:
    """Whether G is `H.subgraph(nodes)` for a graph H that is not itself a view."""
    parent = viewed_graph(G)
    if parent is None or shown_nodes(G) is None or G._EDGE_OK is not nx.filters.no_filter:
        return False
    return viewed_graph(parent) is None


def stand_in(G: AnyGraph, nodes: Mapping[Any, Any], successors: Rows, predecessors: Rows) -> Any:
    """A graph like G that reads these mappings. The backend declines every call on it."""
    other = object.__new__(plain_class(G))
    vars(other).update(graph=G.graph, _node=nodes, _adj=successors, **{STAND_IN: True})
    if G.is_directed():
        vars(other).update(_succ=successors, _pred=predecessors)
    return other


def plain_size(G: AnyGraph) -> int:
    """The number of nodes; or 0 for a view, which would have to count them."""
    nodes = G.__dict__.get("_node")
    return len(nodes) if type(nodes) is dict and "_graph" not in G.__dict__ else 0


def declaration(name: str) -> Callable[..., Any] | None:
    """The function as the installed release declares it, which may be for backends to fill in."""
    dispatcher = nx.utils.backends._registered_algorithms.get(name)
    return None if dispatcher is None else dispatcher.orig_func


def original(name: str) -> Callable[..., Any] | None:
    """NetworkX's own code for a function, below its dispatcher."""
    dispatcher = nx.utils.backends._registered_algorithms.get(name)
    has_code = dispatcher is not None and "networkx" in dispatcher.backends
    return dispatcher.__wrapped__.orig_func if has_code else None


def wrap_originals(
    wrap: Callable[[str, Callable[..., Any]], Callable[..., Any]], names: Iterable[str] | None
) -> None:
    """Replace NetworkX's code for some functions, or for all, by `wrap(name, code)`."""
    dispatchers = nx.utils.backends._registered_algorithms
    for name in dispatchers.keys() & (dispatchers if names is None else names):
        if not name.endswith("__new__"):
            dispatcher = dispatchers[name].__wrapped__
            dispatcher.orig_func = wrap(name, dispatcher.orig_func)


def detour_search(weighted: bool) -> Callable[..., tuple[Any, list[Any]]]:
    """The search by which `shortest_simple_paths` avoids some nodes and edges."""
    module = nx.algorithms.simple_paths
    search: Callable[..., tuple[Any, list[Any]]]
    search = module._bidirectional_dijkstra if weighted else module._bidirectional_shortest_path
    return search
