"""Batches from a sparse matrix: a few rows at a time, and only the columns that the trees read."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows import columns
from warpwood.runtime import cpu

BATCH_ENTRIES = 1 << 20
SLAB_ENTRIES = 1 << 22  # of a CSC matrix, turned into CSR at one time


def is_sparse(value: object) -> bool:
    """Whether `value` is a SciPy or cupyx sparse matrix or array. Imports neither."""
    return hasattr(type(value), "tocsr") and hasattr(value, "format")


def batches(forest: Forest, matrix: Any, name: str) -> Iterator[Array]:
    """Dense batches. Repeated entries add up, as they do in SciPy."""
    if len(matrix.shape) != 2:
        raise InputError(f"{name} must be 2-dimensional, but has shape {matrix.shape}")
    columns.check_width(name, matrix.shape[1], forest.n_features)
    n_columns = len(columns.used_features(forest))
    absent = np.nan if forest.inputs.absent_is_missing else 0.0
    for slab in csr_slabs(matrix, name):
        offsets, xp = slab.indptr, arrays.namespace(slab.data)
        for start, stop in _spans(offsets, columns.rows_per_batch(n_columns)):
            first = int(offsets[start])
            entries = slice(first, int(offsets[stop]))
            numbers = columns.as_floats(forest, slab.data[entries], f"{name}.data", ndim=1)
            batch = xp.full((stop - start, n_columns), absent, dtype=numbers.dtype)
            parts = (offsets[start : stop + 1] - first, slab.indices[entries], numbers)
            if xp is np:
                _expand_rows(*parts, _places(forest), batch)
            else:
                from warpwood.forests.rows._cuda import expand_rows

                upload = partial(arrays.to_device, _places(forest))
                expand_rows(*parts, forest._device_cache.get(_places, upload), batch)
            yield batch


def csr_slabs(matrix: Any, name: str) -> Iterator[Any]:
    """Consecutive rows of `matrix`, as CSR matrices whose arrays are known to be sound."""
    if matrix.format not in ("csr", "csc"):
        matrix = _converted(matrix, name)
    _check_compressed(matrix, name)
    n_rows = matrix.shape[0]
    if matrix.format == "csr" or matrix.nnz <= SLAB_ENTRIES or arrays.on_device(matrix.data):
        yield matrix.tocsr()
        return
    step = max(1, n_rows * SLAB_ENTRIES // matrix.nnz)
    for start in range(0, n_rows, step):
        yield matrix[start : start + step].tocsr()


def _converted(matrix: Any, name: str) -> Any:
    """Another format as CSR. SciPy's conversions trust the arrays, which a caller can change."""
    if arrays.on_device(getattr(matrix, "data", None)):
        return matrix.tocsr()
    try:
        if matrix.format == "lil":
            lengths = list(map(len, matrix.rows))
            if len(lengths) != matrix.shape[0] or lengths != list(map(len, matrix.data)):
                raise ValueError("its rows and data differ in length")
        elif matrix.format == "bsr":
            parts = (matrix.data, matrix.indices, matrix.indptr)
            matrix = type(matrix)(parts, shape=matrix.shape)
            matrix.check_format(full_check=True)
        elif matrix.format == "coo":  # these two constructors check all that matters
            matrix = type(matrix)((matrix.data, (matrix.row, matrix.col)), shape=matrix.shape)
        elif matrix.format == "dia":
            matrix = type(matrix)((matrix.data, matrix.offsets), shape=matrix.shape)
        return cpu.interruptibly(matrix.tocsr, matrix.nnz)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{name} is not a sound {matrix.format} matrix: {error}") from error


def _check_compressed(matrix: Any, name: str) -> None:
    """SciPy's constructors do not look this closely, and its own loops trust the arrays."""
    n_runs, size = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    offsets = arrays.integer_array(matrix.indptr, f"{name}.indptr")
    indices = arrays.integer_array(matrix.indices, f"{name}.indices")
    stored = min(len(indices), len(matrix.data))
    if (
        len(offsets) != n_runs + 1
        or int(offsets[0]) != 0
        or int(offsets[-1]) > stored
        or bool((offsets[1:] < offsets[:-1]).any())
    ):
        raise InputError(
            f"{name}.indptr must be {n_runs + 1:,} offsets that rise from 0 to at most {stored:,}"
        )
    arrays.check_range(indices[: int(offsets[-1])], f"{name}.indices", size)


def _spans(offsets: Array, max_rows: int) -> Iterator[tuple[int, int]]:
    """Runs of rows with a bounded number of entries. No rows make one empty run."""
    start, n_rows = 0, len(offsets) - 1
    while True:
        stop = min(start + max_rows, n_rows)
        while stop > start + 1 and int(offsets[stop]) - int(offsets[start]) > BATCH_ENTRIES:
            stop = (start + stop) // 2
        yield start, stop
        if (start := stop) == n_rows:
            return


def _places(forest: Forest) -> HostArray:
    """Each feature's column in a batch plus one, or 0 if no tree reads it."""

    def number() -> HostArray:
        used = columns.used_features(forest)
        places = np.zeros(forest.n_features, dtype=np.int32)
        places[used] = np.arange(1, len(used) + 1)
        return places

    return forest._cached(_places, number)


def _expand_rows(
    offsets: HostArray, features: HostArray, values: HostArray, places: HostArray, batch: HostArray
) -> None:
    place = places.take(features)
    cells = np.repeat(np.arange(-1, batch.size - 1, batch.shape[1]), np.diff(offsets)) + place
    if not place.all():
        read = np.flatnonzero(place)
        cells, values = cells.take(read), values.take(read)
    flat = batch.reshape(-1)
    if arrays.ascends(cells):
        flat[cells] = values
    else:  # some may be repeated
        flat[cells] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(flat, cells, values)
