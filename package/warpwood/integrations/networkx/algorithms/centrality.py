"""Centralities that come from shortest paths. Those that iterate are in `spectral`."""

import math
from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np

from warpwood import device
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.centrality.betweenness import OPERATION, total_dependencies
from warpwood.graphs.centrality.betweenness.problem import Counting
from warpwood.graphs.csr import owners_of
from warpwood.graphs.paths.all_pairs import distance_matrix
from warpwood.integrations.networkx.algorithms.arguments import (
    TOO_SMALL,
    Weighted,
    chosen,
    has_size,
    is_nbunch,
    n_named,
    positions_of,
    searches,
    searches_if_connected,
)
from warpwood.integrations.networkx.compat import RELEASE
from warpwood.integrations.networkx.conversion import Conversion
from warpwood.integrations.networkx.rules import dispatch_rule, is_attribute, is_integer, is_none

COPY_PASSES = 30  # NetworkX's closeness first copies a digraph, to reverse it
BRANDES_PASSES = 3  # for each source
# Betweenness's work, in size times sources, on which NetworkX spends our fixed cost, and the time
# to load the compiled engine. NumPy's, which goes level by level, can be slower than NetworkX.
SMALL_WORK, LOADING_WORK = 10_000, 1_000_000
BLOCK_CELLS = 1 << 24  # of a matrix of distances


def _closeness_cost(G: Any, u: Any, **_: Any) -> float | str:
    if u is None:
        return searches(G, len(G))
    return COPY_PASSES if G.is_directed() else "one search is no quicker here"


@dispatch_rule(cost=_closeness_cost, distance=is_attribute, sp=is_none)
def closeness_centrality(
    G: Any,
    u: Any = None,
    distance: Hashable | None = None,
    wf_improved: bool = True,
    *,
    sp: None = None,
) -> Any:
    if u is not None and u not in G:
        if distance is not None:
            set().add(u)  # raises what NetworkX does for a value that cannot be hashed
            raise nx.NodeNotFound(f"Node {u} not found in graph")
        raise nx.NodeNotFound(f"Source {u} is not in G")
    if not len(G):
        return {}
    lengths = Weighted(G, distance)
    nodes, positions = chosen(G, lengths.conversion, u)
    totals = lengths.totals(positions, reverse=True)
    others = totals.reached - 1
    scores = others / np.where(totals.sum > 0, totals.sum, np.inf)
    if wf_improved:
        scores *= others / max(len(G) - 1, 1)
    found = dict(zip(nodes, lengths.scores(scores), strict=True))
    return found if u is None else found[u]


def _harmonic_cost(G: Any, nbunch: Any, sources: Any, **_: Any) -> float | str:
    n_searches = min(n_named(G, nbunch), n_named(G, sources))
    return (searches if n_searches >= len(G) else searches_if_connected)(G, n_searches)


@dispatch_rule(cost=_harmonic_cost, nbunch=is_nbunch, distance=is_attribute, sources=is_nbunch)
def harmonic_centrality(
    G: Any, nbunch: Any = None, distance: Hashable | None = None, sources: Any = None
) -> dict[Any, float]:
    lengths = Weighted(G, distance)
    nodes, ends = chosen(G, lengths.conversion, nbunch)
    origins, starts = chosen(G, lengths.conversion, sources)
    if not (nodes and origins):
        sums = np.zeros(len(nodes))
    elif starts is None:
        sums = lengths.totals(ends, reverse=True).reciprocals
    else:
        sums = _reciprocals(lengths, starts, positions_of(lengths.conversion, nodes))
    found = dict(zip(nodes, lengths.scores(sums), strict=True))
    return {node: found[node] or 0 for node in set(nodes)}  # NetworkX's order is its set's


def _reciprocals(lengths: Weighted, starts: HostArray, ends: HostArray) -> HostArray:
    """For each end, the sum of one over its distances from the starts. The fewer are searched."""
    backwards = len(ends) < len(starts)
    graph = lengths.graph.reverse() if backwards else lengths.graph
    rows, columns = (ends, starts) if backwards else (starts, ends)
    sums, step = np.zeros(len(ends)), max(1, BLOCK_CELLS // len(columns))
    for first in range(0, len(rows), step):
        block = slice(first, first + step)
        cells = distance_matrix(graph, rows[block], columns)
        np.reciprocal(cells, out=cells, where=cells > 0)
        if backwards:
            sums[block] = cells.sum(axis=1)
        else:
            sums += cells.sum(axis=0)
    return sums


def _is_sample_size(k: object) -> bool:
    return k is None or (is_integer(k) and k != 0)


def _brandes_cost(G: Any, k: int | None, **_: Any) -> float | str:
    n_sources = k or len(G)
    least = LOADING_WORK if OPERATION.choose(None, 0) == "numpy" else SMALL_WORK
    return BRANDES_PASSES * n_sources if has_size(G, least / max(n_sources, 1)) else TOO_SMALL


@dispatch_rule(cost=_brandes_cost, k=_is_sample_size, weight=is_attribute)
def betweenness_centrality(
    G: Any,
    k: int | None = None,
    normalized: bool = True,
    weight: Hashable | None = None,
    endpoints: bool = False,
    seed: Any = None,
) -> dict[Any, float]:
    lengths = _positive_lengths(G, weight)
    sources = _sources(G, None if k == len(G) else k, seed)
    totals = _totals(lengths, sources, endpoints=bool(endpoints), on_edges=False)
    n_ends, sampled = len(G) - (not endpoints), len(sources) < len(G)
    scales = np.full(len(G), _scale(G, n_ends, len(sources) if sampled else n_ends, normalized))
    if sampled and not endpoints:  # only the other sources can count for a source
        scales[sources] = _scale(G, n_ends, len(sources) - 1, normalized)
    return lengths.conversion.by_node(totals * scales)


@dispatch_rule(cost=_brandes_cost, k=_is_sample_size, weight=is_attribute)
def edge_betweenness_centrality(
    G: Any,
    k: int | None = None,
    normalized: bool = True,
    weight: Hashable | None = None,
    seed: Any = None,
) -> dict[tuple[Any, ...], float]:
    lengths = _positive_lengths(G, weight)
    sources = _sources(G, k, seed)
    totals = _totals(lengths, sources, endpoints=True, on_edges=True)
    n_sources = len(sources) if RELEASE >= (3, 6) else len(G)  # 3.5 does not scale a sample up
    if len(G) > 1:
        totals *= _scale(G, len(G), n_sources, normalized)
    scores = _by_edge(lengths.conversion, totals)
    return _shared_among_keys(G, scores, weight) if G.is_multigraph() else scores


def _positive_lengths(G: Any, weight: Hashable | None) -> Weighted:
    lengths = Weighted(G, weight)
    weights = lengths.graph.weights
    if (
        weights is not None
        and not weights.min() > min(weights.sum(), weights.max() * len(G)) / 2**52
    ):
        raise NotImplementedError("some weight is zero, or too small to change a distance")
    return lengths


def _sources(G: Any, k: int | None, seed: Any) -> HostArray:
    """Ascending positions. A sample takes from `seed` just what NetworkX's would."""
    if k is None:
        return np.arange(len(G), dtype=np.int32)
    drawn = nx.utils.create_py_random_state(seed).sample(range(len(G)), k)
    return np.sort(np.array(drawn, dtype=np.int32))


def _totals(lengths: Weighted, sources: HostArray, *, endpoints: bool, on_edges: bool) -> HostArray:
    if not len(sources):
        return np.zeros(0)
    graph = lengths.graph
    work = len(sources) * (len(graph) + graph._adjacency.n_entries)
    if work >= LOADING_WORK and device.named_engine(None) is None:
        OPERATION.module(device.best_host_engine())  # `auto` prefers an engine that is loaded
    counting = Counting(lengths.has_weights, endpoints, graph.n_edges if on_edges else None)
    try:
        totals: HostArray = total_dependencies(graph._adjacency, sources, counting, None)[0]
    except InputError as error:  # more shortest paths than a float can count
        raise NotImplementedError(str(error)) from error
    return totals


def _scale(G: Any, n_ends: int, n_sources: int, normalized: bool) -> float:
    if n_ends < 2:
        return 1
    if not n_sources:
        return math.nan
    if normalized:
        return 1 / (n_sources * (n_ends - 1))
    return n_ends / (n_sources * (1 if G.is_directed() else 2))


def _by_edge(conversion: Conversion, scores: HostArray) -> dict[tuple[Any, ...], float]:
    """Scores that are sorted by their ends' positions, in the order of `G.edges`."""
    edges = conversion.adjacency()
    tails, heads = owners_of(edges.indptr, len(edges.indices)), edges.indices
    if not conversion.directed:
        tails, heads = tails[tails <= heads], heads[tails <= heads]
    listed = np.empty_like(scores)
    listed[np.lexsort((heads, tails))] = scores
    pairs = zip(conversion.named(tails), conversion.named(heads), strict=True)
    return dict(zip(pairs, listed.tolist(), strict=True))


def _shared_among_keys(
    G: Any, scores: dict[tuple[Any, ...], float], weight: Hashable | None
) -> dict[tuple[Any, ...], float]:
    """The shortest of some parallel edges share their score equally."""
    shared: dict[tuple[Any, ...], float] = {}
    for (tail, head), score in scores.items():
        bundle = G._adj[tail][head]
        lengths = [attributes.get(weight, 1) for attributes in bundle.values()]
        least = min(lengths)
        share = score / lengths.count(least)
        for key, length in zip(bundle, lengths, strict=True):
            shared[tail, head, key] = share if length == least else 0.0
    return shared
