"""A vector type for Numba, so that a kernel's SIMD does not depend on the auto-vectoriser.

LLVM fits each vector to whatever registers the machine has. A *mask* is an integer whose low bits
stand for the lanes. An index is a tuple, into a C-contiguous array, and names the first lane.
Arithmetic on *fused* vectors may use fused multiply-add, which is quicker but changes last bits.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from warpwood.runtime.jit import intrinsic


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int, fused: bool) -> None:
        self.dtype, self.count, self.fused = dtype, count, fused
        super().__init__(f"Vector({dtype}, {count}, fused={fused})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = context.get_value_type(vector)(None)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(blank, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(cgutils.int32_t, vector.count)(None))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Let `operation` take two vectors, or a vector and a number."""

    def result_type(left: Any, right: Any) -> Any:
        return next((each for each in (left, right) if isinstance(each, Vector)), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, pairs = signature.return_type, zip(arguments, signature.args, strict=True)
        operands = [as_vector(context, builder, value, kind, vector) for value, kind in pairs]
        if isinstance(vector.dtype, types.Integer):
            return getattr(builder, instruction)(*operands)
        flags = ["contract"] if vector.fused else []
        return getattr(builder, f"f{instruction}")(*operands, flags=flags)

    type_callable(operation)(lambda context: result_type)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.truediv, "div")


def address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that the first two arguments, an array and an index, name."""
    kind, index = signature.args[0], cgutils.unpack_tuple(builder, arguments[1])
    parts = zip(index, signature.args[1], strict=True)
    index = [context.cast(builder, value, part, types.intp) for value, part in parts]
    array = context.make_array(kind)(context, builder, arguments[0])
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=checked)


def loader(count: int, *, fused: bool) -> Callable[..., Any]:
    def load(typing_context: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = context.get_value_type(signature.return_type).as_pointer()
            address = builder.bitcast(address_of(context, builder, signature, arguments), pointer)
            return builder.load(address, align=1)

        return Vector(array.dtype, count, fused)(array, index), generate

    return intrinsic(load)


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_of(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), 1)
        return context.get_dummy_value()

    return types.void(array, index, vector), generate


@intrinsic
def item(typing_context: Any, array: Any, index: Any) -> Any:
    """One element, with no test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address_of(context, builder, signature, arguments))

    return array.dtype(array, index), generate


def spreader(count: int, *, fused: bool) -> Callable[..., Any]:
    def spread(typing_context: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return as_vector(context, builder, arguments[0], number, signature.return_type)

        return Vector(number, count, fused)(number), generate

    return intrinsic(spread)


@intrinsic
def select(typing_context: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen`, a vector or a number, in the lanes whose bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.trunc(arguments[0], ir.IntType(otherwise.count))
        lanes = builder.bitcast(bits, ir.VectorType(ir.IntType(1), otherwise.count))
        first = as_vector(context, builder, arguments[1], chosen, otherwise)
        return builder.select(lanes, first, arguments[2])

    return otherwise(types.int64, chosen, otherwise), generate


@intrinsic
def count_lanes(typing_context: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic's generator, from a function of the builder and the operands alone."""
    return lambda context, builder, signature, arguments: emit(builder, *arguments)


@intrinsic
def absolute(typing_context: Any, lanes: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(vector.type, [vector.type])
        name = f"llvm.fabs.v{lanes.count}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])

    return lanes(lanes), emitting(emit)


def _lane_by_lane(emit: Callable[..., Any]) -> Callable[..., Any]:
    def definition(typing_context: Any, left: Any, right: Any) -> Any:
        return left(left, left), emitting(emit)

    return intrinsic(definition)


def _mask_where(relation: str) -> Callable[..., Any]:
    """Compares a vector with a vector or a number. Integers count as unsigned."""

    def definition(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            is_float = isinstance(left.dtype, types.Float)
            compare = builder.fcmp_ordered if is_float else builder.icmp_unsigned
            other = as_vector(context, builder, arguments[1], right, left)
            flags = compare(relation, arguments[0], other)
            return builder.zext(builder.bitcast(flags, ir.IntType(left.count)), ir.IntType(64))

        return types.int64(left, right), generate

    return intrinsic(definition)


def _across_lanes(combine: Callable[..., Any]) -> Callable[..., Any]:
    def definition(typing_context: Any, lanes: Any) -> Any:
        def emit(builder: Any, vector: Any) -> Any:
            step, order = lanes.count, ir.VectorType(cgutils.int32_t, lanes.count)
            while step := step // 2:
                partners = order([lane ^ step for lane in range(lanes.count)])
                vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
            return builder.extract_element(vector, cgutils.int32_t(0))

        return lanes.dtype(lanes), emitting(emit)

    return intrinsic(definition)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


less, above, equal, unequal = map(_mask_where, ("<", ">", "==", "!="))

_Builder = ir.IRBuilder
# Of floats.
minimum = _lane_by_lane(_lesser)
total, least = map(_across_lanes, (_Builder.fadd, _lesser))
# Of words.
union, common, shift_right = map(_lane_by_lane, (_Builder.or_, _Builder.and_, _Builder.lshr))
without = _lane_by_lane(lambda builder, left, right: builder.and_(left, builder.not_(right)))
