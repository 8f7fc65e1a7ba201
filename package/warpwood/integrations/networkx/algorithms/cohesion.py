"""Triangles, cores, strong components and assortativity."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.cohesion import components, cores
from warpwood.graphs.cohesion import triangles as triangle_counting
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx.algorithms.arguments import (
    Weighted,
    chosen,
    has_size,
    is_nbunch,
    nodes_alone,
)
from warpwood.integrations.networkx.budget import TOO_SMALL
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, as_networkx, converted
from warpwood.integrations.networkx.generators import resumable, row_check
from warpwood.integrations.networkx.rules import dispatch_rule, is_attribute, is_none
from warpwood.runtime.loading import load

# NetworkX's least cost.
TRIANGLE_PASSES, CLUSTERING_PASSES, CORE_PASSES, MIXING_PASSES = 6, 20, 6, 12
SMALL_SIZE = 5_000  # nodes and entries, below which our fixed cost is more than NetworkX's whole
BLOCK_ROWS = 1024  # of a product of sparse matrices


def _unless_few(passes: float) -> Callable[..., float | str]:
    def rule(G: AnyGraph, nodes: Any = None, **_: Any) -> float | str:
        if nodes is not None:
            return "NetworkX looks only around the nodes"
        return passes if has_size(G, SMALL_SIZE) else TOO_SMALL

    return rule


@dispatch_rule(cost=_unless_few(TRIANGLE_PASSES), nodes=is_nbunch)
def triangles(G: AnyGraph, nodes: Any = None) -> Any:
    if nodes is not None:
        _refuse_multigraph(G)
    conversion = converted(G)
    named, positions = chosen(G, conversion, nodes)
    counts = _at(_triangle_counts(conversion), positions)
    return _one_or_all(G, nodes, dict(zip(named, counts, strict=True)))


@dispatch_rule(cost=_unless_few(CLUSTERING_PASSES), nodes=is_nbunch, weight=is_attribute)
def clustering(G: AnyGraph, nodes: Any = None, weight: Hashable | None = None) -> Any:
    _refuse_multigraph(G)
    weighted = Weighted(G, weight)
    conversion, graph = weighted.conversion, weighted.graph
    if graph.weights is not None and not graph.weights.any():
        raise NotImplementedError("every weight is zero")
    named, positions = chosen(G, conversion, nodes)
    if graph.directed or weighted.has_weights:
        shares = graph._adjacency.kept(
            "clustering", lambda: triangle_counting.clustering(graph, weighted=True).scores
        )
    else:
        shares = _triangle_counts(conversion) / np.maximum(_pairs_of_neighbours(graph), 1)
    scores = (share or 0 for share in _at(shares, positions))
    return _one_or_all(G, nodes, dict(zip(named, scores, strict=True)))


@dispatch_rule(cost=_unless_few(CLUSTERING_PASSES), nodes=is_nbunch, weight=is_attribute)
def average_clustering(
    G: AnyGraph, nodes: Any = None, weight: Hashable | None = None, count_zeros: bool = True
) -> float:
    scores = [score for score in clustering(G, nodes, weight).values() if count_zeros or score]
    return float(sum(scores) / len(scores))


@dispatch_rule(cost=_unless_few(CLUSTERING_PASSES))
def transitivity(G: AnyGraph) -> float:
    _refuse_multigraph(G)
    conversion = converted(G)
    graph = conversion.graph
    closed = _shortcuts(graph) / 2 if graph.directed else int(_triangle_counts(conversion).sum())
    return closed / int(_pairs_of_neighbours(graph).sum()) if closed else 0


@dispatch_rule(cost=_unless_few(CORE_PASSES))
def core_number(G: AnyGraph) -> dict[Any, int]:
    conversion = converted(G)
    if conversion.graph._adjacency.count_self_loops():
        raise nx.NetworkXNotImplemented(
            "Input graph has self loops which is not permitted; "
            "Consider using G.remove_edges_from(nx.selfloop_edges(G))."
        )
    return conversion.by_node(cores.core_number(conversion.graph).scores)


@dispatch_rule(cost="the copy is NetworkX's work, and it asks for the core numbers by itself")
def k_core(G: AnyGraph, k: int | None = None, core_number: Mapping[Any, int] | None = None) -> Any:
    numbers = _core_number(G) if core_number is None else core_number
    least = max(numbers.values()) if k is None else k
    return as_networkx(G).subgraph(node for node in numbers if numbers[node] >= least).copy()


_core_number = core_number  # whose name an argument of `k_core` hides


@dispatch_rule(compiled=True)
def strongly_connected_components(G: AnyGraph) -> Iterator[set[Any]]:
    return resumable(G, "strongly_connected_components", _strong_components)


def _strong_components(conversion: Conversion) -> Iterator[set[Any]]:
    def search() -> tuple[list[Any], list[int], list[int], Any]:
        edges = conversion.searchable()
        kernel = load("warpwood.integrations.networkx.replay._numba_tarjan").strong_components
        members, ends, read, read_ends = kernel(edges.indptr, edges.indices, RELEASE >= (3, 7))
        return conversion.named(members), ends.tolist(), read_ends.tolist(), row_check(read, edges)

    members, ends, read_ends, check = conversion.cached("strong components", search)
    for (start, stop), rows in zip(pairwise(ends), pairwise(read_ends), strict=True):
        check(*rows)
        yield set(members[start:stop])


@dispatch_rule()
def number_strongly_connected_components(G: AnyGraph) -> int:
    conversion = converted(G)
    return conversion.cached(
        "number of strong components",
        lambda: components.connected_components(conversion.graph, strong=True).n_groups,
    )


@dispatch_rule()
def is_strongly_connected(G: AnyGraph) -> bool:
    if not len(G):
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    return number_strongly_connected_components(G) == 1


def _is_direction(value: object) -> bool:
    return value in ("in", "out")


@dispatch_rule(
    cost=MIXING_PASSES, x=_is_direction, y=_is_direction, weight=is_attribute, nodes=is_none
)
def degree_assortativity_coefficient(
    G: AnyGraph, x: str = "out", y: str = "in", weight: Hashable | None = None, nodes: None = None
) -> float:
    """The correlation, over the edges, between the degrees at their two ends."""
    edges = Weighted(G, None, "sum").graph._adjacency.csr
    graph = Weighted(G, weight, "sum").graph
    if not edges.n_entries:
        raise NotImplementedError("the graph has no edges")
    deviations = []
    for direction, ends in ((x, edges.edge_rows()), (y, edges.indices)):
        degrees = graph._adjacency.degrees(direction, weighted=True)[ends]
        mean = np.average(degrees, weights=edges.weights)
        spread = np.sqrt(np.average((degrees - mean) ** 2, weights=edges.weights))
        if not 1e-3 * mean < spread < np.inf:
            raise NotImplementedError("the degrees vary so little that rounding decides the answer")
        deviations.append((degrees - mean) / spread)
    return float(np.average(deviations[0] * deviations[1], weights=edges.weights))


def _triangle_counts(conversion: Conversion) -> HostArray:
    found = conversion.cached("triangles", lambda: triangle_counting.triangles(conversion.graph))
    return np.asarray(found)


def _pairs_of_neighbours(graph: Graph) -> HostArray:
    degrees = triangle_counting._degrees_without_loops(graph._adjacency.csr)
    pairs: HostArray = degrees * (degrees - 1) // 2
    return pairs


def _shortcuts(graph: Graph) -> int:
    """How many paths of two edges, through three nodes, have an edge from their start to end."""
    edges = graph._adjacency.csr
    edges = edges.filtered(edges.edge_rows() != edges.indices)
    matrix = edges.to_scipy(np.ones(edges.n_entries, dtype=np.int64))
    blocks = (matrix[start : start + BLOCK_ROWS] for start in range(0, len(graph), BLOCK_ROWS))
    return sum(int((rows @ matrix).multiply(rows).sum()) for rows in blocks)


def _at(values: HostArray, positions: HostArray | None) -> list[Any]:
    return list((values if positions is None else values[positions]).tolist())


def _one_or_all(G: AnyGraph, nodes: Any, found: dict[Any, Any]) -> Any:
    return found[nodes] if nodes is not None and nodes in nodes_alone(G) else found


def _refuse_multigraph(G: AnyGraph) -> None:
    if G.is_multigraph():
        raise nx.NetworkXNotImplemented("not implemented for multigraph type")
