"""A stable partition in Numba: chunks are split without branches, then their sides are joined."""

from itertools import accumulate

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.partition import Rule
from warpwood.runtime import cpu
from warpwood.runtime.jit import kernel

ROWS_PER_WORKER = 1 << 16


def partition(bins: BinMatrix, rows: HostArray | None, rule: Rule) -> tuple[HostArray, int]:
    column = bins.column(rule.feature)
    n_rows, listed = (bins.n_rows, workers.NO_ROW_LIST) if rows is None else (len(rows), rows)
    step, n_workers = workers.plan(n_rows, ROWS_PER_WORKER)
    scratch, ordered = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    lefts = [0] * -(-n_rows // step)

    def split(start: int, stop: int, worker: int) -> None:
        lefts[start // step] = _split(
            column, listed, start, rule.last_left, rule.exception, scratch[start:stop]
        )

    cpu.run_ranges(split, n_rows, step, n_workers)
    lefts_before = [0, *accumulate(lefts)]

    def join(start: int, stop: int, worker: int) -> None:
        before = lefts_before[start // step]
        left, right = ordered[before:], ordered[lefts_before[-1] + start - before :]
        _join(scratch[start:stop], lefts[start // step], left, right)

    cpu.run_ranges(join, n_rows, step, n_workers)
    return ordered, lefts_before[-1]


@kernel
def _split(
    column: HostArray,
    rows: HostArray,
    start: int,
    last_left: int,
    exception: int,
    chunk: HostArray,
) -> int:
    """Fill `chunk` with left rows from the front and right rows from the back; count the left."""
    n_left = 0
    for i in range(len(chunk)):
        row = np.uint32(rows[np.uint64(start + i)] if len(rows) else start + i)
        bin = np.int64(column[row])
        # Write to both ends: the wrong copy lands on a free place, and is overwritten later.
        chunk[np.uint64(n_left)] = row
        chunk[np.uint64(len(chunk) - 1 - i + n_left)] = row
        n_left += int((bin <= last_left) != (bin == exception))
    return n_left


@kernel
def _join(chunk: HostArray, n_left: int, left: HostArray, right: HostArray) -> None:
    for i in range(n_left):
        left[i] = chunk[i]
    for i in range(len(chunk) - n_left):
        right[i] = chunk[np.uint64(len(chunk) - 1 - i)]
