"""Scatter-add in NumPy."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.histograms.fixed_point._numpy import exponent_fields

CHUNK_ROWS = 1 << 14  # keeps the temporaries in cache


@np.errstate(under="ignore")
def scatter_add(index: HostArray, values: HostArray, size: int, radix: float) -> HostArray:
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(index), CHUNK_ROWS)]
    exponents = np.zeros(size, np.int64)
    for chunk in chunks:
        np.maximum.at(exponents, index[chunk].astype(np.intp), exponent_fields(values[chunk]))
    steps = slot_steps(exponents, radix)
    wholes, fractions = np.zeros((2, size), np.int64)
    for chunk in chunks:
        slots = index[chunk].astype(np.intp)
        scaled = values[chunk] / steps.take(slots)
        whole = np.rint(scaled)
        np.add.at(wholes, slots, whole.astype(np.int64))
        np.add.at(fractions, slots, np.rint((scaled - whole) * radix).astype(np.int64))
    return joined(wholes, fractions, steps, radix)


@np.errstate(under="ignore")
def slot_steps(exponents: HostArray, radix: float) -> HostArray:
    powers = (np.maximum(exponents, 1).astype(np.int64, copy=False) << 52).view(np.float64)
    return powers * (2 / radix)


@np.errstate(under="ignore")
def joined(wholes: HostArray, fractions: HostArray, steps: HostArray, radix: float) -> HostArray:
    sums: HostArray = (wholes + fractions / radix) * steps
    return sums
