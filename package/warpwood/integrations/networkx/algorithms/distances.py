"""How far apart a graph's nodes are. All of these share one search from every node."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import networkx as nx
import numpy as np

from warpwood.graphs.paths.all_pairs import distance_matrix
from warpwood.graphs.paths.bfs import bfs
from warpwood.integrations.networkx.algorithms.arguments import (
    Weighted,
    chosen,
    is_connected,
    is_nbunch,
    n_named,
    nodes_alone,
    searches,
    searches_if_connected,
)
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.conversion import as_networkx
from warpwood.integrations.networkx.rules import dispatch_rule, is_attribute, is_none

Eccentricities = Mapping[Any, Any] | None
# Sums of floats that are this close may come in either order, depending on how they were added.
_NEAR_TIE = 1e-9


def _all_searches(G: AnyGraph, **_: Any) -> float | str:
    return searches_if_connected(G, len(G))


def _extreme_cost(G: AnyGraph, e: Eccentricities, usebounds: bool, **_: Any) -> float | str:
    if e is not None or _uses_bounds(G, e, usebounds):
        return "NetworkX needs few searches, or none"
    return _all_searches(G)


def _middle_cost(G: AnyGraph, weight: Hashable | None, **others: Any) -> float | str:
    if weight is None and not G.is_directed() and G.number_of_edges() < len(G):
        return "NetworkX finds the middle of a tree in one pass"
    return _extreme_cost(G, others.get("e"), others.get("usebounds", False))


@dispatch_rule(cost=_all_searches, weight=is_attribute)
def average_shortest_path_length(
    G: AnyGraph, weight: Hashable | None = None, method: str | None = None
) -> float:
    if method not in (None, "unweighted", "dijkstra", "bellman-ford"):
        if method in ("floyd-warshall", "floyd-warshall-numpy"):
            raise NotImplementedError("Floyd and Warshall's method is not supported")
        raise ValueError(f"method not supported: {method}")
    if not len(G):
        raise nx.NetworkXPointlessConcept(
            "the null graph has no paths, thus there is no average shortest path length"
        )
    if len(G) == 1:
        return 0
    if not is_connected(G):
        raise nx.NetworkXError(f"Graph is not {'strongly ' * G.is_directed()}connected.")
    lengths = Weighted(G, None if method == "unweighted" else weight)
    return lengths.score(lengths.totals().sum.sum() / (len(G) * (len(G) - 1)))


@dispatch_rule(
    cost=lambda G, v, **_: searches_if_connected(G, n_named(G, v)),
    v=is_nbunch,
    sp=is_none,
    weight=is_attribute,
)
def eccentricity(
    G: AnyGraph, v: Any = None, sp: None = None, weight: Hashable | None = None
) -> Any:
    if not len(G) and RELEASE >= (3, 7):
        raise nx.NetworkXPointlessConcept("Cannot compute eccentricity of a null graph.")
    lengths = Weighted(G, weight)
    nodes, positions = chosen(G, lengths.conversion, v)
    if not nodes:
        return {}
    # In a digraph, a few chosen nodes may reach all the others though not all do.
    totals = lengths.totals(positions) if v is not None or is_connected(G) else None
    if totals is None or totals.reached.min() < len(G):
        what = "digraph is not strongly" if G.is_directed() else "graph is not"
        raise nx.NetworkXError(f"Found infinite path length because the {what} connected")
    found = dict(zip(nodes, lengths.sums(totals.greatest), strict=True))
    return found[v] if v is not None and v in nodes_alone(G) else found


@dispatch_rule(cost=_extreme_cost, weight=is_attribute)
def diameter(
    G: AnyGraph, e: Eccentricities = None, usebounds: bool = False, weight: Hashable | None = None
) -> Any:
    return max(_eccentricities(G, e, usebounds, weight).values())


@dispatch_rule(cost=_extreme_cost, weight=is_attribute)
def radius(
    G: AnyGraph, e: Eccentricities = None, usebounds: bool = False, weight: Hashable | None = None
) -> Any:
    return min(_eccentricities(G, e, usebounds, weight).values())


@dispatch_rule(cost=_middle_cost, weight=is_attribute)
def center(
    G: AnyGraph, e: Eccentricities = None, usebounds: bool = False, weight: Hashable | None = None
) -> list[Any]:
    if e is None and not _uses_bounds(G, e, usebounds):
        _refuse_null_tree(G, weight)
    found = _eccentricities(G, e, usebounds, weight)
    least = min(found.values())
    return [node for node in found if found[node] == least]


@dispatch_rule(cost=_extreme_cost, weight=is_attribute)
def periphery(
    G: AnyGraph, e: Eccentricities = None, usebounds: bool = False, weight: Hashable | None = None
) -> list[Any]:
    found = _eccentricities(G, e, usebounds, weight)
    greatest = max(found.values())
    return [node for node in found if found[node] == greatest]


@dispatch_rule(cost=_middle_cost, weight=is_attribute, attr=is_none, sp=is_none)
def barycenter(
    G: AnyGraph, weight: Hashable | None = None, attr: None = None, sp: None = None
) -> list[Any]:
    walks_trees = RELEASE >= (3, 6) and weight is None and not G.is_directed()
    if walks_trees:
        _refuse_null_tree(G, weight)
    if not len(G):
        return []
    lengths = Weighted(G, weight)
    if not is_connected(G):
        raise nx.NetworkXNoPath(
            f"Input graph {as_networkx(G)} is disconnected, so every induced subgraph has "
            "infinite barycentricity."
        )
    sums = lengths.totals().sum
    best = np.flatnonzero(sums <= sums.min() * (1 if lengths.integral else 1 + _NEAR_TIE))
    if len(best) > 1 and not lengths.integral:
        exact = np.array([_sum_nearest_first(lengths, node) for node in best.tolist()])
        best = best[exact == exact.min()]
    if walks_trees and len(best) == 2 and as_networkx(G).number_of_edges() < len(G):
        best = best[bfs(lengths.graph, 0).distances[best].argsort()]  # as met from the first node
    return lengths.conversion.named(best)


centroid = barycenter  # its name from NetworkX 3.7


@dispatch_rule(cost=_all_searches, weight=is_attribute)
def wiener_index(G: AnyGraph, weight: Hashable | None = None) -> Any:
    if not len(G):
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    if not is_connected(G):
        return math.inf
    lengths = Weighted(G, weight)
    total = lengths.totals().sum.sum(keepdims=True)
    if lengths.integral and total[0] >= 2**53:
        raise NotImplementedError("the sum is too large for a float to hold exactly")
    return lengths.sums(total)[0] if G.is_directed() else lengths.scores(total / 2)[0]


@dispatch_rule(cost=lambda G: searches(G, len(G)))
def global_efficiency(G: AnyGraph) -> float:
    if len(G) < 2:
        return 0
    return float(Weighted(G, None).totals().reciprocals.sum()) / (len(G) * (len(G) - 1))


def _sum_nearest_first(lengths: Weighted, node: int) -> Any:
    """A node's distances, added up as NetworkX does it."""
    return sum(lengths.sums(np.sort(distance_matrix(lengths.graph, [node])[0])))


def _eccentricities(
    G: AnyGraph, e: Eccentricities, usebounds: bool, weight: Hashable | None
) -> Mapping[Any, Any]:
    if _uses_bounds(G, e, usebounds):
        if weight is not None or not len(G):
            raise NotImplementedError("usebounds is supported only with nodes and without weights")
        if not is_connected(G):
            raise nx.NetworkXError("Cannot compute metric because graph is not connected.")
    return eccentricity(G, weight=weight) if e is None else e


def _uses_bounds(G: AnyGraph, e: Eccentricities, usebounds: bool) -> bool:
    return usebounds is True and e is None and not G.is_directed()


def _refuse_null_tree(G: AnyGraph, weight: Hashable | None) -> None:
    """NetworkX first asks whether such a graph is a tree."""
    if not len(G) and weight is None and not G.is_directed():
        raise nx.NetworkXPointlessConcept("G has no nodes.")
