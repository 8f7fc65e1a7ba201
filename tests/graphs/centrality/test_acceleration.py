"""Extrapolation takes fewer steps to the same answers."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import eigsh, spsolve

import warpwood as ww
from tests.graphs.samples import converged_pagerank, to_networkx


def in_communities(n_nodes=1200, seed=0, **options):
    random = np.random.default_rng(seed)
    sources = random.integers(n_nodes, size=3 * n_nodes)
    near = sources // 40 * 40 + random.integers(40, size=len(sources))
    targets = np.where(random.random(len(sources)) < 0.97, near, random.permutation(sources))
    return ww.Graph.from_edges(sources, targets, nodes=np.arange(n_nodes), **options)


def plain_steps_suffice(graph, steps, **options):
    return ww.pagerank(graph, iterations=steps, engine="numpy", **options).residual < 1e-6


@pytest.mark.parametrize("directed", [False, True])
def test_pagerank_takes_fewer_steps_to_networkx_s_answer(engine, directed):
    graph = in_communities(directed=directed)
    ranks, on_numpy = (ww.pagerank(graph, engine=each) for each in (engine, "numpy"))
    assert not plain_steps_suffice(graph, ranks.iterations * (5 if directed else 7) // 4)
    assert np.abs(ranks.scores - converged_pagerank(to_networkx(graph))).sum() < 1e-6 * 0.85 / 0.15
    assert ranks.scores.sum() == pytest.approx(1, abs=1e-13)
    assert ranks.iterations == on_numpy.iterations
    assert_allclose(ranks.scores, on_numpy.scores, rtol=0, atol=1e-11 * ranks.scores.max())


@pytest.mark.parametrize("name", ["PGPgiantcompo.graph", "power.graph", "minnesota.smat"])
def test_real_graphs_take_half_the_steps(public_data, name):
    graph = ww.read_graph(public_data / "graphs" / name)
    assert not plain_steps_suffice(graph, 2 * ww.pagerank(graph).iterations)


def test_only_unreachable_nodes_score_zero_and_none_less():
    graph = in_communities(seed=1)
    ranks = ww.pagerank(graph, personalization={0: 1}, tol=1e-12)
    reached = ww.bfs(graph, 0).distances >= 0
    assert not reached.all()
    assert_array_equal(np.sign(ranks.scores), reached)


def test_a_long_cycle_where_it_cannot_help_takes_no_more_steps():
    graph = ww.Graph.from_edges(np.arange(2000), np.roll(np.arange(2000), 1))
    ranks = ww.pagerank(graph, personalization={0: 1})
    assert not plain_steps_suffice(graph, ranks.iterations - 1, personalization={0: 1})


def test_the_step_limit_holds_across_rounds():
    graph = in_communities()
    steps = ww.pagerank(graph).iterations
    assert ww.pagerank(graph, max_iter=steps).iterations == steps
    with pytest.raises(ww.ConvergenceError, match=f"in step {steps - 1},"):
        ww.pagerank(graph, max_iter=steps - 1)


def test_katz_converges_sooner_but_never_past_its_limit():
    graph = in_communities(directed=False)
    matrix = graph.to_scipy().astype(float)
    limit = 1 / eigsh(matrix, 1, which="LA", v0=np.ones(len(graph)))[0][0]
    exact = spsolve((sparse.eye(len(graph)) - 0.9 * limit * matrix).tocsc(), np.ones(len(graph)))
    found = ww.katz_centrality(graph, alpha=0.9 * limit, normalized=False, max_iter=80)
    assert np.abs(found.scores - exact).sum() < 1e-4  # plain steps take over 150
    with pytest.raises(ww.ConvergenceError, match="diverges"):
        ww.katz_centrality(graph, alpha=1.01 * limit)


def test_a_small_component_with_a_slightly_larger_eigenvalue_takes_all():
    G = nx.disjoint_union(nx.complete_graph(12), nx.random_regular_graph(10, 1500, seed=0))
    assert_allclose(ww.eigenvector_centrality(G).scores[:12], 12**-0.5, atol=1e-6)
