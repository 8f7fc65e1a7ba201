"""Grow one tree leaf-wise: always split the leaf that gains most, or the oldest of several.

A tree is the list of its splits in the order made. Split i makes nodes 2i + 1 and 2i + 2. The
smaller child's histogram is built from its rows, and the larger's is what remains of the parent's.
"""

from typing import Protocol

from warpwood.arrays import Array, HostArray
from warpwood.boosting.splits.records import Limits
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.fixed_point import Quantised
from warpwood.histograms.layout import BinLayout


class Grower(Protocol):
    """Holds the buffers that tree after tree reuses."""

    def grow(self, gradients: Quantised, limits: Limits) -> tuple[HostArray, Array]:
        """The `SPLIT` records of a tree, and each row's leaf, which the next call may overwrite."""


class Engines(Protocol):
    def Grower(self, bins: BinMatrix, layout: BinLayout, n_lanes: int, max_splits: int) -> Grower:
        """For trees of up to `max_splits` splits, from histogram cells of `n_lanes` lanes."""
