"""Greedy modularity prints what NetworkX prints: the same merges, and sets in the same order."""

import networkx as nx
import pytest

import warpwood as ww
from tests.integrations.networkx.parity import CLASSES, random_graph
from warpwood.integrations.networkx.interface import backend


def assert_prints_the_same(G, **options):
    expected = nx.community.greedy_modularity_communities(G, **options, backend="networkx")
    assert repr(backend.greedy_modularity_communities(G, **options)) == repr(expected)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("name", [lambda i: i * 64, str, lambda i: (i % 5, -i)])
def test_random_graphs(kind, name):
    for seed in range(3):
        G = random_graph(kind, seed, 60, 40 + 50 * seed, name)
        assert_prints_the_same(G)
        assert_prints_the_same(G, weight="weight", resolution=0.4 + seed)
        assert_prints_the_same(G, cutoff=20)
        assert_prints_the_same(G, weight="weight", cutoff=2, best_n=3)


def test_graphs_full_of_ties():
    for G in (nx.grid_2d_graph(9, 9), nx.cycle_graph(40), nx.star_graph(9), nx.path_graph(2)):
        assert_prints_the_same(G)
        assert_prints_the_same(G, resolution=0)


def test_views_and_our_own_graphs():
    G = nx.les_miserables_graph()
    assert_prints_the_same(G.subgraph(list(G)[::3]), weight="weight")
    ours = ww.Graph.from_networkx(G)
    expected = nx.community.greedy_modularity_communities(ours.to_networkx(), backend="networkx")
    assert repr(backend.greedy_modularity_communities(ours)) == repr(expected)


def test_calls_with_nothing_to_search():
    assert_prints_the_same(nx.empty_graph(3))
    assert_prints_the_same(nx.Graph([(0, 0), (1, 1)]))
    assert_prints_the_same(nx.path_graph(4), best_n=1)
    with pytest.raises(ValueError, match="cutoff must be between 1 and 4"):
        backend.greedy_modularity_communities(nx.path_graph(4), cutoff=5)
    with pytest.raises(TypeError, match="can be compared"):
        backend.greedy_modularity_communities(nx.cycle_graph([1, "a", 2, "b"]))
