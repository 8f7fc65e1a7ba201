"""HistGradientBoosting with and without `accelerate`."""

from contextlib import nullcontext

import numpy as np
import pytest

import warpwood as ww

ensemble = pytest.importorskip("sklearn.ensemble")


def fit(X, y):
    return ensemble.HistGradientBoostingRegressor(
        max_iter=20, early_stopping=False, random_state=0
    ).fit(X, y)


@pytest.fixture(scope="module")
def problem(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(size(500_000, tiny=60), 32))
    y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + rng.normal(size=len(X))
    return X, y, fit(X, y).predict(X[:1000])


@pytest.mark.parametrize(
    "by", ["numba", "scikit-learn", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def test_fit(measure, problem, by):
    X, y, expected = problem

    def run():
        with nullcontext() if by == "scikit-learn" else ww.integrations.sklearn.accelerate(by):
            return fit(X, y)

    measure(
        "HistGradientBoosting on warpwood's histograms, 500k x 32, 20 trees",
        by,
        run,
        check=lambda model: np.testing.assert_allclose(model.predict(X[:1000]), expected, 1e-6),
    )
