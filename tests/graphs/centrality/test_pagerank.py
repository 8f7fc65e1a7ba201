import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests.graphs.samples import SHAPES, converged_pagerank, read_edge_list, weighted


def l1(left, right):
    return np.abs(left - right).sum()


def power_steps(G, steps, start=None, **options):
    """Steps with NetworkX's dense Google matrix."""
    scores = np.full(len(G), 1 / len(G)) if start is None else start / start.sum()
    return scores @ np.linalg.matrix_power(nx.google_matrix(G, **options), steps)


@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_fixed_steps_match_networkx(engine, small_tasks, shape, has_weights):
    G = weighted(SHAPES[shape]())
    result = ww.pagerank(G, weighted=has_weights, iterations=3, engine=engine)
    expected = [power_steps(G, k, weight="weight" if has_weights else None) for k in (2, 3)]
    assert (result.engine, result.iterations, result.scores.dtype) == (engine, 3, np.float64)
    assert l1(result.scores, expected[1]) < 1e-13
    assert result.residual == pytest.approx(l1(*expected), abs=1e-13)


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_taken_by_length_match_networkx(monkeypatch, shape):
    pytest.importorskip("numba")
    monkeypatch.setattr("warpwood.graphs.primitives.spmv._numba.EDGES_PER_CHUNK", 1000)
    G = SHAPES[shape]()
    assert l1(ww.pagerank(G, iterations=3, engine="numba").scores, power_steps(G, 3)) < 1e-13


@pytest.mark.parametrize("shape", ["star", "directed hubs"])
def test_default_thresholds_match_networkx(engine, shape):
    G = weighted(SHAPES[shape]())
    assert l1(ww.pagerank(G, iterations=2, engine=engine).scores, power_steps(G, 2)) < 1e-13


def test_more_nodes_than_threads_in_the_grid(engine, monkeypatch):
    monkeypatch.setattr("warpwood.graphs.centrality.pagerank._cuda.BLOCK", 32)
    G = weighted(nx.gnm_random_graph(1300, 2500, seed=0, directed=True))
    assert l1(ww.pagerank(G, iterations=2, engine=engine).scores, power_steps(G, 2)) < 1e-13


@pytest.mark.sanitize
@pytest.mark.parametrize("narrow_limit", [0, 2**31 - 1], ids=["int64", "int32"])
@pytest.mark.parametrize("weigh", [weighted, nx.DiGraph])
def test_every_distribution_at_once(engine, small_tasks, monkeypatch, narrow_limit, weigh):
    monkeypatch.setattr("warpwood.graphs.csr.MAX_NARROW_EDGES", narrow_limit)
    G = weigh(SHAPES["directed hubs"]())
    teleport, dangling, start = np.random.default_rng(0).random((3, len(G)))
    options = {"alpha": 0.7, "personalization": dict(enumerate(teleport))}
    expected = power_steps(G, 3, start, dangling=dict(enumerate(dangling)), **options)
    result = ww.pagerank(G, dangling=dangling, nstart=start, iterations=3, engine=engine, **options)
    assert l1(result.scores, expected) < 1e-13


def test_stops_at_the_first_step_below_tol(engine):
    G = SHAPES["directed"]()
    result = ww.pagerank(G, tol=1e-3, engine=engine)
    history = [power_steps(G, result.iterations - back) for back in (2, 1, 0)]
    assert l1(history[0], history[1]) >= 1e-3 > result.residual
    assert l1(result.scores, history[2]) < 1e-13
    with pytest.raises(ww.ConvergenceError, match="raise max_iter"):
        ww.pagerank(G, tol=1e-3, max_iter=result.iterations - 1, engine=engine)
    assert ww.pagerank(G, tol=1e-3, max_iter=result.iterations, engine=engine).residual < 1e-3


def _digraph(edges, nodes=()):
    G = nx.DiGraph()
    G.add_nodes_from(nodes)
    G.add_edges_from(edges)
    return G


def _multigraph():
    G = nx.MultiGraph()
    G.add_weighted_edges_from([(0, 1, 0.3), (0, 1, 0.6), (0, 2, 0.4), (0, 2, 0.9)])
    return G


@pytest.mark.parametrize(
    ("G", "options", "expected"),
    [
        (_digraph([(0, 1), (1, 2)], range(2000)), {}, [0.000499, 0.000924, 0.001285]),
        (_digraph([(1, 2)]), {"personalization": {1: 0, 2: 1}}, [0, 1]),
        (_digraph([(1, 2), (2, 3), (3, 1), (2, 2)]), {}, [0.265920, 0.480056, 0.254024]),
        (nx.Graph([(0, 1), (0, 0)]), {}, [0.649123, 0.350877]),
        (_multigraph(), {}, [0.486486, 0.219165, 0.294349]),
        (nx.Graph([(9001, 9003), (9002, 9002)]), {}, [1 / 3] * 3),
        (nx.empty_graph(1), {}, [1]),
    ],
    ids=["mostly isolated", "dangling", "self-loop", "loop", "multi", "sparse ids", "one node"],
)
def test_cases_that_trip_other_libraries(engine, G, options, expected):
    scores = ww.pagerank(G, engine=engine, **options).scores
    assert_allclose(scores[: len(expected)], expected, atol=1e-6)


def test_without_weights_a_multigraph_still_counts_parallel_edges():
    G = _multigraph()
    G.add_edge(0, 2, weight=-5)
    expected = converged_pagerank(G, weight=None)
    assert l1(ww.pagerank(G, weighted=False, tol=1e-12).scores, expected) < 1e-10


def test_unreachable_nodes_score_exactly_zero(engine):
    graph = ww.Graph.from_edges(list("abxy"), list("bayx"))
    result = ww.pagerank(graph, personalization=pd.Series({"a": 2}), tol=0.1, engine=engine)
    assert_array_equal(result.scores[2:], 0)
    assert result.scores.sum() == pytest.approx(1)


def test_the_derived_step_limit_suffices_in_the_slowest_case():
    result = ww.pagerank(nx.path_graph(2), alpha=0.99, nstart={0: 1}, tol=1e-12)
    assert_allclose(result.scores, 0.5, atol=1e-10)
    assert result.iterations > 2000


@pytest.mark.parametrize("alpha", [0, 1])
def test_alpha_at_its_ends(engine, alpha):
    G = SHAPES["islands"]()
    start = np.arange(len(G))
    result = ww.pagerank(G, alpha=alpha, nstart=start, iterations=2, engine=engine)
    assert l1(result.scores, power_steps(G, 2, start, alpha=alpha)) < 1e-13


def test_zero_steps_return_the_start(engine):
    result = ww.pagerank(nx.path_graph(2), nstart={0: 1, 1: 3}, iterations=0, engine=engine)
    assert (result.scores.tolist(), result.residual) == ([0.25, 0.75], math.inf)


@pytest.mark.launches_nothing
def test_the_empty_graph(engine):
    result = ww.pagerank(nx.Graph(), engine=engine)
    assert (result.to_dict(), result.top(3)) == ({}, [])


def test_a_step_takes_two_launches(cp, launched):
    ww.pagerank(ww.generators.grid(3, 3), iterations=5, engine="cuda")
    assert {name: n for name, n in launched().items() if n > 1} == {
        "pagerank_pull": 5,
        "pagerank_update": 5,
    }


def test_scores_repeat_bit_for_bit(engine, small_tasks):
    G = weighted(SHAPES["scale free"]())
    runs = []
    for n_threads in (1, 5):
        with ww.threads(n_threads):
            runs.append(ww.pagerank(G, iterations=3, engine=engine).scores)
    assert_array_equal(*runs)


def test_device_graphs_and_vectors(cp):
    G = weighted(SHAPES["directed"]())
    teleport = np.random.default_rng(1).random(len(G)).astype(np.float32)
    exact = teleport.astype(np.float64)
    expected = power_steps(G, 2, exact, personalization=dict(enumerate(exact)))
    graph = ww.Graph.from_networkx(G).to_device()
    for engine in (None, "numpy"):
        result = ww.pagerank(
            graph, personalization=cp.asarray(teleport), iterations=2, engine=engine
        )
        assert isinstance(result.scores, cp.ndarray)
        assert l1(result.scores.get(), expected) < 1e-13
        assert result.top(1)[0][0] == expected.argmax()


def test_results_speak_in_labels():
    result = pickle.loads(pickle.dumps(ww.pagerank(ww.Graph.from_edges(list("cba"), list("zzz")))))
    assert [label for label, _ in result.top(3)] == ["z", "a", "b"]
    assert result.top(99) == sorted(result.to_dict().items(), key=lambda item: -item[1])
    assert result.to_arrow().to_pydict() == {"node": list("abcz"), "score": result.scores.tolist()}


def test_wiki_vote(engine, public_data):
    path = public_data / "graphs" / "wiki-Vote.txt"
    graph = read_edge_list(path)
    G = _digraph(np.loadtxt(path, dtype=int).tolist(), graph.labels.tolist())
    assert l1(ww.pagerank(graph, engine=engine).scores, converged_pagerank(G)) < 1e-5


@pytest.mark.gpu
def test_a_large_graph_on_hardware_repeats_and_equals_numpy():
    sources, targets = ww.generators.rmat_edges(17)
    graph = ww.Graph.from_edges(sources, targets, np.random.default_rng(0).random(len(sources)))
    first, second, on_host = (
        ww.pagerank(graph, iterations=20, engine=engine).scores
        for engine in ("cuda", "cuda", "numpy")
    )
    assert_array_equal(first, second)
    assert l1(first, on_host) < 1e-12


@pytest.mark.parametrize("weight", [-1.0, math.nan, math.inf, 1e-310, 1e300])
def test_unusable_weights_are_refused_unless_ignored(weight):
    graph = ww.Graph.from_edges(["a", "b"], ["b", "a"], [1.0, weight])
    with pytest.raises(ww.InputError, match="edge 'b' -> 'a' has weight"):
        ww.pagerank(graph)
    assert_allclose(ww.pagerank(graph, weighted=False).scores, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"personalization": {7: 1}}, "personalization: 7 is not a node"),
        ({"personalization": [1, 0, 0]}, "a list could mean either"),
        ({"personalization": {0: 0}}, "zero everywhere"),
        ({"personalization": {0: "1"}}, "must map labels to numbers"),
        ({"personalization": pd.Series([1, 2], index=[0, 0])}, "lists 0 more than once"),
        ({"dangling": {1: -1}}, r"dangling\[1\] is -1,"),
        ({"nstart": np.array([1, np.nan, 1])}, r"nstart\[1\] is nan"),
        ({"nstart": np.ones(2)}, "nstart has 2 entries, but needs 3"),
        ({"alpha": 1.5}, "alpha must be a finite number from 0 to 1"),
        ({"alpha": math.nan}, "alpha must be"),
        ({"alpha": 1}, "give max_iter"),
        ({"tol": -1}, "tol must be"),
        ({"iterations": 2, "max_iter": 3}, "either iterations"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ww.InputError, match=message):
        ww.pagerank(nx.path_graph(3), **arguments)
