"""The engines' search for a node's best split, and the leaf-wise growth of a tree by it.

Everything is in whole steps of a scale. Engines work out gains by the same float64 operations in
the same order, so they agree even on ties.

Growth always splits the leaf that gains most, or the oldest of several. A tree is the list of its
splits in the order made, and split i makes nodes 2i + 1 and 2i + 2. The smaller child's histogram
is built from its rows, and the larger's is what remains of the parent's.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.histograms.fixed_point import Quantised, Scale
from warpwood.histograms.layout import MAX_BINS, BinLayout, BinMatrix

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


class Grower(Protocol):
    """Holds the buffers that tree after tree reuses."""

    def grow(self, gradients: Quantised, limits: Limits) -> tuple[HostArray, Array]:
        """The `SPLIT` records of a tree, and each row's leaf, which the next call may overwrite."""


class Engines(Protocol):
    def search(self, nodes: list[Array], layout: BinLayout, limits: Limits) -> HostArray:
        """A `SPLIT` record for each node's cells."""

    def Grower(self, bins: BinMatrix, layout: BinLayout, n_lanes: int, max_splits: int) -> Grower:
        """For trees of up to `max_splits` splits, from histogram cells of `n_lanes` lanes."""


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
