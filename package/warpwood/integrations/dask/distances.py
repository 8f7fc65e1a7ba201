"""Closeness and betweenness over a cluster. Each worker has the graph, and some of the sources."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any
from uuid import uuid4

import numpy as np
from dask import delayed

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.graphs.centrality.betweenness import Study, total_dependencies
from warpwood.graphs.centrality.betweenness.problem import Counting
from warpwood.graphs.centrality.closeness import closeness_of
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels
from warpwood.graphs.paths.all_pairs import source_totals
from warpwood.graphs.paths.lengths import as_length_graph
from warpwood.graphs.results.edge_scores import EdgeScores
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.support.dask_chunks import Partial, sum_over_chunks

# The split depends on the sources alone, so the cluster's size does not change the bits.
MOST_TASKS = 256
CLOSENESS_SOURCES, BETWEENNESS_SOURCES = 1024, 64  # a task has a multiple of these


def closeness_centrality(
    g: Any, *, weighted: bool = False, engine: str | None = None
) -> NodeScores:
    """Compute `warpwood.closeness_centrality` on the current scheduler.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Add up weights. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.integrations.dask.closeness_centrality(ww.generators.grid(1, 3)).top(1)
    [(1, 1.0)]
    """
    graph, (reached, total, _), ran = _totals(g, weighted, engine, "closeness")
    return NodeScores(closeness_of(reached, total), ran, graph._labels)


def harmonic_centrality(g: Any, *, weighted: bool = False, engine: str | None = None) -> NodeScores:
    """Compute `warpwood.harmonic_centrality` on the current scheduler.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Add up weights. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.integrations.dask.harmonic_centrality(ww.generators.grid(1, 3)).scores
    array([1.5, 2. , 1.5])
    """
    graph, (_, _, reciprocals), ran = _totals(g, weighted, engine, "harmonic centrality")
    return NodeScores(reciprocals, ran, graph._labels)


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
) -> NodeScores:
    """Compute `warpwood.betweenness_centrality` on the current scheduler.

    Parameters
    ----------
    g, weighted, k, seed, sources, normalized, endpoints
        As on one machine.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.integrations.dask.betweenness_centrality(ww.generators.grid(1, 3)).scores
    array([0., 1., 0.])
    """
    study = Study(g, weighted, k, seed, sources, normalized, endpoints, on_edges=False)
    return study.node_scores(*_dependencies(study, engine))


def edge_betweenness_centrality(
    g: Any,
    *,
    weighted: bool = False,
    k: int | None = None,
    seed: int | None = 0,
    sources: Iterable[Hashable] | None = None,
    normalized: bool = True,
    engine: str | None = None,
) -> EdgeScores:
    """Compute `warpwood.edge_betweenness_centrality` on the current scheduler.

    Parameters
    ----------
    g, weighted, k, seed, sources, normalized
        As on one machine.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    EdgeScores

    Examples
    --------
    >>> ww.integrations.dask.edge_betweenness_centrality(ww.generators.grid(1, 2)).to_dict()
    {(0, 1): 1.0}
    """
    study = Study(g, weighted, k, seed, sources, normalized, True, on_edges=True)
    return study.edge_scores(*_dependencies(study, engine))


def _totals(g: Any, weighted: bool, engine: str | None, user: str) -> tuple[Graph, Array, Any]:
    graph, weighted = as_length_graph(g, weighted, user)
    sources = np.arange(graph.n_nodes, dtype=np.int32)
    return graph, *_spread(_some_totals, graph, sources, CLOSENESS_SOURCES, weighted, engine)


def _dependencies(study: Study, engine: str | None) -> tuple[Array, Any]:
    step = BETWEENNESS_SOURCES
    return _spread(_some_dependencies, study.graph, study.sources, step, study.counting, engine)


def _spread(
    task: Callable[..., Partial], graph: Graph, sources: HostArray, step: int, *settings: Any
) -> tuple[Array, Any]:
    """The sum of `task(graph, *settings, some sources)`, and the engines that made it."""
    step *= len(sources) // (step * MOST_TASKS) + 1
    chunks = np.split(sources, range(step, len(sources), step))
    # One key that all tasks share, so a worker fetches it once. The labels stay here.
    bare = Graph(graph.to_host()._adjacency, Labels(graph.n_nodes))
    shared = delayed(bare, name=f"graph-{uuid4().hex}", traverse=False)
    result = sum_over_chunks(task, [chunks], shared, *settings)
    return arrays.placed(result.total, device=graph.on_device), result.engine


def _some_totals(graph: Graph, weighted: bool, engine: str | None, sources: HostArray) -> Partial:
    totals = source_totals(graph, weighted, sources, reverse=True, engine=engine)
    placed = np.zeros((3, graph.n_nodes))
    placed[:, sources] = totals.reached, totals.sum, totals.reciprocals
    return Partial(placed, frozenset([totals.engine]))


def _some_dependencies(
    graph: Graph, counting: Counting, engine: str | None, sources: HostArray
) -> Partial:
    totals, ran = total_dependencies(graph._adjacency, sources, counting, engine)
    return Partial(totals, frozenset([ran]))
