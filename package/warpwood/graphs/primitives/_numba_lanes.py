"""Rows of LANES 64-bit values, each one cache line, as vectors with no fused multiply-add.

Arrays of them are C-contiguous, float64 or uint64, with LANES as the last axis.
"""

from typing import Any

import numpy as np
from numba.core import types
from numpy.typing import DTypeLike

from warpwood.arrays import HostArray
from warpwood.runtime.jit import element_pointer, intrinsic
from warpwood.runtime.simd import Vector, as_vector

LANES = 8


def _row_of(dtype: Any) -> Vector:
    return Vector(dtype, LANES, fused=False)


def aligned_zeros(n_rows: int, dtype: DTypeLike = np.float64) -> HostArray:
    room = np.zeros((n_rows + 1) * LANES, dtype=dtype)
    skip = -(room.ctypes.data // room.itemsize) % LANES
    return room[skip : skip + n_rows * LANES].reshape(n_rows, LANES)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    first = element_pointer(context, builder, array_type, array, builder.mul(row, row.type(LANES)))
    return builder.bitcast(first, context.get_value_type(_row_of(array_type.dtype)).as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, array, *arguments), align=8)

    return _row_of(array.dtype)(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.void(array, types.int64, _row_of(array.dtype)), generate


@intrinsic
def spread(typing_context: Any, value: Any) -> Any:
    """One number in every lane."""
    element = types.uint64 if isinstance(value, types.Integer) else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return as_vector(context, builder, arguments[0], element, signature.return_type)

    return _row_of(element)(element), generate
