"""A stable partition in Numba: chunks are split without branches, then their sides are joined.

The nodes' rows lie one after another, and a task takes a range of them. A chunk is what one task
has of one node, so the sum of their two numbers is the chunk's own.
"""

from itertools import accumulate, chain

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.layout import BinMatrix
from warpwood.histograms.partition import Rule
from warpwood.histograms.row_lists import RowLists, joined, sizes_of
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel

ROWS_PER_WORKER = 1 << 16

# Where each node's rows start, the rows of a task, the split chunks, and each chunk's left rows.
Chunks = tuple[HostArray, int, HostArray, HostArray]


def partition(
    bins: BinMatrix, row_sets: RowLists, rules: list[Rule]
) -> tuple[HostArray, list[int]]:
    offsets = np.array([0, *accumulate(sizes_of(row_sets, bins.n_rows))])
    n_rows, table = int(offsets[-1]), np.array(list(chain.from_iterable(rules))).reshape(-1, 3)
    rows = row_sets[0] if len(rules) == 1 else joined(row_sets, bins.n_rows, device=False)
    listed = workers.NO_ROW_LIST if rows is None else rows
    columns = bins.columns(rule.feature for rule in rules)
    step, n_workers = workers.plan(n_rows, ROWS_PER_WORKER)
    scratch, ordered = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    lefts, totals = np.empty(n_rows // step + len(rules), np.int64), np.zeros(len(rules), np.int64)
    chunks = offsets, step, scratch, lefts
    for run in (
        lambda task, _: _split(columns, listed, table, chunks, task),
        lambda task, _: _join(chunks, task, ordered, totals),
    ):
        cpu.run_tasks(run, -(-n_rows // step), n_workers)
    return ordered, totals.tolist()


@inlined
def _chunk(offsets: HostArray, node: int, step: int, task: int) -> tuple[int, int]:
    return max(offsets[node], task * step), min(offsets[node + 1], (task + 1) * step)


@kernel
def _split(
    columns: HostArray, rows: HostArray, rules: HostArray, chunks: Chunks, task: int
) -> None:
    offsets, step, scratch, lefts = chunks
    for node in range(len(rules)):
        start, stop = _chunk(offsets, node, step, task)
        if start < stop:
            feature, last_left, exception = rules[node]
            lefts[task + node] = split_chunk(
                columns[feature], rows, start, last_left, exception, scratch[start:stop]
            )


@kernel
def _join(chunks: Chunks, task: int, ordered: HostArray, totals: HostArray) -> None:
    offsets, step, scratch, lefts = chunks
    for node in range(len(totals)):
        start, stop = _chunk(offsets, node, step, task)
        if start < stop:
            first, own = offsets[node], lefts[node:]
            before = own[first // step : task].sum()
            total = before + own[task : (offsets[node + 1] - 1) // step + 1].sum()
            left, right = ordered[first + before :], ordered[start + total - before :]
            join_chunk(scratch[start:stop], own[task], left, right)
            if start == first:
                totals[node] = total


@kernel
def split_chunk(
    column: HostArray, rows: HostArray, start: int, last_left: int, exception: int, chunk: HostArray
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
