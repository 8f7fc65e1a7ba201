"""Numbers between Arrow and NumPy. Arrow's own conversions import pandas, which is slow."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Column: TypeAlias = Any  # a pyarrow.Array; Arrow ships no types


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


def from_numpy(values: NDArray[Any]) -> Column:
    """An Arrow column over a one-dimensional array of numbers."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])
