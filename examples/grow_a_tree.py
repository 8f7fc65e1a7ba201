"""Grow a regression tree from histograms, then let `boost` grow a hundred."""

import numpy as np

import warpwood as ww
from warpwood.boosting import best_split

NAMES = ["distance", "hour", "rain"]

# Made-up delivery times, with a rain gauge that is often broken.
rng = np.random.default_rng(0)
X = rng.uniform([0, 0, 0], [20, 24, 10], (10_000, 3))
minutes = 10 + 2 * X[:, 0] + 25 * (X[:, 1] > 17) + 2 * X[:, 2] + rng.normal(0, 3, len(X))
X[rng.random(len(X)) < 0.1, 2] = np.nan

bins = ww.fit_bins(X)
builder = ww.HistogramBuilder(bins.transform(X), -minutes, n_bins=bins.n_bins)


def grow(rows, histogram, depth):
    split = best_split(histogram, missing_bin=bins.missing_bin, min_leaf_rows=20)
    indent = "    " * depth
    if split is None or depth == 2:
        count = histogram.count[0].sum()
        print(f"{indent}{-histogram.sum_gradients[0].sum() / count:.0f} minutes ({count} rows)")
        return
    left, right = builder.partition(
        rows,
        split.feature,
        split.bin,
        missing_bin=bins.missing_bin,
        missing_left=split.missing_left,
    )
    left_histogram = builder.build(left)
    print(f"{indent}if {NAMES[split.feature]} <= {bins.thresholds[split.feature][split.bin]:.1f}:")
    grow(left, left_histogram, depth + 1)
    print(f"{indent}else:")
    grow(right, histogram - left_histogram, depth + 1)  # exact, and reads no rows


grow(None, builder.build(), 0)

forest = ww.boost(X[:8000], minutes[:8000], max_leaves=8)
error = np.abs(ww.predict(forest, X[8000:]) - minutes[8000:]).mean()
print(f"\n{forest.n_trees} boosted trees are {error:.1f} minutes out on held-out rows")
