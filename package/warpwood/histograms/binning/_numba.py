"""Map values to bins in Numba: a block of values descends a search tree together, unbranching."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.binning import Bins
from warpwood.runtime import cpu
from warpwood.runtime.jit import kernel

VALUES_PER_WORKER = 1 << 15
VALUES_PER_TASK = 1 << 21
_BLOCK_ROWS = 128  # a block of row-major input stays in cache while each feature is taken from it
_TOGETHER = 4


def transform(bins: Bins, X: HostArray, binned: HostArray) -> None:
    trees = bins._search_trees
    depth = trees.shape[1].bit_length() - 1
    step, n_workers = workers.plan(len(X), VALUES_PER_WORKER // bins.n_features + 1)
    cpu.run_ranges(
        lambda start, stop, _: _transform(X, start, stop, trees, depth, bins.missing_bin, binned),
        len(X),
        min(step, VALUES_PER_TASK // bins.n_features + 1),
        n_workers,
    )


@kernel
def _transform(
    X: HostArray,
    start: int,
    stop: int,
    trees: HostArray,
    depth: int,
    missing_bin: int,
    binned: HostArray,
) -> None:
    values = np.zeros(_BLOCK_ROWS, np.float64)
    leaves = np.empty(_BLOCK_ROWS, np.int64)
    for first in range(start, stop, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, stop - first)
        for feature in range(X.shape[1]):
            tree = trees[feature]
            for i in range(size):
                values[i] = X[np.uint64(first + i), feature]
            for group in range(-(-size // _TOGETHER)):
                i = group * _TOGETHER
                a = b = c = d = 1  # independent searches hide each other's latency
                for _ in range(depth):
                    a = 2 * a + (tree[np.uint64(a)] < values[i])
                    b = 2 * b + (tree[np.uint64(b)] < values[i + 1])
                    c = 2 * c + (tree[np.uint64(c)] < values[i + 2])
                    d = 2 * d + (tree[np.uint64(d)] < values[i + 3])
                leaves[i], leaves[i + 1], leaves[i + 2], leaves[i + 3] = a, b, c, d
            for i in range(size):
                found = missing_bin if np.isnan(values[i]) else leaves[i] - len(tree)
                binned[np.uint64(first + i), feature] = found
