"""One seed gives one partition, whatever does the work."""

from unittest import mock

import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests import emulator
from tests.graphs.samples import weighted
from warpwood.graphs.communities import detection
from warpwood.graphs.communities.steps import _cuda, _numpy


def _with_oddities(G):
    G.add_edges_from((node, node) for node in list(G)[::4])
    G.add_node("alone")
    return G


GRAPHS = {
    "ties": lambda: nx.grid_2d_graph(5, 6),
    "hubs": lambda: _with_oddities(nx.barabasi_albert_graph(45, 2, seed=1)),
    "weighted": lambda: weighted(_with_oddities(nx.gnm_random_graph(30, 90, seed=2))),
    "directed": lambda: _with_oddities(nx.gnm_random_graph(30, 90, seed=3, directed=True)),
    "weighted directed": lambda: weighted(nx.gnm_random_graph(25, 70, seed=4, directed=True)),
    "wheel": lambda: nx.wheel_graph(70),
}


@pytest.fixture
def every_variant(monkeypatch):
    """Few turns, so that neighbours often move together; every size of node and level."""
    monkeypatch.setattr(detection, "N_TURNS", 3)
    monkeypatch.setattr(detection, "MAX_SWEEPS", 3)
    monkeypatch.setattr(_cuda, "WIDEST_ROWS", (4, 8))
    monkeypatch.setattr(_cuda, "THREADS", (32, 32, 64))
    monkeypatch.setattr(_cuda, "BLOCK", 32)
    monkeypatch.setattr(_cuda, "BLOCKS_PER_MULTIPROCESSOR", 2)
    monkeypatch.setattr(_numpy, "SMALLEST_PIECE", 30)
    monkeypatch.setattr(_cuda, "SMALL_LEVEL", 140)


@pytest.mark.sanitize
@pytest.mark.usefixtures("every_variant")
@pytest.mark.parametrize(("detect", "resolution"), [(ww.leiden, 1), (ww.louvain, 3)])
@pytest.mark.parametrize("name", GRAPHS)
def test_every_engine_finds_the_same_partition(engine, name, detect, resolution):
    G = GRAPHS[name]()
    found, expected = (detect(G, resolution=resolution, engine=e) for e in (engine, "numpy"))
    assert (found.groups.tolist(), found.engine) == (expected.groups.tolist(), engine)
    sets = found.to_sets()
    assert found.modularity == pytest.approx(
        nx.community.modularity(G, sets, resolution=resolution), abs=1e-12
    )
    if detect is ww.leiden:
        assert all(nx.is_connected(G.subgraph(nodes).to_undirected()) for nodes in sets)


def test_a_graph_on_the_gpu_has_its_communities_there(cp):
    graph = ww.Graph.from_networkx(nx.ring_of_cliques(3, 4)).to_device()
    found = ww.louvain(graph)
    assert isinstance(found.groups, cp.ndarray)
    assert found.groups.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert ww.modularity(graph, found) == ww.modularity(graph, found.groups) == found.modularity


@pytest.mark.parametrize(
    "engine", ["numba", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize("directed", [False, True])
def test_a_graph_large_enough_for_threads_and_hubs(engine, directed):
    sources, targets = ww.generators.rmat_edges(15, 8)
    weights = np.random.default_rng(0).lognormal(0, 3, len(sources)) if directed else None
    graph = ww.Graph.from_edges(sources, targets, weights, directed=directed)
    expected = ww.leiden(graph, seed=7, engine="numpy").groups
    for n_threads in (1, 4):
        with ww.threads(n_threads):
            np.testing.assert_array_equal(ww.leiden(graph, seed=7, engine=engine).groups, expected)


@pytest.mark.launches_nothing
@pytest.mark.parametrize("n_nodes", [0, 3])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_without_edges_each_node_is_alone(engine, kind, n_nodes):
    for detect in (ww.leiden, ww.louvain):
        found = detect(nx.empty_graph(n_nodes, kind), engine=engine)
        assert (found.groups.tolist(), found.modularity) == (list(range(n_nodes)), 0)
    assert ww.modularity(nx.empty_graph(n_nodes, kind), found.to_sets(), engine=engine) == 0


@pytest.mark.parametrize("resolution", [1e-300, 1e308])
def test_extreme_resolutions(engine, resolution):
    found = ww.leiden(nx.cycle_graph(6), resolution=resolution, engine=engine)
    assert found.n_groups == (1 if resolution < 1 else 6)


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("name", ["hubs", "weighted", "directed", "weighted directed"])
def test_modularity_is_networkxs(engine, name, weight):
    G = GRAPHS[name]()
    sets = [set(list(G)[start::3]) for start in range(3)]
    found = ww.modularity(G, sets, resolution=0.7, weighted=bool(weight), engine=engine)
    assert found == pytest.approx(nx.community.modularity(G, sets, weight, 0.7), abs=1e-13)


@pytest.mark.emulated
def test_a_small_level_costs_a_launch_for_each_sweep(emulated, launched, monkeypatch):
    sweeps = mock.Mock(wraps=_cuda.sweep)
    monkeypatch.setattr(_cuda, "sweep", sweeps)
    monkeypatch.setattr(_cuda, "THREADS", (32, 32, 32))
    monkeypatch.setattr(_cuda, "BLOCK", 32)
    modules = mock.Mock(wraps=emulated.RawModule)
    monkeypatch.setattr(emulated, "RawModule", modules)
    with emulator.card(), emulator.traffic() as seen:
        ww.leiden(ww.generators.grid(8, 8), engine="cuda")
    assert launched()["communities_small_sweep"] == sweeps.call_count > 10
    assert launched().total() < 4 * sweeps.call_count
    assert seen.synchronisations < 3 * sweeps.call_count
    assert modules.call_count == 1
