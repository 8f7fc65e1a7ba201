from functools import partial

import numpy as np
import pytest

import warpwood as ww

OF_CONNECTED = [ww.eccentricity, ww.diameter, ww.average_shortest_path_length]
BETWEENNESS = [ww.betweenness_centrality, ww.edge_betweenness_centrality]
MEASURES = [ww.distance_matrix, ww.closeness_centrality, ww.harmonic_centrality]
MEASURES += OF_CONNECTED + BETWEENNESS


def path(*weights, directed=False):
    return ww.Graph.from_edges(["a", "b"], ["b", "c"], weights, directed=directed)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_bad_weight_is_named(weight):
    calls = [partial(measure, weighted=True) for measure in MEASURES]
    for call in [*calls, partial(ww.shortest_paths, source="a")]:
        with pytest.raises(ww.InputError, match=f"'b' -> 'c' has weight {float(weight)}"):
            call(path(1, weight))
    assert ww.diameter(path(1, weight)) == 2


@pytest.mark.parametrize("measure", BETWEENNESS)
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weighted": True}, "above zero"),
        ({"k": 4}, "from 1 to 3"),
        ({"k": 0}, "from 1 to 3"),
        ({"k": 1, "sources": ["a"]}, "not both"),
        ({"sources": []}, "empty"),
        ({"sources": ["z"]}, "'z' is not a node"),
        ({"k": 1, "seed": 0.5}, "seed must be"),
        ({"normalized": "no"}, "True or False"),
    ],
)
def test_bad_arguments_of_betweenness(measure, settings, message):
    with pytest.raises(ww.InputError, match=message):
        measure(path(1, 0), **settings)


@pytest.mark.parametrize("cutoff", [-1, np.nan, "3"])
def test_a_bad_cutoff(cutoff):
    with pytest.raises(ww.InputError, match="cutoff must be"):
        ww.shortest_paths(path(1, 2), "a", cutoff=cutoff)
    assert len(ww.shortest_paths(path(1, 2), "a", cutoff=np.inf)) == 3


@pytest.mark.parametrize("search", [ww.bfs, ww.shortest_paths])
def test_a_target_must_be_a_node(search):
    with pytest.raises(ww.InputError, match="target: 'z' is not a node"):
        search(path(1, 2), "a", target="z")


@pytest.mark.parametrize("measure", OF_CONNECTED)
def test_a_graph_in_pieces_is_told_how_to_take_the_largest(measure):
    with pytest.raises(ww.InputError, match=r"from 'b' to 'a'.*components\(g, strong=True\)"):
        measure(path(1, 2, directed=True))
    with pytest.raises(ww.InputError, match=r"from 0 to 2.*components\(g\)\.members\(0\)"):
        measure(ww.Graph.from_edges([0, 2], [1, 3], directed=False))
    with pytest.raises(ww.InputError, match="no nodes"):
        measure(ww.Graph.from_edges([], []))
    with pytest.raises(ww.InputError, match="scale the weights down"):
        measure(path(1e308, 1e308), weighted=True)


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(ww.InputError, match="2,000,000 sources by 2,000,000 targets"):
        ww.distance_matrix(ww.Graph.from_csr(np.zeros(2_000_001, np.int32), []))


@pytest.mark.parametrize("weighted", [False, True])
def test_compiled_searches_stay_in_bounds_when_every_list_is_full(weighted):
    pytest.importorskip("numba")
    cycle = ww.Graph.from_edges(range(8), np.roll(range(8), 1), np.full(8, 2))
    settings = {"weighted": weighted, "engine": "numba"}
    assert ww.distance_matrix(cycle, **settings).sum() == 8 * 28 * (1 + weighted)
    assert ww.betweenness_centrality(cycle, **settings).scores == pytest.approx([0.5] * 8)
    assert len(ww.shortest_paths(cycle, sources=range(8), engine="numba")) == 8
