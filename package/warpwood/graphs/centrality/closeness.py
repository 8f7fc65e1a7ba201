"""Closeness and harmonic centrality: how near the other nodes are to each node.

As in NetworkX, a directed graph's distances are those that lead to the node.
"""

from typing import Any

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.paths.all_pairs import source_totals
from warpwood.graphs.paths.lengths import as_length_graph
from warpwood.graphs.results.node_scores import NodeScores


def closeness_centrality(
    g: Any, *, weighted: bool = False, engine: str | None = None, progress: bool = False
) -> NodeScores:
    """Score each node by one over the mean distance to it from the nodes that can reach it.

    The score is multiplied by the share of the other nodes that can, so that a node in a small
    component does not rank high.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Add up weights, which must be finite and not negative. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.closeness_centrality(ww.generators.grid(1, 3)).top(1)
    [(1, 1.0)]
    """
    graph, weighted = as_length_graph(g, weighted, "closeness")
    totals = source_totals(graph, weighted, reverse=True, engine=engine, progress=progress)
    return NodeScores(closeness_of(totals.reached, totals.sum), totals.engine, graph._labels)


def closeness_of(reached: Array, total_distance: Array) -> Array:
    """The scores, from every node's totals."""
    others, xp = reached - 1, arrays.namespace(reached)
    nearness = others / xp.where(total_distance > 0, total_distance, float("inf"))
    return nearness * (others / max(len(reached) - 1, 1))


def harmonic_centrality(
    g: Any, *, weighted: bool = False, engine: str | None = None, progress: bool = False
) -> NodeScores:
    """Score each node by the sum of one over each distance to it that is not zero.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Add up weights, which must be finite and not negative. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.harmonic_centrality(ww.Graph.from_edges(["a", "b"], ["b", "c"])).to_dict()
    {'a': 0.0, 'b': 1.0, 'c': 1.5}
    """
    graph, weighted = as_length_graph(g, weighted, "harmonic centrality")
    totals = source_totals(graph, weighted, reverse=True, engine=engine, progress=progress)
    return NodeScores(totals.reciprocals, totals.engine, graph._labels)
