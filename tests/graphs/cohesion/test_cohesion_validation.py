import numpy as np
import pytest

import warpwood as ww


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, np.nan], "'b' -> 'c' has weight nan"),
        ([-np.inf, 1], "'a' -> 'b' has weight -inf"),
        ([0, -1], "largest weight, which is 0"),
    ],
)
def test_weights_that_clustering_cannot_use(weights, message):
    graph = ww.Graph.from_edges(["a", "b"], ["b", "c"], weights)
    with pytest.raises(ww.InputError, match=message):
        ww.clustering(graph, weighted=True)
    assert ww.clustering(graph).scores.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        (ww.connected_components, {"strong": "no"}),
        (ww.connected_components, {"strong": True, "engine": "fast"}),
        (ww.clustering, {"weighted": "weight"}),
        (ww.triangles, {"progress": "yes"}),
    ],
)
def test_a_bad_option_is_named(measure, options):
    with pytest.raises(ww.InputError, match=f"{list(options)[-1]} must be"):
        measure(ww.Graph.from_edges([0], [1]), **options)


@pytest.mark.parametrize("engine", ["numba"], indirect=True)
def test_the_compiled_loops_stay_in_bounds(G, engine):
    for measure in (ww.connected_components, ww.core_number, ww.triangles, ww.clustering):
        assert dict(measure(G, engine=engine)) == dict(measure(G, engine="numpy"))
