"""A stable partition of a node's rows by one feature's bins.

Each engine's `partition(bins, rows, rule)` returns the left rows followed by the right rows, and
how many are left. `HistogramBuilder.partition` is the public face.
"""

from typing import NamedTuple, Self

import numpy as np

from warpwood import device
from warpwood.errors import InputError

# It runs on its builder's engine, so it never chooses one.
OPERATION = device.Operation(__name__, small=0, gpu_from=0)

_NO_BIN = -1


class Rule(NamedTuple):
    """A row goes left if `(bin <= last_left) != (bin == exception)`."""

    feature: int
    last_left: int
    exception: int  # the missing bin, if comparing would send it the wrong way

    @classmethod
    def of(cls, feature: int, bin: int, missing_bin: int | None, missing_left: object) -> Self:
        if not (isinstance(missing_left, int | np.integer | np.bool_) and missing_left in (0, 1)):
            raise InputError(f"missing_left must be True or False, not {missing_left!r}")
        if missing_bin is None:
            if missing_left:
                raise InputError("missing_left needs missing_bin, the bin of missing values")
            return cls(feature, bin, _NO_BIN)
        return cls(feature, bin, _NO_BIN if (missing_bin <= bin) == missing_left else missing_bin)
