"""Sums per slot that do not depend on the order of the values.

A first pass finds each slot's largest exponent, which sets that slot's step. The second splits each
value into whole steps and a fraction of a step, and adds both as 64-bit integers.
"""

from typing import Protocol

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import Array


class Engines(Protocol):
    def scatter_add(self, index: Array, values: Array, size: int, radix: float) -> Array:
        """`radix` fractions make a step, and `radix` steps exceed a slot's values.

        Numba's checks the arguments in its first pass, and gives None if they are wrong.
        """


OPERATION = device.Operation[Engines](__name__, small=80_000, gpu_from=20_000_000)

MAX_SIZE = arrays.INT32_MAX
_MAX_PART_BITS = 50  # any more, and the smallest step would be below the smallest float64


def scatter_add(index: object, values: object, size: int, *, engine: str | None = None) -> Array:
    """Add `values[i]` to slot `index[i]`, with sums that do not depend on the order.

    The result has the same bits on every engine. Each slot has its own scale: with under 2**31
    values, each is rounded by at most 2**-62 of its slot's largest.

    Parameters
    ----------
    index : array of int
        Each value's slot, from 0 to `size - 1`.
    values : array of float
        Finite numbers, one for each index.
    size : int
        The number of slots.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Where to compute.

    Returns
    -------
    array of float64, shape (size,)
        The sum in each slot, on the GPU if an input is.

    Examples
    --------
    >>> ww.scatter_add([0, 0, 0, 1], [1e16, 1, -1e16, 0.5], 3)
    array([1. , 0.5, 0. ])
    """
    size = scalars.integer(size, "size", high=MAX_SIZE)
    slots = arrays.integer_array(index, "index")
    addends = arrays.real_array(values, "values")
    arrays.check_length(addends, "values", len(slots), "index")
    on_device = arrays.on_device(slots) or arrays.on_device(addends)

    def check() -> None:
        arrays.check_range(slots, "index", size)
        arrays.check_finite(addends, "values")

    def compute(chosen: device.Engine) -> Array:
        if chosen != "numba":
            check()
        sums = sum_by_slot(slots, addends, size, chosen)
        if sums is None:
            check()
        return arrays.placed(sums, device=on_device)

    return OPERATION.run(engine, len(slots), compute, on_device=on_device)


def sum_by_slot(slots: Array, addends: Array, size: int, engine: device.Engine) -> Array:
    """`scatter_add`, for arguments that are known to be right. The sums stay with the engine."""
    # So many bits in each part of each value that their sum cannot overflow.
    part_bits = min(62 - len(slots).bit_length(), _MAX_PART_BITS)
    stays_wide = engine == "numba" and not np.can_cast(slots.dtype, np.int32)
    index_dtype = np.int64 if stays_wide else np.int32
    return OPERATION.module(engine).scatter_add(
        arrays.contiguous(arrays.placed(slots, device=engine == "cuda"), index_dtype),
        arrays.contiguous(arrays.placed(addends, device=engine == "cuda")),
        size,
        2.0**part_bits,
    )
