"""A stable partition in NumPy."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms.layout import BinMatrix
from warpwood.histograms.partition import Rule
from warpwood.histograms.row_lists import RowLists


def partition(
    bins: BinMatrix, row_sets: RowLists, rules: list[Rule]
) -> tuple[HostArray, list[int]]:
    pairs = [sides(bins, rows, rule) for rows, rule in zip(row_sets, rules, strict=True)]
    ordered = np.concatenate([side for pair in pairs for side in pair])
    return ordered, [len(left) for left, _ in pairs]


def sides(bins: BinMatrix, rows: HostArray | None, rule: Rule) -> tuple[HostArray, HostArray]:
    if rows is None:
        rows = np.arange(bins.n_rows, dtype=np.int32)
    column = bins.columns([rule.feature])[rule.feature].take(rows)
    goes_left = (column <= rule.last_left) != (column == rule.exception)
    return rows.compress(goes_left), rows.compress(~goes_left)
