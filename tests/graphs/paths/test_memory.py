"""Beyond the answer, a thread takes at most 300 bytes a node and 16 an edge."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import warpwood as ww

pytest.importorskip("numba")

FEW = list(range(0, 160, 10))
CALLS = {
    "shortest_paths": lambda g, weighted, engine: ww.shortest_paths(g, 0, engine=engine),
    "distance_matrix": partial(ww.distance_matrix, sources=FEW, targets=FEW),
    "betweenness": partial(ww.betweenness_centrality, sources=FEW),
    "edge_betweenness": partial(ww.edge_betweenness_centrality, sources=FEW),
}


def weighted_copy(graph):
    edges = graph.to_scipy().tocoo()
    weights = np.random.default_rng(0).random(edges.nnz) + 0.1
    options = {"directed": False, "repeats": "min", "nodes": graph.labels}
    return ww.Graph.from_edges(edges.row, edges.col, weights, **options)


@pytest.fixture(scope="module", params=["sparse", "dense"])
def graph(request):
    is_sparse = request.param == "sparse"
    return weighted_copy(ww.generators.grid(100, 200) if is_sparse else ww.generators.rmat(11, 64))


def assert_within_bound(call, graph, weighted, n_threads):
    call(weighted_copy(ww.generators.grid(13, 13)), weighted=weighted, engine="numba")  # compiles
    fresh = graph.to_host()  # which has kept nothing
    tracemalloc.start()
    try:
        with ww.threads(n_threads):
            result = call(fresh, weighted=weighted, engine="numba")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    bound = n_threads * (300 * graph.n_nodes + 16 * graph.n_edges)
    assert 8 * graph.n_nodes < peak - np.asarray(result).nbytes <= bound


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_searches_from_a_few_sources(graph, name, weighted, n_threads):
    assert_within_bound(CALLS[name], graph, weighted, n_threads)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("call", [ww.closeness_centrality, ww.betweenness_centrality, ww.diameter])
def test_searches_from_every_node(call, weighted):
    assert_within_bound(call, weighted_copy(ww.generators.grid(50, 50)), weighted, 1)
