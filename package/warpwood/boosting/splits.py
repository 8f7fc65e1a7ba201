"""The best split of each node, from its histogram."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import HostArray
from warpwood.boosting import growth
from warpwood.boosting.growth import Limits, gain_factors, missing_goes_left, steps_of
from warpwood.errors import InputError
from warpwood.histograms.builder import one_per_node
from warpwood.histograms.fixed_point import Scale
from warpwood.histograms.histogram import Histogram
from warpwood.histograms.partition import read_missing_bin

# It runs where the histograms are, so it never chooses an engine.
OPERATION = device.Operation[growth.Engines](
    growth.__name__, small=0, checks=["histograms", "build_many"]
)


class Sums(NamedTuple):
    gradients: float
    hessians: float
    count: int  # type: ignore[assignment]


class Split(NamedTuple):
    """Rows go left if their `feature` is at most `bin`; missing values, if `missing_left`."""

    feature: int
    bin: int
    missing_left: bool
    gain: float  # G**2 / (H + l2) of the two sides, less the parent's
    left: Sums
    right: Sums


# A named tuple's own constructor is a Python function, and would take as long as the search.
_sums, _split = partial(tuple.__new__, Sums), partial(tuple.__new__, Split)


def best_split(
    histogram: Histogram,
    *,
    missing_bin: int | None = None,
    min_leaf_rows: int = 1,
    min_leaf_hessian: float = 0.0,
    l2: float = 0.0,
) -> Split | None:
    """Find the split that gains most: `G**2 / (H + l2)` of its two sides, less the parent's.

    Ties go to the lowest feature, then the lowest bin, then missing values right.

    Parameters
    ----------
    histogram : Histogram
        A node's histogram, without folds.
    missing_bin : int, optional
        Its rows are tried on both sides. If it has none, missing values go to the larger side.
    min_leaf_rows, min_leaf_hessian : number
        The fewest rows, and the least sum of hessians, that either side may have.
    l2 : float
        The L2 penalty on leaf values. A side's best value is `-G / (H + l2)`.

    Returns
    -------
    Split or None
        Its `feature`, `bin`, `missing_left` and `gain`, and the `gradients`, `hessians` and `count`
        of its `left` and `right`. None if no split within the limits gains anything.

    Examples
    --------
    >>> from warpwood.boosting import best_split
    >>> histogram = ww.HistogramBuilder([[0], [1], [2]], [-2.0, 1.0, 1.0]).build()
    >>> split = best_split(histogram)
    >>> split.bin, split.gain, split.right
    (0, 6.0, Sums(gradients=2.0, hessians=2.0, count=2))
    """
    _check(histogram, "histogram")
    return _search([histogram], missing_bin, min_leaf_rows, min_leaf_hessian, l2)[0]


def best_splits(
    histograms: Iterable[Histogram],
    *,
    missing_bin: int | None = None,
    min_leaf_rows: int = 1,
    min_leaf_hessian: float = 0.0,
    l2: float = 0.0,
) -> list[Split | None]:
    """Find the best split of many nodes: on the GPU, in one launch if one builder made them all.

    Parameters
    ----------
    histograms : list of Histogram
        Each node's histogram, without folds.
    missing_bin, min_leaf_rows, min_leaf_hessian, l2
        As for `best_split`.

    Returns
    -------
    list of (Split or None)
        What `best_split` gives for each histogram.

    Examples
    --------
    >>> from warpwood.boosting import best_splits
    >>> builder = ww.HistogramBuilder([[0], [1], [2]], [-2.0, 1.0, 1.0])
    >>> first, second = best_splits(builder.build_many([[0, 1], [1, 2]]))
    >>> first.gain, second
    (4.5, None)
    """
    listed = one_per_node(histograms, "histograms")
    for at, histogram in enumerate(listed):
        _check(histogram, f"histograms[{at}]")
    return _search(listed, missing_bin, min_leaf_rows, min_leaf_hessian, l2)


def _check(histogram: object, name: str) -> None:
    if not isinstance(histogram, Histogram):
        raise InputError(f"{name} must be a Histogram, not {type(histogram).__name__}")
    if histogram._contents.n_folds is not None:
        raise InputError(f"{name} has folds, but a split needs one built without n_folds")


def _search(
    nodes: list[Histogram], missing_bin: int | None, min_rows: int, min_hessian: float, l2: float
) -> list[Split | None]:
    wanted = (
        read_missing_bin(missing_bin),
        scalars.integer(min_rows, "min_leaf_rows", low=1, high=2**62),
        scalars.real(min_hessian, "min_leaf_hessian", low=0),
        scalars.real(l2, "l2", low=0),
    )
    found = []
    for _, run in groupby(nodes, _what_one_search_shares):
        alike = list(run)
        engine, scale = OPERATION.module(_engine_for(alike[0])), alike[0].scale
        cells, layout = [each._cells for each in alike], alike[0]._contents.layout
        records = engine.search(cells, layout, Limits.in_steps(scale, *wanted))
        found += _from_records(records, scale, missing_bin is not None)
    return found


def _what_one_search_shares(histogram: Histogram) -> tuple[object, ...]:
    contents, on_host = histogram._contents, isinstance(histogram._stored, np.ndarray)
    return on_host, histogram.engine, contents.scale, contents.layout.bin_counts


def _engine_for(histogram: Histogram) -> device.Engine:
    if arrays.on_device(histogram._stored):
        return "cuda"
    is_compiled = histogram.engine == "numba" and device.why_unavailable("numba") is None
    return "numba" if is_compiled else "numpy"


def _from_records(records: HostArray, scale: Scale, has_missing_bin: bool) -> list[Split | None]:
    (g_step, h_step), (first, second) = steps_of(scale), gain_factors(scale)
    words = records.view(np.int64).reshape(len(records), -1)
    splits: list[Split | None] = []
    for gain, fields in zip(records["gain"].tolist(), words.tolist(), strict=True):
        if not gain:
            splits.append(None)
            continue
        _, _, feature, bin, side, g_left, h_left, n_left, g, h, n, n_missing = fields
        missing_left = has_missing_bin and missing_goes_left(side, n_missing, n_left, n)
        left = _sums((g_left * g_step, h_left * h_step, n_left))
        right = _sums(((g - g_left) * g_step, (h - h_left) * h_step, n - n_left))
        splits.append(_split((feature, bin, missing_left, gain * first * second, left, right)))
    return splits
