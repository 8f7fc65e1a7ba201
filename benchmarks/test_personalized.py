"""Personalised PageRank from many seeds, against a loop over `pagerank`."""

import numpy as np
import pytest

import warpwood as ww


@pytest.mark.parametrize("looping", [False, True])
@pytest.mark.parametrize("engine", ["numba", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_many_seeds(measure, size, engine, looping):
    graph = ww.generators.rmat(size(17, tiny=7))
    seeds = np.random.default_rng(0).choice(np.flatnonzero(np.diff(graph.indptr)), 64).tolist()
    expected = ww.pagerank(graph, personalization={seeds[-1]: 1}, engine="numpy").scores
    placed = graph.to_device() if engine == "cuda" else graph

    def run():
        if looping:
            return [ww.pagerank(placed, personalization={seed: 1}, engine=engine) for seed in seeds]
        return ww.personalized_pagerank(placed, seeds, engine=engine)

    def check(rankings):
        assert np.abs(np.asarray(rankings[-1]) - expected).sum() < 1e-10

    measure(
        "Personalised PageRank, 64 seeds, R-MAT 17",
        "a loop over pagerank" if looping else engine,
        run,
        check=check,
        target={"numba": 3, "cuda": 4}[engine] if looping else None,
    )
