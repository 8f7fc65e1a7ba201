"""Turn whatever a caller offers as rows into batches that the engines can take.

pyarrow is imported only for tables and files.
"""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Preprocessing
from warpwood.forests.rows import columns, dense, sparse
from warpwood.forests.rows.unseen import UnknownNames, Unseen
from warpwood.runtime import cuda
from warpwood.support.progress import progress_bar


class Batch(NamedTuple):
    """Consecutive rows, perhaps none. They are good only until the next batch is asked for."""

    #: float32 or float64, on the host or the GPU, with any strides. Its columns are either all
    #: the forest's features or only `columns.used_features`.
    values: Array
    #: The forest to send them through, which differs for sparse rows.
    forest: Forest
    #: By feature: the category names that the model has never seen. They are NaN in `values`.
    unknown: Mapping[int, UnknownNames] = MappingProxyType({})


def known_length(X: Any) -> int | None:
    """The number of rows, if it can be told without reading them."""
    shape = getattr(X, "shape", None)
    if isinstance(shape, tuple) and len(shape) == 2 and isinstance(shape[0], int):
        return shape[0]
    return None


def read_batches(
    forest: Forest, X: Any, *, progress: bool, warn_unseen: bool = True
) -> Generator[Batch, None, None]:
    """All the rows of `X`, in order. A caller that reports unknown names needs no warning."""
    own_bar = _is_path(X)  # a file knows how much of it has been read
    reader = _Reader(forest, progress and own_bar)
    with progress_bar("Rows", known_length(X), enabled=progress and not own_bar) as advance:
        for name, part in _named_parts(X):
            for batch in reader.batches(part, name, forest.preprocessing):
                yield batch
                advance(len(batch.values))
                if arrays.on_device(batch.values):
                    cuda.synchronize()  # the caller may refill its buffer for the next batch
    if warn_unseen:
        reader.unseen.warn()


def _named_parts(X: Any) -> Iterable[tuple[str, Any]]:
    if _is_stream(X):
        return ((f"batch {i} of X", part) for i, part in enumerate(X))
    return [("X", X)]


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _is_lazy(value: object) -> bool:
    """A Polars `LazyFrame`, or a pyarrow dataset or scanner."""
    kind = type(value)
    return hasattr(kind, "sink_parquet") or all(
        hasattr(kind, n) for n in ("to_batches", "count_rows")
    )


def _is_frame(value: object) -> bool:
    if isinstance(value, Mapping) or _is_lazy(value):
        return True
    if hasattr(value, "iloc"):
        return known_length(value) is not None
    is_series = hasattr(value, "shape") and known_length(value) is None
    return hasattr(value, "__arrow_c_stream__") and not is_series


def _is_stream(value: Any) -> bool:
    """Whether `value` is a series of batches, rather than one."""
    if isinstance(value, list | tuple):  # else it lists rows
        first = value[0] if value else ""
        nested = isinstance(first, list | tuple) and first and isinstance(first[0], list | tuple)
        return (
            bool(nested) or _is_path(first) or _is_frame(first) or known_length(first) is not None
        )
    whole = _is_path(value) or _is_frame(value) or hasattr(value, "shape")
    return isinstance(value, Iterable) and not whole and not hasattr(value, "__array__")


class _Reader:
    def __init__(self, forest: Forest, progress: bool) -> None:
        self._forest = forest
        self._progress = progress
        self.unseen = Unseen()
        self._first_headed: Any = None  # the first table in a file, where columns go by position

    def batches(self, value: Any, name: str, steps: Preprocessing | None) -> Iterator[Batch]:
        if _is_path(value):
            yield from self._from_file(value, steps)
        elif sparse.is_sparse(value):
            yield from self._from_matrix(value, name, steps)
        elif hasattr(value, "filled_columns"):  # an open `Table`, told without importing pyarrow
            yield from self._from_table(value, steps)
        elif _is_frame(value):
            from warpwood.forests.rows.frames import frames_in
            from warpwood.io.arrow_files import scan

            for piece in scan(value, name) if _is_lazy(value) else [value]:
                for frame in frames_in(piece, name):
                    yield from self._from_table(frame, steps)
        elif (
            isinstance(value, list | tuple)
            or hasattr(value, "__array__")
            or arrays.on_device(value)
        ):
            yield from self._from_matrix(dense.as_matrix(value, name), name, steps)
        else:
            raise InputError(
                f"{name} must be an array, a sparse matrix, a data frame or the path of a file, "
                f"not {type(value).__name__}. An iterator of those is welcome too"
            )

    def _from_file(self, path: Any, steps: Preprocessing | None) -> Iterator[Batch]:
        from warpwood.forests.rows.files import NpyFile, read_files
        from warpwood.forests.rows.libsvm import LibSvmFile
        from warpwood.io.tables.parts import check_same_order

        names = self._forest.feature_names if steps is None else steps.column_names
        with closing(read_files(path, names)) as files:
            for file in files:
                if isinstance(file, LibSvmFile):
                    yield from self._from_libsvm(file, steps)
                elif isinstance(file, NpyFile):
                    yield from self._from_npy(*file, steps)
                else:
                    if names is None and file.names is not None:
                        self._first_headed = self._first_headed or file
                        check_same_order(file, self._first_headed)
                    yield from self._from_table(file, steps)

    def _from_npy(self, name: str, rows: Any, steps: Preprocessing | None) -> Iterator[Batch]:
        with progress_bar(f"Reading {name}", len(rows), enabled=self._progress) as advance:
            for batch in self._from_matrix(rows, name, steps):
                yield batch
                advance(len(batch.values))

    def _from_libsvm(self, file: Any, steps: Preprocessing | None) -> Iterator[Batch]:
        from warpwood.forests.rows.libsvm import read_csr

        forest, name = self._forest, file.source.name
        width = (steps and steps.n_columns) or forest.n_features
        for offsets, features, values in read_csr(
            file, width, forest.library, progress=self._progress
        ):
            if steps is None:
                for part in sparse.csr_batches(forest, offsets, features, values, name):
                    yield Batch(part, forest._for_sparse_rows)
            else:
                from scipy.sparse import csr_matrix

                matrix = csr_matrix((values, features, offsets), (len(offsets) - 1, width))
                yield from self._from_matrix(matrix, name, steps)

    def _from_matrix(self, matrix: Any, name: str, steps: Preprocessing | None) -> Iterator[Batch]:
        is_sparse = sparse.is_sparse(matrix)
        if steps is None and columns.holds_names(self._forest, matrix, name):
            from warpwood.forests.rows.frames import frame_of

            yield from self._from_table(frame_of(matrix, name), None)
            return
        if steps is None:
            forest = self._forest._for_sparse_rows if is_sparse else self._forest
            for values in (sparse if is_sparse else dense).batches(forest, matrix, name):
                yield Batch(values, forest)
            return
        from warpwood.forests.rows.pipeline import matrix_pieces

        on_device = arrays.on_device(getattr(matrix, "data", None) if is_sparse else matrix)
        pieces = matrix_pieces(steps, matrix, name, self._piece_rows(steps))
        # A stream lives where its first batch does.
        nothing = np.empty((0, self._forest.n_features))
        yield Batch(arrays.placed(nothing, device=on_device), self._forest)
        yield from self._transformed(pieces, steps)

    def _from_table(self, table: Any, steps: Preprocessing | None) -> Iterator[Batch]:
        from warpwood.forests.rows import pipeline, tables

        if steps is None:
            parts = tables.batches(self._forest, table, self.unseen, progress=self._progress)
            return (Batch(values, self._forest, unknown) for values, unknown in parts)
        step = self._piece_rows(steps)
        pieces = pipeline.table_pieces(steps, table, step, progress=self._progress)
        return self._transformed(pieces, steps)

    def _piece_rows(self, steps: Preprocessing) -> int:
        return columns.rows_per_batch(max(self._forest.n_features, steps.n_columns or 0))

    def _transformed(self, pieces: Iterator[Any], steps: Preprocessing) -> Iterator[Batch]:
        for piece in pieces:
            rows = steps.transform(piece)
            has_objects = isinstance(rows, np.ndarray) and rows.dtype == object
            if has_objects and not columns.holds_names(self._forest, rows, "the Pipeline's output"):
                rows = dense.from_objects(rows, "the Pipeline's output")
            if known_length(rows) != piece.shape[0]:
                raise InputError("the Pipeline's transforms must give one row for each row")
            yield from self.batches(rows, "the Pipeline's output", None)
