"""Cut real features into bins of about equal size, and map rows to those bins."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.histograms.binning.thresholds import fit_thresholds
from warpwood.histograms.layout import MAX_BINS
from warpwood.io import frames
from warpwood.runtime import cuda
from warpwood.runtime.costs import Call, Cost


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
    return Bins(fit_thresholds(matrix, max_bins, sample_size, seed), max_bins, names)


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
        self._check_names(names)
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

    def _check_names(self, names: Sequence[str] | None) -> None:
        if names is None or self.feature_names is None:
            return
        for position, (found, fitted) in enumerate(zip(names, self.feature_names, strict=True)):
            if found != fitted:
                raise InputError(
                    f"column {position} of X is {found!r}, but the bins were fitted on {fitted!r}"
                )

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
