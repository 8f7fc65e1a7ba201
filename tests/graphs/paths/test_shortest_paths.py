import pickle
import tracemalloc
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import dijkstra

import warpwood as ww
from tests.graphs.paths.length_samples import (
    LENGTHS,
    SHAPES,
    by_position,
    sample,
    small_blocks,  # noqa: F401
    with_lengths,
)
from warpwood.graphs.paths.shortest import OPERATION


def assert_routes(G, engine, sources, *, reverse=False, target=None, cutoff=None):
    graph = ww.Graph.from_networkx(G, repeats="min")
    followed = graph.reverse().to_networkx() if reverse else graph.to_networkx()
    expected = nx.multi_source_dijkstra_path_length(followed, sources, cutoff=cutoff)
    expected = {node: d for node, d in expected.items() if d <= expected.get(target, np.inf)}
    found = ww.shortest_paths(
        G, sources=sources, reverse=reverse, target=target, cutoff=cutoff, engine=engine
    )
    assert (found.engine, found.to_dict(), len(found)) == (engine, expected, len(expected))
    assert_array_equal(found.distances, by_position(G, expected))
    for node in G:
        path = found.path_to(node)
        assert (path is not None) == (node in expected) == (node in found)
        if path is not None:
            assert path[0] in sources
            assert path[-1] == node
            assert len(set(path)) == len(path)
            for tail, head in pairwise(path):
                assert expected[tail] + followed[tail][head].get("weight", 1) == expected[head]


@pytest.mark.parametrize("kind", LENGTHS)
@pytest.mark.parametrize("shape", SHAPES)
def test_distances_are_dijkstras_to_the_bit(engine, shape, kind):
    assert_routes(sample(shape, kind), engine, [1])


@pytest.mark.sanitize
@pytest.mark.parametrize("reverse", [False, True])
def test_several_sources_in_either_direction(engine, reverse):
    assert_routes(sample("directed", "random"), engine, [0, 9, 17], reverse=reverse)


@pytest.mark.parametrize("kind", ["tied", "zeros", "random", None])
@pytest.mark.parametrize("listed", [False, True])
def test_a_search_stops_at_its_target_or_cutoff(engine, kind, listed, monkeypatch):
    if engine != "cuda":
        name = {"numba": "NODES_PER_LISTED_NODE", "numpy": "NEARBY_SHARE"}[engine]
        value = 1000 * (listed == (engine == "numpy"))
        monkeypatch.setattr(OPERATION.module(engine), name, value)
    G = sample("directed", kind) if kind else SHAPES["directed"]()
    for stop in ({"target": 1}, {"target": 8}, {"cutoff": 0}, {"cutoff": 2, "target": 20}):
        assert_routes(G, engine, [1], **stop)
    assert_routes(sample("islands", "tied"), engine, [1], target=12)


def test_a_path_leaves_a_circle_of_zero_weights(engine):
    G = nx.Graph()
    G.add_weighted_edges_from([(0, 1, 0), (1, 2, 0), (2, 0, 0), (3, 1, 0), (4, 3, 5)])
    assert_routes(G, engine, [4])
    assert_routes(G, engine, [2])


def test_a_distance_beyond_float64_counts_as_unreached(engine):
    graph = ww.Graph.from_edges([0, 1], [1, 2], [1e308, 1e308])
    assert ww.shortest_paths(graph, 0, engine=engine).to_dict() == {0: 0, 1: 1e308}


@pytest.mark.parametrize("kind", LENGTHS)
@pytest.mark.parametrize("cramped", [False, True])
def test_buckets_on_larger_graphs_that_are_searched_again(kind, cramped, monkeypatch):
    pytest.importorskip("numba")
    if cramped:
        monkeypatch.setattr(OPERATION.module("numba"), "CHUNKS_PER_NODE", 1e-3)
        monkeypatch.setattr(OPERATION.module("numba"), "EDGES_PER_CALL", 50)
    for G in (nx.grid_2d_graph(40, 40), nx.barabasi_albert_graph(700, 8, seed=1)):
        graph = ww.Graph.from_networkx(with_lengths(nx.convert_node_labels_to_integers(G), kind))
        for source, target in [(0, 41), (5, None), (600, 3), (80, 81), (699, None)]:
            expected = dijkstra(graph.to_scipy(), indices=source)
            if target is not None:
                expected[expected > expected[target]] = np.inf
            found = ww.shortest_paths(graph, source, target=target, engine="numba")
            assert_array_equal(found.distances, expected)


@pytest.mark.parametrize(
    ("search", "engine"),
    [(ww.bfs, "numba"), (ww.shortest_paths, "numba"), (ww.shortest_paths, "numpy")],
)
def test_a_near_target_allocates_nothing_the_size_of_the_graph(search, engine):
    pytest.importorskip(engine)
    graph = ww.Graph.from_scipy(ww.generators.grid(400, 400).to_scipy() * 1.5, directed=False)

    def route():
        found = search(graph, 5000, target=5003, engine=engine)
        return found.path_to(5003), len(found.to_dict()), 5002 in found, 9 in found

    route()
    tracemalloc.start()
    try:
        assert route() == ([5000, 5001, 5002, 5003], 25, True, False)
        assert tracemalloc.get_traced_memory()[1] < graph.n_nodes  # bytes
    finally:
        tracemalloc.stop()


def test_a_result_is_a_table_and_pickles():
    found = ww.shortest_paths(ww.Graph.from_edges(["a", "b"], ["b", "c"], [2, 3]), "b")
    copy = pickle.loads(pickle.dumps(found))
    assert copy.to_arrow().to_pydict() == {"node": ["b", "c"], "distance": [0, 3]}
    assert copy.path_to("c") == ["b", "c"]
    assert "2 of 3 nodes reached" in repr(copy)
