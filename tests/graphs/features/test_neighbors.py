"""Neighbour features against a loop over a NetworkX graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from warpwood.graphs import csr

STATS = {
    "mean": lambda x, w: np.average(x, weights=w) if w.sum() else np.nan,
    "sum": np.dot,
    "min": lambda x, _: min(x, default=np.nan),
    "max": lambda x, _: max(x, default=np.nan),
}


def one_hop(G, column, stat, weighted):
    for node in G:
        near = [other for other in G[node] if not np.isnan(column[other])]
        weights = np.array([G[node][other]["weight"] if weighted else 1 for other in near])
        yield STATS[stat](column[near], weights)


@pytest.mark.sanitize
@pytest.mark.parametrize(("direction", "weighted"), [("out", True), ("in", False), ("all", False)])
def test_the_definition(engine, direction, weighted):
    G, random = nx.gnm_random_graph(20, 30, seed=2, directed=True), np.random.default_rng(0)
    G.add_edges_from((0, node) for node in range(12))
    nx.set_edge_attributes(G, {edge: random.integers(0, 4) for edge in G.edges}, "weight")
    X = np.where(random.random((20, 9)) < 0.3, np.nan, random.normal(size=(20, 9)))
    options = {"stats": list(STATS), "direction": direction, "weighted": weighted}
    found = ww.neighbor_features(G, X, **options, engine=engine).to_dict()
    seen = {"out": G, "in": G.reverse(), "all": G.to_undirected()}[direction]
    for stat in STATS:
        for number, column in enumerate(X.T):
            for hop in (1, 2):
                column = np.array(list(one_hop(seen, column, stat, weighted)))
                assert_allclose(found.pop(f"x{number}_{stat}_{hop}"), column, atol=1e-13)
    assert not found


def test_a_graph_on_the_gpu_with_wide_offsets(cp, monkeypatch):
    monkeypatch.setattr(csr, "MAX_NARROW_EDGES", 0)
    graph, X = ww.Graph.from_networkx(nx.karate_club_graph()), np.arange(34)
    found = ww.neighbor_features(graph.to_device(), X, stats="sum").values
    assert_array_equal(found.get(), ww.neighbor_features(graph, X, stats="sum", engine="numpy"))


def test_a_pandas_frame_is_matched_by_label():
    graph = ww.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"])
    X = pd.DataFrame({"age": [50, 1, 20, 30], "vip": [True, True, None, False]}, list("czab"))
    found = ww.neighbor_features(graph, X, hops=1).to_pandas()
    assert found.loc["a"].to_dict() == {"age_mean_1": 40, "vip_mean_1": 0.5}
    assert ww.neighbor_features(graph, X["age"]).to_pandas().loc["a", "age_mean_2"] == 50
    assert ww.neighbor_features(graph, {"age": X["age"]})["age_mean_2"][0] == 50
    assert ww.neighbor_features(graph, graph.degrees("in"), hops=1).values[0, 0] == 1.5


def test_whatever_has_labels_is_matched_by_them():
    g = ww.Graph.from_edges(["a", "b", "c"], ["b", "c", "a"])
    once = ww.neighbor_features(g, {"c": 3, "a": 1, "b": 2}, hops=1)
    assert once["x0_mean_1"].tolist() == [2, 3, 1]
    for given in (once, once[::-1]):
        assert ww.neighbor_features(g, given, hops=1).values.ravel().tolist() == [3, 1, 2]
    with pytest.raises(ww.InputError, match="0 rows for 'c'"):
        ww.neighbor_features(g, once[:2])


def test_a_sparse_matrix_of_values():
    sparse = pytest.importorskip("scipy.sparse")
    found = ww.neighbor_features(ww.generators.grid(1, 2), sparse.csr_array(np.eye(2)), hops=1)
    assert found.values.tolist() == [[0, 1], [1, 0]]
