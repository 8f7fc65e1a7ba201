"""Sums per slot that do not depend on the order of the values.

A first pass finds each slot's largest exponent, which sets that slot's step. The second splits each
value into whole steps and a fraction of a step, and adds both as 64-bit integers.
"""

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import Array

OPERATION = device.Operation(__name__, small=80_000, gpu_from=20_000_000)

MAX_SIZE = arrays.INT32_MAX
_MAX_PART_BITS = 50  # any more, and the smallest step would be below the smallest float64


def scatter_add(index: object, values: object, size: int, *, engine: str | None = None) -> Array:
    """Add `values[i]` to slot `index[i]`, and return the `size` sums as float64.

    The result has the same bits on every engine, and for every order of the input. Each slot has
    its own scale: with under 2**31 values, each is rounded by at most 2**-62 of its slot's largest.
    """
    size = scalars.integer(size, "size", high=MAX_SIZE)
    slots = arrays.integer_array(index, "index")
    addends = arrays.real_array(values, "values")
    arrays.check_length(addends, "values", len(slots), "index")
    arrays.check_range(slots, "index", size)
    arrays.check_finite(addends, "values")
    on_device = arrays.on_device(slots) or arrays.on_device(addends)
    # So many bits in each part of each value that their sum cannot overflow.
    part_bits = min(62 - len(slots).bit_length(), _MAX_PART_BITS)

    def compute(chosen: device.Engine) -> Array:
        gpu = chosen == "cuda"
        sums = OPERATION.module(chosen).scatter_add(
            arrays.contiguous(arrays.placed(slots, device=gpu), np.int32),
            arrays.contiguous(arrays.placed(addends, device=gpu)),
            size,
            2.0**part_bits,
        )
        return arrays.placed(sums, device=on_device)

    return OPERATION.run(engine, len(slots), compute, on_device=on_device)
