"""pandas, Polars and Arrow tables, read through the same interface as tables in files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.inputs import category_name
from warpwood.forests.rows.columns import rows_per_batch
from warpwood.io.tables import Batch, Kind, Table
from warpwood.io.tables.parquet import categorical_in_pandas

_SAMPLE_ROWS = 1 << 14


class Frame(Table):
    """Columns come as they are stored, whatever kind is asked for, and categories stay coded."""

    def __init__(
        self, name: str, labels: Sequence[object], columns: Sequence[Any], original: Any = None
    ) -> None:
        self.name = name
        #: The pandas or Polars frame that the columns are from, if any.
        self.original = original
        self.names = [str(label) for label in labels]
        self.n_columns = len(labels)
        self.notes = []
        #: False where pandas has only numbered the columns.
        self.has_text_labels = any(isinstance(label, str) for label in labels)
        self._columns = columns

    def filled_columns(self) -> list[int]:
        return list(range(self.n_columns))

    def holds_numbers(self, position: int) -> bool:
        for start in range(0, len(self._columns[position]), _SAMPLE_ROWS):
            stored = self._part(position, slice(start, start + _SAMPLE_ROWS)).type
            if not pa.types.is_null(stored):  # Python objects have no type until one is not None
                return is_numeric(stored)
        return True

    def batches(self, kinds: Mapping[int, Kind], *, progress: bool = False) -> Iterator[Batch]:
        n_rows, step = len(self._columns[0]), rows_per_batch(len(kinds))
        for start in range(0, n_rows, step):
            span = slice(start, min(start + step, n_rows))
            parts = {position: self._part(position, span) for position in kinds}
            yield Batch(span.stop - start, parts, partial(self._where, start))

    def _where(self, start: int, row: int) -> str:
        return f"{self.name}, row {start + row:,}"

    def _part(self, position: int, span: slice) -> Any:
        part = self._columns[position][span]
        try:
            if isinstance(part, pa.ChunkedArray):
                return part.chunk(0) if part.num_chunks == 1 else part.combine_chunks()
            if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
                return pa.array(part.astype(part.dtype.newbyteorder("="), copy=False))
            return (
                part.to_arrow() if hasattr(part, "to_arrow") else pa.array(part, from_pandas=True)
            )
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{self.name}, {self.describe(position)}, must hold values of one type: {error}"
            ) from error


def is_numeric(stored: Any) -> bool:
    tests = ("is_floating", "is_integer", "is_boolean", "is_decimal", "is_null")
    return any(getattr(pa.types, test)(stored) for test in tests)


def frames_in(value: Any, name: str) -> Iterator[Frame]:
    """`value` as one frame, or as one for each batch if it is an Arrow stream."""
    if hasattr(value, "iloc"):
        columns = [_stored(series) for _, series in value.items()]
        yield Frame(name, list(value.columns), columns, value)
    elif hasattr(value, "get_columns"):
        yield Frame(name, value.columns, value.get_columns(), value)
    else:
        for table in _arrow_tables(value, name):
            yield _ArrowFrame(name, table)


class _ArrowFrame(Frame):
    def __init__(self, name: str, table: Any) -> None:
        super().__init__(name, table.column_names, list(map(_chunked, table.columns)))
        self._schema, self._categorical = table.schema, categorical_in_pandas(table.schema)

    def was_categorical(self, position: int) -> bool:
        field = self._schema.field(position)
        return field.name in self._categorical and not pa.types.is_dictionary(field.type)


def frame_of(matrix: HostArray, name: str) -> Frame:
    return Frame(name, range(matrix.shape[1]), list(matrix.T))


def _stored(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype) or hasattr(series, "sparse"):
        return series.to_numpy()
    values = series.array
    if _holds_pandas_objects(values.dtype):
        coded = series.astype("category")
        values = coded.cat.rename_categories(list(map(category_name, coded.cat.categories))).array
    # Arrow-backed columns may lie in several chunks.
    return _chunked(pa.array(values)) if hasattr(values, "_pa_array") else values


def _holds_pandas_objects(dtype: Any) -> bool:
    """Intervals and periods, of which Arrow would keep only the numbers inside."""
    stored = dtype.categories.dtype if dtype.name == "category" else dtype
    return bool(stored.name.startswith(("interval", "period")))


def _chunked(column: Any) -> Any:
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _arrow_tables(value: Any, name: str) -> Iterable[Any]:
    if isinstance(value, pa.Table | pa.RecordBatch):
        return [value]
    try:
        if isinstance(value, Mapping):
            return [pa.table(dict(value))]
        return pa.RecordBatchReader.from_stream(value)  # type: ignore[no-any-return]
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as a table: {error}") from error
