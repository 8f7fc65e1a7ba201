"""The split search in Numba: running sums of a feature's bins, then all its gains as vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.splits.records import NOISE, SPLIT, Limits
from warpwood.histograms.layout import BinLayout
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel

BINS_PER_WORKER = 1 << 16


def search(nodes: Sequence[HostArray], layout: BinLayout, limits: Limits) -> HostArray:
    found, n_lanes, plain = np.zeros(len(nodes), SPLIT), nodes[0].shape[2], tuple(limits)
    cpu.run_tasks(
        lambda node, _: search_node(
            nodes[node].ravel(), n_lanes, layout.offsets, plain, found, node
        ),
        len(nodes),
        cpu.workers_for(len(nodes) * layout.total_bins // BINS_PER_WORKER),
    )
    return found


@inlined
def _score(gradient: int, hessian: int, l2: float) -> float:
    return float(gradient) * float(gradient) / (hessian + l2)


@kernel
def search_node(
    cells: HostArray,
    n_lanes: int,
    offsets: HostArray,
    limits: tuple[Any, ...],
    found: HostArray,
    node: int,
) -> None:
    """Write the best split of the flat `cells` to `found[node]`."""
    missing_bin, min_rows, min_hessian, l2 = limits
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
