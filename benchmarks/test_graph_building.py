"""What a new graph costs once, in time and memory: its CSR, its upload and the first calls."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import warpwood as ww
from benchmarks import graphs
from warpwood.runtime import cuda


@pytest.fixture(scope="module")
def load(size):
    return cache(lambda name: graphs.workload(name, size(False, tiny=True)))


@pytest.mark.parametrize("by", ["warpwood", "SciPy"])
@pytest.mark.parametrize("kind", ["undirected", "directed weighted"])
@pytest.mark.parametrize(("scale", "edge_factor"), [(17, 12), (20, 15)], ids=["1x", "10x"])
def test_from_edges(measure, size, scale, edge_factor, kind, by):
    scale = size(scale, tiny=6)
    ends, nodes = ww.generators.rmat_edges(scale, edge_factor), np.arange(1 << scale)
    directed = kind != "undirected"
    values = np.random.default_rng(0).random(len(ends[0])) if directed else None

    def ours():
        return ww.Graph.from_edges(*ends, values, directed=directed, nodes=nodes)

    def theirs():
        entries = values if directed else np.ones(len(ends[0]), dtype=bool)
        matrix = sp.coo_array((entries, ends), shape=(len(nodes),) * 2).tocsr()
        return matrix if directed else matrix + matrix.T

    tracemalloc.start()
    graph = ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = sum(
        part.nbytes for part in (graph.indptr, graph.indices, graph.weights) if part is not None
    )
    measure(
        f"from_edges, {len(ends[0]):,} {kind} edges",
        by,
        ours if by == "warpwood" else theirs,
        check=lambda built: assert_array_equal(built.indices, graph.indices),
        against="warpwood",
        note=f"peak memory {peak / kept:.1f}x its CSR arrays" if by == "warpwood" else None,
    )


@pytest.mark.parametrize("by", ["numba", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("operation", ["BFS", "PageRank of 20 steps"])
@pytest.mark.parametrize("name", ["R-MAT 20", "directed weighted R-MAT 20"])
def test_first_call_on_a_new_graph(measure, load, name, operation, by):
    """It builds what later calls reuse: the transpose of a directed graph, and a plan."""
    graph = load(name)
    hub = int(np.diff(graph.indptr).argmax())

    def run(fresh, engine=by):
        if operation == "BFS":
            return ww.bfs(fresh, hub, engine=engine).distances
        return ww.pagerank(fresh, iterations=20, engine=engine).scores

    def check(result):
        assert np.abs(result - run(graph, "numba" if by == "cuda" else "numpy")).sum() < 1e-10

    measure(
        f"First {operation} on a new host graph, {name}", by, run, setup=graph.to_host, check=check
    )


@pytest.mark.gpu
@pytest.mark.parametrize("name", [*graphs.SMALL, "R-MAT 20"])
def test_upload(measure, load, name):
    graph = load(name)
    measure(
        f"CSR upload, {name}",
        "cuda",
        graph.to_device,
        check=lambda uploaded: assert_array_equal(uploaded.indices.get(), graph.indices),
    )


@pytest.mark.gpu
def test_from_edges_on_the_gpu(measure, size, load):
    ends = [cuda.cupy().asarray(end) for end in ww.generators.rmat_edges(size(20, tiny=7))]
    graph = load("R-MAT 20")
    measure(
        f"from_edges, {len(ends[0]):,} undirected edges on the GPU",
        "cuda",
        lambda: ww.Graph.from_edges(*ends, directed=False, nodes=graph.labels),
        check=lambda built: assert_array_equal(built.indices.get(), graph.indices),
    )
