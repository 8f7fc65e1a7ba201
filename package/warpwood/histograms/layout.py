"""Where each feature's bins lie in a histogram's cells.

Cells are int64, shaped (total bins, folds, lanes), with one feature's bins after another's. The
lanes are (gradient, count), or with hessians (gradient, hessian, count, 0): a vector's width.
"""

from functools import cached_property

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.runtime import cuda

QUAD = 4  # kernels load a row's bins four features at a time
MAX_BINS = 1 << 16
MAX_CELLS = 1 << 28  # features x bins x folds; every lane then has a 32-bit index


class BinLayout:
    """The number of bins of each feature, and the features that are filled in."""

    def __init__(self, n_bins: HostArray, selected: HostArray | None = None) -> None:
        self.n_bins = n_bins
        self.selected = np.ones(len(n_bins), np.bool_) if selected is None else selected
        self.offsets = np.concatenate([[0], np.cumsum(n_bins)])
        self.bin_counts: list[int] = n_bins.tolist()  # far quicker to index and to compare
        self.n_features = len(n_bins)
        self.total_bins = int(self.offsets[-1])
        self.most_bins = int(n_bins.max())
        self.device_cache = cuda.DeviceCache()
        self._last_selection: BinLayout | None = None

    @classmethod
    def read(cls, n_bins: object, n_features: int) -> "BinLayout":
        """From one bin count for all features, or one for each."""
        if not hasattr(n_bins, "__len__"):
            counts = np.full(n_features, scalars.integer(n_bins, "n_bins", low=1, high=MAX_BINS))
        else:
            counts = arrays.to_host(arrays.integer_array(n_bins, "n_bins"))
            arrays.check_length(counts, "n_bins", n_features, "feature")
            if (wrong := (counts < 1) | (counts > MAX_BINS)).any():
                arrays.refuse_first(counts, wrong, "n_bins", f"it must lie in 1..{MAX_BINS}")
        layout = cls(counts.astype(np.int64))
        layout.check_size(1)
        return layout

    def check_size(self, n_folds: int) -> None:
        if self.n_features * self.most_bins * n_folds > MAX_CELLS:
            raise InputError(
                f"a histogram can have {MAX_CELLS:,} cells, but {self.n_features:,} features, "
                f"n_bins={self.most_bins:,} and n_folds={n_folds:,} need more"
            )

    def select(self, features: object) -> "BinLayout":
        """The same bins with only `features` filled in."""
        chosen = arrays.to_host(arrays.integer_array(features, "features"))
        arrays.check_range(chosen, "features", self.n_features)
        selected = np.zeros(self.n_features, np.bool_)
        selected[chosen] = True
        layout = self._last_selection  # a tree's nodes often share one, with its device buffers
        if layout is None or not np.array_equal(layout.selected, selected):
            layout = self._last_selection = BinLayout(self.n_bins, selected)
        return layout

    @cached_property
    def quads(self) -> HostArray:
        """The groups of four features that hold a selected one."""
        return np.unique(np.flatnonzero(self.selected) // QUAD).astype(np.uint32)

    @cached_property
    def quad_starts(self) -> HostArray:
        """(len(quads), 4): each feature's first bin, or `total_bins` and up if it is left out."""
        starts = self.total_bins + np.arange(padded_width(self.n_features)) % QUAD
        starts[np.flatnonzero(self.selected)] = self.offsets[:-1][self.selected]
        return starts.reshape(-1, QUAD)[self.quads].astype(np.uint32)

    def padded(self, values: Array) -> Array:
        """(total_bins, k) values as (n_features, most_bins, k), with zeros for absent bins."""
        size = self.n_features * self.most_bins
        if self.total_bins < size:
            present = np.flatnonzero(np.arange(self.most_bins) < self.n_bins[:, None])
            spread = arrays.namespace(values).zeros((size, values.shape[1]), values.dtype)
            spread[arrays.placed(present, device=arrays.on_device(values))] = values
            values = spread
        return values.reshape(self.n_features, self.most_bins, -1)

    def __reduce__(self) -> tuple[type["BinLayout"], tuple[HostArray, HostArray]]:
        return BinLayout, (self.n_bins, self.selected)


Layout = BinLayout  # the name in pickles from version 0.1.0


def padded_width(n_features: int) -> int:
    return -(-n_features // QUAD) * QUAD
