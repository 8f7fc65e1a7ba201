"""Launch the kernel of binning.cu."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.histograms.binning import Bins
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("binning.cu", Value=(np.float32, np.float64), Bin=(np.uint8, np.uint16))

BLOCK = 256
UPLOAD_VALUES = 1 << 24  # host rows go up in pieces, so they need not fit on the card
_TILE = 32


def transform(bins: Bins, X: Array, binned: Array) -> None:
    if arrays.on_device(X):
        _launch(bins, X, binned)
        return
    step = UPLOAD_VALUES // bins.n_features + 1
    for start in range(0, len(X), step):
        rows = arrays.to_device(X[start : start + step])
        found = arrays.namespace(rows).empty(rows.shape, binned.dtype)
        _launch(bins, rows, found)
        binned[start : start + step] = arrays.to_host(found)


def _launch(bins: Bins, X: Array, binned: Array) -> None:
    n_rows, n_features = X.shape
    trees = bins.device_cache.get("trees", lambda: arrays.to_device(bins._search_trees))
    by_column = not X.flags.c_contiguous and X.flags.f_contiguous
    source = (X.T if by_column else arrays.contiguous(X), by_column, n_rows, n_features)
    grid = blocks_for(-(-n_rows // _TILE) * -(-n_features // _TILE), 1)
    arguments = (*source, trees, trees.shape[1], bins.missing_bin, binned)
    KERNELS.launch("find_bins", grid, BLOCK, *arguments)
