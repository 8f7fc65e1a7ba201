"""NetworkX's Dijkstra searches, with its order, its choice among ties and its types of number."""

from collections.abc import Callable, Collection, Hashable, Iterator, KeysView
from typing import Any

import networkx as nx
import numpy as np

from warpwood.integrations.networkx.algorithms.unweighted_paths import (
    BY_SOURCE,
    from_each,
    no_path,
    paths_along,
    require_ends,
)
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, last_conversion
from warpwood.integrations.networkx.replay.searches import Replay
from warpwood.integrations.networkx.rules import dispatch_rule, is_attribute

Lengths = dict[Any, Any]
Paths = dict[Any, list[Any]]


def _is_exact_float(cutoff: object) -> bool:
    if isinstance(cutoff, int | np.integer):
        return bool(-(2**53) < cutoff < 2**53)
    return cutoff is None or isinstance(cutoff, float)


def _is_collection(sources: object) -> bool:
    """NetworkX goes through the sources several times, and asks whether there are any."""
    return isinstance(sources, set | list | tuple | frozenset | dict | range | KeysView)


_route = dispatch_rule(compiled=True, weight=is_attribute)
_search = dispatch_rule(compiled=True, weight=is_attribute, cutoff=_is_exact_float)
_all_pairs = dispatch_rule(
    cost=BY_SOURCE, compiled=True, weight=is_attribute, cutoff=_is_exact_float
)
_search_from_many = dispatch_rule(
    compiled=True, weight=is_attribute, cutoff=_is_exact_float, sources=_is_collection
)


@_route
def dijkstra_path(G: AnyGraph, source: Any, target: Any, weight: Hashable = "weight") -> Any:
    return multi_source_dijkstra(G, {source}, target, weight=weight)[1]


@_route
def dijkstra_path_length(G: AnyGraph, source: Any, target: Any, weight: Hashable = "weight") -> Any:
    sources = _checked(G, [source])
    if source == target:
        return 0
    route = _route_to(G, sources, target, None, weight)
    if route is None:
        raise nx.NetworkXNoPath(f"Node {target} not reachable from {source}")
    return route[0]


@_route
def bidirectional_dijkstra(
    G: AnyGraph, source: Any, target: Any, weight: Hashable = "weight"
) -> tuple[Any, list[Any]]:
    require_ends(G, Source=source, Target=target)
    if source == target:
        return 0, [source]
    with Replay(last_conversion(G)) as replay:
        route = replay.meet_dijkstra(source, target, weight)
    if route is None:
        raise no_path(source, target)
    return route


@_search
def single_source_dijkstra(
    G: AnyGraph,
    source: Any,
    target: Any = None,
    cutoff: float | None = None,
    weight: Hashable = "weight",
) -> tuple[Any, Any]:
    return multi_source_dijkstra(G, {source}, target, cutoff, weight)


@_search
def single_source_dijkstra_path(
    G: AnyGraph, source: Any, cutoff: float | None = None, weight: Hashable = "weight"
) -> Paths:
    return multi_source_dijkstra_path(G, {source}, cutoff, weight)


@_search
def single_source_dijkstra_path_length(
    G: AnyGraph, source: Any, cutoff: float | None = None, weight: Hashable = "weight"
) -> Lengths:
    return multi_source_dijkstra_path_length(G, {source}, cutoff, weight)


@_search_from_many
def multi_source_dijkstra(
    G: AnyGraph,
    sources: Collection[Any],
    target: Any = None,
    cutoff: float | None = None,
    weight: Hashable = "weight",
) -> tuple[Any, Any]:
    distinct = _checked(G, sources)
    if target in sources:
        return 0, [target]
    if target is None:
        return _lengths_and_paths(last_conversion(G), distinct, cutoff, weight)
    route = _route_to(G, distinct, target, cutoff, weight)
    if route is None:
        raise nx.NetworkXNoPath(f"No path to {target}.")
    return route


@_search_from_many
def multi_source_dijkstra_path(
    G: AnyGraph, sources: Collection[Any], cutoff: float | None = None, weight: Hashable = "weight"
) -> Paths:
    distinct = _checked(G, sources)
    return _paths(last_conversion(G), distinct, cutoff, weight)


@_search_from_many
def multi_source_dijkstra_path_length(
    G: AnyGraph, sources: Collection[Any], cutoff: float | None = None, weight: Hashable = "weight"
) -> Lengths:
    distinct = _checked(G, sources)
    return _lengths(last_conversion(G), distinct, cutoff, weight)


@_all_pairs
def all_pairs_dijkstra(
    G: AnyGraph, cutoff: float | None = None, weight: Hashable = "weight"
) -> Iterator[tuple[Any, tuple[Lengths, Paths]]]:
    return _from_each(G, cutoff, weight, _lengths_and_paths, "single_source_dijkstra")


@_all_pairs
def all_pairs_dijkstra_path(
    G: AnyGraph, cutoff: float | None = None, weight: Hashable = "weight"
) -> Iterator[tuple[Any, Paths]]:
    return _from_each(G, cutoff, weight, _paths, "single_source_dijkstra_path")


@_all_pairs
def all_pairs_dijkstra_path_length(
    G: AnyGraph, cutoff: float | None = None, weight: Hashable = "weight"
) -> Iterator[tuple[Any, Lengths]]:
    return _from_each(G, cutoff, weight, _lengths, "single_source_dijkstra_path_length")


def lengths_to(G: AnyGraph, target: Any, weight: Hashable) -> Lengths:
    targets = _checked(G, {target})
    return _lengths(last_conversion(G), targets, None, weight, True)


def paths_to(G: AnyGraph, target: Any, weight: Hashable) -> Paths:
    targets = _checked(G, {target})
    paths = _paths(last_conversion(G), targets, None, weight, True)
    return {node: path[::-1] for node, path in paths.items()}


def _checked(G: AnyGraph, sources: Collection[Any]) -> list[Any]:
    """The distinct sources, in order."""
    if not sources:
        raise ValueError("sources must not be empty")
    for source in sources:
        if source not in G:
            raise nx.NodeNotFound(f"Node {source} not found in graph")
    return list(dict.fromkeys(sources))


def _route_to(
    G: AnyGraph, sources: list[Any], target: Any, cutoff: float | None, weight: Hashable
) -> tuple[Any, list[Any]] | None:
    with Replay(last_conversion(G)) as replay:
        if target in G:
            return replay.route(sources, target, cutoff, weight)
        replay.settle_all(sources, cutoff, weight)  # declines where NetworkX might raise instead
    dict.fromkeys([target])  # raises what NetworkX does for a target that is unhashable
    return None


def _lengths(conversion: Conversion, sources: list[Any], *options: Any) -> Lengths:
    with Replay(conversion) as replay:
        found = replay.settle_all(sources, *options)
    return dict(zip(found.nodes, found.lengths, strict=True))


def _paths(conversion: Conversion, sources: list[Any], *options: Any) -> Paths:
    return _lengths_and_paths(conversion, sources, *options)[1]


def _lengths_and_paths(
    conversion: Conversion, sources: list[Any], *options: Any
) -> tuple[Lengths, Paths]:
    with Replay(conversion) as replay:
        found = replay.settle_all(sources, *options)
    paths = paths_along(sources, found.nodes[len(sources) :], conversion.named(found.parents))
    if RELEASE < (3, 6):
        paths = {node: paths[node] for node in sources + conversion.named(found.discovered)}
    return dict(zip(found.nodes, found.lengths, strict=True)), paths


def _from_each(
    G: AnyGraph, cutoff: float | None, weight: Hashable, search: Callable[..., Any], name: str
) -> Iterator[tuple[Any, Any]]:
    def ours(conversion: Conversion, source: Any) -> Any:
        return search(conversion, [source], cutoff, weight)

    return from_each(G, ours, name, cutoff=cutoff, weight=weight)
