"""Single instructions for `_numba_kernels.py`."""

from typing import Any

from numba import types
from numba.core import cgutils

from warpwood.runtime.jit import element_pointer, intrinsic

LANES = 8  # rows that step together, each in a register, so that their loads overlap


@intrinsic
def value_key(typing_context: Any, x: Any, missing: Any, missing_left: Any) -> Any:
    """A float's bits, rearranged so that they order as the floats do; or the key for missing."""
    width = x.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(signature.return_type)
        bits = builder.bitcast(arguments[0], word)
        flips = builder.or_(builder.ashr(bits, word(width - 1)), word(1 << (width - 1)))
        missing_key = builder.select(arguments[2], word(0), word(-1))
        return builder.select(arguments[1], missing_key, builder.xor(bits, flips))

    key = types.Integer.from_bitwidth(width, signed=False)
    return key(x, types.boolean, types.boolean), generate


@intrinsic
def lane_registers(typing_context: Any) -> Any:
    """Room on the stack for one node per lane, which the compiler moves into registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(types.uint64), size=LANES)

    return types.CPointer(types.uint64)(), generate


@intrinsic
def pointer_to(typing_context: Any, array: Any) -> Any:
    """Handing an array to a function can cost two atomic updates of its reference count."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def key_at(typing_context: Any, keys: Any, first: Any, offset: Any, lane: Any) -> Any:
    """`keys.flat[first + offset + lane]`, added in this order so that it is one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, keys, *arguments[:2])
        return builder.load(builder.gep(builder.gep(address, [arguments[2]]), [arguments[3]]))

    return keys.dtype(keys, types.int64, types.uint64, types.int64), generate


@intrinsic
def choose(typing_context: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """A conditional move. A branch on the kind of node would often be mispredicted."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return chosen(types.boolean, chosen, chosen), generate


@intrinsic
def atomic_increment(typing_context: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, counters, *arguments)
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counters, types.uint64), generate
