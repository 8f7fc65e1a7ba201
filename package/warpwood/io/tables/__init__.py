"""Stream CSV, TSV, whitespace-separated, Parquet and Feather tables, as people save them::

    with open_table("rows.csv", expected=["age"]) as table:
        (age,) = table.match(["age"])
        for batch in table.batches({age: Kind.NUMBER}):
            batch.numbers(age)

The caller says what each column holds, so nothing depends on how a column's first rows look.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from warpwood.errors import InputError
from warpwood.io import arrow_files
from warpwood.io.files import Source
from warpwood.io.lines.numbers import MISSING
from warpwood.io.parts import Parts, Paths, open_parts
from warpwood.io.tables.delimited import TextTable
from warpwood.io.tables.options import (
    FORMATS,
    Conventions,
    TableFile,
    TableOptions,
    check_format,
    with_options,
)
from warpwood.io.tables.parquet import ArrowTable
from warpwood.io.tables.parts import PartsTable
from warpwood.io.tables.table import Batch, Kind, Table, plain_name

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
    if len(parts.paths) == 1 and not parts.keys:
        return lead
    known = replace(conventions, names=conventions.names | {*map(plain_name, lead.names or ())})
    # With no names to look for, a caller goes by position.
    ordered = conventions.by_position or not conventions.names
    return PartsTable(parts, lead, lambda part: table_of(part, options, known), ordered=ordered)


def table_of(source: Source, options: TableOptions, conventions: Conventions) -> Table:
    if source.signature in arrow_files.SIGNATURES:
        return ArrowTable(source, options.decimal)
    if options.format in ("parquet", "feather"):
        raise InputError(f"{source.name} does not start as a {options.format.title()} file does")
    if source.suffix in (".json", ".jsonl", ".ndjson") and not (
        options.format or options.delimiter
    ):
        raise InputError(
            f"{source.name} is named as JSON, which is not read. Save it as CSV or Parquet; "
            "if it is delimited text, pass format='csv' (--format csv)"
        )
    return TextTable(source, options, conventions)
