"""Columns between Arrow and NumPy. Arrow's own conversions import pandas, which is slow."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Column: TypeAlias = Any  # a pyarrow.Array; Arrow ships no types

# From this many strings, Arrow's quicker conversion pays for its import.
MANY_STRINGS = 1 << 18


def to_numpy(column: Column) -> NDArray[Any]:
    """A read-only view of a column of numbers. Floats may hold nulls, which become NaN."""
    if column.null_count:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    kind = "f" if pa.types.is_floating(column.type) else "i"
    kind = "u" if pa.types.is_unsigned_integer(column.type) else kind
    dtype = np.dtype(f"{kind}{column.type.byte_width}")
    values = np.frombuffer(
        column.buffers()[1] or b"", dtype, len(column), column.offset * dtype.itemsize
    )
    values.flags.writeable = False
    return values


def from_numpy(values: NDArray[Any], present: NDArray[np.bool_] | None = None) -> Column:
    """An Arrow column over a one-dimensional array of numbers, null where not `present`."""
    valid = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, buffer])


def to_strings(column: Column) -> NDArray[Any]:
    """A column of text as an array of Python strings."""
    if len(column) < MANY_STRINGS:
        return np.array(column.to_pylist(), dtype=object)
    strings = np.empty(len(column), dtype=object)
    for start in range(0, len(column), MANY_STRINGS):  # in pieces, for Ctrl-C
        piece = slice(start, start + MANY_STRINGS)
        strings[piece] = column[piece].to_numpy(zero_copy_only=False)
    return strings


def from_strings(strings: Sequence[str]) -> Column:
    """A `large_string` column. Raises `UnicodeEncodeError` for a lone surrogate."""
    if len(strings) >= MANY_STRINGS:
        return pa.array(strings, pa.large_string())
    encoded = list(map(str.encode, strings))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)
