"""Scatter-add in Numba, with private slots per thread where there are far more values."""

import numpy as np
from numpy import float64, int64, uint64

from warpwood.arrays import HostArray, frozen
from warpwood.histograms import workers
from warpwood.histograms.fixed_point import N_EXPONENTS
from warpwood.histograms.fixed_point._numba import exponent_field
from warpwood.histograms.scatter_add._numpy import joined, slot_steps
from warpwood.runtime.jit import kernel, prefetch

ROWS_PER_WORKER = 1 << 16
ROWS_PER_MERGED_SLOT = 2

_CACHED_SLOTS = 1 << 14  # more than these are prefetched
_PREFETCH_ROWS = 32
_WRONG = N_EXPONENTS - 1  # the exponent field of NaN and infinity
# Adding this rounds a number below 2^51 to a whole one, which is then the sum's low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(float64(_ROUNDER).view(int64))


@np.errstate(under="ignore")
def scatter_add(index: HostArray, values: HostArray, size: int, radix: float) -> HostArray | None:
    # Unsigned, a negative index is too large. Being read-only is part of an array's type.
    slots, values = frozen(index.view(f"u{index.itemsize}")), frozen(values.view())
    rows_per_worker = ROWS_PER_WORKER + ROWS_PER_MERGED_SLOT * size
    exponents = workers.accumulate(
        lambda start, stop, out: _raise_exponents(slots[start:stop], values[start:stop], out),
        lambda: np.zeros(size + 1, np.int16),
        len(slots),
        rows_per_worker,
        merge=np.maximum,
    )
    if exponents.max() == _WRONG:
        return None
    steps = slot_steps(exponents[:size], radix)
    inverses = (2 / radix) / steps  # one over a tiny step itself would overflow
    parts = workers.accumulate(
        lambda start, stop, out: _add(slots[start:stop], values[start:stop], inverses, radix, out),
        lambda: np.zeros(2 * size, np.int64),
        len(slots),
        rows_per_worker,
    )
    return joined(parts[0::2], parts[1::2], steps, radix)


@kernel
def _raise_exponents(slots: HostArray, values: HostArray, exponents: HostArray) -> None:
    """The entry after the last slot's becomes _WRONG if some index is out of range."""
    size = uint64(len(exponents) - 1)
    for i in range(len(slots)):
        slot, exponent = uint64(slots[i]), exponent_field(values[i])
        if slot >= size:
            exponents[size] = _WRONG
            return
        exponents[slot] = max(exponents[slot], exponent)


@kernel
def _add(
    slots: HostArray, values: HostArray, inverses: HostArray, radix: float, parts: HostArray
) -> None:
    half_radix = radix / 2
    for i in range(len(slots)):
        if len(inverses) > _CACHED_SLOTS:
            ahead = int64(slots[min(i + _PREFETCH_ROWS, len(slots) - 1)])
            prefetch(inverses, ahead)
            prefetch(parts, 2 * ahead)
        slot = uint64(slots[i])
        scaled = float64(values[i]) * inverses[slot] * half_radix
        whole = float64(scaled + _ROUNDER)
        fraction = float64((scaled - (whole - _ROUNDER)) * radix + _ROUNDER)
        parts[slot + slot] += whole.view(int64) - _ROUNDER_BITS
        parts[slot + slot + uint64(1)] += fraction.view(int64) - _ROUNDER_BITS
