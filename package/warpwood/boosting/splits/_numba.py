"""The split search in Numba: one scan of each feature's bins."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.splits import NOISE, RECORD_SIZE
from warpwood.histograms.layout import BinLayout
from warpwood.runtime.jit import inlined, kernel


def search(
    cells: HostArray, layout: BinLayout, missing_bin: int, min_rows: int, min_hessian: float
) -> HostArray:
    records = np.zeros((layout.n_features, RECORD_SIZE), np.int64)
    _search(cells, layout.offsets, missing_bin, min_rows, min_hessian, records)
    return records


@inlined
def _score(gradient: int, hessian: int) -> float:
    return float(gradient) * float(gradient) / float(hessian)


@kernel
def _search(
    cells: HostArray,
    offsets: HostArray,
    missing_bin: int,
    min_rows: int,
    min_hessian: float,
    records: HostArray,
) -> None:
    count = np.uint64(cells.shape[1] // 2)  # without hessians this is lane 1, and stands for them
    for feature in range(len(records)):
        own = cells[offsets[feature] : offsets[feature + 1]]
        g = h = n = g_missing = h_missing = n_missing = 0
        for bin in range(len(own)):
            g, h, n = g + own[bin, 0], h + own[bin, 1], n + own[bin, count]
        if missing_bin < len(own):
            g_missing, h_missing = own[missing_bin, 0], own[missing_bin, 1]
            n_missing = own[missing_bin, count]

        parent = _score(g, h)
        best = parent * NOISE
        g_below = h_below = n_below = 0
        for bin in range(len(own)):
            if bin == missing_bin:
                continue
            g_below += own[bin, 0]
            h_below += own[bin, 1]
            n_below += own[bin, count]
            for side in range(1 if n_missing == 0 else 2):
                g_left, h_left = g_below + side * g_missing, h_below + side * h_missing
                n_left = n_below + side * n_missing
                gain = _score(g_left, h_left) + _score(g - g_left, h - h_left) - parent
                if (
                    gain > best
                    and own[bin, count] != 0
                    and min(n_left, n - n_left) >= min_rows
                    and min(h_left, h - h_left) >= min_hessian
                ):
                    best = gain
                    bits = np.float64(gain).view(np.int64)
                    record = (bits, bin, side, g_left, h_left, n_left, g, h, n, n_missing)
                    for field in range(RECORD_SIZE):
                        records[feature, field] = record[field]
