"""Where to cut each feature, by the rules of scikit-learn's HistGradientBoosting."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.runtime import cpu

SAMPLE_BYTES = 1 << 17  # the sample is turned into columns in pieces that stay in cache
VALUES_PER_WORKER = 1 << 16
_ALMOST_INFINITY = 1e300  # keeps +inf above every threshold, so that it can be split off


def fit_thresholds(X: Array, max_bins: int, sample_size: int | None, seed: int) -> list[HostArray]:
    n_rows, n_features = X.shape
    sampled = None
    if sample_size is not None and n_rows > sample_size:
        # The legacy generator, with replacement: the same rows as scikit-learn for the same seed.
        draw = np.random.RandomState(seed).randint
        sampled = cpu.interruptibly(lambda: np.sort(draw(0, n_rows, sample_size)), sample_size)
    if arrays.on_device(X):
        X, sampled = arrays.to_host(X if sampled is None else X[arrays.to_device(sampled)]), None
    columns = np.empty((n_features, len(X if sampled is None else sampled)), X.dtype)
    thresholds = [np.empty(0)] * n_features

    def gather(start: int, stop: int, worker: int) -> None:
        columns[:, start:stop] = (X[start:stop] if sampled is None else X[sampled[start:stop]]).T

    def cut(feature: int, worker: int) -> None:
        cpu.interruptibly(columns[feature].sort, columns.shape[1])
        thresholds[feature] = _cut_sorted(columns[feature], max_bins)

    n_workers = cpu.workers_for(columns.size // VALUES_PER_WORKER)
    step = max(SAMPLE_BYTES // (n_features * X.itemsize), 16)
    cpu.run_ranges(gather, columns.shape[1], step, n_workers)
    cpu.run_tasks(cut, n_features, n_workers)
    return thresholds


@np.errstate(all="ignore")
def _cut_sorted(column: HostArray, max_bins: int) -> HostArray:
    """Midpoints if the distinct values fit in `max_bins`, else averaged inverted-CDF quantiles."""
    present = column[: np.searchsorted(column, column.dtype.type(np.nan))]  # NaN sorts last
    rises = present[1:] != present[:-1]
    if np.count_nonzero(rises) < max_bins:
        before = np.flatnonzero(rises)
        low, high = present[before].astype(np.float64), present[before + 1].astype(np.float64)
        middles = (low + high) / 2
    else:
        ranks = len(present) * (np.linspace(0, 100, max_bins + 1)[1:-1] / 100) - 1
        before = np.floor(ranks).astype(np.intp)
        high = present[before + 1].astype(np.float64)
        low = np.where(ranks == before, present[before], high)
        middles = high - (high - low) / 2
    # Infinite or huge neighbours: halve first, and cut between -inf and +inf at zero.
    halved = low / 2 + high / 2
    middles = np.where(np.isfinite(middles), middles, np.where(np.isnan(halved), 0.0, halved))
    return np.unique(np.minimum(middles, _ALMOST_INFINITY))
