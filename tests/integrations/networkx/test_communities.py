import random

import networkx as nx
import pytest

from tests.integrations.networkx.parity import random_graph
from tests.integrations.networkx.scores import (
    assert_close,
    assert_declined,
    connected,
    every_class,
    every_number_type,
    takes,
)
from warpwood.integrations.networkx.interface import backend

MODULARITY = {"metric": "modularity"} if takes("leiden_communities", "metric") else {}
METHODS = [("louvain_communities", {}), ("leiden_communities", MODULARITY)]


@every_class
@every_number_type
def test_modularity(kind, number_type):
    G = connected(kind, 0, number_type)
    nodes = list(G)
    for weight in (None, "weight"):
        for resolution in (1, 0.4):
            groups = [set(nodes[:3]), nodes[3:9], (), frozenset(nodes[9:])]
            assert_close("modularity", G, groups, weight, resolution)


def test_modularity_of_what_is_no_partition_or_is_an_iterator():
    G = nx.path_graph(4)
    for groups in ([{0, 1}], [{0, 1}, {1, 2, 3}], [{0, 1, 2, 9}], [[0, 0, 1, 2]], [0, 1]):
        assert_close("modularity", G, groups)
    assert backend.modularity(G, iter([{0, 1}, {2, 3}])) == pytest.approx(1 / 6)
    G[0][1]["weight"], groups = -1, iter([{0, 1}, {2, 3}])
    assert_declined("modularity", G, groups)
    assert len(list(groups)) == 2


@every_class
@pytest.mark.parametrize(("name", "options"), METHODS)
def test_planted_communities_are_found(kind, name, options):
    G = kind(nx.relabel_nodes(nx.ring_of_cliques(5, 6), str))
    planted = {frozenset(map(str, range(start, start + 6))) for start in range(0, 30, 6)}
    found = getattr(backend, name)(G, **options)
    assert (type(found), set(map(type, found))) == (list, {set})
    assert set(map(frozenset, found)) == planted
    for n_nodes in (0, 3):
        alone = getattr(backend, name)(nx.empty_graph(n_nodes, kind), **options)
        assert alone == [{node} for node in range(n_nodes)]


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_a_seed_repeats_its_partition(name, options):
    G, detect = random_graph(nx.Graph, 0, 60, 200), getattr(backend, name)
    partitions = [detect(G, seed=seed, **options) for seed in range(6)]
    assert partitions == [detect(G, seed=random.Random(seed), **options) for seed in range(6)]
    assert partitions.count(partitions[0]) < 6


def test_options_that_steer_networkx_s_own_search_are_declined():
    G = nx.karate_club_graph()
    assert_declined("louvain_communities", G, threshold=0.3)
    assert_declined("louvain_communities", G, max_level=1)
    assert_declined("louvain_communities", G, resolution=0)
    if MODULARITY:
        assert_declined("leiden_communities", G)
