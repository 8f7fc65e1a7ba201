"""Inputs shared by the boosting tests."""

import numpy as np


def table(n_rows, loss, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + rng.normal(scale=0.1, size=n_rows)
    X[rng.random(n_rows) < 0.2, 1] = np.nan
    X[y > 1, 3] = np.nan  # only whether it is missing says anything
    X[:2, 3] = -np.inf, np.inf
    return X, y if loss == "squared" else y + rng.normal(size=n_rows) > 0


def exact_table(n_rows):
    """Small whole numbers, so that every machine has the same ones. Gains often tie."""
    X = np.arange(n_rows * 6.0).reshape(n_rows, 6) ** 2 % [101, 7, 613, 2, 31, 7]
    X[:, 5] = X[:, 1]
    y = X[:, 0] * X[:, 1] % 5 + X[:, 3] * (X[:, 2] > 300) + X[:, 4] // 8
    X[::7, 2], X[y > 6, 4] = np.nan, np.nan
    return X, y
