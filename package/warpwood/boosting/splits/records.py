"""What the engines' split searches are told, and what they find, all in whole steps of a scale.

Engines work out gains by the same float64 operations in the same order, so they agree even on ties.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from warpwood.histograms.fixed_point import Scale
from warpwood.histograms.layout import MAX_BINS

NOISE = 2.0**-48  # a gain below this share of the parent's score is rounding error

# A node's best split. A gain of 0 means that it has none. `left` and `total` hold the gradient,
# hessian and count of the left side and of the whole node. splits.cuh has the same structure.
SPLIT = np.dtype(
    [
        ("gain", np.float64),
        *((name, np.int64) for name in ("node", "feature", "bin", "missing_left")),
        ("left", np.int64, 3),
        ("total", np.int64, 3),
        ("n_missing", np.int64),
    ]
)
SPLIT_WORDS = SPLIT.itemsize // 8


class Limits(NamedTuple):
    missing_bin: int
    min_rows: int
    min_hessian: float
    l2: float

    @classmethod
    def in_steps(
        cls, scale: Scale, missing_bin: int | None, min_rows: int, min_hessian: float, l2: float
    ) -> Self:
        _, step = steps_of(scale)
        missing_bin = MAX_BINS if missing_bin is None else missing_bin
        return cls(missing_bin, min_rows, max(min_hessian / step, 1.0), l2 / step)


def steps_of(scale: Scale) -> tuple[float, float]:
    """Without hessians the count stands in for them, in steps of 1."""
    return scale.gradients, scale.hessians or 1.0


def gain_factors(scale: Scale) -> tuple[float, float]:
    """Multiply a record's gain by these in turn, since their product may be out of range."""
    gradient_step, hessian_step = steps_of(scale)
    return gradient_step, gradient_step / hessian_step


def missing_goes_left(side: Any, n_missing: Any, n_left: Any, n_rows: Any) -> Any:
    """Where a node has no missing values, later ones go to its larger side. Arrays work too."""
    return (side == 1) | ((n_missing == 0) & (2 * n_left > n_rows))
