"""Exponent counts and rounding, in Numba."""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray, frozen
from warpwood.histograms import workers
from warpwood.histograms.fixed_point import N_EXPONENTS
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel

ROWS_PER_WORKER = 1 << 16

# Most values share a few exponents. Neighbours count in different tables, so that an increment
# does not wait for the one before it.
_TABLES = 4

Columns = tuple[HostArray, ...]


def count_exponents(columns: list[HostArray]) -> HostArray:
    alike = _alike(columns)
    return workers.accumulate(
        lambda start, stop, counts: _count(alike, start, stop, counts),
        lambda: np.zeros((len(columns), N_EXPONENTS), np.int64),
        len(columns[0]),
        ROWS_PER_WORKER,
    )


def quantise(columns: list[HostArray], steps: list[float]) -> HostArray:
    alike, n_rows = _alike(columns), len(columns[0])
    values = np.empty((n_rows, len(columns)), np.int64)
    cpu.run_ranges(
        lambda start, stop, _: _quantise(alike, tuple(steps), start, stop, values.reshape(-1)),
        n_rows,
        *workers.plan(n_rows, ROWS_PER_WORKER),
    )
    return values


def _alike(columns: list[HostArray]) -> Columns:
    """Numba indexes only tuples of one type, and being read-only is part of an array's type."""
    return tuple(frozen(column.view()) for column in columns)


@inlined
def exponent_field(value: float) -> Any:
    """The 11 exponent bits of `value` as a float64."""
    return (np.float64(value).view(np.int64) >> 52) & (N_EXPONENTS - 1)


@kernel
def _count(columns: Columns, start: int, stop: int, counts: HostArray) -> None:
    for lane in range(len(columns)):
        chunk = columns[lane][start:stop]
        tables = np.zeros(N_EXPONENTS * _TABLES, np.int32)
        for row in range(len(chunk)):
            tables[exponent_field(chunk[row]) * _TABLES + (row & (_TABLES - 1))] += 1
        for exponent in range(N_EXPONENTS):
            for table in range(_TABLES):
                counts[lane, exponent] += tables[exponent * _TABLES + table]


@kernel
def _quantise(
    columns: Columns, steps: tuple[float, ...], start: int, stop: int, values: HostArray
) -> None:
    for row in range(start, stop):
        for lane in range(len(columns)):
            rounded = np.rint(np.float64(columns[lane][np.uint64(row)]) / steps[lane])
            values[np.uint64(row * len(columns) + lane)] = np.int64(rounded)
