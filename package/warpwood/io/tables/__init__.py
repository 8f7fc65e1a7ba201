"""Stream CSV, TSV, whitespace-separated, Parquet and Feather tables, as people save them::

    with open_table("rows.csv", expected=["age"]) as table:
        (age,) = table.match(["age"])
        for batch in table.batches({age: Kind.NUMBER}):
            batch.numbers(age)

The caller says what each column holds, so nothing depends on how a column's first rows look.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from warpwood.errors import InputError
from warpwood.io.files import Source
from warpwood.io.lines.numbers import MISSING, are_numbers
from warpwood.io.parts import Parts, Paths, open_parts
from warpwood.io.signatures import ARROW_SIGNATURES
from warpwood.io.tables.cells import CellError, to_ids, to_numbers
from warpwood.io.tables.options import (
    FORMATS,
    Conventions,
    TableFile,
    TableOptions,
    check_format,
    with_options,
)
from warpwood.io.tables.parquet import ArrowTable
from warpwood.io.tables.parser import TextTable
from warpwood.io.tables.table import Batch, Kind, Table, plain_name
from warpwood.support.progress import progress_bar
from warpwood.support.wording import counted, listed

__all__ = [
    "FORMATS", "MISSING", "Batch", "Conventions", "Kind", "Table", "TableFile", "TableOptions",
    "open_table", "plain_name", "table_of", "table_of_parts",
]  # fmt: skip


@contextmanager
def open_table(
    path: Paths, options: TableOptions | None = None, *, expected: Iterable[str] = ()
) -> Iterator[Table]:
    """Open a file, folder, glob or list of them. Any `expected` names help to find the header."""
    given = with_options(path)
    options = options or given.options
    check_format(options, FORMATS)
    with open_parts(given.path) as parts:
        yield table_of_parts(parts, options, Conventions(frozenset(map(plain_name, expected))))


def table_of_parts(parts: Parts, options: TableOptions, conventions: Conventions) -> Table:
    lead = table_of(parts.lead, options, conventions)
    is_whole = len(parts.paths) == 1 and not parts.keys
    return lead if is_whole else PartsTable(parts, lead, options, conventions)


def table_of(source: Source, options: TableOptions, conventions: Conventions) -> Table:
    if source.signature in ARROW_SIGNATURES:
        return ArrowTable(source, options.decimal)
    if options.format in ("parquet", "feather"):
        raise InputError(f"{source.name} does not start as a {options.format.title()} file does")
    is_json = source.suffix in (".json", ".jsonl", ".ndjson")
    if is_json and not (options.format or options.delimiter):
        raise InputError(
            f"{source.name} is named as JSON, which is not read. Save it as CSV or Parquet; "
            "if it is delimited text, pass format='csv' (--format csv)"
        )
    return TextTable(source, options, conventions)


class PartsTable(Table):
    """Several files as one table. Its columns are those of `lead`, then the folders' keys."""

    def __init__(
        self, parts: Parts, lead: Table, options: TableOptions, conventions: Conventions
    ) -> None:
        self._parts, self._lead, self._options = parts, lead, options
        stored = set(map(plain_name, lead.names or ()))
        self._known = replace(conventions, names=conventions.names | stored)
        # With no names to look for, a caller goes by position.
        self._ordered = conventions.by_position or not conventions.names
        keys = [key for key in parts.keys if stored and plain_name(key) not in stored]
        self._keys = {at: parts.keys[key] for at, key in enumerate(keys, lead.n_columns)}
        self.name, self.names = parts.name, lead.names and [*lead.names, *keys]
        self.n_columns, self.is_text = lead.n_columns + len(keys), lead.is_text
        self.comments, self.sample = lead.comments, lead.sample
        self.key_columns, self.once_categorical = self._keys.keys(), lead.once_categorical
        self.notes = [counted(len(parts.paths), "part"), *lead.notes]

    def holds_numbers(self, position: int) -> bool:
        if position in self._keys:
            return are_numbers(filter(None, self._keys[position]))
        return self._lead.holds_numbers(position)

    def holds_text(self, position: int) -> bool:
        return position in self._keys or self._lead.holds_text(position)

    def is_blank(self, position: int) -> bool:
        return position not in self._keys and self._lead.is_blank(position)

    def filled_columns(self) -> list[int]:
        return self._lead.filled_columns()  # a key has no place among the columns, only a name

    def batches(self, kinds: Mapping[int, Kind], *, progress: bool = False) -> Iterator[Batch]:
        keys = {at: self._key_column(at, kind) for at, kind in kinds.items() if at in self._keys}
        meter = progress_bar(f"Reading {self.name}", len(self._parts.paths), enabled=progress)
        with meter as advance:
            for index, source in enumerate(self._parts.sources()):
                is_lead = source is self._parts.lead
                part = self._lead if is_lead else table_of(source, self._options, self._known)
                if part.n_columns:
                    places = self._places_in(part)
                    own = {at: places[at] for at in kinds if at not in keys}
                    for batch in part.batches({own[at]: kinds[at] for at in own}):
                        columns = {at: batch.columns[own[at]] for at in own}
                        columns |= {at: pa.repeat(keys[at][index], batch.n_rows) for at in keys}
                        yield Batch(batch.n_rows, columns, batch.where)
                advance(1)

    def _key_column(self, position: int, kind: Kind) -> pa.Array:
        """Beside typed columns, whole numbers are integers, as Arrow and pandas read them."""
        cells = pa.array(self._keys[position], pa.string())
        if kind is not Kind.NUMBER:
            return cells if self.is_text and kind is not Kind.ID else to_ids(cells)
        try:
            return to_numbers(cells, ".")
        except CellError as error:
            path = self._parts.paths[error.row]
            raise InputError(f"{path}: {self.describe(position)} holds {error}") from None

    def _places_in(self, part: Table) -> Sequence[int]:
        lead = self._lead
        if part.n_columns == lead.n_columns:
            ours, theirs = (list(map(plain_name, table.names or ())) for table in (lead, part))
            if lead.names == part.names:
                return range(lead.n_columns)
            if lead.names and (ours == theirs if self._ordered else sorted(ours) == sorted(theirs)):
                return part.match(lead.names)
        raise _disagreement(part, lead)


def check_same_order(part: Table, lead: Table) -> None:
    """For headed tables whose columns are taken by position."""
    ours, theirs = ([plain_name(t.describe(at)) for at in t.filled_columns()] for t in (lead, part))
    if ours != theirs:
        raise _disagreement(part, lead)


def _disagreement(part: Table, lead: Table) -> InputError:
    return InputError(f"{_layout(part)}, but {_layout(lead)}. All parts need the same columns")


def _layout(table: Table) -> str:
    if table.names is None:
        return f"{table.name} has {counted(table.n_columns, 'column')} and no header"
    return f"{table.name} has the columns {listed(table.names)}"
