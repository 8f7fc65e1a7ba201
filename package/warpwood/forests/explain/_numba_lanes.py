"""A vector type for Numba, so that a kernel's SIMD does not depend on the auto-vectoriser.

LLVM fits each vector to whatever registers the machine has. A *mask* is an integer whose low bits
stand for the lanes. An index is a tuple, into a C-contiguous array, and names the first lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from warpwood.runtime.jit import intrinsic

TILE_ROWS = 64  # the bits of a mask
LANES = 16  # rows in a vector: two or more registers, so that each loop has independent work
FEW_LANES = 4  # quadrature points in a vector


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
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
        operands = [_as_vector(context, builder, value, kind, vector) for value, kind in pairs]
        if isinstance(vector.dtype, types.Integer):
            return getattr(builder, instruction)(*operands)
        return getattr(builder, f"f{instruction}")(*operands, flags=["contract"])

    type_callable(operation)(lambda context: result_type)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.truediv, "div")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that the first two arguments, an array and an index, name."""
    kind, index = signature.args[0], cgutils.unpack_tuple(builder, arguments[1])
    parts = zip(index, signature.args[1], strict=True)
    index = [context.cast(builder, value, part, types.intp) for value, part in parts]
    array = context.make_array(kind)(context, builder, arguments[0])
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=checked)


def _loader(count: int) -> Callable[..., Any]:
    def load(typing_context: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = context.get_value_type(signature.return_type).as_pointer()
            address = builder.bitcast(_address(context, builder, signature, arguments), pointer)
            return builder.load(address, align=1)

        return Vector(array.dtype, count)(array, index), generate

    return intrinsic(load)


load, load_few = _loader(LANES), _loader(FEW_LANES)


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), 1)
        return context.get_dummy_value()

    return types.void(array, index, vector), generate


@intrinsic
def item(typing_context: Any, array: Any, index: Any) -> Any:
    """One element, with no test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return array.dtype(array, index), generate


@intrinsic
def gather(typing_context: Any, array: Any, index: Any, offsets: Any, first: Any, keep: Any) -> Any:
    """The elements that lie `offsets[first + lane] & keep` past `index`.

    These are plain loads, which most processors run at least as fast as their gather instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _address(context, builder, signature, arguments)
        listed = context.make_array(offsets)(context, builder, arguments[2]).data
        listed, vector = builder.gep(listed, [arguments[3]]), signature.return_type
        result = context.get_value_type(vector)(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            offset = builder.zext(builder.load(builder.gep(listed, [lane])), arguments[4].type)
            element = builder.load(builder.gep(start, [builder.and_(offset, arguments[4])]))
            result = builder.insert_element(result, element, lane)
        return result

    return Vector(array.dtype, LANES)(array, index, offsets, types.int64, types.int64), generate


def _spreader(count: int) -> Callable[..., Any]:
    def spread(typing_context: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _as_vector(context, builder, arguments[0], number, signature.return_type)

        return Vector(number, count)(number), generate

    return intrinsic(spread)


spread, spread_over_tile = _spreader(LANES), _spreader(TILE_ROWS)


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen`, a vector or a number, in the lanes whose bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.trunc(arguments[0], ir.IntType(otherwise.count))
        lanes = builder.bitcast(bits, ir.VectorType(ir.IntType(1), otherwise.count))
        first = _as_vector(context, builder, arguments[1], chosen, otherwise)
        return builder.select(lanes, first, arguments[2])

    return otherwise(types.int64, chosen, otherwise), generate


@intrinsic
def above(typing_context: Any, keys: Any, limit: Any) -> Any:
    """The mask of the unsigned keys that exceed `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        limits = _as_vector(context, builder, arguments[1], limit, keys)
        lanes = builder.icmp_unsigned(">", arguments[0], limits)
        return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(keys, limit), generate


@intrinsic
def count_lanes(typing_context: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate
