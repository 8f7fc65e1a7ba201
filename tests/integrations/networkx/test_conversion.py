"""A graph is converted once, and never answers from an earlier state."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest

from tests.integrations.networkx.parity import (
    CLASSES,
    assert_same,
    assert_same_pagerank,
    needs_entry_point,
    random_graph,
)
from warpwood.integrations.networkx import edges
from warpwood.integrations.networkx.cache import entry_of
from warpwood.integrations.networkx.conversion import converted
from warpwood.integrations.networkx.interface import backend


@pytest.fixture
def passes(monkeypatch):
    """The names of the passes over NetworkX's dictionaries so far."""
    made = []

    def record(name):
        function = getattr(edges, name)
        monkeypatch.setattr(edges, name, lambda *args: made.append(name) or function(*args))

    record("structure")
    return made


def test_functions_share_one_conversion(passes):
    G = random_graph(nx.Graph, 0)
    assert_same("bfs_edges", G, 0)
    assert_same("connected_components", G)
    assert_same("is_connected", G)
    assert passes == ["structure"]
    assert_same_pagerank(G)
    assert_same_pagerank(G, alpha=0.5)
    assert passes == ["structure"]


def test_networkx_s_switches_turn_the_cache_off(passes):
    G = nx.path_graph(4)
    with nx.config(cache_converted_graphs=False):
        assert_same("is_connected", G)
        assert_same("is_connected", G)
    G.__networkx_cache__ = None
    assert_same("is_connected", G)
    assert_same("is_connected", G)
    assert passes == ["structure"] * 4


@pytest.mark.parametrize(
    "change",
    [
        lambda G: G.add_edge(0, 3),
        lambda G: G.add_edge(0, 1, weight=9),
        lambda G: G.remove_edge(1, 2),
        lambda G: G.remove_node(2),
        lambda G: nx.set_edge_attributes(G, {(1, 2): 9}, "weight"),
    ],
)
def test_a_change_gives_the_new_answer(change):
    G = nx.path_graph(5)
    assert_same_pagerank(G)
    change(G)
    assert_same_pagerank(G)
    assert_same("bfs_edges", G, 0)


def test_a_change_that_fails_halfway_gives_the_new_answer():
    G = nx.path_graph(5)
    assert_same("bfs_edges", G, 0)
    with pytest.raises(ValueError, match="None"):
        G.add_edges_from([(4, 5), (5, None)])
    assert_same("bfs_edges", G, 5)


def test_a_weight_edited_in_place_is_seen():
    G = nx.path_graph(5)
    before = backend.pagerank(G)
    G[0][1]["weight"] = 9
    assert backend.pagerank(G) != before
    assert_same_pagerank(G)


def test_a_trusted_cache_skips_the_look_at_the_weights():
    if "warpwood" not in nx.config.backends:
        pytest.skip("warpwood is not installed, so NetworkX has no settings for it")
    G = nx.path_graph(5)
    with nx.config.backends.warpwood(trust_cache=True):
        before = backend.pagerank(G)
        G[0][1]["weight"] = 9
        assert backend.pagerank(G) == before
    assert_same_pagerank(G)


@pytest.mark.parametrize("kind", CLASSES)
def test_subgraph_views_share_a_conversion_and_see_their_parent_s_edits(kind):
    G = random_graph(kind, 5, n_edges=90)
    for size in (25, 12, 25):
        assert_same_pagerank(G.subgraph(range(size)))
    view = G.subgraph(range(25))
    assert converted(view) is converted(G.subgraph(range(25)))
    nx.set_edge_attributes(view, 7, "weight")
    assert_same_pagerank(view)
    assert_same_pagerank(G)
    G.remove_node(3)
    assert_same_pagerank(view)


def test_a_small_view_leaves_a_large_parent_unconverted():
    G = nx.path_graph(500)
    assert_same_pagerank(G.subgraph(range(9)))
    assert entry_of(G).conversion is None


def test_a_view_follows_its_filter():
    shown = {0, 1, 2}
    view = nx.subgraph_view(nx.path_graph(5), filter_node=shown.__contains__)
    assert_same_pagerank(view)
    shown ^= {0, 3}
    assert_same_pagerank(view)


@needs_entry_point
@pytest.mark.filterwarnings("error")
def test_repeated_calls_do_not_warn_of_the_cache():
    G = nx.path_graph(5)
    for graph in (G, G.subgraph(range(4))):
        assert nx.pagerank(graph, backend="warpwood") == nx.pagerank(graph, backend="warpwood")


@needs_entry_point
@pytest.mark.parametrize(
    "view_of",
    [
        lambda G: G.subgraph(range(4)),
        lambda G: G.subgraph(range(5)).subgraph(range(4)),
        lambda G: G.edge_subgraph([(0, 1), (1, 2), (2, 3)]),
        lambda G: G.copy(as_view=True),
        lambda G: G.to_undirected(as_view=True),
        lambda G: G.reverse(copy=False).reverse(copy=False),
        lambda G: nx.restricted_view(G, [4], []),
    ],
)
def test_a_view_follows_its_parent(view_of):
    G = nx.path_graph(5, nx.DiGraph)
    view = view_of(G)
    assert nx.descendants(view, 0, backend="warpwood") >= {1, 2, 3}
    G.remove_edge(1, 2)
    assert nx.descendants(view, 0, backend="warpwood") == {1}
    assert nx.pagerank(view, backend="warpwood") == pytest.approx(nx.pagerank(view), abs=1e-12)


@needs_entry_point
def test_copies_of_a_converted_graph_carry_no_arrays_and_stand_alone():
    G = nx.path_graph(5)
    assert nx.is_connected(G, backend="warpwood")
    assert b"warpwood.integrations" not in pickle.dumps(G)
    for twin in (pickle.loads(pickle.dumps(G)), copy.deepcopy(G)):
        assert nx.is_connected(twin, backend="warpwood")
        twin.remove_edge(1, 2)
        assert not nx.is_connected(twin, backend="warpwood")
    assert nx.is_connected(G, backend="warpwood")


def test_threads_share_a_graph():
    G = random_graph(nx.DiGraph, 1, 300, 900)

    def ask(source):
        assert_same("bfs_edges", G, source, reverse=source % 2)
        assert_same("ancestors", G, source)
        assert_same_pagerank(G, personalization={source: 1})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ask, range(16)))
