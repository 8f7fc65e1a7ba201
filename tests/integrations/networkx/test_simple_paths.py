"""Simple paths come in NetworkX's order, with its choice among ties."""

import math
import random
from contextlib import suppress
from functools import partial
from itertools import islice

import networkx as nx
import pytest

import warpwood as ww
from tests.integrations.networkx.parity import CLASSES, assert_same, outcome, random_graph
from tests.integrations.networkx.test_edits import edit
from tests.integrations.networkx.test_paths import WEIGHTS, weighted_graph
from warpwood.integrations.networkx.algorithms import simple_paths
from warpwood.integrations.networkx.interface import backend

pytest.importorskip("numba")

ALL = ["all_simple_paths", "all_simple_edge_paths"]


def first(function, count=25):
    return lambda *args, **kwargs: islice(function(*args, **kwargs), count)


def assert_same_shortest(G, *args):
    expected = outcome(first(nx.shortest_simple_paths), G, *args, backend="networkx")
    assert outcome(first(backend.shortest_simple_paths), G, *args) == expected, args


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("name", ALL)
def test_all_paths(kind, name):
    for seed in range(4):
        G = random_graph(kind, seed, 8, 10 + 3 * seed)
        for target in (1, 0, [0, 2, 3], {4, "absent"}, [], 99, [[]], 1.0):
            assert_same(name, G, 0, target)
        for cutoff in (-1, 0, 1, 2.5, 3, math.inf, math.nan):
            assert_same(name, G, 0, [0, 1, 2], cutoff)
        assert_same(name, G, "absent", 0)
        assert_same(name, G.subgraph(range(6)), 0, 1)
        assert list(getattr(backend, name)(G, 0, iter([1, 2]))) == list(
            getattr(nx, name)(G, 0, [1, 2])
        )


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_shortest_first(kind, weights):
    for seed in (0, 2, 5):
        G = weighted_graph(kind, seed, weights)
        assert_same_shortest(G, 0, 7, "weight")
        assert_same_shortest(G, seed, 9)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_awkward_ends_and_weights(weight):
    G = nx.cycle_graph(5)
    G.add_node(5)
    for ends in ((0, 0), (0, 5), (0, 9), (9, 0), (0.0, 2.0)):
        assert_same_shortest(G, *ends, weight)
    for odd in (None, -1, "far"):
        G[0][1]["weight"] = odd
        assert_same_shortest(G, 0, 2, weight)


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("change", [list.reverse, list.pop, list.sort, lambda path: path.pop(0)])
def test_a_path_that_the_caller_changes_steers_the_rest(weight, change):
    def paths(by):
        G = nx.ladder_graph(12)
        try:
            for number, path in enumerate(first(by, 15)(G, 0, 23, weight)):
                yield list(path)
                if number in (2, 7):
                    change(path)
        except AttributeError:
            yield "two nodes of the changed path have no edge"

    expected = []
    with suppress(IndexError):  # NetworkX's own, once a changed path is the start of another
        expected.extend(paths(partial(nx.shortest_simple_paths, backend="networkx")))
    assert len(expected) > 3
    assert list(paths(backend.shortest_simple_paths))[: len(expected)] == expected


def test_a_warpwood_graph():
    g = ww.Graph.from_networkx(weighted_graph(nx.Graph, 2, "float"))
    for name, option in (("shortest_simple_paths", "weight"), ("all_simple_edge_paths", 4)):
        expected = outcome(first(getattr(nx, name)), g.to_networkx(), 0, 7, option)
        assert outcome(first(getattr(backend, name)), g, 0, 7, option) == expected


def test_by_priority_one_call_changes_hands_without_a_trace(priority):
    G = nx.grid_2d_graph(12, 12)
    ends = (0, 0), (11, 9)
    expected = list(first(nx.shortest_simple_paths, 6)(G, *ends, "weight", backend="networkx"))
    assert list(first(nx.shortest_simple_paths, 6)(G, *ends, "weight")) == expected
    assert G.__networkx_cache__["warpwood"].conversion is not None


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("change", ["weight", "new edge"])
def test_a_search_is_repeated_after_an_edit_between_two_paths(kind, change, monkeypatch):
    monkeypatch.setattr(simple_paths, "FEW_REPEATS", 1)

    def paths(by):
        G = kind(nx.convert_node_labels_to_integers(nx.grid_2d_graph(5, 5)))
        nx.set_edge_attributes(G, {(u, v): 2 + u * v % 5 for u, v in G.edges}, "weight")
        for number, path in enumerate(first(by, 30)(G, 0, 24, "weight")):
            yield path
            if number == 8 and change == "weight":
                G[20][21]["weight"] = G[15][20]["weight"] = G[10][15]["weight"] = 0.125
            elif number == 8:
                G.add_edge(1, 23, weight=1)

    theirs = partial(nx.shortest_simple_paths, backend="networkx")
    assert list(paths(backend.shortest_simple_paths)) == list(paths(theirs))


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("per_call", [1 << 19, 200])
def test_long_paths_with_edits_and_other_calls_between_them(weight, per_call, monkeypatch):
    monkeypatch.setattr(simple_paths, "NODES_PER_CALL", per_call)

    def paths(by, seed):
        G, draw = nx.convert_node_labels_to_integers(nx.ladder_graph(20)), random.Random(seed)
        nx.set_edge_attributes(G, {edge: draw.randrange(1, 4) for edge in G.edges}, "weight")
        try:
            for number, path in enumerate(first(by, 25)(G, 0, 39, weight)):
                yield path
                if number == seed:
                    edit(G, draw, finished=seed % 2)
                    backend.single_source_dijkstra(G, 0)
        except AttributeError:
            yield "a waiting path has lost an edge"

    theirs = partial(nx.shortest_simple_paths, backend="networkx")
    for seed in range(20):
        ours, expected = (
            outcome(paths, backend.shortest_simple_paths, seed),
            outcome(paths, theirs, seed),
        )
        assert ours == expected


def test_a_weight_that_is_set_and_deleted_again():
    def paths(by):
        G = nx.path_graph(9)
        for path in ([0, *"abc", 2], [0, *"wxyz", 2], [7, "k", 8]):
            nx.add_path(G, path)
        found = by(G, 0, 8, "weight")
        yield next(found)
        G["a"]["b"]["weight"] = 100
        yield next(found)
        del G["a"]["b"]["weight"]
        backend.dijkstra_path(G, 0, 8)
        yield from found

    theirs = partial(nx.shortest_simple_paths, backend="networkx")
    assert list(paths(backend.shortest_simple_paths)) == list(paths(theirs))
