import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests.graphs.paths.length_samples import (
    POSITIVE,
    SHAPES,
    by_position,
    options,
    sample,
    small_blocks,  # noqa: F401
    with_lengths,
)

CASES = [(shape, kind) for shape in SHAPES for kind in (None, "tied")]
CASES += [("grid", kind) for kind in POSITIVE if kind != "tied"]


def assert_nodes(G, engine, kind, **settings):
    weighted, weight = options(kind)
    found = ww.betweenness_centrality(G, weighted=weighted, engine=engine, **settings)
    expected = nx.betweenness_centrality(G, weight=weight, **settings)
    assert found.engine == engine
    assert_allclose(found.scores, by_position(G, expected), rtol=1e-12)


def assert_edges(G, engine, kind, **settings):
    weighted, weight = options(kind)
    found = ww.edge_betweenness_centrality(G, weighted=weighted, engine=engine, **settings)
    expected = dict.fromkeys(G.edges(), 0)
    for edge, score in nx.edge_betweenness_centrality(G, weight=weight, **settings).items():
        expected[edge[:2]] += score
    assert len(found) == len(expected)
    assert_allclose([found[edge] for edge in expected], list(expected.values()), rtol=1e-12)


@pytest.mark.parametrize(("shape", "kind"), CASES)
def test_exact_scores_match_networkx(engine, shape, kind):
    assert_nodes(sample(shape, kind), engine, kind)
    assert_edges(sample(shape, kind), engine, kind)


@pytest.mark.sanitize
@pytest.mark.parametrize("kind", [None, "tied"])
@pytest.mark.parametrize("shape", ["islands", "multigraph"])
@pytest.mark.parametrize("normalized", [False, True])
def test_samples_and_scales_match_networkx(engine, shape, kind, normalized):
    G, settings = sample(shape, kind), {"k": 5, "seed": 7, "normalized": normalized}
    assert_nodes(G, engine, kind, **settings)
    assert_nodes(G, engine, kind, endpoints=True, **settings)
    assert_edges(G, engine, kind, **settings)


def test_sources_are_a_sample_of_ones_own():
    path = nx.path_graph("abcd")
    # NetworkX gives NaN for a lone source, which no path of the sample can pass through.
    lone = ww.betweenness_centrality(path, sources=["a"], normalized=False)
    assert lone.to_dict() == {"a": 0, "b": 3, "c": 1.5, "d": 0}
    every = ww.betweenness_centrality(path, sources=list("dcbaa"))
    assert every.to_dict() == pytest.approx(nx.betweenness_centrality(path))


@pytest.mark.launches_nothing
@pytest.mark.parametrize("n_nodes", [0, 1, 2])
def test_the_smallest_graphs(engine, n_nodes):
    G = nx.path_graph(n_nodes)
    assert_nodes(G, engine, None)
    assert_nodes(G, engine, None, endpoints=True)
    assert_edges(G, engine, None)


def ladder(n_rungs, width):
    """Node 0 leads to rungs of `width` nodes, each joined to all of the next."""
    rungs = 1 + np.arange(n_rungs * width).reshape(n_rungs, width)
    tails = np.append(np.zeros(width, int), np.repeat(rungs[:-1], width))
    heads = np.append(rungs[0], np.tile(rungs[1:], width))
    return ww.Graph.from_edges(tails, heads, np.full(len(tails), 2.0))


@pytest.mark.parametrize("weighted", [False, True])
def test_path_counts_beyond_float64_are_right_or_refused(engine, weighted):
    settings = {"sources": [0], "weighted": weighted, "normalized": False, "engine": engine}
    graph = ladder(400, 8)  # 2^1197 paths
    found = ww.betweenness_centrality(graph, **settings).scores
    assert_allclose(found[1:] / (graph.n_nodes - 1), np.repeat(np.arange(400)[::-1], 8))
    for function in (ww.betweenness_centrality, ww.edge_betweenness_centrality):
        with pytest.raises(ww.InputError, match="more than betweenness can count"):
            function(ladder(673, 8), **settings)


def test_a_weight_that_vanishes_on_a_shortest_path_is_refused(engine):
    G = nx.DiGraph()
    G.add_weighted_edges_from([(0, 1, 1e20), (1, 1, 1), (1, 2, 1e20)])
    assert ww.betweenness_centrality(G, weighted=True, normalized=False, engine=engine)[1] == 1
    G.add_weighted_edges_from([(2, 3, 1), (3, 2, 1)])
    with pytest.raises(ww.InputError, match="acts as zero"):
        ww.betweenness_centrality(G, weighted=True, engine=engine)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("kind", "pull_ratio"), [("tied", 2), (None, 0), (None, 2), (None, 10**6)])
def test_threads_do_not_change_the_bits(directed, kind, pull_ratio, monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr("warpwood.graphs.centrality.betweenness._numba.PULL_RATIO", pull_ratio)
    monkeypatch.setattr("warpwood.graphs.primitives.multi_source._numba.FEWEST_TASKS", 5)
    monkeypatch.setattr("warpwood.runtime.cpu.workers_for", lambda _: ww.runtime.cpu.n_threads())
    G = with_lengths(ww.generators.rmat(7, 4, directed=directed).to_networkx(), "tied")
    assert_nodes(G, "numba", kind)
    assert_edges(G, "numba", kind)
    for function in (ww.betweenness_centrality, ww.edge_betweenness_centrality):
        found = []
        for n_threads in (1, 2, 3):
            with ww.threads(n_threads):
                found.append(function(G, weighted=bool(kind), engine="numba").scores)
        assert_array_equal(found[1:], found[:-1])


@pytest.mark.parametrize("kind", ["tied", "random"])
def test_sources_that_lie_far_apart(kind):
    pytest.importorskip("numba")
    G = with_lengths(nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, 40)), kind)
    assert_nodes(G, "numba", kind, k=9, seed=1)


def test_edge_scores_follow_the_graphs_own_table():
    graph = ww.Graph.from_edges(["c", "b", "d"], ["b", "a", "c"], directed=False)
    found = ww.edge_betweenness_centrality(graph, normalized=False)
    expected = graph.to_arrow().to_pydict() | {"score": [3, 4, 3]}
    assert (
        found.to_arrow().to_pydict() == found.to_pandas().reset_index().to_dict("list") == expected
    )
    assert found.top(2) == [(("b", "c"), 4), (("a", "b"), 3)]
    assert np.asarray(found).tolist() == [3, 4, 3]
    assert ("c", "b") in found
    assert not any(edge in found for edge in [("a", "c"), ("d", "d"), ("a", "z"), "ab"])
    assert repr(found).splitlines()[1:3] == ["source  target  score", "b       c       4"]
