"""How good the communities are, and what finding them costs."""

import random
import tracemalloc

import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests.graphs.samples import to_networkx
from warpwood import device
from warpwood.graphs.communities import detection

compiled = pytest.mark.parametrize("engine", ["numba"], indirect=True)
both_methods = pytest.mark.parametrize("detect", [ww.leiden, ww.louvain])


def igraph_median(graph):
    igraph = pytest.importorskip("igraph")
    edges = graph.to_scipy().tocoo()
    once = edges.row <= edges.col
    G = igraph.Graph(graph.n_nodes, np.c_[edges.row[once], edges.col[once]].tolist())
    random.seed(0)  # igraph draws from Python's generator
    return np.median([G.community_leiden("modularity").modularity for _ in range(9)])


def assert_connected(graph, found):
    from scipy.sparse import csgraph

    edges = graph.to_scipy().tocoo()
    edges.data = found.groups[edges.row] == found.groups[edges.col]
    edges.eliminate_zeros()
    assert csgraph.connected_components(edges)[0] == found.n_groups


@pytest.mark.parametrize(
    "name", ["wiki-Vote.txt", "power.graph", "PGPgiantcompo.graph", "minnesota.smat"]
)
def test_leiden_is_as_good_as_igraphs(public_data, name):
    graph = ww.read_graph(public_data / "graphs" / name).to_undirected()
    best = igraph_median(graph)
    for seed in range(3):
        found = ww.leiden(graph, weighted=False, seed=seed, engine=_fastest_on_the_cpu())
        assert found.modularity >= 0.99 * best
        assert_connected(graph, found)


def _fastest_on_the_cpu():
    return "numpy" if device.why_unavailable("numba") else "numba"


@pytest.mark.parametrize("directed", [False, True])
def test_leiden_recovers_a_planted_partition(directed):
    G = nx.planted_partition_graph(12, 50, 0.3, 0.015, seed=1, directed=directed)
    assert ww.leiden(G).to_sets() == G.graph["partition"]


@both_methods
@pytest.mark.parametrize("n_turns", [detection.N_TURNS, 4])
@pytest.mark.parametrize(
    "G",
    [
        nx.star_graph(300),
        nx.complete_bipartite_graph(20, 30),
        nx.bipartite.random_graph(150, 150, 0.02, seed=1),
        nx.grid_2d_graph(20, 20),
        nx.Graph((2 * k, 2 * k + 1) for k in range(200)),
    ],
    ids=["star", "complete bipartite", "bipartite", "grid", "pairs"],
)
def test_moving_together_does_as_well_as_moving_in_sequence(detect, G, n_turns, monkeypatch):
    monkeypatch.setattr(detection, "N_TURNS", n_turns)
    in_sequence = nx.community.modularity(G, nx.community.louvain_communities(G, seed=0))
    assert detect(G).modularity >= 0.97 * in_sequence - 1e-12


def test_refining_connects_groups_even_if_all_nodes_move_at_once(monkeypatch):
    monkeypatch.setattr(detection, "N_TURNS", 1)
    graph = ww.generators.barabasi_albert(500, 2)
    assert_connected(graph, ww.leiden(graph))


@compiled
def test_a_path_of_a_million_nodes(engine):
    found = ww.leiden(ww.generators.grid(1, 1_000_000), engine=engine)
    assert np.count_nonzero(np.diff(found.groups)) == found.n_groups - 1
    assert found.modularity > 0.997  # the best is 1 - 2 / sqrt(n), which is 0.998


@compiled
@pytest.mark.parametrize(
    ("kind", "bound"),
    [
        ("R-MAT", 4),
        ("weighted R-MAT", 4),
        ("grid", 4),
        ("weighted directed R-MAT", 4),
        ("directed R-MAT", 5.5),
    ],
)
def test_leidens_peak_is_a_few_times_the_graph(engine, kind, bound):
    directed = "directed" in kind
    graph = (
        ww.generators.grid(200, 200)
        if kind == "grid"
        else ww.generators.rmat(14, directed=directed)
    )
    if "weighted" in kind:
        graph = ww.Graph.from_scipy(graph.to_scipy() * 0.3, directed=directed)
    size = sum(a.nbytes for a in (graph.indptr, graph.indices, graph.weights) if a is not None)
    ww.leiden(graph.subgraph(range(2000)), engine=engine)  # compiles
    tracemalloc.start()
    try:
        with ww.threads(8):
            ww.leiden(graph, engine=engine)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < bound * size


def test_the_seed_and_the_resolution_matter():
    graph = ww.generators.grid(12, 12)
    assert ww.leiden(graph).groups.tolist() != ww.leiden(graph, seed=2**80).groups.tolist()
    counts = [ww.leiden(graph, resolution=resolution).n_groups for resolution in (0.2, 1, 5)]
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("unit", [1e-310, 1e305])
def test_the_unit_of_the_weights_does_not_matter(unit):
    graph = ww.generators.barabasi_albert(100)
    scaled = ww.Graph.from_scipy(graph.to_scipy() * unit, directed=False)
    assert ww.leiden(scaled).to_sets() == ww.leiden(graph).to_sets()


def test_a_light_edge_still_joins_its_ends():
    graph = ww.Graph.from_edges([0, 2, 4], [1, 3, 5], [1e30, 1e-30, 0], directed=False)
    assert ww.leiden(graph, resolution=0.5).to_sets() == [{0, 1}, {2, 3}, {4}, {5}]


def test_parallel_edges_add_up():
    G = nx.MultiGraph([*nx.path_graph(5).edges, (1, 2), (1, 2), (4, 4)])
    sets = [{0, 1, 2}, {3, 4}]
    expected = nx.community.modularity(G, sets)
    assert ww.modularity(G, sets, weighted=False) == pytest.approx(expected, abs=1e-15)


def test_groups_come_in_many_forms():
    graph = ww.Graph.from_networkx(nx.les_miserables_graph())
    found = ww.leiden(graph)
    expected = nx.community.modularity(to_networkx(graph), found.to_sets())
    forms = [
        found,
        found.groups.astype(np.int64) * -(2**40),
        iter(found.to_sets()),
        [*map(list, found.to_sets()), []],
        {label: f"group {group}" for label, group in reversed(list(found))},
        pytest.importorskip("pandas").Series(found.to_dict()).sort_index(),
    ]
    for groups in forms:
        assert ww.modularity(graph, groups) == pytest.approx(expected, abs=1e-14)
    reordered = ww.Graph.from_frame(graph.to_arrow(), "source", "target", "weight", directed=False)
    assert ww.modularity(reordered, found) == pytest.approx(expected, abs=1e-14)
