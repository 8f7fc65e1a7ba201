import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests.emulator import traffic
from tests.graphs.samples import converged_pagerank, read_edge_list, to_networkx, weighted


def hubs_and_sinks(n_nodes=48):
    G = nx.DiGraph(nx.scale_free_graph(n_nodes - 1, seed=4))
    G.add_edges_from((node, 5) for node in range(n_nodes - 1))
    G.remove_edges_from(list(G.out_edges([7, 9])))
    G.add_node(n_nodes - 1)
    return weighted(G)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("warpwood.graphs.centrality.personalized._cuda.BLOCK", 32)


@pytest.mark.sanitize
@pytest.mark.parametrize(("weight", "narrow_limit"), [(None, 0), ("weight", 2**31 - 1)])
def test_more_seeds_than_lanes_match_networkx(
    engine, small_tasks, monkeypatch, weight, narrow_limit
):
    monkeypatch.setattr("warpwood.graphs.csr.MAX_NARROW_EDGES", narrow_limit)
    G, mixed = hubs_and_sinks(), {3: 1, 9: 4, 20: 0}
    seeds = [mixed, 47, *range(17), 47, pd.Series(mixed)]
    found = ww.personalized_pagerank(
        G, seeds, alpha=0.3, weighted=bool(weight), tol=1e-10, engine=engine
    )
    assert (found.engine, found.scores.shape) == (engine, (len(seeds), len(G)))
    for seed, scores in zip(seeds, found.scores, strict=True):
        restart = dict(seed) if hasattr(seed, "items") else {seed: 1}
        expected = converged_pagerank(G, alpha=0.3, personalization=restart, weight=weight)
        assert np.abs(scores - expected).sum() < 1e-10


def test_a_seed_stops_where_pagerank_does_whatever_its_company(engine):
    G, options = hubs_and_sinks(20), {"tol": 0.01, "engine": engine}
    together = ww.personalized_pagerank(G, range(20), **options).scores
    for seed in (0, 7, 18):
        assert_array_equal(together[seed], ww.personalized_pagerank(G, [seed], **options).scores[0])
        single = ww.pagerank(G, personalization={seed: 1}, tol=0.01, engine="numpy")
        assert_allclose(together[seed], single.scores, atol=1e-14)


def test_threads_do_not_change_the_bits(monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr("warpwood.graphs.primitives.spmv._numba.EDGES_PER_CHUNK", 100)
    monkeypatch.setattr("warpwood.graphs.centrality.personalized._numba.NODES_PER_TASK", 50)
    runs = []
    for n_threads in (1, 5):
        with ww.threads(n_threads):
            runs.append(ww.personalized_pagerank(ww.generators.rmat(8), range(20), engine="numba"))
    assert_array_equal(*runs)


def test_top_k_keeps_the_highest(engine):
    G = nx.relabel_nodes(hubs_and_sinks(20), lambda node: (node, "x"))
    seeds, options = [(7, "x"), (2, "x")], {"tol": 0.1, "engine": engine}
    whole = ww.personalized_pagerank(G, seeds, **options)
    best = ww.personalized_pagerank(G, seeds, top_k=3, **options)
    assert best.scores is None
    assert [each.top(3) for each in best] == [each.top(3) for each in whole]
    assert best[-1].top(2) == whole[1].top(2)
    rows = [(i, str(node), score) for i in (0, 1) for node, score in whole[i].top(3)]
    assert [tuple(row.values()) for row in pa.table(best).to_pylist()] == rows
    assert whole.to_pandas()["score"].tolist() == np.asarray(whole).ravel().tolist()
    assert "(7, 'x') (1)" in repr(best)


@pytest.mark.emulated
def test_with_top_k_only_the_highest_leave_the_gpu(emulated):
    star = ww.Graph.from_edges([0] * 299, range(1, 300))
    with traffic() as seen:
        (best,) = ww.personalized_pagerank(star, [0], top_k=4, alpha=0.5, tol=0.3, engine="cuda")
    assert list(best.to_dict()) == [0, 1, 2, 3]  # ties are in order of position
    assert seen.bytes_to_host < 8 * star.n_nodes


def test_with_top_k_memory_does_not_grow_with_the_seeds():
    graph, peaks = ww.generators.rmat(12, 2), []
    for n_seeds in (8, 8, 200):  # the first run builds what the graph keeps
        tracemalloc.start()
        ww.personalized_pagerank(graph, range(n_seeds), top_k=5, tol=0.1, engine="numpy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.1 * 8 * 200 * graph.n_nodes


def test_no_seeds_give_no_rankings():
    found = ww.personalized_pagerank(nx.path_graph(3), [])
    assert (found.scores.shape, list(found), found.to_arrow().num_rows) == ((0, 3), [], 0)


def test_wiki_vote(public_data):
    graph = read_edge_list(public_data / "graphs" / "wiki-Vote.txt")
    found = ww.personalized_pagerank(graph, pd.Series([30, 2565]), tol=1e-10)
    expected = converged_pagerank(to_networkx(graph), personalization={2565: 1})
    assert np.abs(found[1].scores - expected).sum() < 1e-9
