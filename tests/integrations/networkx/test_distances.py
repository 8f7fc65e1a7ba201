import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests.integrations.networkx.scores import (
    assert_close,
    assert_declined,
    awkward,
    connected,
    every_class,
    every_number_type,
    left_to_networkx,
)
from warpwood.integrations.networkx.interface import backend

EXTREMES = ["diameter", "radius", "center", "periphery"]
WEIGHTED = [*EXTREMES, "eccentricity", "average_shortest_path_length", "barycenter", "wiener_index"]


@every_class
@every_number_type
def test_values_and_types(kind, number_type):
    G = connected(kind, 2, number_type)
    for name in WEIGHTED:
        for weight in (None, "weight", "absent"):
            assert_close(name, G, weight=weight)


def test_on_each_engine(backend_engine):
    for name in WEIGHTED:
        assert_close(name, connected(nx.DiGraph), weight="weight")


@every_class
def test_awkward_graphs(kind):
    for G in awkward(kind):
        for name in WEIGHTED:
            assert_close(name, G)
        for name in EXTREMES if len(G) else ():
            assert_close(name, G, usebounds=True)
        assert_close("diameter", G, weight="absent")
        if not G.is_directed():
            assert_close("global_efficiency", G)


@pytest.mark.parametrize("v", ["3", ["5", "nobody", "2", "5"], [], 7, [[]], {"1": 0}, "12"])
def test_eccentricity_of_chosen_nodes(v):
    G = connected(nx.DiGraph)
    G.add_edge("0", "dead end")
    assert_close("eccentricity", G, v, weight="absent")
    assert_close("eccentricity", G, ["0", "dead end"])


def test_other_arguments():
    G = connected(nx.Graph)
    for method in ("unweighted", "dijkstra", "bellman-ford", "guess"):
        assert_close("average_shortest_path_length", G, "weight", method)
    for name in EXTREMES:
        assert_close(name, G, e={"a": 2, "b": 1, "c": 2})


def test_zero_weights_and_ints_among_floats():
    G = nx.Graph([(0, 1, {"weight": 0.0}), (1, 2, {"weight": 0.0})])
    assert_close("eccentricity", G, weight="weight")
    assert_close("wiener_index", G, weight="weight")
    G = nx.Graph([(0, 1, {"weight": 2.5}), (1, 2)])
    assert_close("eccentricity", G, weight="weight")
    G[0][1]["weight"] = 0.5
    assert_declined("eccentricity", G, weight="weight")  # of 1.5, 1 and 1.5


@pytest.mark.parametrize("weight", [0.1, np.float64(0.7)])
def test_rounding_breaks_the_barycenter_s_ties_as_in_networkx(weight):
    for G in (nx.cycle_graph(9), nx.grid_2d_graph(4, 6)):
        for number, (*_, attributes) in enumerate(G.edges(data=True)):
            attributes["weight"] = weight * (1 + number % 3)
        assert_close("barycenter", G, "weight")


def test_an_edited_weight_outdates_the_shared_search():
    G = connected(nx.Graph)
    before = backend.diameter(G, weight="weight")
    for *_, attributes in G.edges(data=True):
        attributes["weight"] *= 2
    assert backend.diameter(G, weight="weight") == 2 * before


def test_what_cannot_be_matched_is_declined():
    G = nx.cycle_graph(5)
    assert_declined("barycenter", G, attr="sum")
    assert_declined("diameter", G, usebounds=True, weight="weight")
    assert_declined("diameter", G, weight=lambda *_: 1)
    assert_declined("eccentricity", G, iter([0]))
    assert_declined("average_shortest_path_length", G, method="floyd-warshall")


def test_calls_that_networkx_ends_early_are_left_to_it():
    G = nx.path_graph(300)
    assert not left_to_networkx("diameter", G)
    assert left_to_networkx("diameter", G, usebounds=True)
    assert left_to_networkx("center", G)
    assert left_to_networkx("eccentricity", G, 0)
    assert left_to_networkx("diameter", nx.path_graph(300, nx.DiGraph))
    G.add_node("apart")
    assert left_to_networkx("average_shortest_path_length", G)


def test_a_warpwood_graph_is_taken_as_it_is():
    G = connected(nx.Graph)
    graph = ww.Graph.from_networkx(G)
    for name in WEIGHTED:
        expected = getattr(nx, name)(G, weight="weight", backend="networkx")
        assert getattr(backend, name)(graph, weight="weight") == pytest.approx(expected)
    assert backend.eccentricity(graph, ["3", "nobody"]) == nx.eccentricity(G, ["3"])
