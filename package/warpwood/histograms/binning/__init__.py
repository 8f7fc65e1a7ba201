"""Cut real features into bins of about equal size, and map rows to those bins.

The cuts follow the rules of scikit-learn's HistGradientBoosting.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.histograms.layout import MAX_BINS
from warpwood.io import frames
from warpwood.runtime import cpu, cuda
from warpwood.runtime.costs import Call, Cost

SAMPLE_BYTES = 1 << 17  # the sample is transposed in pieces that stay in cache
VALUES_PER_WORKER = 1 << 16
VALUES_PER_DEVICE_SORT = 1 << 24  # sorting takes several times their memory
_ALMOST_INFINITY = 1e300  # keeps +inf above every threshold, so that it can be split off
_NEGATIVE_ZERO = -(2**63)  # its bits


class Engines(Protocol):
    def transform(self, bins: "Bins", X: Array, binned: Array) -> None:
        """Fill `binned`, which is where `X` is."""


OPERATION = device.Operation[Engines](
    __name__, small=25_000, cost=Cost(cpu_ns=8, gpu_ns=0.05, launches=20, waits=4, modules=4)
)


def fit_bins(
    X: object, *, max_bins: int = 255, sample_size: int | None = 200_000, seed: int = 0
) -> "Bins":
    """Choose up to `max_bins` bins for each column of `X`, and one more for NaN.

    A column with few distinct values is cut midway between them, and any other at its quantiles.

    Parameters
    ----------
    X : array or data frame, shape (n_rows, n_features)
        Numbers, where NaN is a missing value. Rows that are on the GPU are sorted there.
    max_bins : int
        From 2 to 65,535.
    sample_size : int or None
        With more rows than this, a sample stands in for `X`. None uses every row.
    seed : int
        Draws the sample, which is the one that scikit-learn draws.

    Returns
    -------
    Bins
        The thresholds of each feature.

    Examples
    --------
    >>> ww.fit_bins([[1.0], [2.0], [4.0], [np.nan]]).thresholds
    (array([1.5, 3. ]),)
    """
    max_bins = scalars.integer(max_bins, "max_bins", low=2, high=MAX_BINS - 1)
    if sample_size is not None:
        sample_size = scalars.integer(sample_size, "sample_size", low=1)
    seed = scalars.integer(seed, "seed", high=2**32 - 1)
    matrix, names = read_matrix(X)
    if 0 in matrix.shape:
        raise InputError(f"X has shape {matrix.shape}, but needs at least one row and one column")
    n_rows, sampled = len(matrix), None
    if sample_size is not None and n_rows > sample_size:
        # The legacy generator, with replacement: the same rows as scikit-learn for the same seed.
        draw = np.random.RandomState(seed).randint
        sampled = cpu.interruptibly(lambda: np.sort(draw(0, n_rows, sample_size)), sample_size)
    fit = _fit_on_device if arrays.on_device(matrix) else _fit_on_host
    return Bins(fit(matrix, sampled, max_bins), max_bins, names)


class Bins:
    """Rising thresholds for each feature, usually from `fit_bins`. Bin i is t[i-1] < x <= t[i].

    Parameters
    ----------
    thresholds : list of array of float
        For each feature, up to `max_bins - 1` rising numbers.
    max_bins : int
        The most bins that a feature's numbers may take. The next one is for NaN.
    feature_names : list of str, optional
        The columns that a data frame must have, in order.

    Attributes
    ----------
    missing_bin : int
        The bin of NaN: `max_bins`, for every feature.
    n_bins : int
        `max_bins + 1`.

    Examples
    --------
    >>> ww.Bins([[0.0, 10.0]], max_bins=3).transform([[-1], [10], [11], [np.nan]]).tolist()
    [[0], [1], [2], [3]]
    """

    def __init__(
        self,
        thresholds: Sequence[object],
        max_bins: int = 255,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        max_bins = scalars.integer(max_bins, "max_bins", low=2, high=MAX_BINS - 1)
        self.thresholds = tuple(_read_thresholds(cuts, max_bins) for cuts in thresholds)
        if not self.thresholds:
            raise InputError("thresholds is empty, but needs one array per feature")
        if feature_names is not None:
            arrays.check_length(feature_names, "feature_names", self.n_features, "feature")
        self.n_bins = max_bins + 1
        self.missing_bin = max_bins
        self.feature_names = None if feature_names is None else tuple(feature_names)
        self.device_cache = cuda.DeviceCache()

    @property
    def n_features(self) -> int:
        """The number of features."""
        return len(self.thresholds)

    def transform(self, X: object, *, engine: str | None = None) -> Array:
        """Find the bin of each value.

        Parameters
        ----------
        X : array or data frame, shape (n_rows, n_features)
            Numbers, where NaN is a missing value.
        engine : {"auto", "cuda", "numba", "numpy"}, optional
            Where to compute.

        Returns
        -------
        array, shape (n_rows, n_features)
            Row-major and where `X` is: uint8 up to 256 bins, else uint16.

        Examples
        --------
        >>> ww.fit_bins([[1.0], [2.0], [4.0]]).transform([[2.5], [np.nan]]).tolist()
        [[1], [255]]
        """
        matrix, names = read_matrix(X)
        if matrix.shape[1] != self.n_features:
            raise InputError(
                f"X has {matrix.shape[1]} columns, but the bins were fitted on {self.n_features}"
            )
        pairs = zip(names, self.feature_names, strict=True) if names and self.feature_names else ()
        for position, (found, fitted) in enumerate(pairs):
            if found != fitted:
                raise InputError(
                    f"column {position} of X is {found!r}, but the bins were fitted on {fitted!r}"
                )
        on_device = arrays.on_device(matrix)
        dtype = np.uint8 if self.n_bins <= 256 else np.uint16

        def compute(chosen: device.Engine) -> Array:
            rows = matrix if chosen == "cuda" else arrays.to_host(matrix)
            binned = arrays.namespace(rows).empty(rows.shape, dtype)
            OPERATION.module(chosen).transform(self, rows, binned)
            return arrays.placed(binned, device=on_device)

        call = Call(matrix.nbytes, matrix.size * np.dtype(dtype).itemsize)
        return OPERATION.run(engine, matrix.size, compute, on_device=on_device, call=call)

    @cached_property
    def _search_trees(self) -> HostArray:
        """Each feature's thresholds as a complete binary tree, level by level from index 1.

        Stepping from node k to `2k + (threshold < x)` ends at the row's width plus x's bin.
        """
        depth = max(len(cuts) for cuts in self.thresholds).bit_length()
        ordered = np.full((self.n_features, 1 << depth), np.inf)
        for row, cuts in zip(ordered, self.thresholds, strict=True):
            row[: len(cuts)] = cuts
        trees = np.zeros_like(ordered)
        for level in range(depth):
            gap = 1 << (depth - level)
            trees[:, 1 << level : 2 << level] = ordered[:, gap // 2 - 1 :: gap]
        return trees

    def __reduce__(self) -> tuple[Any, ...]:
        return Bins, (self.thresholds, self.missing_bin, self.feature_names)

    def __repr__(self) -> str:
        return f"<Bins of {self.n_features:,} features, n_bins={self.n_bins}>"


def _read_thresholds(given: object, max_bins: int) -> HostArray:
    cuts = arrays.to_host(arrays.real_array(given, "each of thresholds")).astype(np.float64)
    if len(cuts) >= max_bins or np.isnan(cuts).any() or (cuts[1:] <= cuts[:-1]).any():
        raise InputError(f"each of thresholds must be up to {max_bins - 1} rising numbers: {cuts}")
    arrays.frozen(cuts)
    return cuts


def read_matrix(X: object) -> tuple[Array, tuple[str, ...] | None]:
    """`X` as a 2-D float array with NaN for missing values, and its names if it has real ones."""
    if hasattr(X, "tocsr"):
        raise InputError("X is sparse, but binning needs a dense array; pass X.toarray()")
    if not frames.is_frame(X):
        return arrays.real_array(X, "X", ndim=2), None
    import pyarrow as pa

    from warpwood.io.tables.parquet import is_numeric

    frame = frames.collect(X, "X")
    strings = {label for label in frame.labels if isinstance(label, str)}
    names = tuple(map(str, frame.labels)) if 0 < len(strings) == len(frame.labels) else None
    dtypes = {str(getattr(column, "dtype", "")) for column in frame.columns}
    if frame.original is not None and dtypes in ({"float32"}, {"float64"}):  # pandas need not copy
        return arrays.real_array(frame.original, "X", ndim=2), names
    columns = [frame.arrow(position) for position in range(len(frame.labels))]
    narrow = all(column.type == pa.float32() for column in columns)
    matrix = np.empty((frame.n_rows, len(columns)), np.float32 if narrow else np.float64, order="F")
    for position, (label, column) in enumerate(zip(frame.labels, columns, strict=True)):
        if not is_numeric(column.type) or pa.types.is_decimal(column.type):
            raise InputError(f"column {label!r} of X must hold numbers, but has type {column.type}")
        matrix[:, position] = column.cast(pa.from_numpy_dtype(matrix.dtype), safe=False)
    return matrix, names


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
