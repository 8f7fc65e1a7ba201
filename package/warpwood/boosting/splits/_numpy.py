"""The split search in NumPy: the gain of every feature, bin and missing side at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.splits.records import NOISE, SPLIT, Limits
from warpwood.histograms.layout import BinLayout


def search(nodes: Sequence[HostArray], layout: BinLayout, limits: Limits) -> HostArray:
    found = [search_node(cells, layout, limits, node) for node, cells in enumerate(nodes)]
    return np.array(found, SPLIT)


@np.errstate(divide="ignore", invalid="ignore", under="ignore")
def search_node(cells: HostArray, layout: BinLayout, limits: Limits, node: int) -> tuple[Any, ...]:
    missing_bin, min_rows, min_hessian, l2 = limits
    # (gradient, hessian, count) x features x bins; without hessians the count stands in for them.
    sums = layout.padded(cells[:, 0]).transpose(2, 0, 1)[[0, 1, cells.shape[2] // 2]]
    total = sums.sum(axis=2)
    missing = sums[:, :, missing_bin : missing_bin + 1].sum(axis=2)
    sums[:, :, missing_bin : missing_bin + 1] = 0
    below, parent = sums.cumsum(axis=2), _score(total, l2)[:, None]

    gains = np.zeros((layout.n_features, layout.most_bins, 2))
    to_try: list[slice | HostArray] = [slice(None), np.flatnonzero(missing[2])]
    for missing_left, features in enumerate(to_try):
        left = below[:, features] + missing_left * missing[:, features, None]
        right = total[:, features, None] - left
        gain = _score(left, l2) + _score(right, l2) - parent[features]
        allowed = (sums[2, features] != 0) & (gain > parent[features] * NOISE)
        allowed &= np.minimum(left[2], right[2]) >= min_rows
        allowed &= np.minimum(left[1], right[1]) >= min_hessian
        gains[features, :, missing_left] = np.where(allowed, gain, 0)

    feature, bin, side = map(int, np.unravel_index(gains.argmax(), gains.shape))
    left = below[:, feature, bin] + side * missing[:, feature]
    best = gains[feature, bin, side]
    return best, node, feature, bin, side, left, total[:, feature], missing[2, feature]


def _score(sums: HostArray, l2: float) -> HostArray:
    gradients = sums[0].astype(np.float64)
    score: HostArray = gradients * gradients / (sums[1] + l2)
    return score
