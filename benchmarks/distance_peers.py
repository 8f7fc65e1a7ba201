"""Each peer's call for a measure of distance, and the way from its answer to NetworkX's values.

A function takes an undirected graph whose nodes are their positions, and gives `run` and `read`.
Only `run` is timed. Weights are used if the graph has them.
"""

from functools import cache

import numpy as np
import pytest
from scipy.sparse import csgraph, triu

from benchmarks.graphs import as_scipy
from warpwood.runtime import cpu


def _edges(graph):
    edges = triu(as_scipy(graph), k=1, format="coo")
    return edges.row, edges.col, edges.data


@cache
def as_igraph(graph):
    tails, heads, weights = _edges(graph)
    G = pytest.importorskip("igraph").Graph(graph.n_nodes, np.column_stack([tails, heads]))
    if graph.weights is None:
        return G, None
    G.es["weight"] = weights.tolist()
    return G, "weight"


@cache
def as_networkit(graph):
    nk = pytest.importorskip("networkit")
    nk.setNumberOfThreads(cpu.n_threads())
    tails, heads, weights = _edges(graph)
    G = nk.Graph(graph.n_nodes, weighted=graph.weights is not None)
    G.addEdges((weights, (tails.astype(np.uint64), heads.astype(np.uint64))))
    return nk, G


@cache
def as_rustworkx(graph):
    rx = pytest.importorskip("rustworkx")
    G = rx.PyGraph()
    G.add_nodes_from(range(graph.n_nodes))
    G.extend_from_weighted_edge_list(list(zip(*(x.tolist() for x in _edges(graph)), strict=True)))
    return rx, G


def forget():
    for cached in (as_igraph, as_networkit, as_rustworkx):
        cached.cache_clear()


def _by_position(graph, missing):
    def read(mapping):
        values = np.full(graph.n_nodes, missing, dtype=np.float64)
        values[list(mapping.keys())] = list(mapping.values())
        return values

    return read


def closeness(graph, by):
    component = csgraph.connected_components(as_scipy(graph))[1]
    others = np.bincount(component)[component] - 1
    share = others / (graph.n_nodes - 1)
    if by == "igraph":
        G, weights = as_igraph(graph)
        return lambda: G.closeness(weights=weights), lambda found: np.nan_to_num(found) * share
    if by == "NetworKit":
        nk, G = as_networkit(graph)
        variant = nk.centrality.ClosenessVariant.GENERALIZED
        return lambda: nk.centrality.Closeness(G, True, variant).run().scores(), np.array
    if by == "rustworkx":
        rx, G = as_rustworkx(graph)
        if graph.weights is None:
            return lambda: rx.closeness_centrality(G), _by_position(graph, 0)
        # It reads a weight as a strength, and its inverse as the length.
        run = rx.newman_weighted_closeness_centrality
        return lambda: run(G, lambda length: 1 / length), _by_position(graph, 0)

    def sums():
        batches = np.array_split(np.arange(graph.n_nodes), graph.n_nodes // 256 + 1)
        rows = (csgraph.dijkstra(as_scipy(graph), indices=batch) for batch in batches)
        return np.concatenate([row.sum(axis=1, where=row < np.inf) for row in rows])

    return sums, lambda found: others / np.where(found > 0, found, 1) * share


def betweenness(graph, by):
    """Not normalised. rustworkx has none by weight, and SciPy none at all."""
    if by == "igraph":
        G, weights = as_igraph(graph)
        return lambda: G.betweenness(weights=weights), np.array
    if by == "NetworKit":
        nk, G = as_networkit(graph)
        return lambda: nk.centrality.Betweenness(G).run().scores(), lambda x: np.array(x) / 2
    rx, G = as_rustworkx(graph)
    return lambda: rx.betweenness_centrality(G, normalized=False), _by_position(graph, 0)


def search(graph, by, source):
    if by == "SciPy":
        return lambda: csgraph.dijkstra(as_scipy(graph), indices=source), np.array
    if by == "igraph":
        G, weights = as_igraph(graph)
        return lambda: G.distances(source, weights=weights, algorithm="dijkstra")[0], np.array
    if by == "NetworKit":
        nk, G = as_networkit(graph)
        return (
            lambda: nk.distance.Dijkstra(G, source, storePaths=False).run(),
            lambda found: np.where((x := np.array(found.getDistances())) < 1e308, x, np.inf),
        )
    rx, G = as_rustworkx(graph)
    return (
        lambda: rx.dijkstra_shortest_path_lengths(G, source, float),
        lambda found: _by_position(graph, np.inf)(dict(found) | {source: 0}),
    )


def diameter(graph, by):
    """rustworkx and SciPy have none, short of a matrix of all the distances."""
    if by == "igraph":
        return as_igraph(graph)[0].diameter, int
    nk, G = as_networkit(graph)
    exact = nk.distance.DiameterAlgo.EXACT
    return lambda: nk.distance.Diameter(G, exact).run().getDiameter()[0], int
