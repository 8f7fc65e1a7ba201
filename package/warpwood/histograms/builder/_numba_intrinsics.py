"""The vector instructions of the histogram loop, which Numba would not find by itself."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from warpwood.runtime.jit import element_pointer, intrinsic

SQUARE = 8  # the rows, and the quads, that are transposed together


@intrinsic
def addend_of(typing_context: Any, values: Any, row: Any, widths: Any) -> Any:
    """What a row adds to a cell: its values, then as far as there is room, a count and padding."""
    n_values, result = widths[0].count, widths[1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = arguments[1].type
        index = builder.mul(arguments[1], word(n_values))
        first = element_pointer(context, builder, values, arguments[0], index)
        lanes = [builder.load(builder.gep(first, [word(k)])) for k in range(n_values)]
        return context.make_tuple(builder, result, [*lanes, word(1), word(0)][: result.count])

    return result(values, types.int64, widths), generate


@intrinsic
def add_to_cell(typing_context: Any, cells: Any, first_cell: Any, level: Any, addend: Any) -> Any:
    """Add a tuple to cell `first_cell + level`, as one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(64), addend.count)
        vector = ir.Constant(vector_type, ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        array = context.make_array(cells)(context, builder, arguments[0])
        if context.enable_boundscheck:
            index = builder.mul(builder.add(*arguments[1:3]), array.nitems.type(addend.count))
            cgutils.do_boundscheck(context, builder, index, array.nitems)
        # In two steps, so that the first leaves the loop.
        feature = builder.gep(builder.bitcast(array.data, vector_type.as_pointer()), [arguments[1]])
        address = builder.gep(feature, [arguments[2]])
        builder.store(builder.add(builder.load(address, align=8), vector), address, align=8)
        return context.get_dummy_value()

    return types.void(cells, types.int64, types.int64, addend), generate


@intrinsic
def transpose_square(typing_context: Any, source: Any, starts: Any, tile: Any, column: Any) -> Any:
    """Copy the SQUARE quads at each of SQUARE flat `starts` to the next column of `tile`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        vector_type = ir.VectorType(context.get_data_type(source.dtype), SQUARE)

        def vector_at(kind: Any, array: Any, index: Any) -> Any:
            if context.enable_boundscheck:
                size = context.make_array(kind)(context, builder, array).nitems
                cgutils.do_boundscheck(context, builder, builder.add(index, word(SQUARE - 1)), size)
            address = element_pointer(context, builder, kind, array, index)
            return builder.bitcast(address, vector_type.as_pointer())

        vectors = []
        for row in range(SQUARE):
            start = builder.load(element_pointer(context, builder, starts, arguments[1], word(row)))
            vectors.append(builder.load(vector_at(source, arguments[0], start), align=4))
        # Interleaving the first half of the vectors with the second, log2(SQUARE) times, does it.
        half, order = SQUARE // 2, ir.VectorType(ir.IntType(32), SQUARE)
        zips = [order([at + k // 2 + k % 2 * SQUARE for k in range(SQUARE)]) for at in (0, half)]
        for _ in range(half.bit_length()):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [builder.shuffle_vector(*pair, each) for pair in pairs for each in zips]
        shape = context.make_array(tile)(context, builder, arguments[2]).shape
        for quad, vector in enumerate(vectors):
            index = builder.add(
                builder.mul(builder.extract_value(shape, 1), word(quad)), arguments[3]
            )
            builder.store(vector, vector_at(tile, arguments[2], index), align=4)
        return context.get_dummy_value()

    return types.void(source, starts, tile, types.int64), generate
