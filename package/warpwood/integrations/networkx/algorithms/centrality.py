"""Closeness and harmonic centrality, which add up each node's distances."""

import sys
from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.paths.all_pairs import distance_matrix
from warpwood.integrations.networkx import budget
from warpwood.integrations.networkx.algorithms.arguments import (
    Weighted,
    chosen,
    is_nbunch,
    n_named,
    once_loaded,
    positions_of,
    searches,
    searches_if_connected,
    should_replay,
)
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.replay.brandes import distance_sums
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule, is_attribute, is_none

COPY_PASSES = 30  # NetworkX's closeness first copies a digraph, to reverse it
BLOCK_CELLS = 1 << 24  # of a matrix of distances


def _closeness_cost(G: AnyGraph, u: Any, distance: Hashable | None, **_: Any) -> float | str:
    if u is not None and not G.is_directed():
        return "one search is no quicker here"
    if distance is None:
        return searches(G, len(G)) if u is None else COPY_PASSES
    return once_loaded(G, len(G) * budget.slowdown(G, distance) if u is None else COPY_PASSES)


@dispatch_rule(cost=_closeness_cost, distance=is_attribute, sp=is_none)
def closeness_centrality(
    G: AnyGraph,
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
    reached, sums = _distances_to(lengths, positions)
    scores = (reached - 1) / np.where(sums > 0, sums, np.inf)
    if wf_improved:
        scores *= (reached - 1) / max(len(G) - 1, 1)
    found = dict(zip(nodes, lengths.scores(scores), strict=True))
    return found if u is None else found[u]


def _distances_to(lengths: Weighted, positions: HostArray | None) -> tuple[HostArray, HostArray]:
    """How many nodes reach each of some, or of all, and the sum of their distances."""
    conversion, weights = lengths.conversion, lengths.of_entries
    targets = np.arange(len(conversion.nodes.labels)) if positions is None else positions
    if weights is None or lengths.integral or not should_replay(conversion, len(targets)):
        totals = lengths.totals(positions, reverse=True)
        if lengths.integral and totals.sum.max() >= 2**53:
            raise NeedsNetworkX("the sums are too large for a float to hold exactly")
        return totals.reached, totals.sum
    compensated = sys.version_info >= (3, 12) and float in lengths.types
    if compensated and int in lengths.types:
        raise NeedsNetworkX("Python adds ints to floats in its own way; make every weight a float")
    edges, directed = conversion.adjacency(), conversion.directed
    found = distance_sums(edges, weights, targets, directed=directed, compensated=compensated)
    return found[0], found[1]


def _harmonic_cost(G: AnyGraph, nbunch: Any, sources: Any, **_: Any) -> float | str:
    n_searches = min(n_named(G, nbunch), n_named(G, sources))
    return (searches if n_searches >= len(G) else searches_if_connected)(G, n_searches)


@dispatch_rule(cost=_harmonic_cost, nbunch=is_nbunch, distance=is_attribute, sources=is_nbunch)
def harmonic_centrality(
    G: AnyGraph, nbunch: Any = None, distance: Hashable | None = None, sources: Any = None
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
