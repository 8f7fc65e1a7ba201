"""Exponent counts and rounding, in NumPy."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms.fixed_point import N_EXPONENTS

CHUNK_ROWS = 1 << 16  # keeps the temporaries in cache


def exponent_fields(values: HostArray) -> HostArray:
    """The 11 exponent bits of each value as a float64."""
    return (values.astype(np.float64, copy=False).view(np.int64) >> 52) & (N_EXPONENTS - 1)


def count_exponents(columns: list[HostArray]) -> HostArray:
    counts = np.zeros((len(columns), N_EXPONENTS), np.int64)
    for column, row in zip(columns, counts, strict=True):
        for start in range(0, len(column), CHUNK_ROWS):
            fields = exponent_fields(column[start : start + CHUNK_ROWS])
            row += np.bincount(fields, minlength=N_EXPONENTS)
    return counts


@np.errstate(under="ignore")
def quantise(columns: list[HostArray], steps: list[float]) -> HostArray:
    values = np.empty((len(columns[0]), len(columns)), np.int64)
    for start in range(0, len(values), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        for lane, (column, step) in enumerate(zip(columns, steps, strict=True)):
            values[chunk, lane] = np.rint(column[chunk] / np.float64(step))
    return values
