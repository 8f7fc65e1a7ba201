"""A stable partition of each node's rows by one feature's bins.

Users reach it through `HistogramBuilder.partition` and `partition_many`.
"""

from collections.abc import Sequence
from typing import Protocol

from warpwood import arrays, device
from warpwood.arrays import Array
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.partition.rules import Rule
from warpwood.histograms.row_lists import Lineage, RowSet, sizes_of


class Engines(Protocol):
    def partition(
        self, bins: BinMatrix, row_sets: Sequence[Array | None], rules: Sequence[Rule]
    ) -> tuple[Array, list[int]]:
        """Each node's left rows and then its right rows, node after node; and how many are left."""


# It runs on its builder's engine, so it never chooses one.
OPERATION = device.Operation[Engines](__name__, small=0, checks=["histograms", "build_many"])


def partition(
    bins: BinMatrix,
    nodes: Sequence[tuple[Array | None, Lineage]],
    rules: Sequence[Rule],
    engine: device.Engine,
    *,
    on_device: bool,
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
