import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from warpwood.graphs import csr
from warpwood.graphs.cohesion.triangles import _cuda, _numpy


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(_cuda, "TILE", 5)
    monkeypatch.setattr(_cuda, "BLOCK", 64)
    monkeypatch.setattr(_cuda, "PROBES_PER_LAUNCH", 32 * 50)
    monkeypatch.setattr(_cuda, "BLOCKS_PER_MULTIPROCESSOR", 2)
    monkeypatch.setattr(_numpy, "PATHS_PER_BLOCK", 2000)


@pytest.mark.sanitize
def test_triangles_are_networkxs(G, engine):
    found = ww.triangles(G, engine=engine)
    assert found.to_dict() == nx.triangles(G.to_undirected())
    assert (found.scores.dtype, found.engine) == (np.int64, engine)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_clustering_is_networkxs(G, engine, weight):
    found = ww.clustering(G, weighted=bool(weight), engine=engine)
    assert found.to_dict() == pytest.approx(nx.clustering(G, weight=weight), rel=1e-12)


def test_negative_weights_count_against_a_node(engine):
    G = nx.complete_graph(5)
    nx.set_edge_attributes(G, {(u, v): (-1) ** v * (u + v) for u, v in G.edges}, "weight")
    found = ww.clustering(G, weighted=True, engine=engine)
    assert found.to_dict() == pytest.approx(nx.clustering(G, weight="weight"), rel=1e-12)


def test_rows_longer_than_a_warp_with_wide_offsets(cp, monkeypatch, launched):
    monkeypatch.setattr(csr, "MAX_NARROW_EDGES", 0)
    monkeypatch.setattr(_cuda, "TILE", 64)
    clique = nx.to_scipy_sparse_array(nx.complete_graph(36)) * 2
    graph = ww.Graph.from_scipy(clique, directed=False).to_device()
    assert ww.triangles(graph).scores.get().tolist() == [35 * 34 // 2] * 36
    assert ww.clustering(graph, weighted=True).scores.get().tolist() == [1] * 36
    assert min(launched()["triangles_count"], launched()["triangles_weigh"]) > 10


@pytest.mark.parametrize("engine", ["numba"], indirect=True)
def test_threads_do_not_change_the_bits(engine):
    sources, targets = ww.generators.rmat_edges(11)
    graph = ww.Graph.from_edges(sources, targets, np.random.default_rng(0).random(len(sources)))
    results = []
    for n_threads in (1, 3):
        with ww.threads(n_threads):
            weighted = ww.clustering(graph, weighted=True, engine=engine)
            results.append([weighted.scores, ww.triangles(graph, engine=engine).scores])
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(
        results[0][0], ww.clustering(graph, weighted=True, engine="numpy").scores, rtol=1e-12
    )


@pytest.mark.parametrize("engine", ["numpy", "numba"], indirect=True)
def test_a_hub_of_a_million_neighbours(engine, monkeypatch):
    monkeypatch.setattr(_numpy, "PATHS_PER_BLOCK", 1 << 20)
    rim = np.arange(1, 1_000_001)
    fan = ww.Graph.from_edges(np.r_[0 * rim, rim[:-1]], np.r_[rim, rim[1:]], directed=False)
    assert ww.clustering(fan, engine=engine).scores[:3].tolist() == [2 / 1_000_000, 1, 2 / 3]


@pytest.mark.launches_nothing
@pytest.mark.parametrize("n_nodes", [0, 2])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_no_edges(engine, kind, n_nodes):
    for measure in (ww.triangles, ww.clustering):
        assert (
            measure(nx.empty_graph(n_nodes, kind), engine=engine).scores.tolist() == [0] * n_nodes
        )
