"""Leaf-wise growth in Numba. The loop leaves compiled code only to share a split among threads.

The rows are cut into shards, and each shard keeps its own rows grouped by leaf. One task therefore
partitions a shard and adds up its part of the smaller child, and waits for no other.
"""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray, frozen
from warpwood.boosting.splits._numba import search_node
from warpwood.boosting.splits.records import SPLIT, Limits, gain_factors
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.builder import _numba as histograms
from warpwood.histograms.builder._numba import Table, add_rows
from warpwood.histograms.fixed_point import Quantised
from warpwood.histograms.layout import BinLayout
from warpwood.histograms.partition._numba import join_chunk, split_chunk
from warpwood.histograms.partition.rules import NO_BIN
from warpwood.runtime import cpu
from warpwood.runtime.jit import kernel

SPLITS_PER_CALL = 64  # Ctrl-C is heard between calls
PARTITIONED_PER_ADDED = 8  # partitioning this many rows takes about as long as adding up one

_NO_SPLIT = -1.0

# The bins by feature; the rows, and a read-only view of them; scratch; and where each node's rows
# start and stop in each shard.
Rows = tuple[HostArray, HostArray, HostArray, HostArray, HostArray]
# Each node's best split, its priority and the slot of its histogram; and the splits chosen so far.
NodeTable = tuple[HostArray, HostArray, HostArray, HostArray]


class Grower:
    def __init__(self, bins: BinMatrix, layout: BinLayout, n_lanes: int, max_splits: int) -> None:
        self._bins, self._layout, self._n_lanes = bins, layout, n_lanes
        n_rows, n_nodes = bins.n_rows, 2 * max_splits + 1
        step, self._n_workers = histograms.plan(n_rows, layout, 1)
        self._rows_per_worker = histograms.rows_per_worker(layout, 1)
        starts = np.arange(0, n_rows, step)
        self._n_shards = len(starts)
        spans = np.empty((n_nodes, len(starts), 2), np.int64)
        spans[0] = np.column_stack([starts, np.minimum(starts + step, n_rows)])
        order, scratch, self._leaves = np.empty((3, n_rows), np.int32)
        self._rows = (bins.transposed(), order, frozen(order.view()), scratch, spans)
        self._chosen = np.zeros(max_splits, SPLIT)
        self._nodes = (np.zeros(n_nodes, SPLIT), np.empty(n_nodes), np.empty(n_nodes, np.int64))
        self._cells = self._new_slots(1)
        self._private = self._new_slots(self._n_workers)

    def grow(self, gradients: Quantised, limits: Limits) -> tuple[HostArray, HostArray]:
        values, layout, chosen = gradients.values, self._layout, self._chosen
        table = histograms.table_of(self._bins, values, layout, self._n_lanes)
        root = histograms.build(self._bins, values, [None], layout, 1)[0].ravel()
        self._cells[0, : len(root)] = root
        search = (self._n_lanes, layout.offsets, tuple(limits), gain_factors(gradients.scale))
        n_splits, is_pending = 0, True
        while is_pending and n_splits < len(chosen):
            pause = min(n_splits + SPLITS_PER_CALL, len(chosen))
            self._reserve_slots(pause + 1)
            state = (table, self._rows, (*self._nodes, chosen), self._cells, search)
            n_splits, is_pending = _grow(*state, n_splits, pause, 2 * self._rows_per_worker)
            if is_pending:
                self._route_with_threads(table, limits.missing_bin, n_splits)
        splits = chosen[:n_splits].copy()
        cpu.run_tasks(
            lambda shard, _: _mark_leaves(self._rows, splits, shard, self._leaves),
            self._n_shards,
            self._n_workers,
        )
        return splits, self._leaves

    def _route_with_threads(self, table: Table, missing_bin: int, n_splits: int) -> None:
        cells, chosen = self._cells[n_splits], self._chosen
        cells.fill(0)
        own = {0: cells}

        def route(shard: int, worker: int) -> None:
            if worker not in own:
                own[worker] = self._private[worker]
                own[worker].fill(0)
            _route(table, self._rows, chosen, n_splits, missing_bin, shard, own[worker])

        shares = _work(chosen, n_splits) // self._rows_per_worker
        cpu.run_tasks(route, self._n_shards, min(cpu.workers_for(shares), self._n_workers))
        for worker in own.keys() - {0}:
            cells += own[worker]

    def _new_slots(self, n_slots: int) -> HostArray:
        size = histograms.cells_needed(self._layout, 1) * self._n_lanes
        return histograms.aligned_zeros(n_slots * size).reshape(n_slots, size)

    def _reserve_slots(self, n_slots: int) -> None:
        """Histograms take memory only for the leaves that some tree has come near to having."""
        held = self._cells
        if n_slots > len(held):
            self._cells = self._new_slots(min(max(n_slots, 2 * len(held)), len(self._chosen) + 1))
            self._cells[: len(held)] = held


@kernel
def _grow(
    table: Table,
    rows: Rows,
    nodes: NodeTable,
    cells: HostArray,
    search: tuple[Any, ...],
    n_splits: int,
    pause: int,
    shared_work: int,
) -> tuple[int, bool]:
    """Carry on from `n_splits` splits, the last of which has its smaller child in that slot.

    Returns how many there are then, and whether the last is pending: chosen, but left to the caller
    to route, because it is number `pause` or has at least `shared_work`.
    """
    best, priorities, slots, chosen = nodes
    n_lanes, offsets, limits, (first_factor, second_factor) = search
    while True:
        if n_splits == 0:
            slots[0] = 0
        else:
            smaller, larger = _children(chosen, n_splits)
            slots[smaller], slots[larger] = n_splits, slots[chosen[n_splits - 1]["node"]]
            rest, part = cells[slots[larger]], cells[n_splits]
            for word in range(len(rest)):
                rest[word] -= part[word]
        for node in range(max(2 * n_splits - 1, 0), 2 * n_splits + 1):
            search_node(cells[slots[node]], n_lanes, offsets, limits, best, node)
            gain = best[node]["gain"]
            priorities[node] = gain * first_factor * second_factor if gain else _NO_SPLIT

        top, top_priority = 0, _NO_SPLIT
        for node in range(2 * n_splits + 1):
            if priorities[node] > top_priority:
                top, top_priority = node, priorities[node]
        if top_priority == _NO_SPLIT:
            return n_splits, False
        chosen[n_splits], priorities[top] = best[top], _NO_SPLIT
        n_splits += 1
        if n_splits == pause or _work(chosen, n_splits) >= shared_work:
            return n_splits, True
        cells[n_splits].fill(0)
        for shard in range(rows[-1].shape[1]):
            _route(table, rows, chosen, n_splits, limits[0], shard, cells[n_splits])


@kernel
def _children(chosen: HostArray, n_splits: int) -> tuple[int, int]:
    """The smaller and the larger child of the last split."""
    split, right = chosen[n_splits - 1], 2 * n_splits
    return (right, right - 1) if 2 * split["left"][2] > split["total"][2] else (right - 1, right)


@kernel
def _work(chosen: HostArray, n_splits: int) -> int:
    """What routing the last split costs, in rows added to a histogram."""
    n_left, n_rows = chosen[n_splits - 1]["left"][2], chosen[n_splits - 1]["total"][2]
    return int(min(n_left, n_rows - n_left) + n_rows // PARTITIONED_PER_ADDED)


@kernel
def _route(
    table: Table,
    rows: Rows,
    chosen: HostArray,
    n_splits: int,
    missing_bin: int,
    shard: int,
    cells: HostArray,
) -> None:
    """Partition one shard's rows of the last split, and add the smaller child's to `cells`."""
    columns, order, listed, scratch, spans = rows
    split = chosen[n_splits - 1]
    start, stop = spans[split["node"], shard, 0], spans[split["node"], shard, 1]
    strays = (missing_bin > split["bin"]) == (split["missing_left"] != 0)
    source = listed[:0] if n_splits == 1 else listed  # the root's rows need no list
    chunk, exception = scratch[start:stop], missing_bin if strays else NO_BIN
    n_left = split_chunk(columns[split["feature"]], source, start, split["bin"], exception, chunk)
    middle, right = start + n_left, 2 * n_splits
    join_chunk(chunk, n_left, order[start:], order[middle:])
    spans[right - 1, shard, 0], spans[right - 1, shard, 1] = start, middle
    spans[right, shard, 0], spans[right, shard, 1] = middle, stop
    if n_splits < len(chosen):  # the last children are never searched
        smaller, _ = _children(chosen, n_splits)
        add_rows(table, None, listed, spans[smaller, shard], cells)


@kernel
def _mark_leaves(rows: Rows, splits: HostArray, shard: int, leaves: HostArray) -> None:
    order, spans = rows[1], rows[-1]
    is_leaf = np.ones(2 * len(splits) + 1, np.bool_)
    for split in splits:
        is_leaf[split["node"]] = False
    for node in range(len(is_leaf)):
        if is_leaf[node]:
            for position in range(spans[node, shard, 0], spans[node, shard, 1]):
                leaves[np.uint32(order[np.uint64(position)] if node else position)] = node
