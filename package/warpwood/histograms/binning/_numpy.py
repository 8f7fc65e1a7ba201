"""Map values to bins in NumPy."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms.binning import Bins

CHUNK_ROWS = 1 << 14  # every feature reads the chunk again, so it should stay in cache


def transform(bins: Bins, X: HostArray, binned: HostArray) -> None:
    for start in range(0, len(X), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        for feature, thresholds in enumerate(bins.thresholds):
            column = X[chunk, feature].astype(np.float64)
            found = np.searchsorted(thresholds, column)
            binned[chunk, feature] = np.where(np.isnan(column), bins.missing_bin, found)
