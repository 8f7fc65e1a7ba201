import random

import networkx as nx
import numpy as np
import pytest

from tests.integrations.networkx.parity import random_graph
from tests.integrations.networkx.scores import (
    assert_close,
    assert_declined,
    awkward,
    connected,
    every_class,
    every_number_type,
    left_to_networkx,
    simple_classes,
    takes,
)
from warpwood.integrations.networkx.algorithms import centrality
from warpwood.integrations.networkx.interface import backend

BETWEENNESS = ["betweenness_centrality", "edge_betweenness_centrality"]
NEARNESS = ["closeness_centrality", "harmonic_centrality"]
ITERATED = ["eigenvector_centrality", "katz_centrality"]


@every_class
@every_number_type
def test_values_and_types(kind, number_type):
    G = connected(kind, 3, number_type)
    G.add_edge("source", "1", weight=number_type(2))
    G.add_node("apart")
    for name in BETWEENNESS + ([] if G.is_multigraph() else ITERATED):
        assert_close(name, G, weight="weight")
    for name in NEARNESS:
        assert_close(name, G, distance="weight")


def test_on_each_engine(backend_engine):
    G = connected(nx.DiGraph, n_nodes=6)
    for name in BETWEENNESS + ITERATED:
        assert_close(name, G, weight="weight")
    assert_close("katz_centrality", G, beta=dict.fromkeys(G, 2))


@every_class
def test_awkward_graphs(kind):
    for G in awkward(kind):
        for name in BETWEENNESS + NEARNESS + ([] if G.is_multigraph() else ITERATED):
            assert_close(name, G)
        assert_close("closeness_centrality", G, distance="absent", wf_improved=False)
        for name in BETWEENNESS:
            assert_close(name, G, normalized=False)
        assert_close("betweenness_centrality", G, endpoints=True)


@simple_classes
def test_chosen_nodes(kind, monkeypatch):
    monkeypatch.setattr(centrality, "BLOCK_CELLS", 8)
    G = random_graph(kind, 0, 12, 30)  # some weights are zero, and some are absent
    for distance in (None, "weight"):
        for u in (3, "nobody", []):
            assert_close("closeness_centrality", G, u, distance)
        choices = (None, 4, [], [7, 1, 7, "nobody"], range(9), 99)
        for nbunch in choices:
            for sources in choices:
                assert_close("harmonic_centrality", G, nbunch, distance, sources)


@simple_classes
@pytest.mark.parametrize("k", [1, 2, 13, 14, 15, -1])
@pytest.mark.parametrize("normalized", [True, False])
def test_samples(kind, k, normalized):
    G = connected(kind)
    for name in BETWEENNESS:
        assert_close(name, G, k, normalized, seed=5)
    assert_close("betweenness_centrality", G, k, normalized, "weight", True, seed=5)


@pytest.mark.parametrize("generator", [random.Random, np.random.RandomState, np.random.default_rng])
def test_a_sample_takes_from_a_generator_what_networkx_takes(generator):
    G, ours, theirs = connected(nx.Graph, name=int), generator(1), generator(1)
    expected = nx.betweenness_centrality(G, 4, seed=theirs, backend="networkx")
    assert backend.betweenness_centrality(G, 4, seed=ours) == pytest.approx(expected)
    assert ours.random() == theirs.random()


@pytest.mark.parametrize("odd", [-1, 1e-300])
def test_a_declined_sample_leaves_the_generator_alone(odd):
    G, seed = connected(nx.Graph), random.Random(0)
    G["0"]["1"]["weight"] = odd
    assert_declined("betweenness_centrality", G, 3, weight="weight", seed=seed)
    assert seed.getstate() == random.Random(0).getstate()


@simple_classes
@pytest.mark.parametrize("name", ITERATED)
def test_the_stop_rule_and_the_start(kind, name):
    G = connected(kind)
    for max_iter in (0, 3, 8, 100):
        for tol in (0, 1e-2, 1e-4):
            assert_close(name, G, max_iter=max_iter, tol=tol)
    assert_close(name, G, nstart={node: int(node) for node in sorted(G)}, tol=1e-2)
    assert_close(name, G, nstart=dict.fromkeys(G, 0))
    assert_declined(name, G, nstart={"0": 1})


def test_katz_s_other_arguments():
    G = connected(nx.DiGraph)
    for beta in (0, 2, {node: int(node) - 3 for node in G}, {"0": 1}):
        assert_close("katz_centrality", G, beta=beta)
        assert_close("katz_centrality", G, np.float64(0.05), beta, normalized=False)
    assert_close("katz_centrality", G, alpha=50.0)


def test_small_graphs_are_left_to_networkx():
    small, large = nx.path_graph(10), nx.path_graph(1000)
    for name in BETWEENNESS + NEARNESS:
        assert left_to_networkx(name, small)
        assert not left_to_networkx(name, large)


@every_class
def test_hits(kind):
    G = connected(kind)
    start = {node: 1 + int(node) for node in sorted(G)}
    methods = [{"method": "svd"}] * takes("hits", "method")
    for method in [{}, *methods]:
        assert_close("hits", G, **method)
        assert_close("hits", G, nstart=start, normalized=False, **method)
        assert_close("hits", G, max_iter=0, **method)
    assert_close("hits", kind())
    assert_declined("hits", nx.empty_graph(3, kind))
