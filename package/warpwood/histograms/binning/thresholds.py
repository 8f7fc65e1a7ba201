"""Where to cut each feature, by the rules of scikit-learn's HistGradientBoosting."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.runtime import cpu, cuda

SAMPLE_BYTES = 1 << 17  # the sample is transposed in pieces that stay in cache
VALUES_PER_WORKER = 1 << 16
VALUES_PER_DEVICE_SORT = 1 << 24  # sorting takes several times their memory
_ALMOST_INFINITY = 1e300  # keeps +inf above every threshold, so that it can be split off
_NEGATIVE_ZERO = -(2**63)  # its bits


def fit_thresholds(X: Array, max_bins: int, sample_size: int | None, seed: int) -> list[HostArray]:
    n_rows, sampled = len(X), None
    if sample_size is not None and n_rows > sample_size:
        # The legacy generator, with replacement: the same rows as scikit-learn for the same seed.
        draw = np.random.RandomState(seed).randint
        sampled = cpu.interruptibly(lambda: np.sort(draw(0, n_rows, sample_size)), sample_size)
    fit = _fit_on_device if arrays.on_device(X) else _fit_on_host
    return fit(X, sampled, max_bins)


def _fit_on_host(X: HostArray, sampled: HostArray | None, max_bins: int) -> list[HostArray]:
    n_features = X.shape[1]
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


def _cut_sorted(column: HostArray, max_bins: int) -> HostArray:
    present = column[: np.searchsorted(column, column.dtype.type(np.nan))]  # NaN sorts last
    rises = present[1:] != present[:-1]
    ranks = _quantile_ranks(len(present), int(np.count_nonzero(rises)), max_bins)
    before = np.flatnonzero(rises) if ranks is None else np.floor(ranks).astype(np.intp)
    return _cut_between(present[before], present[before + 1], ranks)


def _fit_on_device(X: Array, sampled: HostArray | None, max_bins: int) -> list[HostArray]:
    rows = slice(None) if sampled is None else arrays.to_device(sampled)
    step = max(VALUES_PER_DEVICE_SORT // len(X if sampled is None else sampled), 1)
    return [
        thresholds
        for start in range(0, X.shape[1], step)
        for thresholds in _cut_on_device(X[:, start : start + step][rows], max_bins)
    ]


def _cut_on_device(sample: Array, max_bins: int) -> list[HostArray]:
    """As `_cut_sorted` for every column, fetching only the two values around each cut."""
    cp = cuda.cupy()
    # As float64, since CuPy takes float32 denormals for zero.
    columns = arrays.contiguous(arrays.contiguous(sample.T, copy=True), np.float64)
    negative_zeros = columns.view(np.int64) == _NEGATIVE_ZERO
    columns.sort(axis=1)
    rises = cp.zeros(columns.shape, np.bool_)
    rises[:, :-1] = columns[:, 1:] > columns[:, :-1]
    counts = cp.stack([mask.sum(axis=1) for mask in (~cp.isnan(columns), rises, negative_zeros)])
    n_present, n_rises, n_negative_zeros = arrays.to_host(counts)
    few_rises = arrays.to_host(cp.flatnonzero(rises & (counts[1] < max_bins)[:, None]))

    ranks = [_quantile_ranks(*each, max_bins) for each in zip(n_present, n_rises, strict=True)]
    starts = np.arange(len(columns)) * len(sample)
    before = [
        own_rises if own is None else start + np.floor(own).astype(np.intp)
        for start, own, own_rises in zip(
            starts, ranks, np.split(few_rises, few_rises.searchsorted(starts[1:])), strict=True
        )
    ]
    around = columns.ravel()[arrays.to_device(np.concatenate(before) + np.arange(2)[:, None])]
    pairs = np.split(arrays.to_host(around), np.cumsum([*map(len, before)])[:-1], axis=1)
    thresholds = [
        _cut_between(low, high, own) for (low, high), own in zip(pairs, ranks, strict=True)
    ]
    # The sign of a quantile at zero is in a forest's fingerprint, and sorts order -0.0 differently.
    for feature in np.flatnonzero((n_negative_zeros > 0) & (n_rises >= max_bins)).tolist():
        if (thresholds[feature] == 0).any():
            thresholds[feature] = _cut_sorted(np.sort(arrays.to_host(sample[:, feature])), max_bins)
    return thresholds


def _quantile_ranks(n_present: int, n_rises: int, max_bins: int) -> HostArray | None:
    """Where the cuts fall among the sorted values; None if each value can have its own bin."""
    if n_rises < max_bins:
        return None
    return n_present * (np.linspace(0, 100, max_bins + 1)[1:-1] / 100) - 1


@np.errstate(all="ignore")
def _cut_between(before: HostArray, after: HostArray, ranks: HostArray | None) -> HostArray:
    """Midpoints of neighbouring values, or with `ranks`, averaged inverted-CDF quantiles."""
    low, high = before.astype(np.float64), after.astype(np.float64)
    if ranks is None:
        middles = (low + high) / 2
    else:
        low = np.where(ranks == np.floor(ranks), low, high)
        middles = high - (high - low) / 2
    # Infinite or huge neighbours: halve first, and cut between -inf and +inf at zero.
    halved = low / 2 + high / 2
    middles = np.where(np.isfinite(middles), middles, np.where(np.isnan(halved), 0.0, halved))
    return np.unique(np.minimum(middles, _ALMOST_INFINITY))
