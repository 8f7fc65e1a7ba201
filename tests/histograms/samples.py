"""Inputs and oracles shared by the histogram and boosting tests."""

import csv
import math

import numpy as np


def problem(n_rows=300, n_features=6, n_bins=16, seed=0):
    """Bins that reach every feature's last one, with gradients and hessians."""
    rng = np.random.default_rng(seed)
    counts = np.broadcast_to(n_bins, n_features)
    binned = rng.integers(0, counts, (n_rows, n_features))
    binned[:1] = counts - 1
    dtype = np.uint8 if counts.max() <= 256 else np.uint16
    return binned.astype(dtype), rng.normal(size=n_rows), rng.uniform(0.1, 2, n_rows)


def exact_sums(binned, values, n_bins, rows=None, n_folds=None):
    """Each cell's correctly rounded sum, by `math.fsum`."""
    terms = {}
    for row in range(len(binned)) if rows is None else np.asarray(rows).tolist():
        fold = (row % n_folds,) if n_folds else ()
        for feature, bin in enumerate(binned[row].tolist()):
            terms.setdefault((feature, bin, *fold), []).append(float(values[row]))
    sums = np.zeros((binned.shape[1], np.max(n_bins), *([n_folds] if n_folds else [])))
    for cell, addends in terms.items():
        sums[cell] = math.fsum(addends)
    return sums


def assert_exact(histogram, binned, gradients, hessians, n_bins, rows=None, n_folds=None):
    ones = np.ones(len(binned))
    for found, values, bound in [
        (histogram.sum_gradients, gradients, histogram.error_bound),
        (histogram.sum_hessians, ones if hessians is None else hessians, histogram.error_bound),
        (histogram.count, ones, 0),
    ]:
        expected = exact_sums(binned, values, n_bins, rows, n_folds)
        assert found.shape == expected.shape
        assert np.all(np.abs(found - expected) <= bound)


def assert_same(found, expected):
    assert found.scale == expected.scale
    for name in ("sum_gradients", "sum_hessians", "count"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)


def california(public_data):
    """The eight numeric features, some with missing values, and the house value."""
    with next((public_data / "forests/california").glob("*.csv")).open(newline="") as file:
        _, *lines = csv.reader(file)
    table = np.array([[float(cell or "nan") for cell in line[:9]] for line in lines])
    return table[:, :8], table[:, 8]
