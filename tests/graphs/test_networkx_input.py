"""The conversion from NetworkX, against NetworkX's own matrix and iteration order."""

from collections import UserDict
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from warpwood import InputError
from warpwood.graphs.building import networkx as networkx_input
from warpwood.graphs.building.networkx import Nodes, edge_weights, rows_of, structure

CLASSES = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
NAMINGS = {
    "dense": int,
    "gaps": lambda i: 3 * i + 2,
    "far apart": lambda i: i * 10**6,
    "negative": lambda i: i - 5,
    "huge": lambda i: 2**70 + i,
    "numpy": np.int64,
    "text": str,
    "mixed": lambda i: (i, "x") if i % 2 else i,
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(networkx_input, "BLOCK_ENTRIES", 7)


def random_graph(kind, name):
    rng = np.random.default_rng(0)
    G = kind()
    G.add_nodes_from(map(name, rng.permutation(25).tolist()))
    for u, v, weight in rng.integers(0, 20, (90, 3)).tolist():
        G.add_edge(name(u), name(v), **({"weight": weight / 4} if u > 12 else {}))
    return G


def adjacency_arrays(G, weight):
    nodes = Nodes(list(G))
    rows = rows_of(G._adj, nodes.labels)
    indptr, indices = structure(rows, nodes)
    return nodes.labels, indptr, indices, edge_weights(G, rows, indptr, weight)


def assert_converts(G, weight="weight"):
    nodes, indptr, indices, weights = adjacency_arrays(G, weight)
    assert nodes == list(G)
    assert [nodes[i] for i in indices] == [v for u in G for v in G[u]]
    data = np.ones(len(indices)) if weights is None else weights
    matrix = sparse.csr_array((data, indices, indptr), shape=(len(G), len(G)))
    expected = nx.to_numpy_array(G, weight=weight)
    np.testing.assert_array_equal(matrix.toarray(), expected)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("naming", NAMINGS)
def test_order_and_weights_are_networkx_s(kind, naming):
    G = random_graph(kind, NAMINGS[naming])
    assert_converts(G)
    assert_converts(G, None)


@pytest.mark.parametrize("kind", CLASSES)
def test_views(kind):
    G = random_graph(kind, int)
    assert_converts(G.subgraph(range(3, 19)))
    assert_converts(G.edge_subgraph(list(G.edges)[::2]))


@pytest.mark.parametrize("kind", CLASSES)
def test_no_weights_are_made_where_no_edge_has_one(kind):
    G = nx.path_graph(20, create_using=kind)
    nx.set_edge_attributes(G, "red", "colour")
    assert adjacency_arrays(G, "weight")[3] is None
    assert adjacency_arrays(kind(), "weight")[3] is None
    assert_converts(nx.empty_graph(3, create_using=kind))


def test_an_edge_may_spell_its_node_another_way():
    G = nx.empty_graph(3)
    G.add_edges_from([(0, 1.0), (True, 2), (np.int8(0), Fraction(2))])
    assert_converts(G)


def test_attributes_may_be_any_mapping():
    class Custom(nx.Graph):
        edge_attr_dict_factory = UserDict

    assert_converts(random_graph(Custom, int))


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("bad", ["3", None, float("nan"), float("inf"), 10**400, 1j, [1]])
def test_a_bad_weight_names_its_edge(kind, bad):
    G = nx.path_graph(20, create_using=kind)
    G.add_edge("a", "b", cost=bad)
    with pytest.raises(InputError, match=r"edge \('a', 'b'\) has 'cost'"):
        adjacency_arrays(G, "cost")


def test_parallel_weights_that_overflow_are_refused():
    G = nx.MultiGraph([(0, 1, {"weight": 1e308}), (0, 1, {"weight": 1e308})])
    with pytest.raises(InputError, match="adds up"):
        adjacency_arrays(G, "weight")
