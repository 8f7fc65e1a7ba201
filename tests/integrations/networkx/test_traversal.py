"""The ordered searches equal NetworkX's in value, order, type and exception."""

import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.integrations.networkx.parity import CLASSES, assert_same, random_graph
from warpwood.integrations.networkx.interface import backend
from warpwood.integrations.networkx.replay import searches as replay

TREES = ["bfs_edges", "bfs_tree", "bfs_predecessors", "bfs_successors"]
PATHS = [
    "single_source_shortest_path_length",
    "single_target_shortest_path_length",
    "single_source_shortest_path",
]


def assert_all_same(G, source, limit=None):
    for name in TREES:
        assert_same(name, G, source, depth_limit=limit)
    for name in PATHS:
        assert_same(name, G, source, cutoff=limit)
    assert_same("bfs_edges", G, source, True, limit)
    assert_same("bfs_tree", G, source, reverse=True, depth_limit=limit)
    assert_same("bfs_layers", G, source)


@pytest.mark.parametrize("kind", CLASSES)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
)
@given(
    seed=st.integers(0, 2**32),
    n_nodes=st.integers(1, 40),
    n_edges=st.integers(0, 120),
    name=st.sampled_from([int, str, lambda i: (i, -i), lambda i: 10**12 * i]),
    limit=st.none() | st.integers(0, 5),
)
def test_random_graphs(kind, seed, n_nodes, n_edges, name, limit):
    G = random_graph(kind, seed, n_nodes, n_edges, name)
    assert_all_same(G, name(seed % n_nodes), limit)
    assert_same("bfs_layers", G, [name(i % n_nodes) for i in (seed, 7, 3, 7)])


@pytest.mark.parametrize("limit", [-1, 0, 0.5, 2.0, 2.5, True, 10**30, math.inf, math.nan])
def test_limits_need_not_be_whole(limit):
    assert_all_same(nx.cycle_graph(9, nx.DiGraph), 0, limit)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("source", [99, "x", None, [99], [], 1.0, np.int64(1), True])
def test_missing_sources_and_other_spellings(kind, source):
    assert_all_same(nx.path_graph([1, 2, 3], kind), source)
    assert_all_same(kind(), source)


@pytest.mark.parametrize("kind", CLASSES)
def test_views(kind):
    G = random_graph(kind, 2, n_edges=90)
    views = [G.subgraph(range(20)), G.subgraph([4, 9, 1, 0]), G.to_undirected(as_view=True)]
    for view in [*views, nx.reverse_view(G) if G.is_directed() else G.to_directed(as_view=True)]:
        assert_all_same(view, 1)
        assert_all_same(view, 99)


@pytest.mark.parametrize(
    "G", [nx.path_graph(3000), nx.barabasi_albert_graph(5000, 4, seed=1), nx.grid_2d_graph(40, 40)]
)
def test_larger_graphs_come_in_several_parts(G):
    for source in list(G)[::1997]:
        for name in ("bfs_edges", "bfs_successors", "bfs_layers"):
            assert_same(name, G, source)
        assert_same("single_source_shortest_path_length", G, source)


def test_layers_from_a_generator_with_repeats():
    triangle = nx.cycle_graph([1, 2, 3])
    assert list(backend.bfs_layers(triangle, (source for source in [1, 1]))) == [[1], [2, 3]]


def test_successors_of_a_sink():
    assert list(backend.bfs_successors(nx.DiGraph([(0, 1)]), 1)) == [(1, [])]


def test_successors_follow_the_order_of_insertion():
    G = nx.DiGraph(["ac", "ab", "bd", "cd"])
    assert list(backend.bfs_successors(G, "a")) == [("a", ["c", "b"]), ("c", ["d"])]


def test_an_abandoned_search_visits_few_nodes(monkeypatch):
    pytest.importorskip("numba")
    search, trees = replay.Replay.tree_of, []
    monkeypatch.setattr(
        replay.Replay, "tree_of", lambda *args: trees.append(search(*args)) or trees[-1]
    )
    assert next(backend.bfs_edges(nx.star_graph(5000), 0)) == (0, 1)
    assert [tree.shape[1] < 100 for tree in trees] == [True]
