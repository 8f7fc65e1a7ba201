"""The split search in Numba: one scan of each feature's bins."""

from collections.abc import Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.splits.records import NOISE, SPLIT, Limits
from warpwood.histograms.layout import BinLayout
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel

BINS_PER_WORKER = 1 << 16

_SCREEN = 1 - 2.0**-40  # far wider than the rounding of a few products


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
def _square(gradient: int) -> float:
    return float(gradient) * float(gradient)


@kernel
def search_node(
    cells: HostArray,
    n_lanes: int,
    offsets: HostArray,
    limits: tuple[float, ...],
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

    for feature in range(len(offsets) - 1):
        start, n_bins = offsets[feature], offsets[feature + 1] - offsets[feature]
        g = h = n = g_missing = h_missing = n_missing = 0
        for bin in range(n_bins):
            g_own, h_own, n_own = read(start + bin)
            g, h, n = g + g_own, h + h_own, n + n_own
        if n - min_rows < min_rows:
            continue
        if missing_bin < n_bins:
            g_missing, h_missing, n_missing = read(start + missing_bin)
        parent = _square(g) / (h + l2)

        for side in range(1 if n_missing == 0 else 2):
            g_left, h_left, n_left = side * g_missing, side * h_missing, side * n_missing
            screen = (best["gain"] + parent) * _SCREEN
            for bin in range(n_bins):
                if bin == missing_bin:
                    continue
                g_own, h_own, n_own = read(start + bin)
                g_left, h_left, n_left = g_left + g_own, h_left + h_own, n_left + n_own
                left, right = _square(g_left), _square(g - g_left)
                left_divisor, right_divisor = h_left + l2, (h - h_left) + l2
                # Nearly every bin falls short of the best so far, which needs no division to see.
                scaled = left * right_divisor + right * left_divisor
                if scaled < screen * left_divisor * right_divisor < np.inf:
                    continue
                if n_own == 0 or min(n_left, n - n_left) < min_rows:
                    continue
                gain = left / left_divisor + right / right_divisor - parent
                wins_tie = gain == best["gain"] and feature == best["feature"] and bin < best["bin"]
                if (
                    (gain > best["gain"] or wins_tie)
                    and gain > parent * NOISE
                    and min(h_left, h - h_left) >= min_hessian
                ):
                    screen = (gain + parent) * _SCREEN
                    best["gain"], best["feature"], best["bin"] = gain, feature, bin
                    best["missing_left"], best["n_missing"] = side, n_missing
                    best["left"][0], best["left"][1], best["left"][2] = g_left, h_left, n_left
                    best["total"][0], best["total"][1], best["total"][2] = g, h, n
