"""What only the kernels have: wide offsets, several blocks and passes, and device results."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests import emulator
from tests.graphs.paths.length_samples import small_blocks, with_lengths  # noqa: F401
from warpwood.graphs.paths.all_pairs import source_totals
from warpwood.graphs.paths.shortest import _cuda as shortest
from warpwood.graphs.primitives.multi_source import _cuda as multi_source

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
    monkeypatch.setattr(shortest, "ENOUGH_EDGES_PER_MULTIPROCESSOR", 8)
    monkeypatch.setattr(shortest, "NARROW_ITEMS", 40)
    monkeypatch.setattr(shortest, "BLOCK", 64)
    found = ww.shortest_paths(graph, 0)
    expected = ww.shortest_paths(graph.to_host(), 0, engine="numpy")
    assert_array_equal(found.distances.get(), expected.distances)
    assert (found[127], found.path_to(127)) == (expected[127], expected.path_to(127))


@pytest.mark.parametrize("weighted", [False, True])
def test_many_searches(graph, weighted, monkeypatch):
    monkeypatch.setattr(multi_source, "STEPS_PER_LAUNCH", 40)  # searches pause in every stage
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


def test_a_near_target_takes_a_few_steps_of_a_long_path(cp, launched, monkeypatch):
    monkeypatch.setattr(shortest, "NARROW_STEPS_PER_LAUNCH", 0)
    graph = ww.Graph.from_edges(range(99), range(1, 100), np.full(99, 0.5))
    assert ww.shortest_paths(graph, 0, target=2, engine="cuda").path_to(2) == [0, 1, 2]
    assert launched()["shortest_paths_step"] <= 8


def test_a_pass_goes_on_while_any_of_its_sources_does(cp):
    chain = ww.Graph.from_edges(range(11), range(1, 12))
    totals = source_totals(chain, False, reverse=True, engine="cuda")
    assert totals.greatest.tolist() == list(range(12))


def test_the_rounds_of_a_small_grid_run_inside_one_block(cp, launched):
    side = 14 if "emulator" in cp.__version__ else 110
    grid = ww.generators.grid(side, side).to_scipy().astype(float)
    grid.data = np.random.default_rng(0).uniform(1, 10, grid.nnz)
    graph = ww.Graph.from_scipy(grid)
    expected = ww.shortest_paths(graph, 0, engine="numpy").distances
    assert_array_equal(ww.shortest_paths(graph, 0, engine="cuda").distances, expected)
    assert launched().total() <= side // 8 + 3


@pytest.mark.emulated
@pytest.mark.parametrize("weighted", [False, True])
def test_a_round_costs_its_frontier_and_not_the_graph(emulated, monkeypatch, weighted):
    """The emulator stops a launch that makes fewer accesses than these graphs have nodes."""
    graph = ww.Graph.from_edges(range(5), range(1, 6), np.ones(5), nodes=range(200_000))
    monkeypatch.setattr(shortest, "NARROW_STEPS_PER_LAUNCH", 0)
    monkeypatch.setattr(emulator.machine, "steps_per_launch", 150_000)
    if weighted:
        assert ww.shortest_paths(graph, 0, engine="cuda")[5] == 5
    else:
        assert source_totals(graph, False, np.zeros(1, np.int32), engine="cuda").sum[0] == 15


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", ["deep", "wide"])
def test_a_long_search_is_spread_over_launches(cp, launched, monkeypatch, shape, weighted):
    monkeypatch.setattr(multi_source, "STEPS_PER_LAUNCH", 100)
    monkeypatch.setattr(multi_source, "SEARCH_BLOCK", 32)
    G = nx.path_graph(40) if shape == "deep" else nx.complete_bipartite_graph(2, 600)
    graph, options = ww.Graph.from_networkx(with_lengths(G, "tied")), {"weighted": weighted}
    for call in (
        lambda engine: ww.distance_matrix(graph, [0, 20], engine=engine, **options),
        lambda engine: (
            ww.betweenness_centrality(graph, sources=[0, 20], engine=engine, **options).scores
        ),
    ):
        assert_allclose(call("cuda"), call("numpy"), 1e-12)
    assert min(launched()["distance_rows"], launched()["betweenness"]) > 2
