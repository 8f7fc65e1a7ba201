"""The graphs that BFS and PageRank are timed on, and each peer's own form of them."""

import gc
from functools import cache

import numpy as np
import pytest

import warpwood as ww
from warpwood.runtime import cpu

SMALL = [f"scale-free {n_nodes:,}" for n_nodes in (100, 500, 1_000, 5_000, 10_000)]
COMMUNITIES = "500,000 nodes in communities"


def workload(name, tiny):
    """The graph that a benchmark calls `name`."""
    kind, _, number = name.rpartition(" ")
    if kind == "R-MAT":
        return ww.generators.rmat(7 if tiny else int(number))
    if kind == "directed weighted R-MAT":
        sources, targets = ww.generators.rmat_edges(7 if tiny else int(number))
        weights = np.random.default_rng(0).random(len(sources))
        return ww.Graph.from_edges(sources, targets, weights, nodes=np.arange(len(sources) // 16))
    if name == COMMUNITIES:  # of 100 nodes each, which one edge in twenty leaves
        n_nodes, rng = 200 if tiny else 500_000, np.random.default_rng(0)
        sources, anywhere = rng.integers(n_nodes, size=(2, 5 * n_nodes))
        near = sources // 100 * 100 + anywhere % 100
        targets = np.where(rng.random(len(sources)) < 0.95, near, anywhere)
        ids = rng.permutation(n_nodes)
        return ww.Graph.from_edges(ids[sources], ids[targets], directed=False, nodes=np.sort(ids))
    if kind == "scale-free":
        return ww.generators.barabasi_albert(50 if tiny else int(number.replace(",", "")))
    shape = {"1000 x 1000 grid": (1000, 1000), "path of 1M nodes": (1, 1_000_000)}[name]
    return ww.generators.grid(*(min(side, 8) if tiny else side for side in shape))


@cache
def on_device(graph):
    return graph.to_device()


@cache
def as_scipy(graph):
    return graph.to_scipy()


@cache
def as_networkx(graph):
    import networkx as nx

    G = nx.DiGraph() if graph.directed else nx.Graph()
    G.add_nodes_from(range(graph.n_nodes))
    entries = as_scipy(graph).tocoo()
    once = slice(None) if graph.directed else entries.row <= entries.col
    gc.disable()  # or collections would walk its millions of dicts again and again
    try:
        G.add_edges_from(zip(entries.row[once].tolist(), entries.col[once].tolist(), strict=True))
        gc.freeze()
    finally:
        gc.enable()
    return G


@cache
def as_networkit(graph):
    nk = pytest.importorskip("networkit")
    nk.setNumberOfThreads(cpu.n_threads())
    # Each edge goes in both ways: only on a directed graph does it spread the dangling mass.
    G, entries = nk.Graph(graph.n_nodes, directed=True), as_scipy(graph).tocoo()
    G.addEdges((entries.row.astype(np.uint64), entries.col.astype(np.uint64)))
    return G


@cache
def as_graphblas(graph):
    algorithms = pytest.importorskip("graphblas_algorithms")
    import graphblas

    graphblas.ss.config["nthreads"] = cpu.n_threads()
    kind = algorithms.DiGraph if graph.directed else algorithms.Graph
    return kind(graphblas.io.from_scipy_sparse(as_scipy(graph)))


def forget():
    """Free the graphs."""
    for cached in (on_device, as_scipy, as_networkx, as_networkit, as_graphblas):
        cached.cache_clear()
    gc.unfreeze()
