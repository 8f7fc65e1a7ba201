"""Launch the kernel of binning.cu."""

from functools import partial

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.histograms.binning import Bins
from warpwood.runtime import staging
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("binning.cu", Value=(np.float32, np.float64), Bin=(np.uint8, np.uint16))

BLOCK = 256
_TILE = 32


def transform(bins: Bins, X: Array, binned: Array) -> None:
    if arrays.on_device(X):
        _launch(bins, X, binned)
    elif len(X):
        staging.stream_rows(X, partial(_launch, bins), binned)


def _launch(bins: Bins, X: Array, binned: Array) -> None:
    n_rows, n_features = X.shape
    trees = bins.device_cache.get("trees", lambda: arrays.to_device(bins._search_trees))
    by_column = not X.flags.c_contiguous and X.flags.f_contiguous
    source = (X.T if by_column else arrays.contiguous(X), by_column, n_rows, n_features)
    grid = blocks_for(-(-n_rows // _TILE) * -(-n_features // _TILE), 1)
    arguments = (*source, trees, trees.shape[1], bins.missing_bin, binned)
    KERNELS.launch("find_bins", grid, BLOCK, *arguments)
