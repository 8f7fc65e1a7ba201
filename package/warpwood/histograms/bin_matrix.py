"""A builder's own, checked copy of the binned rows."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.histograms.layout import BinLayout, padded_width
from warpwood.runtime import cpu, cuda

COPY_BYTES = 1 << 17  # a matrix is transposed in pieces that stay in cache
STRAIGHT_COPY_BYTES = 1 << 20
_CACHE_LINE = 64


class BinMatrix:
    """Row-major bins of the narrowest dtype, each row padded with zeros to whole quads."""

    def __init__(self, binned: Array, layout: BinLayout, *, device: bool) -> None:
        self.n_rows, n_features = binned.shape
        shape = (self.n_rows, padded_width(n_features))
        dtype = np.uint8 if layout.most_bins <= 256 else np.uint16
        if device:
            binned = arrays.to_device(binned)
            _check_bins(binned, layout)
            self.by_row = cuda.cupy().zeros(shape, dtype)
            self.by_row[:, :n_features] = binned
            cuda.synchronize()  # the next reader may be on another stream
        else:
            binned = arrays.to_host(binned)
            _check_bins(binned, layout)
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
