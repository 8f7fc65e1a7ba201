"""Shortest paths equal NetworkX's in value, order, choice among ties, type and exception."""

import math
from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests.integrations.networkx.parity import (
    CLASSES,
    assert_same,
    exactly,
    needs_entry_point,
    outcome,
    random_graph,
)
from warpwood.integrations.networkx.interface import backend

pytest.importorskip("numba")

ENDINGS = ["", "_path", "_path_length"]
# Few distinct values, zero among them, so that ties abound.
WEIGHTS = {
    "int": lambda rng: int(rng.integers(0, 4)),
    "float": lambda rng: int(rng.integers(0, 5)) / 10,
    "numpy int": lambda rng: rng.integers(0, 4),
    "numpy float": lambda rng: rng.integers(0, 5) / 10,
    "mixed": lambda rng: [int, float, np.int64, np.float64, bool][rng.integers(5)](rng.integers(3)),
    "absorbed": lambda rng: [1.0, 2.0, 3.0, 1e17][rng.integers(4)],
}


def weighted_graph(kind, seed, weights, name=int):
    rng = np.random.default_rng(seed)
    G = random_graph(kind, seed, 16, 20 + 9 * seed, name)
    for *_, attributes in G.edges(data=True):
        attributes["weight"] = WEIGHTS[weights](rng)
    return G


def calls(source, target, cutoff=None):
    """Every function that starts or ends somewhere, with its arguments."""
    for name in ("has_path", "bidirectional_shortest_path", "bidirectional_dijkstra"):
        yield name, (source, target), {}
    yield "dijkstra_path", (source, target), {}
    yield "dijkstra_path_length", (source, target), {}
    for name in ("shortest_path", "shortest_path_length"):
        for ends in ((source, target), (source, None), (None, target)):
            for weight in (None, "weight", "absent"):
                yield name, ends, {"weight": weight}
    for ending in ENDINGS:
        yield f"single_source_dijkstra{ending}", (source,), {"cutoff": cutoff}
        yield f"multi_source_dijkstra{ending}", ([target, source, target],), {"cutoff": cutoff}
    yield "single_source_dijkstra", (source, target, cutoff), {}
    yield "multi_source_dijkstra", ([source], target, cutoff, None), {}
    for end in ("source", "target"):
        yield f"single_{end}_shortest_path", (source, cutoff), {}
        yield f"single_{end}_shortest_path_length", (source, cutoff), {}


def assert_all_same(G, *ends, **options):
    for name, args, kwargs in calls(*ends, **options):
        assert_same(name, G, *args, **kwargs)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_random_graphs(kind, weights):
    for seed in range(6):
        G = weighted_graph(kind, seed, weights, name=[int, str][seed % 2])
        nodes = list(G)
        assert_all_same(G, nodes[0], nodes[seed], cutoff=[None, 2, 0.3][seed % 3])
        for source in nodes[:4]:
            for target in nodes:
                assert_same("bidirectional_dijkstra", G, source, target)
                assert_same("bidirectional_shortest_path", G, source, target)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("cutoff", [None, 2])
def test_all_pairs(kind, cutoff):
    for G in (random_graph(kind, 1, 12, 20), kind()):
        for ending in ENDINGS:
            assert_same(f"all_pairs_dijkstra{ending}", G, cutoff)
        for name in ("shortest_path", "shortest_path_length"):
            assert_same(f"all_pairs_{name}", G, cutoff)
            assert_same(name, G)
            assert_same(name, G, weight="weight")


@pytest.mark.parametrize("cutoff", [-1, 0, 0.5, 2.0, True, np.int64(2), math.inf, math.nan])
def test_any_cutoff(cutoff):
    assert_all_same(nx.cycle_graph(9, nx.DiGraph), 0, 2, cutoff=cutoff)


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("node", [99, "x", [99], 1.0, np.int64(2), np.int64(3), np.int64(4)])
def test_missing_ends_and_other_spellings(kind, node):
    G = nx.path_graph([1, 2, 3, 4], kind)
    for other in (np.int64(1), np.int64(2), 4):
        assert_all_same(G, node, other)
        assert_all_same(G, other, node)
    assert_same("multi_source_dijkstra", G, [])


@pytest.mark.parametrize("kind", CLASSES)
def test_views(kind):
    G = weighted_graph(kind, 5, "mixed")
    G.add_edges_from((1, other) for other in range(15, -1, -1))
    views = [G.subgraph(range(13)), G.subgraph([4, 9, 1, 0]), G.to_undirected(as_view=True)]
    for view in [*views, G.edge_subgraph(list(G.edges)[::2]), nx.restricted_view(G, [7], [])]:
        assert_all_same(view, 1, 4)


@pytest.mark.parametrize("kind", CLASSES)
def test_weights_edited_in_place_between_searches(kind):
    G, rng = weighted_graph(kind, 4, "int"), np.random.default_rng(0)
    attributes = [found for *_, found in G.edges(data=True)]
    for name, args, kwargs in [*calls(0, 5), *calls(3, 9)]:
        for graph in (G, G.subgraph(range(14))):
            assert_same(name, graph, *args, **kwargs)
            for edge in rng.choice(len(attributes), 5):
                attributes[edge]["weight"] = WEIGHTS["mixed"](rng)
            assert_same(name, graph, *args, **kwargs)


def test_an_edit_that_changes_only_the_type_is_seen():
    G = nx.path_graph(50)
    assert exactly(backend.dijkstra_path_length(G, 0, 2)) == exactly(2)
    G[0][1]["weight"] = 1.0
    assert exactly(backend.dijkstra_path_length(G, 0, 2)) == exactly(2.0)


@pytest.mark.parametrize(
    "weight", [-1, None, "3", math.nan, math.inf, 2**60, Decimal(1), Fraction(1, 3), np.float32(1)]
)
def test_weights_that_cannot_be_matched_are_declined_until_mended(weight):
    G = nx.path_graph(3, nx.DiGraph)
    G[0][1]["weight"] = weight
    with pytest.raises(NotImplementedError, match="weight"):
        backend.dijkstra_path(G, 0, 2)
    if weight is not math.nan:
        assert_same("all_pairs_dijkstra_path_length", G)
    G[0][1]["weight"] = 2
    assert backend.dijkstra_path_length(G, 0, 2) == 3


@needs_entry_point
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("weight", ["weight", None])
@pytest.mark.parametrize("source", ["0", "absent"])
def test_a_warpwood_graph_answers_as_its_networkx_twin(kind, weight, source):
    g = ww.Graph.from_networkx(weighted_graph(kind, 3, "float", name=str), weight=weight)
    twin = g.to_networkx()
    components = "weakly_connected_components" if g.directed else "connected_components"
    searches = ("descendants", "ancestors", "bfs_tree", "bfs_layers", "node_connected_component")
    others = [(components, (), {}), *((name, (source,), {}) for name in searches)]
    for name, args, kwargs in [*calls(source, "5"), *others]:
        function = getattr(nx, name)
        assert outcome(function, g, *args, **kwargs) == outcome(function, twin, *args, **kwargs)
    assert nx.pagerank(g) == pytest.approx(nx.pagerank(twin), abs=1e-12)
    with nx.config(fallback_to_nx=True):
        assert nx.degree_centrality(g) == nx.degree_centrality(twin)
