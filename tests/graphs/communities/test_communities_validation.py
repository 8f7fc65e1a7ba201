from functools import partial

import networkx as nx
import numpy as np
import pytest

import warpwood as ww

PATH = ww.Graph.from_edges(["a", "b"], ["b", "c"])
every_function = pytest.mark.parametrize(
    "function", [ww.leiden, ww.louvain, partial(ww.modularity, groups=[{"a", "b", "c"}])]
)


@every_function
@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf])
def test_a_bad_weight_is_named(function, weight):
    graph = ww.Graph.from_edges(["a", "b"], ["b", "c"], [1, weight])
    with pytest.raises(ww.InputError, match=f"'b' -> 'c' has weight {weight}.*weighted=False"):
        function(graph)
    function(graph, weighted=False)


@every_function
@pytest.mark.parametrize("resolution", [0, -1, np.nan, np.inf, "1", None])
def test_a_bad_resolution(function, resolution):
    with pytest.raises(ww.InputError, match="resolution must be"):
        function(PATH, resolution=resolution)


@pytest.mark.parametrize("seed", [-1, 0.5, None])
def test_a_bad_seed(seed):
    with pytest.raises(ww.InputError, match="seed must be an integer"):
        ww.leiden(PATH, seed=seed)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([{"a", "b"}], "'c' is in no group$"),
        ([], "'a' is in no group, and so are 2 more"),
        ({"a": 0, "c": 0}, "'b' is in no group"),
        ([{"a", "b"}, {"b", "c"}], "'b' is listed more than once"),
        ([{"a", "b", "c", "d"}], "'d' is not a node"),
        ({"a": 0, "b": np.nan, "c": 1}, r"groups\['b'\] is nan"),
        ({"a": 0, "b": None, "c": 1}, r"groups\['b'\] is None"),
        ({"a": [0], "b": 0, "c": 1}, r"groups\['a'\] is \[0\]"),
        (np.array([0, 1]), "has 2 entries, but needs 3"),
        (np.array([0.0, 1, 1]), "must hold integers"),
        ([0, 0, 1], "unless they are a NumPy array"),
        (None, "groups must be a collection"),
        (ww.generators.grid(1, 3).degrees(), "0 is not a node"),
    ],
)
def test_groups_that_are_no_partition(groups, message):
    with pytest.raises(ww.InputError, match=message):
        ww.modularity(PATH, groups)


@pytest.mark.parametrize("engine", ["numba"], indirect=True)
@pytest.mark.parametrize(
    "G", [nx.complete_graph(9), nx.star_graph(9), nx.DiGraph([(0, 0), (1, 2)])]
)
def test_the_compiled_loops_stay_in_bounds(engine, G):
    assert ww.leiden(G, engine=engine).to_sets() == ww.leiden(G, engine="numpy").to_sets()
