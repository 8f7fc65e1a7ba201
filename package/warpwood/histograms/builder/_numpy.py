"""Histograms in NumPy: for each feature, an integer scatter-add of each lane."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms.layout import BinLayout, BinMatrix
from warpwood.histograms.row_lists import RowLists

CHUNK_ROWS = 1 << 14  # every feature reads the chunk again, so it should stay in cache


def build(
    matrix: BinMatrix, values: HostArray, row_sets: RowLists, layout: BinLayout, n_folds: int
) -> list[HostArray]:
    return [_add_up(matrix, values, rows, layout, n_folds) for rows in row_sets]


def _add_up(
    matrix: BinMatrix, values: HostArray, rows: HostArray | None, layout: BinLayout, n_folds: int
) -> HostArray:
    bins = matrix.by_row
    n_rows, n_values = len(bins if rows is None else rows), values.shape[1]
    lanes = np.zeros((2 * n_values, layout.total_bins * n_folds), np.int64)
    for start in range(0, n_rows, CHUNK_ROWS):
        stop = min(start + CHUNK_ROWS, n_rows)
        chunk = np.arange(start, stop) if rows is None else rows[start:stop]
        chunk_bins, folds = bins.take(chunk, axis=0), chunk % n_folds
        addends = np.ascontiguousarray(values.take(chunk, axis=0).T)
        for feature in np.flatnonzero(layout.selected):
            cells = chunk_bins[:, feature].astype(np.intp)
            if n_folds > 1:
                cells = cells * n_folds + folds
            own = lanes[:, layout.offsets[feature] * n_folds :]
            for lane in range(n_values):
                np.add.at(own[lane], cells, addends[lane])
            counts = np.bincount(cells)
            own[n_values, : len(counts)] += counts
    return np.ascontiguousarray(lanes.T).reshape(layout.total_bins, n_folds, -1)
