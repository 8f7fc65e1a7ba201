"""Repeated edges: by default, distances take the least weight and rankings the sum."""

import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import warpwood as ww

RANDOM = np.random.default_rng(0)
ENDS, WEIGHTS = RANDOM.integers(8, size=(2, 60)), RANDOM.integers(1, 30, 60).astype(float)


def multigraph(directed):
    G = nx.empty_graph(8, nx.MultiDiGraph if directed else nx.MultiGraph)
    G.add_weighted_edges_from(zip(*ENDS.tolist(), WEIGHTS, strict=True))
    return G


def merged_by_pandas(repeats, directed):
    ends = ENDS if directed else np.sort(ENDS, axis=0)
    return pd.Series(WEIGHTS).groupby(list(ends)).agg(repeats).to_dict()


def weights_of(graph):
    return {(u, v): w for u, v, w in zip(*graph.to_arrow().to_pydict().values(), strict=True)}


def built_every_way(cp, directed, repeats):
    yield ww.Graph.from_networkx(multigraph(directed), repeats=repeats)
    for put in (np.asarray, cp.asarray):
        columns = [*map(put, ENDS), put(WEIGHTS)]
        yield ww.Graph.from_edges(*columns, directed=directed, repeats=repeats)
        if not directed and repeats != "count":
            yield ww.Graph.from_edges(*columns, repeats=repeats).to_undirected(repeats=repeats)
    if directed:
        yield ww.Graph.from_scipy(sparse.coo_array((WEIGHTS, tuple(ENDS))), repeats=repeats)
        order = np.argsort(ENDS[1], kind="stable")
        rows = np.searchsorted(ENDS[1][order], np.arange(9)), ENDS[0][order], WEIGHTS[order]
        yield ww.Graph.from_csr(*rows, repeats=repeats).reverse()
        yield ww.Graph.from_scipy(sparse.csc_array(rows[::-1]), repeats=repeats)


def assert_answers_as(graph, G):
    """NetworkX gives a multigraph's routes the least weight, and its matrix the sum."""
    graph = graph.to_host()
    nodes = list(graph)
    assert graph.to_scipy().toarray().tolist() == nx.to_numpy_array(G, nodes).tolist()
    distances = ww.distance_matrix(graph, engine="numpy")
    assert distances.tolist() == nx.floyd_warshall_numpy(G, nodes).tolist()
    routes = ww.shortest_paths(graph, nodes[0], engine="numpy")
    assert all(nx.path_weight(G, routes.path_to(node), "weight") == far for node, far in routes)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("repeats", ["sum", "min", "max", "count"])
def test_a_named_rule_holds_for_distances_too(cp, repeats, directed):
    for graph in built_every_way(cp, directed, repeats):
        assert weights_of(graph) == merged_by_pandas(repeats, directed)
        assert graph.lengths is graph.weights


@pytest.mark.parametrize("directed", [False, True])
def test_with_no_rule_distances_take_the_least(cp, tmp_path, directed):
    G = multigraph(directed)
    for graph in built_every_way(cp, directed, None):
        graph.save(tmp_path / "g")
        copies = [pickle.loads(pickle.dumps(graph.to_host())), ww.read_graph(tmp_path / "g")]
        for copy in (graph, graph.to_device(), *copies):
            assert_answers_as(copy, G)
        assert_answers_as(graph.subgraph([1, 2, 4, 5, 7]), G.subgraph([1, 2, 4, 5, 7]))
        assert_answers_as(graph.ego(3), nx.ego_graph(G, 3))
        assert_answers_as(graph.reverse(), G.reverse() if directed else G)
        assert_answers_as(graph.to_undirected(), multigraph(directed=False))
        least = graph.to_undirected(repeats="min").to_host()
        assert least.lengths.tolist() == graph.to_undirected().to_host().lengths.tolist()


def test_each_engine_measures_and_ranks_one_graph_both_ways(engine):
    G, graph = multigraph(directed=True), ww.Graph.from_edges(*ENDS, WEIGHTS)
    for _ in range(2):
        routes = ww.shortest_paths(graph, 0, engine=engine)
        assert routes.to_dict() == nx.single_source_dijkstra_path_length(G, 0)
        ranks = ww.pagerank(graph, tol=1e-12, engine=engine)
        assert ranks.to_dict() == pytest.approx(nx.pagerank(G, tol=1e-13), abs=1e-9)


def test_the_second_array_is_kept_only_where_it_differs():
    graph = ww.Graph.from_edges(list("aabcc"), list("bbcdd"), [1, 2, 3, 0, 0])
    assert (graph.weights.tolist(), graph.lengths.tolist()) == ([3, 3, 0], [1, 3, 0])
    part = graph.subgraph(["b", "c", "d"])
    assert part.lengths is part.weights


def test_parallel_edges_without_weights_are_one_step():
    graph = ww.Graph.from_networkx(nx.MultiGraph([(0, 1), (0, 1)]))
    assert (graph.weights.tolist(), ww.shortest_paths(graph, 0)[1]) == ([2, 2], 1)
    assert ww.Graph.from_edges([0, 0, 1], [1, 1, 0], repeats="count").weights.tolist() == [2, 1]


def test_a_symmetric_matrix_has_symmetric_lengths():
    graph = ww.Graph.from_csr([0, 2, 3], [1, 1, 0], [2, 3, 5], directed=False)
    assert (graph.weights.tolist(), graph.lengths.tolist()) == ([5, 5], [2, 2])


def test_a_rule_for_a_saved_graph(tmp_path):
    ww.Graph.from_edges([0, 0], [1, 1], [2, 3]).save(tmp_path / "g")
    for repeats, weight in (("sum", 5), ("min", 2)):
        graph = ww.read_graph(tmp_path / "g", repeats=repeats)
        assert graph.weights.tolist() == graph.lengths.tolist() == [weight]
    for repeats in ("max", "count"):
        with pytest.raises(ww.InputError, match="have already merged"):
            ww.read_graph(tmp_path / "g", repeats=repeats)


def test_sums_that_the_first_release_stored_are_not_taken_for_lengths(tmp_path):
    """Both files hold `from_edges(["a", "a", "b"], ["b", "b", "a"], [2, 3, 4])`."""
    saved = Path(__file__).with_name("summed-v1.ww")
    for old in (ww.read_graph(saved), pickle.loads(saved.with_suffix(".pickle").read_bytes())):
        assert weights_of(old) == {("a", "b"): 5, ("b", "a"): 4}
        assert (ww.pagerank(old)["a"], ww.bfs(old, "a")["b"]) == (pytest.approx(0.5), 1)
        old.to_undirected().save(tmp_path / "g")
        for graph in (old, old.reverse(), old.ego("a"), ww.read_graph(tmp_path / "g")):
            with pytest.raises(ww.InputError, match=r"stored by warpwood 0\.1.*repeats='sum'"):
                ww.shortest_paths(graph, "a")
    assert ww.shortest_paths(ww.read_graph(saved, repeats="sum"), "a")["b"] == 5


@pytest.mark.parametrize("repeats", ["min", "max", None])
def test_a_missing_weight_is_not_hidden_by_a_repeat(cp, repeats):
    for put in (np.asarray, cp.asarray):
        ends, weights = put(np.zeros(3, int)), put(np.array([1, np.nan, 2]))
        assert np.isnan(ww.Graph.from_edges(ends, ends, weights, repeats=repeats).to_host().lengths)


def test_a_negative_length_is_not_hidden_by_its_sum():
    with pytest.raises(ww.InputError, match=r"has weight -1\.0"):
        ww.shortest_paths(ww.Graph.from_edges([0, 0], [1, 1], [5, -1]), 0)


def test_an_unknown_rule():
    with pytest.raises(ww.InputError, match=r"repeats must be 'sum', .* or 'count', not 'mean'"):
        ww.Graph.from_edges([0], [1], repeats="mean")
