"""Eigenvector centrality, Katz centrality and HITS."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests.graphs.samples import read_edge_list, to_networkx, weighted

TIGHT = {"tol": 1e-12, "max_iter": 10_000}


def looped(G):
    G.add_edges_from([(0, 0), (3, 3)])
    return G


GRAPHS = {
    "undirected": lambda: looped(nx.gnm_random_graph(20, 90, seed=0)),
    "directed": lambda: looped(nx.gnm_random_graph(20, 150, seed=1, directed=True)),
    "hub and an isolated node": lambda: nx.disjoint_union(nx.wheel_graph(45), nx.empty_graph(1)),
}


def assert_scores(found, expected):
    assert found.labels.tolist() == list(expected)
    assert_allclose(found.scores, list(expected.values()), rtol=0, atol=1e-9)


@pytest.fixture(params=[(name, weight) for name in GRAPHS for weight in (None, "weight")], ids=str)
def case(request, small_tasks):
    name, weight = request.param
    return weighted(GRAPHS[name]()), weight


def test_eigenvector_centrality(engine, case):
    G, weight = case
    found = ww.eigenvector_centrality(G, weighted=bool(weight), tol=1e-10, engine=engine)
    assert found.engine == engine
    assert_scores(found, nx.eigenvector_centrality(G, weight=weight, **TIGHT))


@pytest.mark.parametrize("unit", [1e3, 1e6, 1e200])
def test_eigenvector_centrality_of_a_bipartite_graph_with_heavy_edges(engine, unit):
    ends, weights = ([0, 0, 0, 1], [2, 3, 4, 4]), np.array([1.0, 2, 3, 1])
    matrix = ww.Graph.from_edges(*ends, weights, directed=False).to_scipy().toarray()
    heavy = ww.Graph.from_edges(*ends, weights * unit, directed=False)
    found = ww.eigenvector_centrality(heavy, weighted=True, max_iter=200, engine=engine)
    assert found.scores == pytest.approx(abs(np.linalg.eigh(matrix)[1][:, -1]), abs=1e-6)


def test_katz_centrality(engine, case):
    G, weight = case
    found = ww.katz_centrality(G, alpha=0.02, weighted=bool(weight), tol=1e-10, engine=engine)
    assert_scores(found, nx.katz_centrality_numpy(G, alpha=0.02, weight=weight))


def test_hits(engine, case):
    G, weight = case
    if G.number_of_nodes() > 20:  # a wheel's two largest singular values are close
        G.add_edges_from((u, v) for u in range(9) for v in range(u))
    found = ww.hits(G, weighted=bool(weight), tol=1e-10, engine=engine)
    expected = nx.hits(G if weight else type(G)(dict(nx.to_dict_of_lists(G))), tol=1e-14)
    for ours, theirs in zip(found, expected, strict=True):
        assert_scores(ours, theirs)


@pytest.mark.sanitize
@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize("narrow_limit", [0, 2**31 - 1], ids=["int64", "int32"])
def test_a_product_in_each_direction(engine, small_tasks, monkeypatch, narrow_limit, has_weights):
    from warpwood.graphs.primitives.spmv import Matrix

    monkeypatch.setattr("warpwood.graphs.csr.MAX_NARROW_EDGES", narrow_limit)
    G = weighted(nx.DiGraph(nx.scale_free_graph(128, seed=4)))
    dense = nx.to_numpy_array(G, weight="weight" if has_weights else None)
    matrix, x = Matrix(ww.Graph.from_networkx(G), has_weights, engine), np.cos(np.arange(128))
    for reverse, expected in ((False, x @ dense), (True, dense @ x)):
        found = matrix.scores(matrix.pull(matrix.vector(x), reverse=reverse))
        assert_allclose(found.scores, expected, atol=1e-13)


def test_a_bipartite_graph_does_not_oscillate():
    G = nx.complete_bipartite_graph(2, 7)
    assert_scores(ww.eigenvector_centrality(G, tol=1e-12), nx.eigenvector_centrality_numpy(G))


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e200])
def test_the_unit_of_the_weights_changes_nothing(unit):
    G = nx.karate_club_graph()
    matrix = nx.to_scipy_sparse_array(G) * unit
    expected = nx.eigenvector_centrality_numpy(G, weight="weight")
    assert_scores(ww.eigenvector_centrality(matrix, weighted=True, tol=1e-12), expected)
    assert_scores(ww.hits(matrix, tol=1e-12)[0], nx.hits(G, tol=1e-14)[0])
    assert_scores(ww.katz_centrality(G, beta=unit, tol=1e-12), nx.katz_centrality_numpy(G))


def test_katz_with_a_beta_for_each_node(engine):
    G, beta = nx.path_graph("abcd", nx.DiGraph), {"a": 2, "b": -1, "c": 0, "d": 5}
    expected = nx.katz_centrality(G, alpha=0.5, beta=beta, normalized=False)
    for given in (beta, np.array(list(beta.values())), {"a": 2, "b": -1, "d": 5}):
        found = ww.katz_centrality(G, alpha=0.5, beta=given, normalized=False, engine=engine)
        assert_scores(found, expected)


@pytest.mark.parametrize(
    ("G", "alpha"),
    [
        (nx.karate_club_graph(), 0.15),  # just above 1 / 6.726
        (nx.complete_graph(50), 0.1),
        (nx.cycle_graph(4), 0.5),  # at the very limit
        (nx.disjoint_union(nx.star_graph(101), nx.path_graph(30)), 0.1),
        (nx.DiGraph([(0, 1), (1, 2), (2, 0), (9, 0), (2, 8)]), 1.01),
    ],
)
def test_katz_says_when_alpha_diverges(G, alpha):
    with pytest.raises(ww.ConvergenceError, match=f"diverges at alpha={alpha}") as refusal:
        ww.katz_centrality(G, alpha=alpha, max_iter=1024)
    stated = float(str(refusal.value).split("at least ")[1].split(",")[0])
    assert stated <= 1.001 * abs(np.linalg.eigvals(nx.to_numpy_array(G, weight=None))).max()


def test_katz_grows_for_a_while_without_diverging():
    G = nx.path_graph(200, nx.DiGraph)
    found = ww.katz_centrality(G, alpha=2, normalized=False)
    assert_allclose(found.scores, 2.0 ** np.arange(1, 201) - 1, rtol=1e-12)


def test_a_multigraph_counts_its_parallel_edges():
    G = nx.MultiDiGraph([(0, 1), (0, 1), (0, 2), (2, 1), (1, 0)])
    assert_scores(ww.hits(G, weighted=False, tol=1e-12)[1], nx.hits(G, tol=1e-14)[1])


def test_threads_do_not_change_the_bits(monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr("warpwood.graphs.primitives.spmv._numba.EDGES_PER_CHUNK", 100)
    runs = []
    for n_threads in (1, 5):
        with ww.threads(n_threads):
            runs.append(ww.hits(ww.generators.rmat(9, directed=True), engine="numba")[0].scores)
    assert_array_equal(*runs)


def test_wiki_vote(public_data):
    graph = read_edge_list(public_data / "graphs" / "wiki-Vote.txt")
    G = to_networkx(graph)
    assert_scores(
        ww.eigenvector_centrality(graph, tol=1e-10), nx.eigenvector_centrality(G, tol=1e-14)
    )
    assert_scores(ww.hits(graph, tol=1e-11)[1], nx.hits(G, tol=1e-14)[1])
    assert_scores(ww.katz_centrality(graph, alpha=0.01), nx.katz_centrality(G, 0.01, tol=1e-12))
    with pytest.raises(ww.ConvergenceError, match=r"diverges at alpha=0\.1"):
        ww.katz_centrality(graph)


@pytest.mark.parametrize("n_nodes", [3, 40])
def test_a_graph_with_no_cycle_has_no_eigenvector_centrality(engine, n_nodes):
    G = nx.path_graph(n_nodes, nx.DiGraph)
    with pytest.raises(ww.ConvergenceError, match="no cycle"):
        ww.eigenvector_centrality(G, engine=engine)
    G.add_edge(n_nodes - 1, n_nodes - 1, weight=0)
    with pytest.raises(ww.ConvergenceError, match="no cycle"):
        ww.eigenvector_centrality(G, weighted=True, engine=engine)
    assert ww.eigenvector_centrality(G, engine=engine)[n_nodes - 1] == pytest.approx(1)
