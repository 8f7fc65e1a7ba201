"""The split search in NumPy: the gain of every feature, bin and missing side at once."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.splits import NOISE
from warpwood.histograms.layout import BinLayout


@np.errstate(divide="ignore", invalid="ignore")
def search(
    cells: HostArray, layout: BinLayout, missing_bin: int, min_rows: int, min_hessian: float
) -> HostArray:
    # (gradient, hessian, count) x features x bins; without hessians the count stands in for them.
    sums = layout.padded(cells).transpose(2, 0, 1)[[0, 1, cells.shape[1] // 2]]
    total = sums.sum(axis=2)
    missing = sums[:, :, missing_bin : missing_bin + 1].sum(axis=2)
    sums[:, :, missing_bin : missing_bin + 1] = 0
    below, parent = sums.cumsum(axis=2), _score(total)[:, None]

    gains = np.zeros((layout.n_features, layout.most_bins, 2))
    to_try: list[slice | HostArray] = [slice(None), np.flatnonzero(missing[2])]
    for missing_left, features in enumerate(to_try):
        left = below[:, features] + missing_left * missing[:, features, None]
        right = total[:, features, None] - left
        gain = _score(left) + _score(right) - parent[features]
        allowed = (sums[2, features] != 0) & (gain > parent[features] * NOISE)
        allowed &= np.minimum(left[2], right[2]) >= min_rows
        allowed &= np.minimum(left[1], right[1]) >= min_hessian
        gains[features, :, missing_left] = np.where(allowed, gain, 0)

    every = np.arange(layout.n_features)
    bins, sides = np.divmod(gains.reshape(layout.n_features, -1).argmax(axis=1), 2)
    best_left = below[:, every, bins] + sides * missing
    bits = gains[every, bins, sides].view(np.int64)
    return np.column_stack([bits, bins, sides, *best_left, *total, missing[2]])


def _score(sums: HostArray) -> HostArray:
    gradients = sums[0].astype(np.float64)
    score: HostArray = gradients * gradients / sums[1]
    return score
