"""A stable partition in Numba: chunks are split without branches, then their sides are joined."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.partition.rules import Rule
from warpwood.histograms.row_lists import sizes_of
from warpwood.runtime import cpu
from warpwood.runtime.jit import kernel

ROWS_PER_WORKER = 1 << 16


def partition(
    bins: BinMatrix, row_sets: Sequence[HostArray | None], rules: Sequence[Rule]
) -> tuple[HostArray, list[int]]:
    sizes = sizes_of(row_sets, bins.n_rows)
    *firsts, n_rows = accumulate(sizes, initial=0)
    step, n_workers = workers.plan(n_rows, ROWS_PER_WORKER)
    scratch, ordered = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    pieces = workers.pieces(sizes, step)
    chunks = [scratch[firsts[node] + start : firsts[node] + stop] for node, start, stop in pieces]
    columns = [bins.column(rule.feature) for rule in rules]
    listed = [workers.NO_ROW_LIST if rows is None else rows for rows in row_sets]
    lefts = [0] * len(pieces)

    def split(piece: int, worker: int) -> None:
        node, start, _ = pieces[piece]
        _, last_left, exception = rules[node]
        lefts[piece] = split_chunk(
            columns[node], listed[node], start, last_left, exception, chunks[piece]
        )

    cpu.run_tasks(split, len(pieces), n_workers)
    totals, lefts_before = [0] * len(sizes), []
    for (node, _, _), n_left in zip(pieces, lefts, strict=True):
        lefts_before.append(totals[node])
        totals[node] += n_left

    def join(piece: int, worker: int) -> None:
        (node, start, _), before = pieces[piece], lefts_before[piece]
        left, right = firsts[node] + before, firsts[node] + totals[node] + start - before
        join_chunk(chunks[piece], lefts[piece], ordered[left:], ordered[right:])

    cpu.run_tasks(join, len(pieces), n_workers)
    return ordered, totals


@kernel
def split_chunk(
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
def join_chunk(chunk: HostArray, n_left: int, left: HostArray, right: HostArray) -> None:
    for i in range(n_left):
        left[i] = chunk[i]
    for i in range(len(chunk) - n_left):
        right[i] = chunk[np.uint64(len(chunk) - 1 - i)]
