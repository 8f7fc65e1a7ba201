"""Where each feature's bins lie: in a histogram's cells, and in a builder's copy of the rows.

Cells are int64, shaped (total bins, folds, lanes), with one feature's bins after another's. The
lanes are (gradient, count), or with hessians (gradient, hessian, count, 0): a vector's width.
"""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.runtime import cpu, cuda

QUAD = 4  # kernels load a row's bins four features at a time
MAX_BINS = 1 << 16
MAX_CELLS = 1 << 28  # features x bins x folds; every lane then has a 32-bit index
COPY_BYTES = 1 << 17  # a matrix is transposed in pieces that stay in cache
STRAIGHT_COPY_BYTES = 1 << 20
_CACHE_LINE = 64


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
        starts = self.total_bins + np.arange(_padded_width(self.n_features)) % QUAD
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


class BinMatrix:
    """A checked copy of bins in the narrowest dtype, each row padded with zeros to whole quads."""

    def __init__(self, binned: Array, layout: BinLayout, *, device: bool) -> None:
        self.n_rows, n_features = binned.shape
        shape = (self.n_rows, _padded_width(n_features))
        dtype = np.uint8 if layout.most_bins <= 256 else np.uint16
        binned = arrays.placed(binned, device=device)
        _check_bins(binned, layout)
        if device:
            self.by_row = cuda.cupy().zeros(shape, dtype)
            self.by_row[:, :n_features] = binned
            cuda.synchronize()  # the next reader may be on another stream
        else:
            self.by_row = _aligned_zeros(shape, dtype)
            _copy_rows(binned, self.by_row[:, :n_features])
        self.root_counts: HostArray | None = None  # rows per bin, once an engine has counted them

    def columns(self, features: Iterable[int]) -> HostArray:
        """Host bins with a row for each feature, from which a partition reads far fewer lines.

        Only `features` are sure to be filled in, so that the pages of unused ones take no memory.
        """
        columns, copied = self._columns
        for feature in set(features) - copied:
            columns[feature] = self.by_row[:, feature]
            copied.add(feature)
        return columns

    @cached_property
    def _columns(self) -> tuple[HostArray, set[int]]:
        return np.empty(self.by_row.shape[::-1], self.by_row.dtype), set()

    def transposed(self) -> HostArray:
        """A copy of host bins with a row for each feature."""
        columns = np.empty(self.by_row.shape[::-1], self.by_row.dtype)
        _copy_rows(self.by_row, columns.T)
        return columns


def _padded_width(n_features: int) -> int:
    return -(-n_features // QUAD) * QUAD


def _check_bins(binned: Array, layout: BinLayout) -> None:
    if binned.size == 0:
        return
    if binned.dtype.kind == "i" and int(binned.min()) < 0:
        host = arrays.to_host(binned)
        arrays.refuse_first(host, host < 0, "binned", "a bin cannot be negative")
    fewest = int(layout.n_bins.min())
    if np.iinfo(binned.dtype).max < fewest or int(binned.max()) < fewest:
        return
    overflowing = arrays.to_host(binned.max(axis=0)) >= layout.n_bins
    if overflowing.any():
        feature = int(overflowing.argmax())
        host, stop = arrays.to_host(binned), layout.n_bins[feature]
        wrong = np.zeros(host.shape, np.bool_)
        wrong[:, feature] = host[:, feature] >= stop
        arrays.refuse_first(host, wrong, "binned", f"n_bins allows only 0..{stop - 1} there")


def _aligned_zeros(shape: tuple[int, int], dtype: DTypeLike) -> HostArray:
    """Starts on a cache line, so that rows of 16, 32 or 64 bytes never straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE
    return buffer[start : start + size].view(dtype).reshape(shape)


def _copy_rows(source: HostArray, target: HostArray) -> None:
    def copy(start: int, stop: int, worker: int) -> None:
        target[start:stop] = source[start:stop]

    piece = STRAIGHT_COPY_BYTES if source.strides[1] == target.strides[1] else COPY_BYTES
    step = max(piece // (source.shape[1] * source.itemsize), _CACHE_LINE)
    cpu.run_ranges(copy, len(source), step, cpu.workers_for(-(-source.nbytes // piece)))
