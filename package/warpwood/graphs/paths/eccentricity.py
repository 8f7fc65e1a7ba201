"""How far apart a connected graph's nodes are: at most, and on average."""

from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.graph import Graph
from warpwood.graphs.inputs import refuse_empty
from warpwood.graphs.paths.all_pairs import source_totals
from warpwood.graphs.paths.lengths import as_length_graph
from warpwood.graphs.paths.shortest import search
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.support.progress import progress_bar

# About how many sources are searched together in the time of one alone, by whether weights count.
SOURCES_PER_SEARCH = {False: 16, True: 2}


def eccentricity(
    g: Any, *, weighted: bool = False, engine: str | None = None, progress: bool = False
) -> NodeScores:
    """Find each node's distance to the node that is farthest from it.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        It must be connected, and strongly so if it is directed.
    weighted : bool
        Add up weights, which must be finite and not negative. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    NodeScores
        The scores are int64, or float64 if weights were used.

    Examples
    --------
    >>> ww.eccentricity(ww.generators.grid(1, 4)).scores
    array([3, 2, 2, 3])
    """
    graph, weighted = _connected_graph(g, weighted, "eccentricity", engine)
    totals = source_totals(graph, weighted, engine=engine, progress=progress)
    _refuse_overflow(int(totals.reached.min()) < graph.n_nodes)
    scores = totals.greatest.astype(np.float64 if weighted else np.int64)
    return NodeScores(scores, totals.engine, graph._labels)


def average_shortest_path_length(
    g: Any, *, weighted: bool = False, engine: str | None = None, progress: bool = False
) -> float:
    """Find the mean distance from one node to another.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        It must be connected, and strongly so if it is directed.
    weighted : bool
        Add up weights, which must be finite and not negative. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    float

    Examples
    --------
    >>> ww.average_shortest_path_length(ww.generators.grid(1, 5))
    2.0
    """
    graph, weighted = _connected_graph(g, weighted, "average path length", engine)
    totals = source_totals(graph, weighted, engine=engine, progress=progress)
    _refuse_overflow(int(totals.reached.min()) < graph.n_nodes)
    return float(totals.sum.sum()) / max(graph.n_nodes * (graph.n_nodes - 1), 1)


def diameter(
    g: Any, *, weighted: bool = False, engine: str | None = None, progress: bool = False
) -> float:
    """Find the greatest distance between two nodes, exactly, and mostly from a few searches.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        It must be connected, and strongly so if it is directed.
    weighted : bool
        Add up weights, which must be finite and not negative. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show the searches on standard error.

    Returns
    -------
    int, or float if weights were used

    Examples
    --------
    >>> ww.diameter(ww.generators.grid(3, 4))
    5
    """
    graph, weighted = _connected_graph(g, weighted, "diameter", engine)
    longest, doubtful = _bound_diameter(graph, weighted, engine, scalars.flag(progress, "progress"))
    if len(doubtful):
        totals = source_totals(graph, weighted, doubtful, engine=engine, progress=progress)
        _refuse_overflow(int(totals.reached.min()) < graph.n_nodes)
        longest = max(longest, float(totals.greatest.max()))
    return longest if weighted else int(longest)


def _bound_diameter(
    graph: Graph, weighted: bool, engine: str | None, progress: bool
) -> tuple[float, HostArray]:
    """The greatest eccentricity found, and the nodes whose own might be greater.

    A node's eccentricity is at most its distance to another plus that one's. Searches start in
    turn from a central node, which lowers these bounds, and from the node with the highest bound
    (Takes and Kosters, "Determining the Diameter of Small World Networks"). They stop once they
    have cost as much as searching from all the doubtful nodes together would.
    """
    lower, upper = np.zeros(graph.n_nodes), np.full(graph.n_nodes, np.inf)
    degrees = arrays.to_host(graph._adjacency.csr.degrees())
    doubtful, longest, n_searches = np.arange(graph.n_nodes, dtype=np.int32), 0.0, 0
    slack = 1 + _rounding_error(graph) if weighted else 1
    with progress_bar("Searches", enabled=progress) as advance, np.errstate(over="ignore"):
        while len(doubtful) > n_searches * SOURCES_PER_SEARCH[weighted]:
            if n_searches % 2:
                node = int(doubtful[upper[doubtful].argmax()])
            else:
                node = int(np.where(lower == lower.min(), degrees, -1).argmax())
            outward = inward = _distances(graph, weighted, node, engine, reverse=False)
            if graph.directed:
                inward = _distances(graph, weighted, node, engine, reverse=True)
            reach = float(outward.max())
            _refuse_overflow(reach == np.inf)
            longest, n_searches = max(longest, reach), n_searches + 1
            lower = np.maximum(lower, np.maximum(inward, reach - outward))
            upper = np.minimum(upper, (inward + reach) * slack)
            lower[node], upper[node] = np.inf, reach  # so that it is not chosen again
            doubtful = doubtful[upper[doubtful] > longest]
            advance(1)
    return longest, doubtful


def _rounding_error(graph: Graph) -> float:
    """The most, as a share, by which rounded lengths can break the triangle inequality."""
    weights: Any = graph.weights
    is_small = not len(weights) or float(weights.max()) * graph.n_nodes < 2**52
    is_exact = is_small and bool((weights.astype(np.int64) == weights).all())
    return 0 if is_exact else graph.n_nodes * 2.0**-50


def _distances(
    graph: Graph, weighted: bool, node: int, engine: str | None, *, reverse: bool
) -> HostArray:
    sources = np.array([node], dtype=np.int32)
    reached, _ = search(graph._adjacency, weighted, sources, engine, reverse=reverse)
    return arrays.to_host(reached.everywhere)


def _connected_graph(
    g: Any, weighted: bool, measure: str, engine: str | None
) -> tuple[Graph, bool]:
    graph, weighted = as_length_graph(g, weighted, f"the {measure}")
    refuse_empty(graph, measure)
    for reverse in (False, True)[: 1 + graph.directed]:
        distances = _distances(graph, False, 0, engine, reverse=reverse)
        if distances.max() == np.inf:
            ends = graph._labels.at(np.array([0, distances.argmax()]))
            start, end = ends[::-1] if reverse else ends
            how, option = ("strongly ", ", strong=True") if graph.directed else ("", "")
            raise InputError(
                f"the graph is not {how}connected, so it has no {measure}: no path leads from "
                f"{start!r} to {end!r}. To take the largest component of a Graph g, call "
                f"g.subgraph(ww.connected_components(g{option}).members(0))"
            )
    return graph, weighted


def _refuse_overflow(has_overflowed: bool) -> None:
    if has_overflowed:
        raise InputError("some distance is too great for a float64; scale the weights down")
