"""PageRank stops on the same step as NetworkX's, on every engine."""

import math

import networkx as nx
import pytest

from tests.integrations.networkx.parity import (
    CLASSES,
    assert_same,
    assert_same_pagerank,
    random_graph,
)
from warpwood.integrations.networkx.interface import backend

OPTIONS = [
    {},
    {"weight": None},
    {"weight": "absent"},
    {"personalization": {0: 1, 3: 2.5, "absent": 7}},
    {"personalization": {0: -1, 3: -2}},
    {"dangling": {1: 1, 2: 3}},
    {"nstart": {4: 2, 5: 1}, "personalization": {6: 1}, "dangling": {7: 1}},
    {"alpha": 0},
    {"alpha": 1, "tol": 0.05},
    {"alpha": 0.99, "tol": 1e-9, "max_iter": 5000},
    {"tol": math.inf},
]


@pytest.mark.parametrize("kind", CLASSES)
def test_every_engine(backend_engine, kind):
    G = random_graph(kind, 5)
    assert_same_pagerank(G, tol=1e-3)
    assert_same_pagerank(G, tol=1e-3, weight=None, personalization={0: 1}, dangling={1: 1, 2: 3})


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_random_graphs(kind, options):
    for seed in range(3):
        assert_same_pagerank(random_graph(kind, seed, n_edges=20 + 60 * seed), **options)


def test_the_step_limit_bites_where_networkx_s_does(backend_engine):
    G = nx.gnm_random_graph(20, 50, seed=1, directed=True)
    converged = []
    for max_iter in range(-1, 9):
        try:
            assert_same_pagerank(G, tol=1e-3, max_iter=max_iter)
            converged.append(max_iter)
        except nx.PowerIterationFailedConvergence:
            assert_same("pagerank", G, tol=1e-3, max_iter=max_iter)
    assert 1 < len(converged) < 8


def test_no_tolerance_never_converges():
    assert_same("pagerank", nx.cycle_graph(4), tol=0)


def test_the_empty_graph():
    assert_same("pagerank", nx.DiGraph(), personalization={1: 0})


def test_a_personalization_with_nothing_left():
    with pytest.raises(ZeroDivisionError):
        backend.pagerank(nx.path_graph(3), personalization={"absent": 1, 0: 0})


def parallel(*weighted_edges):
    G = nx.MultiGraph()
    G.add_weighted_edges_from(weighted_edges)
    return G


@pytest.mark.parametrize(
    ("G", "options", "expected"),
    [
        (nx.DiGraph([(1, 2)]), {"personalization": {1: 0, 2: 1}}, [0, 1]),
        (nx.DiGraph([(1, 2), (2, 3), (3, 1), (2, 2)]), {}, [0.265920, 0.480056, 0.254024]),
        (nx.Graph([(0, 1), (0, 0)]), {}, [0.649123, 0.350877]),
        (
            parallel((0, 1, 0.3), (0, 1, 0.6), (0, 2, 0.4), (0, 2, 0.9)),
            {},
            [0.486486, 0.219165, 0.294349],
        ),
        (nx.Graph([(9001, 9003), (9002, 9002)]), {}, [1 / 3] * 3),
    ],
)
def test_known_scores(backend_engine, G, options, expected):
    scores = backend.pagerank(G, tol=1e-8, max_iter=500, **options)
    assert list(scores.values()) == pytest.approx(expected, abs=1e-6)


def test_a_large_graph_with_few_edges_stops_as_early_as_networkx():
    G = nx.empty_graph(2000, nx.DiGraph)
    G.add_edges_from([(0, 1), (1, 2)])
    assert_same_pagerank(G)


@pytest.mark.parametrize("weight", [-1, math.nan, math.inf, "2", 1e-320, 1e308])
def test_weights_that_cannot_be_matched_are_declined(weight):
    with pytest.raises(NotImplementedError, match="weight"):
        backend.pagerank(nx.DiGraph([(0, 1, {"weight": weight}), (1, 2, {})]))


@pytest.mark.parametrize(
    "options",
    [
        {"personalization": {0: 2, 1: -1}},
        {"personalization": {0: math.nan}},
        {"nstart": {0: 0}},
        {"dangling": {0: math.inf}},
    ],
)
def test_vectors_that_cannot_be_matched_are_declined(options):
    with pytest.raises(NotImplementedError, match=next(iter(options))):
        backend.pagerank(nx.path_graph(3), **options)


def test_an_undirected_view_whose_directions_disagree_is_declined():
    G = nx.DiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 5}), (1, 2, {})])
    with pytest.raises(NotImplementedError, match="symmetric"):
        backend.pagerank(G.to_undirected(as_view=True))
