"""A stable partition of each node's rows by one feature's bins.

Users reach it through `HistogramBuilder.partition` and `partition_many`.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.histograms.layout import MAX_BINS, BinLayout, BinMatrix
from warpwood.histograms.row_lists import Lineage, NodeRows, RowLists, RowSet, sizes_of

NO_BIN = -1

_SEQUENCES = (tuple, list, np.ndarray)


class Rule(NamedTuple):
    """A row goes left if `(bin <= last_left) != (bin == exception)`."""

    feature: int
    last_left: int
    exception: int  # the missing bin, if comparing would send it the wrong way

    @classmethod
    def of(cls, feature: int, bin: int, missing_bin: int | None, missing_left: bool) -> Self:
        if missing_bin is None or (missing_bin <= bin) == missing_left:
            return cls(feature, bin, NO_BIN)
        return cls(feature, bin, missing_bin)


class Engines(Protocol):
    def partition(
        self, bins: BinMatrix, row_sets: RowLists, rules: list[Rule]
    ) -> tuple[Array, list[int]]:
        """Each node's left rows and then its right rows, node after node; and how many are left."""


# It runs on its builder's engine, so it never chooses one.
OPERATION = Operation[Engines](__name__, small=0, checks=["histograms", "build_many"])


def partition(
    bins: BinMatrix, nodes: list[NodeRows], rules: list[Rule], engine: Engine, *, on_device: bool
) -> list[tuple[RowSet, RowSet]]:
    """The two sides of each node, for rows and rules that have been checked."""
    if not nodes:
        return []
    row_sets = [rows for rows, _ in nodes]
    ordered, lefts = OPERATION.module(engine).partition(bins, row_sets, rules)
    arrays.frozen(ordered)

    sides, start, n_rows = [], 0, bins.n_rows
    for (_, parent), n_left, size in zip(nodes, lefts, sizes_of(row_sets, n_rows), strict=True):
        left, right, middle, stop = object(), object(), start + n_left, start + size
        first = RowSet(ordered[start:middle], n_rows, Lineage(left, parent.own, right), on_device)
        second = RowSet(ordered[middle:stop], n_rows, Lineage(right, parent.own, left), on_device)
        sides.append((first, second))
        start = stop
    return sides


def read_missing_bin(missing_bin: object) -> int | None:
    if missing_bin is None:
        return None
    return scalars.integer(missing_bin, "missing_bin", high=MAX_BINS - 1)


def read_split(split: Any, name: str, n_bins: list[int]) -> tuple[int, int, bool]:
    """The feature, bin and missing side of a `Split`, or of a tuple that may leave out the last."""
    if not (isinstance(split, _SEQUENCES) and len(split) >= 2):
        raise InputError(
            f"{name} must be a Split, (feature, bin) or (feature, bin, missing_left), not {split!r}"
        )
    feature, bin, missing_left = split[0], split[1], len(split) > 2 and split[2]
    is_plain = type(feature) is int and type(bin) is int and type(missing_left) is bool
    if is_plain and 0 <= feature < len(n_bins) and 0 <= bin < n_bins[feature]:
        return feature, bin, missing_left  # as from `best_splits`, for every node of every tree
    feature = scalars.integer(feature, "feature", high=len(n_bins) - 1)
    bin = scalars.integer(bin, "bin", high=n_bins[feature] - 1)
    return feature, bin, scalars.flag(missing_left, "missing_left")


def read_rule(split: object, name: str, layout: BinLayout, missing_bin: int | None) -> Rule:
    feature, bin, missing_left = read_split(split, name, layout.bin_counts)
    if missing_left and missing_bin is None:
        raise InputError("missing_left needs missing_bin, the bin of missing values")
    return Rule.of(feature, bin, missing_bin, missing_left)
