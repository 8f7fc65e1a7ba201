"""Cut any rows into the pieces that a scikit-learn Pipeline's first step takes."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.forests.inputs import Preprocessing
from warpwood.forests.rows import categories, columns, sparse
from warpwood.forests.rows.fitted_steps import columns_read, encoded_columns
from warpwood.forests.rows.frames import Frame
from warpwood.forests.rows.tables import is_named, match_columns, text_kind
from warpwood.io.tables import MISSING, Kind, Table
from warpwood.io.tables.cells import nulled


def matrix_pieces(steps: Preprocessing, matrix: Any, name: str, step: int) -> Iterator[Any]:
    """Pieces of a dense or sparse matrix, on the host, where the transforms run."""
    columns.check_width(name, matrix.shape[-1], steps.n_columns or matrix.shape[-1])
    if sparse.is_sparse(matrix):
        slabs = sparse.csr_slabs(matrix.get() if arrays.on_device(matrix.data) else matrix, name)
    else:
        slabs = iter([matrix])
    for slab in slabs:
        for start in range(0, slab.shape[0], step):
            piece = slab[start : start + step]
            if sparse.is_sparse(piece):
                yield piece
            else:  # a copy, since a transform may work in place
                yield arrays.to_host(arrays.as_array(piece, name, ndim=2)).copy()


def table_pieces(steps: Preprocessing, table: Table, step: int, *, progress: bool) -> Iterator[Any]:
    """Pieces of a table: data frames if the Pipeline was fitted on one, else arrays."""
    names = steps.column_names
    positions = _positions(steps, table)
    if names is not None and isinstance(table, Frame) and table.original is not None:
        yield from _own_pieces(table.original, names, positions, step)
        return
    is_text = table.is_text
    known = encoded_columns(steps)
    kinds = {
        at: _kind(table, at, known.get(column, ()))
        if is_text
        else Kind.TEXT  # which is "as stored"
        for column, at in positions.items()
    }
    for batch in table.batches(kinds, progress=progress):
        for start in range(0, batch.n_rows, step):
            parts = {
                column: batch.columns[at].slice(start, step) for column, at in positions.items()
            }
            if is_text:
                parts = {c: _as_fitted(part, known.get(c, ())) for c, part in parts.items()}
            if names is None:
                yield np.column_stack([_plain(part, table.name) for part in parts.values()])
            else:
                unread = pa.nulls(min(step, batch.n_rows - start), pa.float64())
                filled = [parts.get(column, unread) for column in range(len(names))]
                yield _data_frame(pa.table(filled, names=list(names)), known)


def _positions(steps: Preprocessing, table: Table) -> dict[int, int]:
    """Where the table has each column of the first step, less those that the step drops."""
    names = steps.column_names
    if names is None or table.n_columns == 0 or not is_named(table, names):
        n_columns = steps.n_columns or len(table.filled_columns())
        return dict(enumerate(match_columns(table, names, n_columns)))
    read = columns_read(steps) or range(len(names))
    return dict(zip(read, match_columns(table, [names[c] for c in read], len(read)), strict=True))


def _own_pieces(
    frame: Any, names: Sequence[str], positions: dict[int, int], step: int
) -> Iterator[Any]:
    """Slices of a pandas or Polars frame, whose dtypes the transforms may depend on."""
    for start in range(0, len(frame), step):
        if hasattr(frame, "iloc"):
            piece = frame.iloc[start : start + step, list(positions.values())]
            yield piece.set_axis([names[c] for c in positions], axis=1).reindex(columns=list(names))
        else:
            piece = frame.slice(start, step)
            found = {names[column]: piece.to_series(at) for column, at in positions.items()}
            unread = np.full(len(piece), np.nan)
            yield type(frame)({name: found.get(name, unread) for name in names})


def _kind(table: Table, position: int, known: Sequence[object]) -> Kind:
    """How to read a column of a text file, given the categories that an encoder has for it."""
    for name in known:
        if isinstance(name, str):
            return text_kind(known)
        if not isinstance(name, Real | np.bool_ | None) and str(name) not in MISSING:
            raise InputError(
                f"{table.name}, {table.describe(position)}, is text, but the Pipeline was fitted "
                f"on categories of type {type(name).__name__}. Pass a data frame that has them"
            )
    return Kind.NUMBER if table.holds_numbers(position) else Kind.TEXT


def _as_fitted(column: Any, known: Sequence[object]) -> Any:
    """Text with null where it is missing, and with blanks only where the encoder knows it so."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    if text_kind(known) is Kind.PADDED:
        padded = pa.array([name for name in known if isinstance(name, str)], column.type)
        column = pa.concat_arrays([column])  # pyarrow 18's if_else misreads a slice of strings
        column = pc.if_else(pc.is_in(column, padded), column, pc.utf8_trim_whitespace(column))
    return nulled(column, MISSING - set(known))


def _plain(column: Any, name: str) -> Any:
    if categories.is_plain(column):
        return categories.numbers(column, name, own_codes=False)
    return np.array([np.nan if cell is None else cell for cell in column.to_pylist()], dtype=object)


def _data_frame(table: Any, known: dict[int, list[object]]) -> Any:
    if find_spec("pandas"):
        import pandas

        try:
            frame = table.to_pandas()
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"the rows cannot be made a pandas frame: {error}") from error
        for column, names in known.items():  # to an encoder, None and NaN are different categories
            is_float = frame.dtypes.iloc[column].kind == "f"
            if table[column].null_count and pandas.isna(names[-1]) and not is_float:
                cells = frame.iloc[:, column].to_numpy(dtype=object, copy=True)
                cells[pandas.isna(cells)] = names[-1]
                frame.isetitem(column, pandas.Series(cells, dtype=object))
        return frame
    if find_spec("polars"):
        import polars

        return polars.from_arrow(table)
    raise InputError("this Pipeline was fitted on a data frame, so it needs pandas or Polars")
