"""Betweenness: the share of the shortest paths that pass through each node or edge.

From each source, count the shortest paths to every node on the way out. On the way back, a node's
dependency is its count times the sum, over its successors on those paths, of (1 + dependency) /
count (Brandes, "A Faster Algorithm for Betweenness Centrality"). The code calls that quotient the
node's load.
"""

import random
from collections.abc import Hashable, Iterable
from typing import Any, Protocol

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.betweenness.problem import Counting
from warpwood.graphs.graph import Graph
from warpwood.graphs.inputs import check_weights, source_positions
from warpwood.graphs.paths.lengths import as_length_graph
from warpwood.graphs.primitives.multi_source import Searches
from warpwood.graphs.primitives.placement import run_on_graph, searches_call
from warpwood.graphs.results.edge_scores import EdgeScores
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.runtime.costs import Cost
from warpwood.support.progress import progress_bar


class Engines(Protocol):
    def dependencies(self, searches: Searches, counting: Counting) -> tuple[Array, Array]:
        """The sums over the sources, for each node and for each edge if those are wanted."""


OPERATION: Operation[Engines] = Operation(
    __name__,
    small=20_000,
    cost=Cost(cpu_ns=1.5, gpu_ns=0.05, launches=15, waits=4, modules=15),
    checks=["betweenness_centrality", "edge_betweenness_centrality"],
    same_bits=False,
)


def betweenness_centrality(
    g: Any,
    *,
    weighted: bool = False,
    k: int | None = None,
    seed: int | None = 0,
    sources: Iterable[Hashable] | None = None,
    normalized: bool = True,
    endpoints: bool = False,
    engine: str | None = None,
    progress: bool = False,
) -> NodeScores:
    """Score each node by the share of the shortest paths between others that pass through it.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Add up weights, which must be finite and above zero. If False, count edges.
    k : int, optional
        Estimate the scores from this many random sources.
    seed : int or None
        It draws the sources that NetworkX draws for it. None draws new ones each time.
    sources : collection, optional
        The labels of the sources to estimate from, in place of `k`.
    normalized : bool
        Divide by the number of pairs of nodes.
    endpoints : bool
        Let a path count for its two ends too.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.betweenness_centrality(ww.generators.grid(1, 4), normalized=False).scores
    array([0., 2., 2., 0.])
    """
    study = Study(g, weighted, k, seed, sources, normalized, endpoints, on_edges=False)
    return study.node_scores(*study.totals(engine, progress))


def edge_betweenness_centrality(
    g: Any,
    *,
    weighted: bool = False,
    k: int | None = None,
    seed: int | None = 0,
    sources: Iterable[Hashable] | None = None,
    normalized: bool = True,
    engine: str | None = None,
    progress: bool = False,
) -> EdgeScores:
    """Score each edge by the share of the shortest paths that run along it.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        A multigraph's parallel edges are one edge, which has their whole score.
    weighted : bool
        Add up weights, which must be finite and above zero. If False, count edges.
    k : int, optional
        Estimate the scores from this many random sources.
    seed : int or None
        It draws the sources that NetworkX draws for it. None draws new ones each time.
    sources : collection, optional
        The labels of the sources to estimate from, in place of `k`.
    normalized : bool
        Divide by the number of pairs of nodes.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    EdgeScores

    Examples
    --------
    >>> ww.edge_betweenness_centrality(ww.generators.grid(1, 4), normalized=False).to_dict()
    {(0, 1): 3.0, (1, 2): 4.0, (2, 3): 3.0}
    """
    study = Study(g, weighted, k, seed, sources, normalized, True, on_edges=True)
    return study.edge_scores(*study.totals(engine, progress))


class Study:
    """A call's checked arguments, and the way from its totals to its scores."""

    def __init__(
        self,
        g: Any,
        weighted: bool,
        k: int | None,
        seed: int | None,
        sources: Iterable[Hashable] | None,
        normalized: bool,
        endpoints: bool,
        *,
        on_edges: bool,
    ) -> None:
        self.graph, weighted = as_length_graph(g, weighted, "betweenness")
        if weighted:  # the ceiling keeps every distance finite
            rule = "above zero and below 1e298"
            check_weights(self.graph, "betweenness", rule, lambda w: (w > 0) & (w < 1e298))
        self.sources = _choose_sources(self.graph, k, seed, sources)
        self.normalized = scalars.flag(normalized, "normalized")
        n_edges = self.graph.n_edges if on_edges else None
        self.counting = Counting(weighted, scalars.flag(endpoints, "endpoints"), n_edges)

    def totals(self, engine: str | None, progress: bool) -> tuple[Array, Engine]:
        adjacency, progress = self.graph._adjacency, scalars.flag(progress, "progress")
        return total_dependencies(adjacency, self.sources, self.counting, engine, progress)

    def node_scores(self, totals: Array, engine: Engine) -> NodeScores:
        n_sources, scores = len(self.sources), totals * self._scale(len(self.sources))
        if not self.counting.endpoints:  # then only the other sources can count for a source
            own = arrays.namespace(totals).asarray(self.sources)
            scores[own] = totals[own] * self._scale(n_sources - 1)
        return NodeScores(scores, engine, self.graph._labels)

    def edge_scores(self, totals: Array, engine: Engine) -> EdgeScores:
        totals *= self._scale(len(self.sources))
        return EdgeScores(totals, engine, self.graph._labels, self.graph._adjacency)

    def _scale(self, n_sources: int) -> float:
        n_ends = self.graph.n_nodes - (not self.counting.endpoints)
        if n_ends < 2 or n_sources < 1:
            return 1.0  # there is no path to count
        if self.normalized:
            return 1 / (n_sources * (n_ends - 1))
        return n_ends / (n_sources * (1 if self.graph.directed else 2))


def total_dependencies(
    graph: Adjacency,
    sources: HostArray,
    counting: Counting,
    engine: str | None,
    progress: bool = False,
) -> tuple[Array, Engine]:
    """Each node's or edge's total. Those of any split of the sources add up to the whole."""

    def compute(chosen: Engine) -> tuple[Array, Engine]:
        with progress_bar("Betweenness", len(sources), enabled=progress) as advance:
            searches = Searches(graph, counting.weighted, sources, advance)
            of_nodes, of_edges = OPERATION.module(chosen).dependencies(searches, counting)
        if not bool(arrays.namespace(of_nodes).isfinite(of_nodes).all()):  # a count overflowed
            raise InputError(
                "two nodes are joined by over 1e605 shortest paths, which is more than betweenness "
                "can count; weights that break the ties would make them fewer"
            )
        wanted = of_nodes if counting.n_edges is None else of_edges
        return arrays.placed(wanted, device=graph.on_device), chosen

    call = searches_call(graph, len(sources), rounds_per_level=7 if counting.weighted else 4)
    return run_on_graph(OPERATION, graph, engine, compute, call, passes=len(sources))


def _choose_sources(
    graph: Graph, k: int | None, seed: int | None, sources: Iterable[Hashable] | None
) -> HostArray:
    seed = None if seed is None else scalars.integer(seed, "seed")
    if sources is not None:
        if k is not None:
            raise InputError("give either k, a number of random sources, or sources, not both")
        return source_positions(graph, None, sources)
    if k is None:
        return np.arange(graph.n_nodes, dtype=np.int32)
    k = scalars.integer(k, "k", low=1, high=graph.n_nodes)
    return np.sort(np.array(random.Random(seed).sample(range(graph.n_nodes), k), dtype=np.int32))
