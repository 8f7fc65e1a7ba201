import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import dijkstra

import warpwood as ww
from tests.graphs.paths.length_samples import (
    LENGTHS,
    SHAPES,
    by_position,
    options,
    sample,
    small_blocks,  # noqa: F401
    with_lengths,
)
from warpwood.graphs.paths import eccentricity
from warpwood.graphs.paths.all_pairs import source_totals

CASES = [(shape, kind) for shape in SHAPES for kind in (None, "tied")]
CASES += [("directed", kind) for kind in LENGTHS if kind != "tied"]


@pytest.mark.parametrize(("shape", "kind"), CASES)
def test_matrix_closeness_and_harmonic_match_networkx(engine, shape, kind):
    G, (weighted, weight) = sample(shape, kind), options(kind)
    expected = [by_position(G, row) for _, row in nx.shortest_path_length(G, weight=weight)]
    assert_array_equal(ww.distance_matrix(G, weighted=weighted, engine=engine), expected)
    for name in ("closeness_centrality", "harmonic_centrality"):
        found = getattr(ww, name)(G, weighted=weighted, engine=engine)
        assert found.engine == engine
        assert_allclose(found.scores, by_position(G, getattr(nx, name)(G, distance=weight)), 1e-13)


@pytest.mark.sanitize
@pytest.mark.parametrize("weighted", [False, True])
def test_a_matrix_keeps_the_order_and_repeats_it_is_given(engine, weighted):
    G = sample("directed", "random")
    whole = ww.distance_matrix(G, weighted=weighted, engine="numpy")
    for rows, columns in [([9, 2, 5], [20, 2]), ([3, 1, 3], [7, 7, 0]), ([], [1]), ([1], [])]:
        found = ww.distance_matrix(G, rows, columns, weighted=weighted, engine=engine)
        assert_array_equal(found, whole[rows][:, columns], strict=True)


@pytest.mark.parametrize("kind", [None, "random", "tenths", "zeros"])
@pytest.mark.parametrize("directed", [False, True])
def test_measures_of_a_connected_graph_match_networkx(engine, directed, kind):
    G = nx.gnm_random_graph(15, 8, seed=1, directed=directed)
    nx.add_cycle(G, range(15))
    G, (weighted, weight) = with_lengths(G, kind or "tied"), options(kind)
    ours = {"weighted": weighted, "engine": engine}
    assert ww.eccentricity(G, **ours).to_dict() == nx.eccentricity(G, weight=weight)
    longest = ww.diameter(G, **ours)
    assert (longest, type(longest)) == (nx.diameter(G, weight=weight), float if kind else int)
    mean = nx.average_shortest_path_length(G, weight=weight)
    assert ww.average_shortest_path_length(G, **ours) == pytest.approx(mean, rel=1e-13)


@pytest.mark.parametrize("kind", [None, "tenths", "tied", "spread"])
def test_bounds_alone_find_the_diameter(kind, monkeypatch):
    monkeypatch.setattr(eccentricity, "SOURCES_PER_SEARCH", {False: 0, True: 0})
    weighted, weight = options(kind)
    for seed in range(12):
        G = nx.gnm_random_graph(20, seed, seed=seed, directed=seed % 2)
        nx.add_cycle(G, range(20))
        with_lengths(G, kind or "tied", seed)
        assert ww.diameter(G, weighted=weighted) == nx.diameter(G, weight=weight)


def test_a_small_world_takes_few_searches(monkeypatch):
    graph, counts = ww.generators.rmat(11), []
    graph = graph.subgraph(ww.bfs(graph, graph.degrees().top(1)[0][0]).to_dict())
    expected = ww.eccentricity(graph).scores.max()

    def counted(graph, weighted, sources, **options):
        counts.append(len(sources))
        return source_totals(graph, weighted, sources, **options)

    monkeypatch.setattr(eccentricity, "source_totals", counted)
    assert ww.diameter(graph) == expected
    assert sum(counts) < graph.n_nodes / 4


@pytest.mark.launches_nothing
def test_graphs_of_one_node_and_of_none(engine):
    one, none = nx.empty_graph(1), nx.Graph()
    assert ww.diameter(one, engine=engine) == ww.average_shortest_path_length(one) == 0
    assert ww.closeness_centrality(one, engine=engine).to_dict() == {0: 0}
    assert ww.harmonic_centrality(none, engine=engine).to_dict() == {}
    assert ww.distance_matrix(none, engine=engine).shape == (0, 0)


def larger(name):
    G = {
        "grid": lambda: nx.convert_node_labels_to_integers(nx.grid_2d_graph(25, 30)),
        "hubs": lambda: ww.generators.rmat(10, 4, directed=True).to_networkx(),
        "star": lambda: nx.star_graph(600),  # more new nodes in a level than a byte can count
    }[name]()
    return ww.Graph.from_networkx(with_lengths(G, "random"))


@pytest.mark.parametrize("name", ["grid", "hubs", "star"])
@pytest.mark.parametrize(("weighted", "pull_ratio"), [(True, 4), (False, 0), (False, 10**6)])
def test_several_passes_on_any_number_of_threads(name, weighted, pull_ratio, monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr(
        "warpwood.graphs.primitives.multi_source._numba_bits.PULL_RATIO", pull_ratio
    )
    monkeypatch.setattr("warpwood.runtime.cpu.WAKES_PER_SHARE", 100)
    graph = larger(name)
    expected = dijkstra(graph.to_scipy(), unweighted=not weighted)
    with ww.threads(3):
        assert_array_equal(ww.distance_matrix(graph, weighted=weighted, engine="numba"), expected)
        totals = source_totals(graph, weighted, engine="numba")
    with ww.threads(1):
        assert_array_equal(source_totals(graph, weighted, engine="numba")[:4], totals[:4])
    finite = np.where(expected < np.inf, expected, 0)
    assert_array_equal(totals.reached, (expected < np.inf).sum(axis=1))
    assert_array_equal(totals.greatest, finite.max(axis=1))
    assert_allclose(totals.sum, finite.sum(axis=1), 1e-13)
    few = np.array([590, 3, 77], dtype=np.int32)
    assert_allclose(source_totals(graph, weighted, few, engine="numba").sum, totals.sum[few], 1e-13)
