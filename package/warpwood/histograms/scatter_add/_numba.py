"""Scatter-add in Numba, with private slots per thread where there are far more values."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms import workers
from warpwood.histograms.fixed_point._numba import exponent_field
from warpwood.histograms.scatter_add._numpy import joined, slot_steps
from warpwood.runtime.jit import kernel, prefetch

ROWS_PER_WORKER = 1 << 16
ROWS_PER_MERGED_SLOT = 2

_CACHED_SLOTS = 1 << 14  # more than these are prefetched
_PREFETCH_ROWS = 32


def scatter_add(index: HostArray, values: HostArray, size: int, radix: float) -> HostArray:
    slots = index.view(np.uint32)
    rows_per_worker = ROWS_PER_WORKER + ROWS_PER_MERGED_SLOT * size
    exponents = workers.accumulate(
        lambda start, stop, out: _raise_exponents(slots[start:stop], values[start:stop], out),
        lambda: np.zeros(size, np.int16),
        len(slots),
        rows_per_worker,
        merge=np.maximum,
    )
    steps = slot_steps(exponents, radix)
    parts = workers.accumulate(
        lambda start, stop, out: _add(slots[start:stop], values[start:stop], steps, radix, out),
        lambda: np.zeros(2 * size, np.int64),
        len(slots),
        rows_per_worker,
    )
    return joined(parts[0::2], parts[1::2], steps, radix)


@kernel
def _raise_exponents(slots: HostArray, values: HostArray, exponents: HostArray) -> None:
    for i in range(len(slots)):
        exponents[slots[i]] = max(exponents[slots[i]], exponent_field(values[i]))


@kernel
def _add(
    slots: HostArray, values: HostArray, steps: HostArray, radix: float, parts: HostArray
) -> None:
    for i in range(len(slots)):
        if len(steps) > _CACHED_SLOTS:
            ahead = np.int64(slots[min(i + _PREFETCH_ROWS, len(slots) - 1)])
            prefetch(steps, ahead)
            prefetch(parts, 2 * ahead)
        slot = np.int64(slots[i])
        scaled = np.float64(values[i]) / steps[slot]
        whole = np.rint(scaled)
        parts[2 * slot] += np.int64(whole)
        parts[2 * slot + 1] += np.int64(np.rint((scaled - whole) * radix))
