"""Turn whatever a caller offers as rows into batches that the engines can take.

pyarrow is imported only for tables and files.
"""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows import columns, dense, sparse
from warpwood.forests.rows.batch import Batch, Request
from warpwood.forests.rows.fitted_steps import layout_of
from warpwood.forests.rows.unseen import Unseen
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
    reader = _Reader(forest, request, Unseen(), progress and own_bar)
    with progress_bar("Rows", known_length(X), enabled=progress and not own_bar) as advance:
        for name, part in _named_parts(request.X):
            for batch in reader.batches(part, name):
                yield batch
                advance(len(batch.values))
                if arrays.on_device(batch.values):
                    cuda.synchronize()  # the caller may refill its buffer for the next batch
    for check in reader.unseen.code_checks.values():
        check.finish()
    if warn_unseen:
        reader.unseen.warn()


def _named_parts(X: Any) -> Iterable[tuple[str, Any]]:
    if _is_stream(X):
        return ((f"batch {i} of X", part) for i, part in enumerate(_records_gathered(X)))
    return [("X", X)]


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


class _Reader:
    """Reads one stream. `is_transformed` is for rows that a Pipeline's steps have made."""

    def __init__(
        self,
        forest: Forest,
        request: Request,
        unseen: Unseen,
        progress: bool,
        *,
        is_transformed: bool = False,
    ) -> None:
        self._forest, self._request, self.unseen, self._progress = forest, request, unseen, progress
        self._steps = None if is_transformed else forest.preprocessing
        self._layout = layout_of(forest, self._steps)
        self._first_headed: Any = None  # the first table with a header, if columns go by position
        if self._steps is not None:
            from warpwood.forests.rows.pipeline import Transformer

            self._transformer = Transformer(forest, self._steps, request)

    def batches(self, value: Any, name: str) -> Iterator[Batch]:
        is_list = isinstance(value, list | tuple)
        if _is_path(value):
            yield from self._from_file(value)
        elif sparse.is_sparse(value):
            yield from self._from_matrix(value, name)
        elif not frames.is_frame(value) and hasattr(value, "filled_columns"):  # an open `Table`
            yield from self._from_table(value)
        elif not hasattr(type(value), "__array__") and _is_record(value):
            yield from self._from_records([value])
        elif is_list and value and _is_record(value[0]):
            yield from self._from_records(value)
        elif frames.is_frame(value):
            from warpwood.forests.rows.frame_table import FrameTable

            for piece in frames.pieces(value, name):
                yield from self._from_table(FrameTable(piece))
        elif is_list or hasattr(value, "__array__") or arrays.on_device(value):
            if is_list and any(map(_is_record, {type(row): row for row in value}.values())):
                raise InputError(f"{name} mixes rows that have names with rows that have none")
            matrix = dense.as_matrix(value, name)
            if is_list and matrix.dtype.kind == "U":  # NumPy has turned the numbers into text too
                matrix = np.array(value, dtype=object)
            yield from self._from_matrix(matrix, name)
        else:
            raise InputError(
                f"{name} must be an array, a sparse matrix, a data frame or the path of a file, "
                f"not {type(value).__name__}. An iterator of those is welcome too"
            )

    def _from_records(self, records: Any) -> Iterator[Batch]:
        from warpwood.forests.rows.matching import table_of_records

        extra = [*self._request.numbers, *self._request.stored]
        return self._from_table(table_of_records(self._layout, records, extra))

    def _from_file(self, path: Any) -> Iterator[Batch]:
        from warpwood.forests.rows.files import NpyFile, read_files
        from warpwood.forests.rows.libsvm import LibSvmFile

        extra = [*self._request.numbers, *self._request.stored]
        with closing(read_files(path, self._layout.names, extra)) as files:
            for file in files:
                if isinstance(file, LibSvmFile):
                    yield from self._from_libsvm(file)
                elif isinstance(file, NpyFile):
                    yield from self._from_npy(*file)
                else:
                    yield from self._from_table(file)

    def _from_npy(self, name: str, rows: Any) -> Iterator[Batch]:
        with progress_bar(f"Reading {name}", len(rows), enabled=self._progress) as advance:
            for batch in self._from_matrix(rows, name):
                yield batch
                advance(len(batch.values))

    def _from_libsvm(self, file: Any) -> Iterator[Batch]:
        from scipy.sparse import csr_matrix

        from warpwood.forests.rows.libsvm import read_csr

        width = self._layout.n_columns or self._forest.n_features
        read = read_csr(file, width, self._forest.library, progress=self._progress)
        for offsets, features, values in read:
            matrix = csr_matrix((values, features, offsets), (len(offsets) - 1, width))
            yield from self._from_matrix(matrix, file.source.name)

    def _from_matrix(self, matrix: Any, name: str) -> Iterator[Batch]:
        for column in (*self._request.numbers, *self._request.stored):
            raise InputError(f"{name} has no column {column!r}: only a table's columns have names")
        is_sparse = sparse.is_sparse(matrix)
        if self._steps is not None:
            on_device = arrays.on_device(getattr(matrix, "data", None) if is_sparse else matrix)
            # A stream lives where its first batch does.
            nothing = np.empty((0, self._forest.n_features))
            yield Batch(arrays.placed(nothing, device=on_device), self._forest)
            yield from self._transformed(self._transformer.of_matrix(matrix, name))
        elif columns.holds_names(self._forest, matrix, name):
            from warpwood.forests.rows.frame_table import table_of_matrix

            yield from self._from_table(table_of_matrix(matrix, name))
        else:
            forest = self._forest._for_sparse_rows if is_sparse else self._forest
            for values in (sparse if is_sparse else dense).batches(forest, matrix, name):
                inputs = self._inputs_in(values) if self._request.inputs else None
                yield Batch(values, forest, inputs=inputs)

    def _inputs_in(self, values: Array) -> Any:
        from warpwood.forests.rows.matching import input_table
        from warpwood.io.columns import from_numpy

        used, host = columns.used_features(self._forest), arrays.to_host(values)
        places = zip(used, columns.columns_of(self._forest, used, host.shape[1]), strict=True)
        return input_table(self._layout, {f: from_numpy(host[:, at]) for f, at in places})

    def _from_table(self, table: Any) -> Iterator[Batch]:
        from warpwood.forests.rows import matching, tables
        from warpwood.io.tables.parts import check_same_order

        selection = matching.Selection(self._layout, table, self._request)
        if table.has_header and not matching.names_to_match(self._layout, table):
            self._first_headed = self._first_headed or table
            check_same_order(table, self._first_headed)
        if self._steps is None:
            found = tables.batches(self._forest, selection, self.unseen, progress=self._progress)
        else:
            found = self._transformed(self._transformer.of_table(selection, self._progress))
        if table.is_text or any(map(table.is_key, selection.inputs.values())):
            return map(tables.with_float32_categories, found)
        return found

    def _transformed(self, pieces: Iterator[Any]) -> Iterator[Batch]:
        reader = _Reader(self._forest, Request(None), self.unseen, False, is_transformed=True)
        for rows, inputs, extra in pieces:
            has_objects = isinstance(rows, np.ndarray) and rows.dtype == object
            if has_objects and not columns.holds_names(self._forest, rows, _OUTPUT):
                rows = dense.from_objects(rows, _OUTPUT)
            start = 0
            for batch in reader.batches(rows, _OUTPUT):
                span = slice(start, start := start + len(batch.values))
                yield batch._replace(
                    inputs=None if inputs is None else inputs[span],
                    extra={name: column[span] for name, column in extra.items()},
                )
