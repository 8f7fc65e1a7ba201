"""Searches with no order equal NetworkX's on every engine."""

import math

import networkx as nx
import numpy as np
import pytest

from tests.integrations.networkx.parity import CLASSES, assert_same, outcome, random_graph

CONNECTIVITY = {
    False: ["is_connected", "connected_components", "number_connected_components"],
    True: [
        "is_weakly_connected",
        "weakly_connected_components",
        "number_weakly_connected_components",
    ],
}


def assert_all_same(G, source, distance=2):
    assert_same("descendants", G, source)
    assert_same("ancestors", G, source)
    assert_same("descendants_at_distance", G, source, distance)
    if not G.is_directed():
        assert_same("node_connected_component", G, source)
    for name in CONNECTIVITY[G.is_directed()]:
        assert_same(name, G)


@pytest.mark.parametrize("kind", CLASSES)
def test_every_engine(backend_engine, kind):
    assert_all_same(random_graph(kind, 3, n_edges=28, name=str), "5")


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("n_edges", [0, 10, 25, 50, 200])
def test_random_graphs(kind, n_edges):
    for seed in range(8):
        G = random_graph(kind, seed, n_edges=n_edges, name=[int, str][seed % 2])
        assert_all_same(G, list(G)[seed], distance=seed % 4)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("source", [99, None, [1], 1.0, np.int64(1)])
def test_missing_sources_and_other_spellings(kind, source):
    for distance in (0, 1):
        assert_all_same(nx.path_graph([1, 2, 3], kind), source, distance)
    assert_all_same(kind(), source)


@pytest.mark.parametrize("distance", [-1, 0.0, 1.5, 2.0, True, 4, 5, 10**30, math.inf, math.nan])
def test_any_real_distance(distance):
    assert_same("descendants_at_distance", nx.path_graph(5), 0, distance)


@pytest.mark.parametrize("kind", CLASSES)
def test_views(kind):
    G = random_graph(kind, 4)
    assert_all_same(G.subgraph(range(22)), 1)
    assert_all_same(G.to_undirected(as_view=True), 1)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("name", ["ancestors", "descendants"])
def test_a_loop_of_short_searches_gives_the_same_sets_and_errors(priority, name, kind):
    G, search = kind(nx.gnm_random_graph(40, 45, seed=0, directed=True)), getattr(nx, name)
    for source in [*G, "absent", [], *G]:
        G.add_edge(len(G) * 8, 3)
        assert outcome(search, G, source) == outcome(search, G, source, backend="networkx")
