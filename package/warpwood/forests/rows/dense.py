"""Batches from a dense array on the host or the GPU."""

from collections.abc import Iterator

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows import columns


def as_matrix(value: object, name: str) -> Array:
    """`value` as a two-dimensional array. A NumPy array is left as it is, to convert by batch."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.names is None:
        raise InputError(
            f"{name} must be 2-dimensional, but has shape {value.shape}; "
            f"for a single row, pass {name}.reshape(1, -1)"
        )
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return value
    return arrays.as_array(value, name, ndim=2)


def batches(forest: Forest, matrix: Array, name: str) -> Iterator[Array]:
    n_rows, n_columns = matrix.shape
    columns.check_width(name, n_columns, forest.n_features)
    on_device = arrays.on_device(matrix)
    if matrix.dtype not in (np.float32, np.float64) or not (on_device or _is_plain(matrix)):
        step = columns.rows_per_batch(n_columns)
    elif on_device:
        step = max(n_rows, 1)
    else:
        step = max(1, columns.VIEW_BYTES // (n_columns * matrix.itemsize))
    for start in range(0, max(n_rows, 1), step):
        yield as_floats(forest, matrix[start : start + step], name, ndim=2)


def _is_plain(matrix: Array) -> bool:
    return bool(matrix.flags.aligned) and not isinstance(matrix, np.ma.MaskedArray)


def as_floats(forest: Forest, values: Array, name: str, *, ndim: int) -> Array:
    """`values` as float32 or float64, converted as the model's own library would."""
    values = arrays.as_array(values, name, ndim=ndim)
    if values.dtype.kind in "biu" and (values.itemsize <= 2 or forest.library == "lightgbm"):
        return values.astype(np.float32)  # LightGBM does so even where it loses digits
    return arrays.real_array(values, name, ndim=ndim)


def from_objects(values: Array, name: str) -> Array:
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from error
