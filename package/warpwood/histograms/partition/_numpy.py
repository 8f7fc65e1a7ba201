"""A stable partition in NumPy."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.partition import Rule


def partition(bins: BinMatrix, rows: HostArray | None, rule: Rule) -> tuple[HostArray, int]:
    if rows is None:
        rows = np.arange(bins.n_rows, dtype=np.int32)
    column = bins.column(rule.feature).take(rows)
    goes_left = (column <= rule.last_left) != (column == rule.exception)
    left = rows.compress(goes_left)
    return np.concatenate([left, rows.compress(~goes_left)]), len(left)
