"""Triangles and clustering coefficients.

Each edge is kept only at its end of lower degree, which leaves even a hub a short row. Counting
then meets each triangle once, from its lowest corner. With values on the edges, each node adds up
its own triangles instead, so that threads never share a floating-point sum.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.csr import Csr, from_undirected_edge_list
from warpwood.graphs.graph import Graph
from warpwood.graphs.inputs import as_graph, check_weights
from warpwood.graphs.primitives.occurrences import occurrences
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.runtime.costs import Cost
from warpwood.support.progress import progress_bar

Advance = Callable[[int], None]


class Engines(Protocol):
    """Both take symmetric rows, ignore self-loops, and tell `advance` of the nodes done."""

    def count(self, edges: Csr, advance: Advance) -> Array:
        """Each node's triangles, as int64. Weights are ignored."""

    def weigh(self, edges: Csr, advance: Advance) -> Array:
        """For each node, the sum over its triangles of the product of their three weights."""


_Measure = Callable[[Engines, Csr, Advance], Array]

OPERATION: Operation[Engines] = Operation(
    __name__,
    small=4_000,
    gpu_from=500_000,
    cost=Cost(cpu_ns=40, gpu_ns=0.5, launches=40, waits=6, modules=25),
    checks=["triangles", "clustering"],
    same_bits=False,
)


def triangles(g: Any, *, progress: bool = False, engine: str | None = None) -> NodeScores:
    """Count the triangles that each node is a corner of.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        Directions, weights and self-loops are ignored.
    progress : bool
        Show progress on standard error.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    NodeScores
        The scores are int64, and add up to three times the number of triangles.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["a", "b", "c", "c"], ["b", "c", "a", "d"])
    >>> ww.triangles(g).to_dict()
    {'a': 1, 'b': 1, 'c': 1, 'd': 0}
    """
    graph = as_graph(g, weighted=False)

    def count(engines: Engines, edges: Csr, advance: Advance) -> Array:
        return engines.count(_undirected(edges, None) if graph.directed else edges, advance)

    return _scores(graph, count, progress, engine)


def clustering(
    g: Any, *, weighted: bool = False, progress: bool = False, engine: str | None = None
) -> NodeScores:
    """Score each node by the share of the possible triangles through it that exist.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        If it is directed, each choice of directions is a triangle of its own, as in NetworkX.
        Self-loops are ignored.
    weighted : bool
        Count a triangle as the geometric mean of its weights, over the graph's largest weight.
    progress : bool
        Show progress on standard error.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    NodeScores
        A node with under two neighbours scores 0.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["a", "b", "c", "c"], ["b", "c", "a", "d"], directed=False)
    >>> ww.clustering(g).scores.round(2).tolist()
    [1.0, 1.0, 0.33, 0.0]
    """
    weighted = scalars.flag(weighted, "weighted")
    graph = as_graph(g, weighted=weighted)
    largest = _largest_weight(graph) if weighted else None

    def coefficients(engines: Engines, edges: Csr, advance: Advance) -> Array:
        xp = arrays.namespace(edges.indptr)
        values = None if largest is None else _cube_roots(edges.weights, largest)
        has_loops = graph._adjacency.count_self_loops()
        degrees = _degrees_without_loops(edges) if has_loops else edges.degrees().astype(np.int64)
        if graph.directed:
            ends = 2 * degrees - edges.degrees() + occurrences(edges.indices, graph.n_nodes)
            both = _undirected(edges, xp.ones(edges.n_entries) if values is None else values)
            mutual = ends - _degrees_without_loops(both)
            found, possible = engines.weigh(both, advance), ends * (ends - 1) - 2 * mutual
        else:
            find = engines.count if values is None else engines.weigh
            found = find(replace(edges, weights=values), advance)
            possible = degrees * (degrees - 1) // 2
        return found / xp.maximum(possible, 1)

    return _scores(graph, coefficients, progress, engine)


def _scores(graph: Graph, measure: _Measure, progress: bool, engine: str | None) -> NodeScores:
    adjacency, shown = graph._adjacency, scalars.flag(progress, "progress")

    def compute(chosen: Engine) -> NodeScores:
        edges = adjacency.successors(device=chosen == "cuda")
        with progress_bar("Finding triangles", graph.n_nodes, enabled=shown) as advance:
            scores = measure(OPERATION.module(chosen), edges, advance)
        return NodeScores(arrays.placed(scores, device=graph.on_device), chosen, graph._labels)

    return run_on_graph(OPERATION, adjacency, engine, compute, graph_call(adjacency))


def upward(edges: Csr) -> Csr:
    """The edges to a node of higher degree, or of the same degree and a later position."""
    xp = arrays.namespace(edges.indptr)
    heights = edges.degrees().astype(np.int64) << 32 | xp.arange(edges.n_nodes)
    return edges.filtered(heights[edges.indices] > heights[edges.edge_rows()])


def _undirected(edges: Csr, values: Array | None) -> Csr:
    """The matrix plus its transpose."""
    return from_undirected_edge_list(edges.edge_list(room_to_mirror=True), values, edges.n_nodes)


def _degrees_without_loops(edges: Csr) -> Array:
    degrees = edges.degrees().astype(np.int64)
    degrees[edges.indices[edges.edge_rows() == edges.indices]] -= 1
    return degrees


def _largest_weight(graph: Graph) -> float | None:
    if graph.weights is None or not len(graph.weights):
        return None
    check_weights(graph, "clustering", "finite", lambda weights: abs(weights) < np.inf)
    if (largest := float(graph.weights.max())) == 0:
        raise InputError(
            "weighted clustering divides by the largest weight, which is 0; to ignore weights, "
            "pass weighted=False (--unweighted)"
        )
    return largest


def _cube_roots(weights: Array, largest: float) -> Array:
    shares = weights / largest
    roots = abs(shares) ** (1 / 3)
    return arrays.namespace(roots).where(shares < 0, -roots, roots)
