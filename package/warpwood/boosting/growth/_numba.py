"""Leaf-wise growth in Numba. The loop leaves compiled code only to share a split among threads.

A search takes the running sums of a feature's bins, and then all its gains as vectors.

The rows are cut into shards, and each shard keeps its own rows grouped by leaf. One task therefore
partitions a shard and adds up its part of the smaller child, and waits for no other.
"""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray, frozen
from warpwood.boosting.growth import NOISE, SPLIT, Limits, gain_factors
from warpwood.histograms.builder import _numba as histograms
from warpwood.histograms.builder._numba import Table, add_rows
from warpwood.histograms.fixed_point import Quantised
from warpwood.histograms.layout import BinLayout, BinMatrix
from warpwood.histograms.partition import NO_BIN
from warpwood.histograms.partition._numba import join_chunk, split_chunk
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel

BINS_PER_WORKER = 1 << 16
SPLITS_PER_CALL = 64  # Ctrl-C is heard between calls
PARTITIONED_PER_ADDED = 8  # partitioning this many rows takes about as long as adding up one

_NO_SPLIT = -1.0

# The lanes of a cell, each feature's first cell, and the `Limits` as a plain tuple.
SearchTerms = tuple[int, HostArray, tuple[Any, ...]]
# The bins by feature; the rows, and a read-only view of them; scratch; and where each node's rows
# start and stop in each shard.
Rows = tuple[HostArray, HostArray, HostArray, HostArray, HostArray]
# Each node's best split, its priority and the slot of its histogram; and the splits chosen so far.
NodeTable = tuple[HostArray, HostArray, HostArray, HostArray]
# All that a tree grows from. Its last members are the histograms, the terms and the gain factors.
State = tuple[Table, Rows, NodeTable, HostArray, SearchTerms, tuple[float, float]]


def search(nodes: list[HostArray], layout: BinLayout, limits: Limits) -> HostArray:
    found, terms = np.zeros(len(nodes), SPLIT), (nodes[0].shape[2], layout.offsets, tuple(limits))
    cpu.run_tasks(
        lambda node, _: _search_node(nodes[node].ravel(), terms, found, node),
        len(nodes),
        cpu.workers_for(len(nodes) * layout.total_bins // BINS_PER_WORKER),
    )
    return found


@inlined
def _score(gradient: int, hessian: int, l2: float) -> float:
    return float(gradient) * float(gradient) / (hessian + l2)


@kernel
def _search_node(cells: HostArray, terms: SearchTerms, found: HostArray, node: int) -> None:
    """Write the best split of the flat `cells` to `found[node]`."""
    n_lanes, offsets, (missing_bin, min_rows, min_hessian, l2) = terms
    best = found[node]
    best["gain"], best["node"] = 0.0, node

    def read(cell: int) -> tuple[int, int, int]:
        """Without hessians there are two lanes, and the count stands in for them."""
        first = cell * n_lanes
        count = cells[np.uint64(first + (n_lanes >> 1))]
        return cells[np.uint64(first)], cells[np.uint64(first + 1)], count

    most_bins = 0
    for feature in range(len(offsets) - 1):
        most_bins = max(most_bins, offsets[feature + 1] - offsets[feature])
    room = np.empty((4, most_bins + 1), np.int64)
    g_below, h_below, n_below, gain_bits = room[0], room[1], room[2], room[3]
    n_below[0] = 0

    def left_of(bin: int, missing: tuple[int, int, int]) -> tuple[int, int, int]:
        g, h, n = missing
        return g_below[bin + 1] + g, h_below[bin + 1] + h, n_below[bin + 1] + n

    for feature in range(len(offsets) - 1):
        start, n_bins = offsets[feature], offsets[feature + 1] - offsets[feature]
        g = h = n = g_missing = h_missing = n_missing = 0
        for bin in range(n_bins):
            g_own, h_own, n_own = read(start + bin)
            g, h, n = g + g_own, h + h_own, n + n_own
            g_below[bin + 1], h_below[bin + 1], n_below[bin + 1] = g, h, n
        if n - min_rows < min_rows:
            continue
        if missing_bin < n_bins:
            g_missing, h_missing, n_missing = read(start + missing_bin)
            for bin in range(missing_bin, n_bins):
                g_below[bin + 1] -= g_missing
                h_below[bin + 1] -= h_missing
                n_below[bin + 1] -= n_missing
        parent = _score(g, h, l2)

        for side in range(1 if n_missing == 0 else 2):
            missing = side * g_missing, side * h_missing, side * n_missing
            # Positive floats order as their bits do, and only a maximum of integers is vectorised.
            top_bits = 0
            for bin in range(n_bins):
                g_left, h_left, n_left = left_of(bin, missing)
                gain = _score(g_left, h_left, l2) + _score(g - g_left, h - h_left, l2) - parent
                allowed = (n_below[bin + 1] != n_below[bin]) & (gain > parent * NOISE)
                allowed &= min(n_left, n - n_left) >= min_rows
                allowed &= min(h_left, h - h_left) >= min_hessian
                gain_bits[bin] = np.float64(gain).view(np.int64) if allowed else 0
                top_bits = max(top_bits, gain_bits[bin])
            top = np.int64(top_bits).view(np.float64)
            if top == 0 or top < best["gain"]:
                continue
            cut = 0
            while gain_bits[cut] != top_bits:
                cut += 1
            if top > best["gain"] or (feature == best["feature"] and cut < best["bin"]):
                best["gain"], best["feature"], best["bin"] = top, feature, cut
                best["missing_left"], best["n_missing"] = side, n_missing
                best["left"][0], best["left"][1], best["left"][2] = left_of(cut, missing)
                best["total"][0], best["total"][1], best["total"][2] = g, h, n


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
        terms = self._n_lanes, layout.offsets, tuple(limits)
        factors = gain_factors(gradients.scale)
        n_splits, is_pending = 0, True
        while is_pending and n_splits < len(chosen):
            pause = min(n_splits + SPLITS_PER_CALL, len(chosen))
            self._reserve_slots(pause + 1)
            state = (table, self._rows, (*self._nodes, chosen), self._cells, terms, factors)
            n_splits, is_pending = _grow(state, n_splits, pause, 2 * self._rows_per_worker)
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
def _grow(state: State, n_splits: int, pause: int, shared_work: int) -> tuple[int, bool]:
    """Carry on from `n_splits` splits, the last of which has its smaller child in that slot.

    Returns how many there are then, and whether the last is pending: chosen, but left to the caller
    to route, because it is number `pause` or has at least `shared_work`.
    """
    table, rows, nodes, cells, terms, (first_factor, second_factor) = state
    best, priorities, slots, chosen = nodes
    missing_bin = terms[2][0]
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
            _search_node(cells[slots[node]], terms, best, node)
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
            _route(table, rows, chosen, n_splits, missing_bin, shard, cells[n_splits])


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
