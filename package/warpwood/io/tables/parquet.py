"""Parquet and Feather tables, a batch of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from warpwood.errors import InputError
from warpwood.io.columns import Column
from warpwood.io.files import Source, check_expansion
from warpwood.io.tables.cells import CellError, to_numbers
from warpwood.io.tables.table import Batch, Kind, Table
from warpwood.support.memory import check_fits, within_memory
from warpwood.support.progress import progress_bar

CELLS_PER_BATCH = 2**20
_UNNAMED_INDEX = "__index_level_0__"  # pandas's name for it


class _ArrowFile:
    """A Parquet or Feather file. Nothing is read ahead, so Arrow's threads never touch the file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.n_rows: int | None = None
        source.refuse_compressed()
        with self.wrap_errors():
            if source.signature == "Parquet":
                from pyarrow import parquet

                file = parquet.ParquetFile(source.file, pre_buffer=False, buffer_size=2**16)
                self._parquet, self.schema = file, file.schema_arrow
                self.n_rows = file.metadata.num_rows
            else:
                self.schema = self._open_ipc([]).schema

    def read(self, positions: list[int]) -> Iterator[pa.RecordBatch]:
        """Validated batches of bounded length, which hold at least the columns at `positions`."""
        size = max(1, CELLS_PER_BATCH // max(len(positions), 8))
        with self.wrap_errors():
            if self._source.signature == "Parquet":
                names = [self.schema.field(position).name for position in positions]
                batches = self._parquet.iter_batches(size, columns=names, use_threads=False)
            else:
                batches = self._read_ipc(positions or [0])
            for rows in batches:
                rows.validate(full=True)  # such as text that is not UTF-8
                yield from (rows.slice(start, size) for start in range(0, rows.num_rows, size))

    def _open_ipc(self, positions: list[int]) -> Any:
        self._source.file.seek(0)
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=sorted(positions))
        open_ipc = pa.ipc.open_file if self._source.signature == "Feather" else pa.ipc.open_stream
        return open_ipc(self._source.file, options=options)

    def _read_ipc(self, positions: list[int]) -> Iterator[pa.RecordBatch]:
        source, reader, n_bytes = self._source, self._open_ipc(positions), 0
        if source.signature == "Feather":
            reader = map(reader.get_batch, range(reader.num_record_batches))
        for rows in reader:
            # Batches share their dictionaries. A column of nulls takes no bytes at all.
            cells = (getattr(column, "indices", column) for column in rows.columns)
            n_bytes += sum(max(each.get_total_buffer_size(), len(each) // 8) for each in cells)
            held = max(n_bytes, rows.get_total_buffer_size())
            check_expansion(source.name, "compression", source.size, held)
            yield rows

    @contextmanager
    def wrap_errors(self) -> Iterator[None]:
        name, signature = self._source.name, self._source.signature
        try:
            with within_memory(name):
                yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{name} cannot be read as {signature}: {error!s:.200}") from error


class ArrowTable(Table):
    def __init__(self, source: Source, decimal: str | None) -> None:
        self._file, self._decimal = _ArrowFile(source), decimal
        if any(map(_is_unread_period, self._file.schema)) and find_spec("pandas"):
            pa.array(import_module("pandas").period_range("2000", periods=1))
            self._file = _ArrowFile(source)
        self._schema = self._file.schema
        self.name, self.notes, self.n_rows = source.name, [source.signature], self._file.n_rows
        with self._file.wrap_errors():
            self.names = ["" if name == _UNNAMED_INDEX else name for name in self._schema.names]
        self.n_columns = len(self.names)
        self._filled, categorical = pandas_notes(self._schema, self._schema.names)
        coded = {at for at, own in enumerate(self._schema.types) if pa.types.is_dictionary(own)}
        self.once_categorical = categorical | coded

    def holds_numbers(self, position: int) -> bool:
        stored = self._schema.field(position).type
        return is_numeric(stored) and not pa.types.is_null(stored)

    def filled_columns(self) -> list[int]:
        return self._filled

    def batches(self, kinds: Mapping[int, Kind], *, progress: bool = False) -> Iterator[Batch]:
        stored = {position: self._schema.field(position).name for position in kinds}
        for position, name in stored.items():
            if len(self._schema.get_all_field_indices(name)) > 1:
                raise InputError(f"{self.name} has {self.describe(position)} twice. Rename one")
            if _is_unread_period(self._schema.field(position)):
                raise InputError(
                    f"{self.name} has periods in {self.describe(position)}. Install pandas"
                )
        meter = progress_bar(f"Reading {self.name}", self.n_rows, enabled=progress)
        first_row = 0
        with meter as advance:
            for rows in self._file.read(list(kinds)):
                where = partial(self._where, first_row)
                columns = {}
                for position, kind in kinds.items():
                    try:
                        with self._file.wrap_errors():
                            columns[position] = self._converted(rows[stored[position]], kind)
                    except CellError as error:
                        place = f"{where(error.row)}: {self.describe(position)}"
                        raise InputError(f"{place} holds {error}") from None
                yield Batch(rows.num_rows, columns, where)
                first_row += rows.num_rows
                advance(rows.num_rows)
        if self.n_rows not in (None, first_row):
            raise InputError(f"{self.name} claims {self.n_rows:,} rows, but holds {first_row:,}")

    def _where(self, first_row: int, row: int) -> str:
        return f"{self.name}, row {first_row + row + 1}"

    def _converted(self, column: Column, kind: Kind) -> Column:
        if pa.types.is_dictionary(column.type):
            names = column.dictionary
            if names.type == pa.string_view():  # Polars writes these, and Arrow cannot take them
                names = names.cast(pa.large_string())
            longest = names.nbytes // max(len(names), 1)
            check_fits(longest * len(column), f"{self.name} repeats long values")
            column = names.take(column.indices)
        if kind in (Kind.TEXT, Kind.PADDED):
            return column
        if kind is Kind.NUMBER:
            if is_text(column.type):
                return to_numbers(column.cast(pa.large_string()), self._decimal)
            if pa.types.is_decimal(column.type):  # Arrow's own cast is not correctly rounded
                column = column.cast(pa.string())
            elif not is_numeric(column.type):
                raise CellError(0, f"values of type {column.type}, which are not numbers")
            return column.cast(pa.float64(), safe=False)
        if is_text(column.type):
            return column.cast(pa.large_string())
        if pa.types.is_decimal(column.type) and column.type.scale == 0:
            return column.cast(pa.int64())
        if not pa.types.is_integer(column.type):
            raise CellError(0, f"values of type {column.type}, but ids must be integers or text")
        return column if column.type == pa.uint64() else column.cast(pa.int64())


def _is_unread_period(field: pa.Field) -> bool:
    """Arrow gives pandas' periods as bare numbers, until pandas has handed it one of its own."""
    is_period = (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period"
    return is_period and not isinstance(field.type, pa.ExtensionType)


def pandas_notes(schema: pa.Schema | None, labels: Sequence[object]) -> tuple[list[int], set[int]]:
    """The positions that were not pandas' index, and those whose categorical dtype Parquet lost."""
    try:
        notes = schema.pandas_metadata  # type: ignore[union-attr]
        index = {name for name in notes["index_columns"] if isinstance(name, str)}
        kinds = {note["field_name"]: note["pandas_type"] for note in notes["columns"]}
    except (AttributeError, TypeError, KeyError, ValueError, RecursionError):  # none of pandas'
        index, kinds = {_UNNAMED_INDEX}, {}
    filled = [at for at, label in enumerate(labels) if label not in index]
    return filled, {at for at, label in enumerate(labels) if kinds.get(label) == "categorical"}


def is_numeric(stored: pa.DataType) -> bool:
    tests = ("is_floating", "is_integer", "is_boolean", "is_decimal", "is_null")
    return any(getattr(pa.types, test)(stored) for test in tests)


def is_text(stored: pa.DataType) -> bool:
    return stored in (pa.string(), pa.large_string(), pa.string_view())
