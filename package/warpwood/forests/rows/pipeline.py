"""Cut any rows into the pieces that a scikit-learn Pipeline's first step takes."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.forests.inputs import Preprocessing
from warpwood.forests.rows import categories, columns, sparse
from warpwood.forests.rows.frames import Frame
from warpwood.forests.rows.tables import match_columns
from warpwood.io.tables import MISSING, Kind, Table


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
    n_columns = steps.n_columns or len(table.filled_columns())
    positions = match_columns(table, steps.column_names, n_columns)
    kinds = {at: Kind.NUMBER if table.holds_numbers(at) else Kind.TEXT for at in positions}
    for batch in table.batches(kinds, progress=progress):
        for start in range(0, batch.n_rows, step):
            parts = [batch.columns[at].slice(start, step) for at in positions]
            if not isinstance(table, Frame):
                parts = list(map(_with_missing_as_null, parts))
            if steps.column_names is not None:
                yield _data_frame(pa.table(parts, names=list(steps.column_names)))
            else:
                yield np.column_stack([_plain(part, table.name) for part in parts])


def _with_missing_as_null(column: Any) -> Any:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    return pc.if_else(pc.is_in(column, pa.array(sorted(MISSING), column.type)), None, column)


def _plain(column: Any, name: str) -> Any:
    if categories.is_plain(column):
        return categories.numbers(column, name, own_codes=False)
    return np.array([np.nan if cell is None else cell for cell in column.to_pylist()], dtype=object)


def _data_frame(table: Any) -> Any:
    if find_spec("pandas"):
        return table.to_pandas()
    if find_spec("polars"):
        import polars

        return polars.from_arrow(table)
    raise InputError("this Pipeline was fitted on a data frame, so it needs pandas or Polars")
