"""The vectors that SHAP's kernels work in, all with fused multiply-add."""

from typing import Any

from numba.core import cgutils, types

from warpwood.runtime.jit import intrinsic
from warpwood.runtime.simd import Vector, address_of, loader, spreader

TILE_ROWS = 64  # the bits of a mask
LANES = 16  # rows in a vector: two or more registers, so that each loop has independent work
FEW_LANES = 4  # quadrature points in a vector

load, load_few = loader(LANES, fused=True), loader(FEW_LANES, fused=True)
load_tile = loader(TILE_ROWS, fused=True)
spread, spread_over_tile = spreader(LANES, fused=True), spreader(TILE_ROWS, fused=True)


@intrinsic
def gather(typing_context: Any, array: Any, index: Any, offsets: Any, first: Any, keep: Any) -> Any:
    """The elements that lie `offsets[first + lane] & keep` past `index`.

    These are plain loads, which most processors run at least as fast as their gather instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = address_of(context, builder, signature, arguments)
        listed = context.make_array(offsets)(context, builder, arguments[2]).data
        listed, vector = builder.gep(listed, [arguments[3]]), signature.return_type
        result = context.get_value_type(vector)(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            offset = builder.zext(builder.load(builder.gep(listed, [lane])), arguments[4].type)
            element = builder.load(builder.gep(start, [builder.and_(offset, arguments[4])]))
            result = builder.insert_element(result, element, lane)
        return result

    gathered = Vector(array.dtype, LANES, fused=True)
    return gathered(array, index, offsets, types.int64, types.int64), generate
