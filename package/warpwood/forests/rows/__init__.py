"""Turn whatever a caller offers as rows into batches that the engines can take.

pyarrow is imported only for tables and files.
"""

import os
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Preprocessing
from warpwood.forests.rows import columns, sparse
from warpwood.forests.rows.columns import Batch, Request, Unseen
from warpwood.forests.rows.fitted_steps import layout_of
from warpwood.io import frames
from warpwood.runtime import cuda
from warpwood.support.progress import progress_bar

__all__ = ["Batch", "Request", "known_length", "read_batches"]

_RECORDS_PER_BATCH = 4096
_OUTPUT = "the Pipeline's output"


def known_length(X: Any) -> int | None:
    """The number of rows, if it can be told without reading them."""
    X = X.X if isinstance(X, Request) else X
    shape = None if frames.is_arrow_stream(X) else getattr(X, "shape", None)  # a query would run
    if isinstance(shape, tuple) and len(shape) == 2 and isinstance(shape[0], int):
        return shape[0]
    return None


def read_batches(
    forest: Forest, X: Any, *, progress: bool, warn_unseen: bool = True
) -> Generator[Batch, None, None]:
    """All the rows of `X`, which may be a `Request`, in order.

    A caller that reports unknown names needs no warning.
    """
    request = X if isinstance(X, Request) else Request(X)
    own_bar = _is_path(request.X)  # a file knows how much of it has been read
    reader = _Reader(forest, forest.preprocessing, request, Unseen(), progress and own_bar)
    parts: Iterable[tuple[str, Any]] = [("X", request.X)]
    if _is_stream(request.X):
        parts = ((f"batch {i} of X", part) for i, part in enumerate(_records_gathered(request.X)))
    with progress_bar("Rows", known_length(X), enabled=progress and not own_bar) as advance:
        for name, part in parts:
            for batch in reader.batches(part, name):
                yield batch
                advance(len(batch.values))
                if arrays.on_device(batch.values):
                    cuda.synchronize()  # the caller may refill its buffer for the next batch
    reader.unseen.finish(warn=warn_unseen)


def _records_gathered(stream: Iterable[Any]) -> Iterator[Any]:
    for are_records, run in groupby(stream, _is_record):
        if are_records:  # copied, since a producer may refill one dict
            copies = (dict(frames.as_record(record) or {}) for record in run)
            while batch := list(islice(copies, _RECORDS_PER_BATCH)):
                yield batch
        else:
            yield from run


def _is_record(value: object) -> bool:
    return frames.as_record(value) is not None


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _is_stream(value: Any) -> bool:
    """Whether `value` is a series of batches, rather than one."""
    if _is_record(value):
        return False
    if isinstance(value, list | tuple):  # else it lists rows
        first = value[0] if value else ""
        if _is_record(first):
            return False
        nested = isinstance(first, list | tuple) and first and _is_row(first[0])
        whole = _is_path(first) or frames.is_frame(first) or known_length(first) is not None
        return bool(nested) or whole
    whole = _is_path(value) or frames.is_frame(value) or hasattr(value, "shape")
    return isinstance(value, Iterable) and not whole and not hasattr(value, "__array__")


def _is_row(value: object) -> bool:
    return isinstance(value, list | tuple) or _is_record(value)


@dataclass
class _Reader:
    """Reads one stream of rows."""

    forest: Forest
    steps: Preprocessing | None  # those that the rows have yet to pass through
    request: Request
    unseen: Unseen
    progress: bool = False

    def __post_init__(self) -> None:
        self._layout = layout_of(self.forest, self.steps)
        self._first_headed: Any = None  # the first table with a header, if columns go by position
        if self.steps is not None:
            from warpwood.forests.rows.pipeline import Transformer

            self._transformer = Transformer(self.forest, self.steps, self.request)

    def batches(self, value: Any, name: str) -> Iterator[Batch]:
        is_list = isinstance(value, list | tuple)
        if _is_path(value):
            from warpwood.forests.rows.files import file_batches

            yield from file_batches(
                value, self.forest, self._layout, self.request, self.progress, self.batches
            )
        elif sparse.is_sparse(value):
            yield from self._from_matrix(value, name)
        elif not frames.is_frame(value) and hasattr(value, "filled_columns"):  # an open `Table`
            yield from self._from_table(value)
        elif not hasattr(type(value), "__array__") and _is_record(value):
            yield from self._from_records([value])
        elif is_list and value and _is_record(value[0]):
            yield from self._from_records(value)
        elif frames.is_frame(value):
            from warpwood.forests.rows.matching import FrameTable

            for piece in frames.pieces(value, name):
                yield from self._from_table(FrameTable(piece))
        elif is_list or hasattr(value, "__array__") or arrays.on_device(value):
            yield from self._from_matrix(_as_matrix(value, name), name)
        else:
            raise InputError(
                f"{name} must be an array, a sparse matrix, a data frame or the path of a file, "
                f"not {type(value).__name__}. An iterator of those is welcome too"
            )

    def _from_records(self, records: Any) -> Iterator[Batch]:
        from warpwood.forests.rows.matching import table_of_records

        return self._from_table(table_of_records(self._layout, records, self.request.extra))

    def _from_matrix(self, matrix: Any, name: str) -> Iterator[Batch]:
        for column in self.request.extra:
            raise InputError(f"{name} has no column {column!r}: only a table's columns have names")
        is_sparse = sparse.is_sparse(matrix)
        if self.steps is not None:
            on_device = arrays.on_device(getattr(matrix, "data", None) if is_sparse else matrix)
            # A stream lives where its first batch does.
            nothing = np.empty((0, self.forest.n_features))
            yield Batch(arrays.placed(nothing, device=on_device), self.forest)
            yield from self._transformed(self._transformer.of_matrix(matrix, name))
        elif columns.holds_names(self.forest, matrix, name):
            from warpwood.forests.rows.matching import table_of_matrix

            yield from self._from_table(table_of_matrix(matrix, name))
        else:
            forest = self.forest._for_sparse_rows if is_sparse else self.forest
            for values in (sparse.batches if is_sparse else _dense_batches)(forest, matrix, name):
                inputs = self._inputs_in(values) if self.request.inputs else None
                yield Batch(values, forest, inputs=inputs)

    def _inputs_in(self, values: Array) -> Any:
        from warpwood.forests.rows.matching import input_table
        from warpwood.io.columns import from_numpy

        used, host = columns.used_features(self.forest), arrays.to_host(values)
        places = zip(used, columns.columns_of(self.forest, used, host.shape[1]), strict=True)
        return input_table(self._layout, {f: from_numpy(host[:, at]) for f, at in places})

    def _from_table(self, table: Any) -> Iterator[Batch]:
        from warpwood.forests.rows import categories, matching, tables
        from warpwood.io.tables import check_same_order

        selection = matching.Selection(self._layout, table, self.request)
        if table.has_header and not matching.names_to_match(self._layout, table):
            self._first_headed = self._first_headed or table
            check_same_order(table, self._first_headed)
        if self.steps is None:
            found = tables.batches(self.forest, selection, self.unseen, progress=self.progress)
        else:
            found = self._transformed(self._transformer.of_table(selection, self.progress))
        if table.is_text or any(at in table.key_columns for at in selection.inputs.values()):
            return map(categories.with_float32_categories, found)
        return found

    def _transformed(self, pieces: Iterator[Any]) -> Iterator[Batch]:
        reader = _Reader(self.forest, None, Request(None), self.unseen)
        for rows, inputs, extra in pieces:
            has_objects = isinstance(rows, np.ndarray) and rows.dtype == object
            if has_objects and not columns.holds_names(self.forest, rows, _OUTPUT):
                try:
                    rows = rows.astype(np.float64)
                except (TypeError, ValueError) as error:
                    raise InputError(f"{_OUTPUT} must hold numbers: {error}") from error
            start = 0
            for batch in reader.batches(rows, _OUTPUT):
                span = slice(start, start := start + len(batch.values))
                yield batch._replace(
                    inputs=None if inputs is None else inputs[span],
                    extra={name: column[span] for name, column in extra.items()},
                )


def _as_matrix(value: Any, name: str) -> Array:
    """`value` as a two-dimensional array. A NumPy array is left as it is, to convert by batch."""
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.names is None:
        raise InputError(
            f"{name} must be 2-dimensional, but has shape {value.shape}; "
            f"for a single row, pass {name}.reshape(1, -1)"
        )
    is_list = isinstance(value, list | tuple)
    if is_list and any(map(_is_record, {type(row): row for row in value}.values())):
        raise InputError(f"{name} mixes rows that have names with rows that have none")
    matrix = arrays.as_array(value, name, ndim=2)
    # Beside text, NumPy has turned a list's numbers into text too.
    return np.array(value, dtype=object) if is_list and matrix.dtype.kind == "U" else matrix


def _dense_batches(forest: Forest, matrix: Array, name: str) -> Iterator[Array]:
    n_rows, n_columns = matrix.shape
    columns.check_width(name, n_columns, forest.n_features)
    are_floats = matrix.dtype in (np.float32, np.float64)
    if are_floats and arrays.on_device(matrix):
        step = max(n_rows, 1)
    elif are_floats and matrix.flags.aligned and not isinstance(matrix, np.ma.MaskedArray):
        step = max(1, columns.VIEW_BYTES // (n_columns * matrix.itemsize))
    else:
        step = columns.rows_per_batch(n_columns)
    for start in range(0, max(n_rows, 1), step):
        yield columns.as_floats(forest, matrix[start : start + step], name, ndim=2)
