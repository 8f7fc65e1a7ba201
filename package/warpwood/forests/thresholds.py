"""The largest double that passes a library's comparison, so that one `<=` serves them all."""

import numpy as np

from warpwood.arrays import HostArray

_FLOAT32_OVERFLOW = 2.0**128


def below(values: HostArray) -> HostArray:
    """The next number down in the same dtype: `x < t` is `x <= below(t)`, unless t is -inf."""
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.nextafter(values, values.dtype.type(-np.inf)))


def through_float32(limits: HostArray) -> HostArray:
    """The largest double x with `float32(x) <= limit`, for each limit."""
    with np.errstate(over="ignore", under="ignore"):
        nearest = limits.astype(np.float32)
        last = np.where(nearest > limits, below(nearest), nearest)
        following = np.nextafter(last, np.float32(np.inf))
        # Rounding changes halfway between the two, and treats infinity as 2^128.
        low, high = (
            np.clip(end.astype(np.float64), -_FLOAT32_OVERFLOW, _FLOAT32_OVERFLOW)
            for end in (last, following)
        )
        halfway = (low + high) / 2
        largest = np.where(halfway.astype(np.float32) <= last, halfway, below(halfway))
    return np.where(last == np.inf, np.inf, largest)
