"""By priority, a program prints the same whoever answers: every bit, and every set's order."""

import random
from itertools import islice

import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests.integrations.networkx.parity import (
    CLASSES,
    assert_same,
    assert_same_bits,
    exactly,
    needs_entry_point,
    random_graph,
)
from tests.integrations.networkx.scores import awkward, connected
from tests.integrations.networkx.test_link_analysis import OPTIONS
from warpwood.integrations.networkx.interface import backend
from warpwood.integrations.networkx.replay import brandes

pytest.importorskip("numba")
pytestmark = needs_entry_point

BETWEENNESS = ["betweenness_centrality", "edge_betweenness_centrality"]
SUBSETS = ["betweenness_centrality_subset", "edge_betweenness_centrality_subset"]


def with_float_weights(G, number_type=float):
    draw = random.Random(0)
    for *_, attributes in G.edges(data=True):
        attributes["weight"] = number_type(draw.random() * 10 ** draw.randrange(-3, 4))
    return G


@pytest.mark.parametrize("kind", CLASSES)
def test_pagerank(kind):
    dense = with_float_weights(random_graph(kind, 1, 8, 300))  # long runs of parallel edges
    for G in (dense, random_graph(kind, 2, 300, 400), *awkward(kind)):
        assert_same_bits("pagerank", G)
    for options in OPTIONS:
        assert_same_bits("pagerank", random_graph(kind, 3), **options)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_betweenness(kind, weight, monkeypatch):
    monkeypatch.setattr(brandes, "TASK_WORK", 200)
    with_zeros = [random_graph(kind, seed, 20, 60) for seed in range(3)]
    for G in (*with_zeros, connected(kind), *awkward(kind)):
        nodes = list(G)
        assert_same_bits("betweenness_centrality", G, weight=weight, endpoints=True)
        for normalized in (True, False):
            for name in BETWEENNESS:
                assert_same_bits(name, G, None, normalized, weight)
                assert_same_bits(name, G, 3, normalized, weight, seed=1)
            for name in SUBSETS:
                assert_same(name, G, nodes[::-2] * 2, [*nodes[1::3], "absent"], normalized, weight)
    for name in SUBSETS:
        for ends in (([], []), (["absent"], [0]), ([0], [[]]), ([[]], [0])):
            assert_same(name, with_zeros[0], *ends, weight=weight)


def test_counts_of_paths_that_a_float_rounds():
    G = nx.grid_2d_graph(32, 32)
    for weight in (None, "weight"):
        assert_same_bits("edge_betweenness_centrality", G, 2, weight=weight, seed=2)
        assert_same("betweenness_centrality_subset", G, [(0, 0)], list(G), weight=weight)


def test_weights_of_zero_are_replayed_even_when_the_backend_is_named():
    assert_same("betweenness_centrality", random_graph(nx.Graph, 0, 20, 60), weight="weight")


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("number_type", [float, np.float64, int])
def test_closeness(kind, number_type):
    G = with_float_weights(random_graph(kind, 0, 40, 100), number_type)
    for options in ({}, {"u": 3}, {"wf_improved": False}):
        assert_same_bits("closeness_centrality", G, distance="weight", **options)
        assert_same_bits("closeness_centrality", G, **options)


@pytest.mark.parametrize("kind", CLASSES)
def test_nodes_come_back_as_the_edges_spell_them(kind):
    G = nx.empty_graph(9, kind)
    G.add_edges_from(np.array([[0, 1], [1, 2], [2, 0], [2, 5]]))
    for name in ("descendants", "bfs_edges", "single_source_dijkstra", "bfs_layers"):
        assert_same(name, G, 0)
    assert_same("strongly_connected_components" if G.is_directed() else "connected_components", G)
    assert_same_bits("edge_betweenness_centrality", G)


def seeded_program():
    G = nx.relabel_nodes(nx.gnm_random_graph(300, 330, seed=3), lambda node: node * 64)
    for _ in range(40):
        component = max(nx.connected_components(G), key=len)
    part = G.subgraph(component).copy()
    splits = nx.community.girvan_newman(nx.grid_2d_graph(6, 6))
    random.seed(4)
    return [
        list(islice(splits, 4)),
        nx.betweenness_centrality(part, k=20, seed=1),
        nx.community.louvain_communities(nx.barabasi_albert_graph(700, 2, seed=0)),
        nx.pagerank(part),
        random.random(),
    ]


def test_a_seeded_program(priority):
    found = seeded_program()
    with nx.config.backend_priority(algos=[]):
        assert exactly(found) == exactly(seeded_program())


def test_a_warpwood_graph_s_repeated_edges_count_as_they_do_in_warpwood(backend_engine):
    g = ww.Graph.from_edges(["a", "a", "b", "a"], ["b", "b", "c", "c"], [5, 5, 1, 8])
    assert nx.shortest_path_length(g, "a", "c", weight="weight") == 6
    assert next(nx.shortest_simple_paths(g, "a", "c", "weight")) == ["a", "b", "c"]
    assert dict(nx.all_pairs_dijkstra_path_length(g))["a"]["c"] == 6
    assert nx.eccentricity(g, "a", weight="weight") == 6
    assert nx.pagerank(g, tol=1e-9) == pytest.approx(ww.pagerank(g, tol=1e-9).to_dict(), abs=1e-7)
    with nx.config(fallback_to_nx=True):
        assert nx.density(g) == nx.density(g.to_networkx())
        with pytest.raises(ww.InputError, match="repeats="):
            nx.bellman_ford_path_length(g, "a", "c")


def test_a_warpwood_graph_with_a_negative_weight_is_declined():
    g = ww.Graph.from_edges([0, 1], [1, 2], [-1, 2], directed=True)
    with pytest.raises(NotImplementedError, match="negative"):
        backend.dijkstra_path(g, 0, 2)


def test_pagerank_on_an_engine_takes_networkx_s_plain_steps():
    G = nx.path_graph(5000, nx.DiGraph)
    expected = nx.pagerank(G, tol=1e-9, personalization={0: 1})
    assert backend.pagerank(G, tol=1e-9, personalization={0: 1}) == pytest.approx(
        expected, abs=1e-13
    )


def test_a_node_that_equals_an_edge():
    G = nx.path_graph([0, 1, (0, 1), 2, (2, 0)])
    assert_same_bits("edge_betweenness_centrality", G)
    assert_same_bits("edge_betweenness_centrality_subset", G, [0, 1], [2, (2, 0)])
