"""What the backend declines, and that NetworkX then answers."""

from decimal import Decimal

import networkx as nx
import pytest

from tests.integrations.networkx.parity import needs_entry_point
from warpwood.integrations.networkx.conversion import kept_conversion
from warpwood.integrations.networkx.interface import backend


class Complement(nx.Graph):
    def neighbors(self, n):
        return (other for other in self if other != n and other not in self._adj[n])


class Titled(nx.Graph):
    title = "a subclass that changes nothing"


@pytest.fixture
def large():
    return nx.barabasi_albert_graph(6000, 3, seed=0)


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "reason"),
    [
        ("bfs_edges", (0,), {"sort_neighbors": sorted}, "sort_neighbors"),
        ("bfs_successors", (0, None, sorted), {}, "sort_neighbors"),
        ("bfs_tree", (0,), {"depth_limit": "2"}, "depth_limit"),
        ("single_source_shortest_path", (0, Decimal(2)), {}, "cutoff"),
        ("descendants_at_distance", (0, None), {}, "distance"),
        ("pagerank", (1.5,), {}, "alpha"),
        ("pagerank", (), {"max_iter": 10.0}, "max_iter"),
        ("pagerank", (), {"tol": None}, "tol"),
        ("pagerank", (), {"weight": True}, "weight"),
    ],
)
def test_arguments_that_cannot_be_matched(name, args, kwargs, reason):
    assert reason in backend.can_run(name, (nx.path_graph(3), *args), kwargs)


def test_only_a_subclass_that_reads_differently_is_declined():
    assert "class" in backend.can_run("descendants", (), {"G": Complement(), "source": 0})
    assert backend.can_run("descendants", (), {"G": Titled(), "source": 0}) is True


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("bfs_edges", (0,)),
        ("bfs_layers", ([0, 1],)),
        ("single_target_shortest_path_length", (0,)),
        ("node_connected_component", (0,)),
        ("is_connected", ()),
        ("connected_components", ()),
        ("all_pairs_shortest_path_length", ()),
    ],
)
def test_large_searches_run_and_small_ones_do_not(large, name, args):
    assert backend.should_run(name, (large, *args), {}) is True
    for small in (nx.karate_club_graph(), nx.path_graph(200), nx.Graph()):
        assert "short" in backend.should_run(name, (small, *args), {})


def test_short_searches_of_a_large_graph_are_left_to_networkx(large):
    assert "short" in backend.should_run("bfs_edges", (large, 0), {"depth_limit": 1})
    assert "short" in backend.should_run("descendants", (large, "absent"), {})
    outwards = nx.DiGraph(large.edges)
    assert backend.should_run("descendants", (outwards, 0), {}) is True
    assert "short" in backend.should_run("ancestors", (outwards, 0), {})
    assert "short" in backend.should_run("bfs_edges", (outwards, 0, True), {})
    assert backend.should_run("is_weakly_connected", (outwards.reverse(),), {}) is True


def test_an_isolated_first_node_settles_connectivity_but_not_all_pairs(large):
    G = nx.compose(nx.empty_graph(["alone"]), large)
    assert "short" in backend.should_run("is_connected", (G,), {})
    assert backend.should_run("all_pairs_shortest_path_length", (G,), {}) is True


def test_a_view_is_converted_only_where_one_call_repays_it(large):
    view = large.subgraph(range(5000))
    assert "kept" in backend.should_run("descendants", (view, 0), {})
    assert backend.should_run("pagerank", (view,), {}) is True
    assert backend.should_run("all_pairs_shortest_path_length", (view,), {}) is True


def test_a_dense_graph_is_searched_only_once_converted():
    G = nx.gnp_random_graph(300, 0.4, seed=0)
    assert "dense" in backend.should_run("descendants", (G, 0), {})
    backend.pagerank(G)
    assert backend.should_run("descendants", (G, 0), {}) is True


def test_the_callers_iterator_is_not_used_up(large):
    sources = iter([0, 1])
    assert backend.should_run("bfs_layers", (large, sources), {}) is True
    assert list(sources) == [0, 1]


@needs_entry_point
@pytest.mark.filterwarnings("ignore:Note. conversions to backend graphs")
def test_by_priority_networkx_answers_what_is_declined(large):
    negative = nx.DiGraph([(0, 1, {"weight": -1}), (0, 2, {"weight": 3})])
    expected = nx.pagerank(negative), list(nx.bfs_edges(large, 0, sort_neighbors=sorted))
    with nx.config.backend_priority(algos=["warpwood"]):
        assert nx.pagerank(negative) == expected[0]
        assert list(nx.bfs_edges(large, 0, sort_neighbors=sorted)) == expected[1]
        assert kept_conversion(large) is None
        assert nx.is_connected(large)
        assert kept_conversion(large) is not None
    with pytest.raises(NotImplementedError):
        nx.pagerank(negative, backend="warpwood")
