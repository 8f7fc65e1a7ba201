"""What the backend declines, and that NetworkX then answers."""

from decimal import Decimal
from itertools import count, islice

import networkx as nx
import pytest

from tests.integrations.networkx.parity import needs_entry_point
from warpwood.integrations.networkx import budget, dispatch
from warpwood.integrations.networkx.cache import entry_of
from warpwood.integrations.networkx.interface import backend


class Complement(nx.Graph):
    def neighbors(self, n):
        return (other for other in self if other != n and other not in self._adj[n])


class Titled(nx.Graph):
    title = "a subclass that changes nothing"


@pytest.fixture
def G():
    return nx.barabasi_albert_graph(600, 3, seed=0)


@pytest.fixture
def calls_take(monkeypatch):
    """Give the backend priority, with its kernels loaded and a clock that we set."""
    if "warpwood" not in nx.config.backends:
        pytest.skip("warpwood is not installed, so NetworkX cannot find the backend")
    pytest.importorskip("numba")
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)
    monkeypatch.setattr(dispatch.Function, "_seconds_unreplayed", 60.0)
    for name in ("descendants", "bfs_edges", "dijkstra_path_length"):
        monkeypatch.setattr(getattr(backend, name), "_untimed_left", 0)
    with nx.config.backend_priority(algos=["warpwood"]):
        yield lambda seconds: monkeypatch.setattr(
            dispatch, "perf_counter", count(step=seconds).__next__
        )


def price(G):
    return budget.SEARCH_CONVERSION_PASSES * budget.pass_seconds(G, None)


def is_converted(G):
    return entry_of(G).conversion is not None


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "reason"),
    [
        ("bfs_edges", (0,), {"sort_neighbors": sorted}, "sort_neighbors"),
        ("bfs_successors", (0, None, sorted), {}, "sort_neighbors"),
        ("bfs_tree", (0,), {"depth_limit": "2"}, "depth_limit"),
        ("single_source_shortest_path", (0, Decimal(2)), {}, "cutoff"),
        ("descendants_at_distance", (0, None), {}, "distance"),
        ("dijkstra_path", (0, 1, min), {}, "weight"),
        ("shortest_path", (), {"method": "bellman-ford"}, "method"),
        ("multi_source_dijkstra", (iter([0]),), {}, "sources"),
        ("single_source_dijkstra", (0,), {"cutoff": 2**60}, "cutoff"),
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


@pytest.mark.parametrize("name", ["descendants", "bfs_edges"])
def test_networkx_searches_until_it_has_spent_the_price_of_a_conversion(G, calls_take, name):
    calls_take(0.4 * price(G))
    expected = set(getattr(nx, name)(G, 0, backend="networkx"))
    entry_of(G).credit = 0
    converted_after = []
    for _ in range(5):
        assert set(getattr(nx, name)(G, 0)) == expected
        converted_after.append(is_converted(G))
    assert converted_after == [False, False, False, True, True]


def test_edits_between_searches_prevent_a_conversion(G, calls_take):
    calls_take(0.9 * price(G))
    for node in range(1, 9):
        G.remove_node(node)
        assert 599 in nx.descendants(G, 0)
        assert not is_converted(G)


def test_short_calls_never_add_up_and_are_mostly_declined_outright(G, calls_take, monkeypatch):
    calls_take(budget.SHORT_CALL_SECONDS / 2)
    accepted = []
    monkeypatch.setattr(backend, "convert_from_nx", lambda G, **_: accepted.append(1) or G)
    for source in G:
        assert len(list(islice(nx.bfs_edges(G, source), 10))) == 10
    assert not is_converted(G)
    assert 1 <= len(accepted) <= 6


def test_the_compiled_searches_wait_until_networkx_has_spent_their_loading(G, calls_take):
    calls_take(2 * price(G))
    dispatch.Function._seconds_unreplayed = 0.0
    for _ in range(3):
        nx.descendants(G, 0)
    assert not is_converted(G)


def test_after_an_edited_weight_networkx_takes_a_turn(G, calls_take):
    assert nx.dijkstra_path_length(G, 0, 1, backend="warpwood") == 1
    G[0][1]["weight"] = 0.5
    calls_take(60)
    assert nx.dijkstra_path_length(G, 0, 1) == 0.5
    assert entry_of(G).credit < 0
    assert nx.dijkstra_path_length(G, 0, 1) == 0.5
    assert entry_of(G).credit > 0


def test_a_view_that_cannot_be_kept_is_converted_only_where_one_call_repays_it(G):
    view = nx.restricted_view(G, [1], [])
    assert "kept" in backend.should_run("descendants", (view, 0), {})
    assert backend.should_run("pagerank", (view,), {}) is True


@needs_entry_point
def test_by_priority_networkx_answers_what_is_declined():
    negative = nx.DiGraph([(0, 1, {"weight": -1}), (0, 2, {"weight": 3})])
    expected = nx.pagerank(negative)
    with nx.config.backend_priority(algos=["warpwood"]):
        assert nx.pagerank(negative) == expected
    with pytest.raises(NotImplementedError):
        nx.pagerank(negative, backend="warpwood")
