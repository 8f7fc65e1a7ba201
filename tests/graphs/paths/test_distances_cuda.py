"""What only the kernels have: wide offsets, several blocks and passes, and device results."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests.graphs.paths.length_samples import small_blocks, with_lengths  # noqa: F401
from warpwood.graphs.paths.all_pairs import source_totals

pytestmark = pytest.mark.sanitize


@pytest.fixture(params=[np.int32, np.int64])
def graph(request, cp, monkeypatch):
    """On the GPU, with a hub, and with more nodes in a level than a small block has threads."""
    if request.param == np.int64:
        monkeypatch.setattr("warpwood.graphs.csr.MAX_NARROW_EDGES", 0)
    G = nx.gnm_random_graph(128, 330, seed=1, directed=True)
    G.add_edges_from(edge for node in range(20, 100) for edge in [(0, node), (node, 1)])
    graph = ww.Graph.from_networkx(with_lengths(G, "tied")).to_device()
    assert graph.indptr.dtype == request.param
    return graph


def test_one_search(graph, monkeypatch):
    monkeypatch.setattr("warpwood.graphs.paths.shortest._cuda.ENOUGH_EDGES_PER_MULTIPROCESSOR", 8)
    found = ww.shortest_paths(graph, 0)
    expected = ww.shortest_paths(graph.to_host(), 0, engine="numpy")
    assert_array_equal(found.distances.get(), expected.distances)
    assert (found[127], found.path_to(127)) == (expected[127], expected.path_to(127))


@pytest.mark.parametrize("weighted", [False, True])
def test_many_searches(graph, weighted, monkeypatch):
    monkeypatch.setattr("warpwood.graphs.primitives.multi_source._cuda.PIECE_EDGES", 40)
    host, few = graph.to_host(), [0, 127, 5, 9, 64]
    found = ww.distance_matrix(graph, few, [3, 3, 100], weighted=weighted).get()
    expected = ww.distance_matrix(host, few, [3, 3, 100], weighted=weighted, engine="numpy")
    assert_array_equal(found, expected)
    sources = np.array(few if weighted else range(70), dtype=np.int32)
    expected = source_totals(host, weighted, sources, engine="numpy")[:4]
    assert_allclose([x.get() for x in source_totals(graph, weighted, sources)[:4]], expected, 1e-13)
    for function in (ww.betweenness_centrality, ww.edge_betweenness_centrality):
        expected = function(host, weighted=weighted, sources=few, engine="numpy").scores
        assert_allclose(
            function(graph, weighted=weighted, sources=few).scores.get(), expected, 1e-12
        )


def test_more_sources_than_a_pass_holds(cp):
    nodes = np.arange(1030)
    graph = ww.Graph.from_edges(nodes[1:], nodes[1:] // 40)
    expected = ww.harmonic_centrality(graph, engine="numpy").scores
    assert_allclose(ww.harmonic_centrality(graph, engine="cuda").scores, expected, 1e-13)


def test_a_near_target_takes_a_few_steps_of_a_long_path(cp, launched):
    graph = ww.Graph.from_edges(range(99), range(1, 100), np.full(99, 0.5))
    assert ww.shortest_paths(graph, 0, target=2, engine="cuda").path_to(2) == [0, 1, 2]
    assert launched()["shortest_paths_step"] <= 8


def test_a_pass_goes_on_while_any_of_its_sources_does(cp):
    chain = ww.Graph.from_edges(range(11), range(1, 12))
    totals = source_totals(chain, False, reverse=True, engine="cuda")
    assert totals.greatest.tolist() == list(range(12))
