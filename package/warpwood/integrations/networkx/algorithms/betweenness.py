"""Betweenness of nodes and of edges: by the replay, to NetworkX's last bit, or on the engines."""

import math
from collections.abc import Collection, Hashable
from typing import Any

import networkx as nx
import numpy as np

from warpwood import device
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.centrality.betweenness import OPERATION, total_dependencies
from warpwood.graphs.centrality.betweenness.problem import Counting
from warpwood.integrations.networkx import budget, compat
from warpwood.integrations.networkx.algorithms.arguments import (
    Weighted,
    once_loaded,
    positions_of,
    should_replay,
)
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.conversion import Conversion
from warpwood.integrations.networkx.replay.brandes import dependency_totals
from warpwood.integrations.networkx.rules import (
    NeedsNetworkX,
    current_call,
    dispatch_rule,
    is_attribute,
    is_integer,
)

EdgeScores = dict[tuple[Any, ...], float]
BRANDES_PASSES = 3  # for each source
# Sources times size, from which the NumPy engine, going level by level, can lose to NetworkX.
LOADING_WORK = 1_000_000


def _cost(G: AnyGraph, k: int | None, weight: Hashable | None, **_: Any) -> float | str:
    return once_loaded(G, BRANDES_PASSES * (k or len(G)) * budget.slowdown(G, weight))


def _subset_cost(G: AnyGraph, sources: Collection[Any], weight: Hashable | None, **_: Any) -> float:
    return BRANDES_PASSES * len(sources) * budget.slowdown(G, weight)


def _is_collection(nodes: object) -> bool:
    return isinstance(nodes, Collection)


_sampled = dispatch_rule(
    cost=_cost, k=lambda k: k is None or (is_integer(k) and k != 0), weight=is_attribute
)
_subset = dispatch_rule(
    cost=_subset_cost,
    compiled=True,
    sources=_is_collection,
    targets=_is_collection,
    weight=is_attribute,
)


@_sampled
def betweenness_centrality(
    G: AnyGraph,
    k: int | None = None,
    normalized: bool = True,
    weight: Hashable | None = None,
    endpoints: bool = False,
    seed: Any = None,
) -> dict[Any, float]:
    lengths, k = Weighted(G, weight), None if k == len(G) else k
    totals, sources = _totals(lengths, k, seed, endpoints=bool(endpoints), edge_of=None)
    n_ends = len(G) - (not endpoints)
    scales = np.full(len(G), _scale(G, n_ends, n_ends if k is None else k, normalized), dtype=float)
    if k is not None and not endpoints:  # only the other sources can count for a source
        scales[sources] = _scale(G, n_ends, k - 1, normalized)
    return lengths.conversion.by_node(totals * scales)


@_sampled
def edge_betweenness_centrality(
    G: AnyGraph,
    k: int | None = None,
    normalized: bool = True,
    weight: Hashable | None = None,
    seed: Any = None,
) -> EdgeScores:
    lengths = Weighted(G, weight)
    totals, sources = _totals(
        lengths, k, seed, endpoints=True, edge_of=_edge_of(lengths.conversion)
    )
    n_sources = len(sources) if RELEASE >= (3, 6) else len(G)  # 3.5 does not scale a sample up
    return _by_edge(lengths.conversion, totals * _scale(G, len(G), n_sources, normalized), weight)


@_subset
def betweenness_centrality_subset(
    G: AnyGraph,
    sources: Collection[Any],
    targets: Collection[Any],
    normalized: bool = False,
    weight: Hashable | None = None,
) -> dict[Any, float]:
    lengths = Weighted(G, weight)
    totals = _subset_totals(lengths, sources, targets, None)
    return lengths.conversion.by_node(totals * _scale(G, len(G) - 1, len(G) - 1, normalized))


@_subset
def edge_betweenness_centrality_subset(
    G: AnyGraph,
    sources: Collection[Any],
    targets: Collection[Any],
    normalized: bool = False,
    weight: Hashable | None = None,
) -> EdgeScores:
    lengths = Weighted(G, weight)
    totals = _subset_totals(lengths, sources, targets, _edge_of(lengths.conversion))
    return _by_edge(lengths.conversion, totals * _scale(G, len(G), len(G), normalized), weight)


def _subset_totals(
    lengths: Weighted, sources: Collection[Any], targets: Collection[Any], edge_of: HostArray | None
) -> HostArray:
    conversion = lengths.conversion
    try:
        starts = positions_of(conversion, sources)
        ends = positions_of(conversion, conversion.nodes.position.keys() & set(targets))
    except (KeyError, TypeError) as error:
        raise NeedsNetworkX("some source is not a node, or some target cannot be one") from error
    edges = conversion.adjacency()
    return dependency_totals(edges, lengths.of_entries, starts, targets=ends, edge_of=edge_of)


def _totals(
    lengths: Weighted, k: int | None, seed: Any, *, endpoints: bool, edge_of: HostArray | None
) -> tuple[HostArray, HostArray]:
    """The totals and their sources. A sample takes from `seed` just what NetworkX's would."""
    conversion, weights = lengths.conversion, lengths.of_entries
    edges, n_nodes = conversion.adjacency(), len(conversion.nodes.labels)
    is_replayed = should_replay(conversion, n_nodes if k is None else k)
    if (
        weights is not None
        and not weights.min() > min(weights.sum(), weights.max() * n_nodes) / 2**52
    ):
        # An edge that leaves a distance the same makes the answer depend on the order of steps.
        if not budget.can_compile():
            raise NeedsNetworkX("some weight is zero, or too small to count; install Numba")
        is_replayed = True
    graph = None if is_replayed else lengths.graph  # which may decline, so before the seed is used
    sources = np.arange(n_nodes)
    if k is not None:
        sources = np.array(nx.utils.create_py_random_state(seed).sample(range(n_nodes), k))
    if graph is None:
        return dependency_totals(
            edges, weights, sources, edge_of=edge_of, endpoints=endpoints
        ), sources
    if not n_nodes:
        return np.zeros(0), sources
    work = len(sources) * (n_nodes + len(edges.indices))
    if (current_call.by_priority or work >= LOADING_WORK) and device.named_engine(None) is None:
        OPERATION.module(device.best_host_engine())  # `auto` prefers an engine that is loaded
    counting = Counting(lengths.has_weights, endpoints, None if edge_of is None else graph.n_edges)
    try:
        ascending = np.sort(sources).astype(np.int32)
        totals: HostArray = total_dependencies(graph._adjacency, ascending, counting, None)[0]
    except InputError as error:  # more shortest paths than a float can count
        raise NotImplementedError(str(error)) from error
    if edge_of is not None:  # the engines sort the edges by their ends
        totals[np.lexsort(_listed_edges(conversion)[::-1])] = totals.copy()
    return totals, sources


def _scale(G: AnyGraph, n_ends: int, n_sources: int, normalized: bool) -> float:
    if n_ends < 2:
        return 1
    if not n_sources:
        return math.nan
    if normalized:
        return 1 / (n_sources * (n_ends - 1))
    return n_ends / (n_sources * (1 if G.is_directed() else 2))


def _listed_edges(conversion: Conversion) -> tuple[HostArray, HostArray]:
    """The tails and the heads, in the order of `G.edges`."""
    edges = conversion.adjacency()
    listed = slice(None) if conversion.directed else edges.tails <= edges.indices
    return edges.tails[listed], edges.indices[listed]


def _edge_of(conversion: Conversion) -> HostArray:
    """Each entry's place in `G.edges`."""
    return conversion.cached("edge of entry", lambda: _number_edges(conversion))


def _number_edges(conversion: Conversion) -> HostArray:
    edges, is_node = conversion.adjacency(), conversion.nodes.position.__contains__
    if any(
        isinstance(node, tuple) and len(node) == 2 and all(map(is_node, node))
        for node in conversion.nodes.labels
    ):
        raise NeedsNetworkX("some node is a pair of nodes, and may share an edge's score")
    if conversion.directed:
        return np.arange(len(edges.indices), dtype=np.int32)
    tails, heads = edges.tails.astype(np.int64), edges.indices
    pairs = np.minimum(tails, heads) << 32 | np.maximum(tails, heads)
    listed = pairs[tails <= heads]
    order = listed.argsort()
    places = listed.searchsorted(pairs, sorter=order)
    if (places == len(listed)).any() or (listed[order[places]] != pairs).any():
        raise NotImplementedError("the undirected view is not symmetric")
    return np.asarray(order[places], dtype=np.int32)


def _by_edge(conversion: Conversion, scores: HostArray, weight: Hashable | None) -> EdgeScores:
    G = conversion.source

    def pairs() -> list[tuple[Any, ...]]:
        if not conversion.adjacency().is_spelled_alike:
            return list(dict.fromkeys(G.edges()))
        return list(zip(*map(conversion.named, _listed_edges(conversion)), strict=True))

    # Copying a dictionary is far quicker than filling one, and a subset leaves most scores at 0.
    listed, scored = conversion.cached("pairs", pairs), np.flatnonzero(scores)
    by_pair = conversion.cached("unscored pairs", lambda: dict.fromkeys(listed, 0.0)).copy()
    by_pair.update(
        zip(map(listed.__getitem__, scored.tolist()), scores[scored].tolist(), strict=True)
    )
    return _shared_among_keys(G, by_pair, weight) if G.is_multigraph() else by_pair


def _shared_among_keys(G: AnyGraph, scores: EdgeScores, weight: Hashable | None) -> EdgeScores:
    """The shortest of some parallel edges share their score equally."""
    shared, rows = {}, compat.rows(G)
    for (tail, head), score in scores.items():
        bundle = rows[tail][head]
        lengths = [attributes.get(weight, 1) for attributes in bundle.values()]
        least = min(lengths)
        share = score / lengths.count(least)
        for key, length in zip(bundle, lengths, strict=True):
            shared[tail, head, key] = share if length == least else 0.0
    return shared
