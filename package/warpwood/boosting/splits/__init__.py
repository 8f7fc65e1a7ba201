"""The best split of a node, from its histogram.

Each engine's `search` gives one record of int64 per feature: the bits of its best gain (0 if it
has none), that split's bin and missing side, then (gradient, hessian, count) for the left side and
for the whole node, then the rows that are missing. Gains are worked out in whole steps, by the same
float64 operations in the same order, so engines agree even on ties.
"""

from typing import NamedTuple

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.errors import InputError
from warpwood.histograms.histogram import Histogram
from warpwood.histograms.layout import MAX_BINS

# It runs where the histogram is, so it never chooses an engine.
OPERATION = device.Operation(__name__, small=0, gpu_from=0)

RECORD_SIZE = 10
NOISE = 2.0**-48  # a gain below this share of the parent's score is rounding error


class Sums(NamedTuple):
    gradients: float
    hessians: float
    count: int  # type: ignore[assignment]


class Split(NamedTuple):
    """Rows go left if their `feature` is at most `bin`; missing values, if `missing_left`."""

    feature: int
    bin: int
    missing_left: bool
    gain: float  # G**2 / H of the two sides, less the parent's
    left: Sums
    right: Sums


def best_split(
    histogram: Histogram,
    *,
    missing_bin: int | None = None,
    min_leaf_rows: int = 1,
    min_leaf_hessian: float = 0.0,
) -> Split | None:
    """The split that gains most, or None if none gains anything within the limits.

    Rows in `missing_bin` are tried on both sides; if there are none, missing values go to the
    larger side. Ties go to the lowest feature, then the lowest bin, then missing values right.
    """
    if not isinstance(histogram, Histogram):
        raise InputError(f"histogram must be a Histogram, not {type(histogram).__name__}")
    if histogram._contents.n_folds is not None:
        raise InputError("histogram has folds, but a split needs one built without n_folds")
    if missing_bin is not None:
        missing_bin = scalars.integer(missing_bin, "missing_bin", high=MAX_BINS - 1)
    return search(
        histogram,
        missing_bin,
        scalars.integer(min_leaf_rows, "min_leaf_rows", low=1, high=2**62),
        scalars.real(min_leaf_hessian, "min_leaf_hessian", low=0),
    )


def search(
    histogram: Histogram, missing_bin: int | None, min_leaf_rows: int, min_leaf_hessian: float
) -> Split | None:
    """`best_split`, for arguments that are known to be right."""
    gradient_step, hessian_step = histogram.scale.gradients, histogram.scale.hessians or 1.0
    records = OPERATION.module(_engine_for(histogram)).search(
        histogram._cells[:, 0],
        histogram._contents.layout,
        MAX_BINS if missing_bin is None else missing_bin,
        min_leaf_rows,
        max(min_leaf_hessian / hessian_step, 1.0),
    )
    feature = int(records[:, 0].argmax())  # the bits of positive floats order as the floats do
    bits, bin, missing_left, g_left, h_left, n_left, g, h, n, n_missing = records[feature].tolist()
    if bits == 0:
        return None
    if n_missing == 0 and missing_bin is not None:
        missing_left = n_left > n - n_left
    gain = float(records.view(np.float64)[feature, 0]) * gradient_step
    return Split(
        feature,
        bin,
        bool(missing_left),
        gain * (gradient_step / hessian_step),
        Sums(g_left * gradient_step, h_left * hessian_step, n_left),
        Sums((g - g_left) * gradient_step, (h - h_left) * hessian_step, n - n_left),
    )


def _engine_for(histogram: Histogram) -> device.Engine:
    if arrays.on_device(histogram._cells):
        return "cuda"
    compiled = histogram.engine == "numba" and device.why_unavailable("numba") is None
    return "numba" if compiled else "numpy"
