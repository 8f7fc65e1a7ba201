"""Similarity against NetworkX, and the best matches against sorting all of its scores."""

import math
from itertools import product

import networkx as nx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from warpwood.graphs import csr
from warpwood.graphs.features import similarity as module
from warpwood.graphs.features.similarity import most_similar, similarity
from warpwood.graphs.features.similarity.measures import MEASURES


def by_networkx(G, pairs, measure):
    functions = {
        "jaccard": nx.jaccard_coefficient,
        "adamic_adar": nx.adamic_adar_index,
        "resource_allocation": nx.resource_allocation_index,
    }
    if measure in functions:
        return [score for _, _, score in functions[measure].orig_func(G, pairs)]
    counts = [len(nx.common_neighbors(G, u, v)) for u, v in pairs]
    if measure == "common":
        return counts
    sizes = [len(G[u]) * len(G[v]) for u, v in pairs]
    return [count and count / math.sqrt(size) for count, size in zip(counts, sizes, strict=True)]


@pytest.fixture(scope="module")
def tangle():
    """Directed, with self-loops, a hub and a lone node."""
    G = nx.gnm_random_graph(20, 36, seed=1, directed=True)
    G.add_edges_from([(0, 0), (3, 3), (7, 7), (0, 3), *((5, v) for v in range(1, 24))])
    G.add_node(24)
    return G


@pytest.mark.parametrize("measure", MEASURES)
def test_pairs(engine, tangle, measure):
    pairs = [(u, v) for u, v in product(tangle, repeat=2) if u != v or measure != "adamic_adar"]
    found = similarity(tangle, *zip(*pairs, strict=True), measure, engine=engine)
    assert_allclose(found, by_networkx(tangle.to_undirected(), pairs, measure), rtol=1e-14)
    assert_array_equal(
        found, similarity(tangle, *zip(*pairs, strict=True), measure, engine="numpy")
    )


@pytest.mark.sanitize
@pytest.mark.parametrize(("k", "linked"), [(3, True), (99, False)])
@pytest.mark.parametrize("measure", MEASURES)
def test_best_matches(engine, tangle, measure, k, linked, monkeypatch):
    monkeypatch.setattr(module, "PLACES_PER_BATCH", 200)
    if engine == "cuda":
        monkeypatch.setattr(module.OPERATION.module("cuda"), "BLOCK", 32)
    G, expected = tangle.to_undirected(), []
    for u in G:
        others = [v for v in G if v != u and (linked or v not in G[u])]
        scores = by_networkx(G, [(u, v) for v in others], measure)
        ranked = sorted(zip(others, scores, strict=True), key=lambda x: (-round(x[1], 10), x[0]))
        expected += [(u, v, pytest.approx(score, rel=1e-13)) for v, score in ranked[:k] if score]
    assert most_similar(tangle, k, measure=measure, linked=linked, engine=engine).rows() == expected


def test_rows_longer_than_a_block_with_wide_offsets(cp, monkeypatch):
    monkeypatch.setattr(csr, "MAX_NARROW_EDGES", 0)
    monkeypatch.setattr(module.OPERATION.module("cuda"), "BLOCK", 32)
    host = ww.Graph.from_networkx(nx.barabasi_albert_graph(90, 12, seed=0))
    options = {"nodes": [0, 89, 13], "measure": "adamic_adar"}
    found = most_similar(host.to_device(), 70, **options)
    assert found.rows() == most_similar(host, 70, **options, engine="numpy").rows()
    scores = similarity(host.to_device(), [0, 4], [13, 89])
    assert_array_equal(scores.get(), similarity(host, [0, 4], [13, 89], engine="numpy"))


@pytest.mark.launches_nothing
def test_nothing_to_compare(engine):
    for graph in (ww.Graph.from_edges([], []), ww.Graph.from_edges([], [], nodes=["a"])):
        assert most_similar(graph, measure="adamic_adar", engine=engine).to_arrow().num_rows == 0
        assert similarity(graph, [], [], engine=engine).shape == (0,)


def test_tables_hold_labels():
    found = most_similar(nx.Graph([(("a", 1), "x"), ("b", "x")]))
    assert found.to_pandas().values.tolist() == [[("a", 1), "b", 1.0], ["b", ("a", 1), 1.0]]
    assert found.to_arrow().column_names == ["node", "other", "score"]
