"""LANES 64-bit values side by side, which fill one cache line.

Numba does not vectorise across a loop's body, so `Lanes` is a type of our own: one LLVM vector,
which stays in registers. Arrays of them are C-contiguous, float64 or uint64, with LANES as the
last axis. A mask is an integer with one bit for each lane.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model
from numpy.typing import DTypeLike

from warpwood.arrays import HostArray
from warpwood.runtime.jit import element_pointer, intrinsic

LANES = 8

_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


def _vector(element: Any) -> Any:
    return ir.VectorType(ir.DoubleType() if element == types.float64 else ir.IntType(64), LANES)


register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind.element))
)


def aligned_zeros(n_rows: int, dtype: DTypeLike = np.float64) -> HostArray:
    room = np.zeros((n_rows + 1) * LANES, dtype=dtype)
    skip = -(room.ctypes.data // room.itemsize) % LANES
    return room[skip : skip + n_rows * LANES].reshape(n_rows, LANES)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    first = element_pointer(context, builder, array_type, array, builder.mul(row, row.type(LANES)))
    return builder.bitcast(first, _vector(array_type.dtype).as_pointer())


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(_INDEX, LANES)(order))


def _emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: emit(builder, *arguments)


@intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, array, *arguments), align=8)

    return _Lanes(array.dtype)(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.void(array, types.int64, _Lanes(array.dtype)), generate


@intrinsic
def spread(typing_context: Any, value: Any) -> Any:
    """One number in every lane."""
    element = types.uint64 if isinstance(value, types.Integer) else types.float64

    def emit(builder: Any, number: Any) -> Any:
        first = builder.insert_element(_vector(element)(None), number, _INDEX(0))
        return _shuffled(builder, first, [0] * LANES)

    return _Lanes(element)(element), _emitting(emit)


@intrinsic
def absolute(typing_context: Any, lanes: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        kind, name = ir.FunctionType(vector.type, [vector.type]), f"llvm.fabs.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])

    return lanes(lanes), _emitting(emit)


@intrinsic
def select(typing_context: Any, mask: Any, inside: Any, outside: Any) -> Any:
    """The lanes of `inside` that are in the mask, and the others of `outside`."""

    def emit(builder: Any, bits: Any, *choices: Any) -> Any:
        flags = builder.trunc(bits, ir.IntType(LANES))
        return builder.select(builder.bitcast(flags, ir.VectorType(ir.IntType(1), LANES)), *choices)

    return inside(types.int64, inside, inside), _emitting(emit)


def _lane_by_lane(emit: Callable[..., Any]) -> Callable[..., Any]:
    def definition(typing_context: Any, left: Any, right: Any) -> Any:
        return left(left, left), _emitting(emit)

    return intrinsic(definition)


def _mask_where(relation: str) -> Callable[..., Any]:
    def definition(typing_context: Any, left: Any, right: Any) -> Any:
        def emit(builder: Any, *operands: Any) -> Any:
            is_float = left.element == types.float64
            flags = (builder.fcmp_ordered if is_float else builder.icmp_unsigned)(
                relation, *operands
            )
            return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

        return types.int64(left, left), _emitting(emit)

    return intrinsic(definition)


def _across_lanes(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            partners = _shuffled(builder, vector, [lane ^ step for lane in range(LANES)])
            vector = combine(builder, vector, partners)
        return builder.extract_element(vector, _INDEX(0))

    def definition(typing_context: Any, lanes: Any) -> Any:
        return lanes.element(lanes), _emitting(emit)

    return intrinsic(definition)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


less, equal, unequal = map(_mask_where, ("<", "==", "!="))

_Builder = ir.IRBuilder
# Of floats.
add, subtract, multiply, divide, minimum = map(
    _lane_by_lane, (_Builder.fadd, _Builder.fsub, _Builder.fmul, _Builder.fdiv, _lesser)
)
total, least = map(_across_lanes, (_Builder.fadd, _lesser))
# Of words.
union, common, add_words, shift_right = map(
    _lane_by_lane, (_Builder.or_, _Builder.and_, _Builder.add, _Builder.lshr)
)
without = _lane_by_lane(lambda builder, left, right: builder.and_(left, builder.not_(right)))
