"""Which calls the backend can answer exactly, and which of those it answers sooner than NetworkX.

Each function gives True, or the reason for declining, which NetworkX logs. Values that only a full
pass reveals, such as a negative weight, are declined later by raising NotImplementedError.
"""

import inspect
from collections.abc import Callable, Hashable
from functools import cache, lru_cache
from heapq import nlargest
from itertools import islice
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import networkx as nx

from warpwood.integrations.networkx.conversion import kept_conversion, may_keep
from warpwood.integrations.networkx.traversal import whole_levels

Verdict: TypeAlias = Literal[True] | str

# NetworkX finishes a search of this many edges within the fixed cost of one of ours.
SMALL_SEARCH_EDGES = 4_000
# A search of a converted graph costs us one of NetworkX's edges for this many of its nodes.
NODES_PER_EDGE = 8
# A search that is still going after this many levels is taken to be a long one.
PROBE_LEVELS = 64
# Above this mean degree NetworkX meets every node, and stops, long before a conversion would end.
DENSE_DEGREE = 64

_PLAIN_CLASSES = (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
_WAYS_TO_READ = (
    *("adj", "succ", "pred", "edges", "neighbors", "successors", "predecessors"),
    *("__getitem__", "__iter__", "__contains__", "__len__"),
)
_MATCHABLE: dict[str, Callable[[Any], bool]] = {
    "sort_neighbors": lambda value: value is None,
    "depth_limit": lambda value: value is None or isinstance(value, Real),
    "cutoff": lambda value: value is None or isinstance(value, Real),
    "distance": lambda value: isinstance(value, Real),
    "alpha": lambda value: isinstance(value, float | int) and 0 <= value <= 1,
    "tol": lambda value: isinstance(value, Real),
    "max_iter": lambda value: isinstance(value, Integral),
    # NetworkX hands the weight to `G.edges(data=)`, where True and False mean something else.
    "weight": lambda value: isinstance(value, Hashable) and not isinstance(value, bool),
}
_LABELLINGS = {
    "connected_components",
    "number_connected_components",
    "weakly_connected_components",
    "number_weakly_connected_components",
}


def can_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Verdict:
    arguments = _by_name(name, args, kwargs)
    kind: type = type(arguments["G"])
    if not _reads_like_networkx(kind):
        return "the graph's class has its own way to list nodes or neighbours"
    for parameter, value in arguments.items():
        if parameter in _MATCHABLE and not _MATCHABLE[parameter](value):
            return f"{parameter}={value!r} is not supported"
    return True


def should_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Verdict:
    if name == "pagerank":
        return True  # NetworkX builds a matrix on every call, by a slower conversion than ours
    arguments = _by_name(name, args, kwargs)
    G = arguments["G"]
    must_convert = kept_conversion(G) is None and name != "all_pairs_shortest_path_length"
    if must_convert and not may_keep(G):
        return "the conversion cannot be kept, and costs as much as NetworkX's search"
    # A conversion reads every node, so it pays only for a search with more edges than that.
    few_edges = SMALL_SEARCH_EDGES + len(G) // (1 if must_convert else NODES_PER_EDGE)
    if not (name in _LABELLINGS and len(G) > SMALL_SEARCH_EDGES) and _ends_within(
        few_edges, name, arguments
    ):
        return "the search is so short that NetworkX is quicker"
    if must_convert and sum(map(len, G._adj.values())) > DENSE_DEGREE * len(G):
        return "the graph is so dense that NetworkX stops before a conversion would"
    return True


def _ends_within(n_edges: int, name: str, arguments: dict[str, Any]) -> bool:
    """Walk the start of the search in NetworkX's own dictionaries, and say whether it ends."""
    G = arguments["G"]
    adjacencies = [G._adj]
    if G.is_directed() and "weakly" in name:
        adjacencies.append(G._pred)
    elif G.is_directed() and (
        arguments.get("reverse") or name in ("ancestors", "single_target_shortest_path_length")
    ):
        adjacencies = [G._pred]
    limit = arguments.get("depth_limit", arguments.get("cutoff", arguments.get("distance")))
    levels = whole_levels(limit, len(G))
    frontier = _sources(name, arguments)
    if frontier is None:
        return False
    seen = set(frontier)
    for _ in range(min(levels, PROBE_LEVELS)):
        rows = [adjacency[node] for adjacency in adjacencies for node in frontier]
        n_edges -= sum(map(len, rows))
        if n_edges < 0:
            return False
        frontier = set().union(*rows) - seen
        seen |= frontier
        if not frontier or len(seen) == len(G):
            return True
    return levels <= PROBE_LEVELS or len(G) < n_edges // NODES_PER_EDGE


def _sources(name: str, arguments: dict[str, Any]) -> set[Any] | None:
    """Where the search starts, or None if looking would use up the caller's iterator."""
    G = arguments["G"]
    for parameter in ("source", "target", "n", "sources"):
        if parameter in arguments:
            value = arguments[parameter]
            if value in G:
                return {value}
            if parameter != "sources":
                return set()
            if isinstance(value, list | tuple | set | frozenset):
                return set(filter(G.__contains__, value))
            return None if len(G) > SMALL_SEARCH_EDGES else set()
    if name in ("is_connected", "is_weakly_connected"):
        return set(islice(G, 1))
    # The others search from every node, so the best-connected one tells most.
    return set(nlargest(1, G, key=lambda node: len(G._adj[node])))


def _by_name(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(_parameters(name), args, strict=False)) | kwargs


@cache
def _parameters(name: str) -> tuple[str, ...]:
    return tuple(inspect.signature(getattr(nx, name)).parameters)


@lru_cache(maxsize=64)
def _reads_like_networkx(kind: type) -> bool:
    """Whether the graph's dictionaries tell all: no subclass overrides a way to read them."""
    return issubclass(kind, nx.Graph) and all(
        vars(ancestor).keys().isdisjoint(_WAYS_TO_READ)
        for ancestor in kind.__mro__
        if ancestor not in _PLAIN_CLASSES
    )
