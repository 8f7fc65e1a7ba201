"""SpMV on LANES vectors side by side, whose entries for one node fill one cache line.

Numba does not vectorise across a loop's body, so `Lanes` is a type of our own: one LLVM vector,
which stays in registers. Arrays of them are C-contiguous float64, with LANES as the last axis.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.runtime.jit import element_pointer, inlined, intrinsic, kernel, prefetch

LANES = 8
LOOK_AHEAD = 32  # edges between prefetching a line and adding it; within the plan's padding

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ONE, _TWO = uint64(1), uint64(2)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned_zeros(n_rows: int) -> HostArray:
    room = np.zeros((n_rows + 1) * LANES)
    skip = -(room.ctypes.data // room.itemsize) % LANES
    return room[skip : skip + n_rows * LANES].reshape(n_rows, LANES)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    first = element_pointer(context, builder, array_type, array, builder.mul(row, row.type(LANES)))
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, array, *arguments), align=8)

    return _LANES(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.void(array, types.int64, _LANES), generate


@intrinsic
def spread(typing_context: Any, value: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float64), generate


@intrinsic
def absolute(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.fabs.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _LANES(_LANES), generate


def _lane_by_lane(instruction: str) -> Callable[..., Any]:
    def definition(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _LANES(_LANES, _LANES), generate

    return intrinsic(definition)


add, subtract, multiply = map(_lane_by_lane, ("fadd", "fsub", "fmul"))


@kernel
def _terms(
    vectors: HostArray, source_slots: HostArray, weights: HostArray | None, entry: uint64
) -> Any:
    prefetch(vectors, source_slots[entry + uint64(LOOK_AHEAD)] * LANES)
    terms = load(vectors, source_slots[entry])
    if weights is not None:  # settled at compile time
        terms = multiply(terms, spread(weights[entry]))
    return terms


@inlined
def row_sums(
    indptr: HostArray,
    source_slots: HostArray,
    weights: HostArray | None,
    vectors: HostArray,
    node: uint64,
    first: uint64,
) -> tuple[Any, uint64]:
    """`row_sum` for every lane at once."""
    entry, end = first, first + uint64(indptr[node + _ONE] - indptr[node])
    even = odd = spread(0.0)
    while entry + _TWO <= end:
        even = add(even, _terms(vectors, source_slots, weights, entry))
        odd = add(odd, _terms(vectors, source_slots, weights, entry + _ONE))
        entry += _TWO
    if entry < end:
        even = add(even, _terms(vectors, source_slots, weights, entry))
    return add(even, odd), end
