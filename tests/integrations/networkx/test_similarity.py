"""Link prediction gives NetworkX's bits, also while its results are fed into the graph."""

import random
from functools import partial

import networkx as nx
import numpy as np
import pytest

from tests.integrations.networkx.parity import assert_same, random_graph
from tests.integrations.networkx.test_edits import edit
from warpwood.integrations.networkx.algorithms import similarity
from warpwood.integrations.networkx.interface import backend

pytestmark = pytest.mark.parametrize(
    "name", ["jaccard_coefficient", "adamic_adar_index", "resource_allocation_index"]
)
PAIRS = np.random.default_rng(0).integers(30, size=(150, 2))


@pytest.fixture(autouse=True, params=[0, 1000], ids=["in batches", "one by one"])
def small_batches(request, monkeypatch):
    monkeypatch.setattr(similarity, "PAIRS_PER_BATCH", 64)
    monkeypatch.setattr(similarity, "NEIGHBOURS_AT_ONCE", 50)
    monkeypatch.setattr(similarity, "SHORT_ROW", request.param)


@pytest.mark.parametrize("n_edges", [20, 250])
def test_scores_have_the_same_bits_and_types(name, n_edges):
    G = random_graph(nx.Graph, 0, n_edges=n_edges)
    apart = PAIRS[PAIRS[:, 0] != PAIRS[:, 1]]
    for pairs in (None, G.edges, apart, apart.tolist(), set(map(tuple, PAIRS.tolist())), []):
        assert_same(name, G, pairs)
    assert_same(name, nx.relabel_nodes(G, str))
    assert_same(name, G.subgraph(range(12)))


def test_long_sums_have_the_same_bits_whatever_the_nodes_hash_to(name):
    G = nx.barabasi_albert_graph(150, 12, seed=0)
    G.add_edges_from((node, node) for node in range(0, 150, 5))
    pairs = np.random.default_rng(0).integers(150, size=(1500, 2)).tolist()
    for name_of in (lambda node: 64 * node, str, lambda node: (node % 7, node)):
        renamed = [(name_of(u), name_of(v)) for u, v in pairs]
        assert_same(name, nx.relabel_nodes(G, name_of), renamed)


@pytest.mark.parametrize("finished", [True, False])
def test_scores_follow_any_edit_between_two_of_them(name, finished):
    def history(score, seed):
        G, draw, seen = random_graph(nx.Graph, seed, n_edges=120), random.Random(seed), []
        moment = draw.randrange(100)
        try:
            for number, item in enumerate(score(G, list(map(tuple, PAIRS.tolist())))):
                seen.append(repr(item))
                if number in (moment, moment + 20):
                    edit(G, draw, finished=finished)
                elif number % 30 == 0:
                    G.graph["seen"] = number
        except (KeyError, ZeroDivisionError, nx.NetworkXError) as error:
            seen.append(repr(error))
        return seen

    for seed in range(25):
        expected = history(partial(getattr(nx, name), backend="networkx"), seed)
        assert history(getattr(backend, name), seed) == expected


def test_faults_are_networkx_s(name):
    for pairs in ([(0, 9)], [(0, 1, 2)], [([], 1)], [5], [(0, 2), (1, 1)]):
        assert_same(name, nx.path_graph(4), pairs)
    assert backend.can_run(name, (nx.path_graph(4), iter([(0, 1)])), {}) is not True


@pytest.mark.parametrize("pairs", [None, [(u, v) for u, v in PAIRS.tolist() if u != v]])
def test_scores_follow_the_edits_that_they_cause(name, pairs):
    def grown(score):
        G, H = (random_graph(nx.Graph, 1, n_edges=90) for _ in range(2))
        G.add_edges_from((u, v, {"p": p}) for u, v, p in score(G, pairs) if p > 0.15)
        seen = []
        for u, _, p in score(H, pairs):
            seen.append(p)
            H.remove_edges_from(list(H.edges((u + 1) % 30))[: int(p > 0.15)])
        return list(G.edges(data=True)), seen

    assert grown(getattr(backend, name)) == grown(partial(getattr(nx, name), backend="networkx"))


@pytest.mark.parametrize("viewed", [False, True])
def test_scores_that_feed_an_edit_of_other_nodes(name, viewed):
    def seen(score):
        G, scores = nx.complete_bipartite_graph(4, 3), []

        def new_edges():
            for *_, p in score(G.subgraph(G) if viewed else G, [(0, 1), (2, 3)]):
                scores.append(p)
                yield 4, 5

        G.add_edges_from(new_edges())
        return scores

    assert seen(getattr(backend, name)) == seen(partial(getattr(nx, name), backend="networkx"))


def test_a_list_of_pairs_that_changes_on_the_way(name):
    def scored(score):
        G, pairs = nx.circulant_graph(12, [1, 2]), [(0, step) for step in range(1, 9)]
        lists = [[0, step] for step in range(1, 9)]
        popped = [(found, pairs.pop(0)) for found in score(G, pairs)]
        return popped, [(found, lists[5].reverse(), lists.reverse()) for found in score(G, lists)]

    assert scored(getattr(backend, name)) == scored(partial(getattr(nx, name), backend="networkx"))


def test_a_few_pairs_cost_no_look_at_the_other_nodes(name):
    G = nx.barabasi_albert_graph(500, 4, seed=0)
    assert_same(name, G, [(0, node) for node in range(1, 20)])
    assert "warpwood" not in G.__networkx_cache__
