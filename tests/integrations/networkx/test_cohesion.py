import networkx as nx
import pytest

from tests.integrations.networkx.parity import assert_same, random_graph
from tests.integrations.networkx.scores import (
    assert_close,
    assert_declined,
    awkward,
    connected,
    every_class,
    left_to_networkx,
    simple_classes,
)
from warpwood.integrations.networkx.algorithms import cohesion

STRONG = [
    "strongly_connected_components",
    "number_strongly_connected_components",
    "is_strongly_connected",
]


@every_class
def test_awkward_graphs(kind):
    for G in awkward(kind):
        for name in ("clustering", "average_clustering", "transitivity"):
            assert_close(name, G)
        if not G.is_directed():
            assert_close("triangles", G)
        if not G.is_multigraph():
            assert_close("core_number", G)


def test_on_each_engine(backend_engine):
    G = connected(nx.Graph)
    G.remove_edges_from(nx.selfloop_edges(G))
    for name in ("triangles", "clustering", "core_number"):
        assert_close(name, G)


@every_class
@pytest.mark.parametrize("nodes", [None, 3, [9, 2, 9, "nobody"], [], 99, [[]]])
def test_chosen_nodes_and_weights(kind, nodes):
    G = random_graph(kind, 0, 12, 50)
    for weight in (None, "weight"):
        assert_close("clustering", G, nodes, weight)
        assert_close("average_clustering", G, nodes, weight, count_zeros=False)
    if not G.is_directed():
        assert_close("triangles", G, nodes)


def test_directed_transitivity_in_blocks(monkeypatch):
    monkeypatch.setattr(cohesion, "BLOCK_ROWS", 5)
    assert_close("transitivity", random_graph(nx.DiGraph, 0, 12, 60))


@simple_classes
def test_cores(kind):
    G = random_graph(kind, 0, 20, 70, name=str)
    assert_close("k_core", G)
    G.remove_edges_from(list(nx.selfloop_edges(G)))
    assert_close("core_number", G)
    for options in ({}, {"k": 2}, {"k": 99}, {"core_number": dict(G.degree)}):
        expected = nx.k_core(G, **options, backend="networkx")
        found = cohesion.k_core(G, **options)
        assert type(found) is type(expected)
        assert (list(found), list(found.edges.data())) == (
            list(expected),
            list(expected.edges.data()),
        )


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.MultiDiGraph])
def test_strong_components_come_in_networkx_s_order(kind):
    graphs = [random_graph(kind, seed, 40, 20 + 4 * seed) for seed in range(20)]
    for G in [*graphs, *awkward(kind), nx.path_graph(3000, kind)]:
        for name in STRONG:
            assert_same(name, G)


@every_class
@pytest.mark.parametrize("weight", [None, "weight"])
def test_assortativity(kind, weight):
    G = random_graph(kind, 0, 15, 60)
    for x in ("in", "out"):
        for y in ("in", "out"):
            assert_close("degree_assortativity_coefficient", G, x, y, weight)
    assert_declined("degree_assortativity_coefficient", nx.cycle_graph(5, kind))
    assert_declined("degree_assortativity_coefficient", nx.empty_graph(5, kind))


def test_a_look_around_one_node_is_left_to_networkx():
    G = nx.path_graph(2000)
    for name in ("clustering", "triangles"):  # the second finds its conversion paid for
        assert left_to_networkx(name, G, 0)
        assert not left_to_networkx(name, G)
