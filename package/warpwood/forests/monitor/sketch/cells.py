"""The cells of a tile of rows, and how values become keys that sort as they do."""

from typing import NamedTuple, Protocol

import numpy as np

from warpwood.arrays import Array, HostArray

BITS = 32
SMALLEST = np.finfo(np.float32).tiny  # below it a value counts as 0, as it does on a GPU
_SIGN = np.uint32(1 << (BITS - 1))


class Cells(NamedTuple):
    #: int64: a cell's column in the upper half, and the key of its least value in the lower.
    keys: HostArray
    counts: HostArray
    #: uint32, per column: how many of a key's last bits tell nothing about its cell.
    dropped: HostArray


class Counter(Protocol):
    def cells_of(
        self, rows: Array, places: HostArray, missing: float, dropped: HostArray, limits: HostArray
    ) -> Cells:
        """The cells of the columns at `places`, in any order, leaving out NaN and `missing`.

        More bits than `dropped` may go, but only where a column has more cells than its limit.
        """


def keys_of(values: HostArray) -> HostArray:
    bits = np.where(np.abs(values) < SMALLEST, np.float32(0), values).view(np.uint32)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def values_of(keys: HostArray) -> HostArray:
    lower = keys.astype(np.uint32)
    return np.where(lower & _SIGN, lower ^ _SIGN, ~lower).view(np.float32)
