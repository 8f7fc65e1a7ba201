"""NetworkX's functions that choose a search by the ends and the weight that they are given."""

from collections.abc import Hashable
from typing import Any

import networkx as nx

from warpwood.integrations.networkx.algorithms import unweighted_paths as hops
from warpwood.integrations.networkx.algorithms import weighted_paths as dijkstra
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import last_conversion
from warpwood.integrations.networkx.rules import dispatch_rule, is_attribute

_generic = dispatch_rule(
    cost=lambda source, target, **_: hops.BY_SOURCE if source is None and target is None else None,
    compiled=True,
    weight=is_attribute,
    method=lambda method: method == "dijkstra",
)


@dispatch_rule(compiled=True)
def has_path(G: AnyGraph, source: Any, target: Any) -> bool:
    try:
        shortest_path(G, source, target)
    except nx.NetworkXNoPath:
        return False
    return True


@_generic
def shortest_path(
    G: AnyGraph,
    source: Any = None,
    target: Any = None,
    weight: Hashable | None = None,
    method: str = "dijkstra",
) -> Any:
    if weight is None:
        if source is None and target is None:
            return hops.all_pairs_shortest_path(G)
        if source is None:
            if target not in G:
                raise nx.NodeNotFound(f"Source {target} not in G")
            return hops.single_target_shortest_path(G, target)
        if target is None:
            return hops.single_source_shortest_path(G, source)
        return hops.bidirectional_shortest_path(G, source, target)
    if source is None and target is None:
        return dijkstra.all_pairs_dijkstra_path(G, weight=weight)
    if source is None:
        return dijkstra.paths_to(G, target, weight)
    if target is None:
        return dijkstra.single_source_dijkstra_path(G, source, weight=weight)
    return dijkstra.bidirectional_dijkstra(G, source, target, weight)[1]


@_generic
def shortest_path_length(
    G: AnyGraph,
    source: Any = None,
    target: Any = None,
    weight: Hashable | None = None,
    method: str = "dijkstra",
) -> Any:
    if weight is None:
        if source is None and target is None:
            return hops.all_pairs_shortest_path_length(G)
        if source is None:
            hops.require_ends(G, Source=target)
            return hops.hop_counts(last_conversion(G), target, None, reverse=True)
        if target is None:
            return hops.single_source_shortest_path_length(G, source)
        return len(hops.bidirectional_shortest_path(G, source, target)) - 1
    if source is None and target is None:
        return dijkstra.all_pairs_dijkstra_path_length(G, weight=weight)
    if source is None:
        return dijkstra.lengths_to(G, target, weight)
    if target is None:
        return dijkstra.single_source_dijkstra_path_length(G, source, weight=weight)
    return dijkstra.dijkstra_path_length(G, source, target, weight)
