import math
from functools import partial

import networkx as nx
import pytest

import warpwood as ww

personalized = partial(ww.personalized_pagerank, seeds=[0])
RANKINGS = [ww.eigenvector_centrality, ww.katz_centrality, ww.hits, personalized]


@pytest.mark.parametrize("rank", RANKINGS)
def test_an_empty_graph_is_refused(rank):
    with pytest.raises(ww.InputError, match="the graph has no nodes"):
        rank(nx.Graph())


@pytest.mark.parametrize("weight", [math.nan, math.inf])
@pytest.mark.parametrize("rank", RANKINGS)
def test_a_weight_that_is_not_finite_is_refused_unless_ignored(engine, rank, weight):
    graph = ww.Graph.from_edges([0, 1], [1, 0], [1.0, weight])
    with pytest.raises(ww.InputError, match=f"edge 1 -> 0 has weight {weight}"):
        rank(graph, weighted=True, engine=engine)
    assert len(rank(graph, weighted=False, tol=0.5, engine=engine))


@pytest.mark.parametrize("rank", RANKINGS[:3])
def test_too_few_steps_are_reported(rank):
    with pytest.raises(ww.ConvergenceError, match=r"in step 2, its last.*raise max_iter"):
        rank(nx.karate_club_graph(), max_iter=2)


def test_an_overflow_is_an_error_and_not_a_nan():
    graph = ww.Graph.from_edges([0, 1], [1, 0], [-1e200, 1e200])
    with pytest.raises(ww.ConvergenceError, match="overflowed"):
        ww.katz_centrality(graph, weighted=True)


def test_a_graph_with_no_edges():
    G = nx.empty_graph(4)
    assert ww.eigenvector_centrality(G).to_dict() == nx.eigenvector_centrality(G)
    assert ww.katz_centrality(G, alpha=0).to_dict() == nx.katz_centrality(G)
    with pytest.raises(ww.InputError, match="no hubs or authorities"):
        ww.hits(G)


@pytest.mark.parametrize(
    ("rank", "arguments", "message"),
    [
        (ww.hits, {"tol": 0}, "tol must be above 0"),
        (ww.hits, {"weighted": "no"}, "weighted must be True or False"),
        (ww.eigenvector_centrality, {"max_iter": 1.5}, "max_iter must be an integer"),
        (ww.katz_centrality, {"alpha": -1}, "alpha must be a finite number"),
        (ww.katz_centrality, {"beta": math.nan}, "beta must be a finite number"),
        (ww.katz_centrality, {"beta": {7: 1}}, "beta: 7 is not a node"),
        (ww.katz_centrality, {"beta": [1, 2, 3]}, "a list could mean either"),
        (personalized, {"seeds": [0, 7]}, r"seeds\[1\]: 7 is not a node"),
        (personalized, {"seeds": [{0: 0}]}, r"seeds\[0\] is zero everywhere"),
        (personalized, {"seeds": [{}]}, r"seeds\[0\] is zero everywhere"),
        (personalized, {"seeds": [{0: -1}]}, "finite and 0 or more"),
        (personalized, {"seeds": {0: 1}}, "put one mapping in a list"),
        (personalized, {"seeds": 0}, "seeds must be a collection"),
        (personalized, {"alpha": 1}, "alpha must be below 1"),
        (personalized, {"top_k": -1}, "top_k must be an integer"),
    ],
)
def test_bad_arguments(rank, arguments, message):
    with pytest.raises(ww.InputError, match=message):
        rank(nx.path_graph(3), **arguments)


def test_an_answer_that_cannot_fit_points_to_top_k(monkeypatch):
    monkeypatch.setattr("warpwood.support.memory.memory_limit", lambda: 1000)
    with pytest.raises(ww.InputError, match="without top_k, the answer has 20 seeds by 20 nodes"):
        ww.personalized_pagerank(nx.path_graph(20), range(20))
