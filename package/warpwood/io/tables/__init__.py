"""Stream CSV, TSV, whitespace-separated and Parquet tables, as people save them.

    with open_table("rows.csv", expected=["age"]) as table:
        (age,) = table.match(["age"])
        for batch in table.batches({age: Kind.NUMBER}):
            batch.numbers(age)

The caller says what each column holds, so nothing depends on how a column's first rows look.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from warpwood.io.files import PathLike, Source, open_source
from warpwood.io.tables.cells import MISSING
from warpwood.io.tables.delimited import TextTable
from warpwood.io.tables.options import Conventions, TableFile, TableOptions
from warpwood.io.tables.table import Batch, Kind, Table, plain_name

__all__ = [
    "MISSING",
    "Batch",
    "Conventions",
    "Kind",
    "Table",
    "TableFile",
    "TableOptions",
    "is_parquet",
    "open_table",
    "plain_name",
    "table_of",
]

_PARQUET_MAGIC = b"PAR1"


@contextmanager
def open_table(
    path: PathLike, options: TableOptions | None = None, *, expected: Iterable[str] = ()
) -> Iterator[Table]:
    """Open a table of rows. The `expected` column names, if any, help to find the header."""
    if options is None:
        options = path.options if isinstance(path, TableFile) else TableOptions()
    with open_source(path) as source:
        yield table_of(source, options, Conventions(frozenset(map(plain_name, expected))))


def table_of(source: Source, options: TableOptions, conventions: Conventions) -> Table:
    """The table in `source`, whose format is told from its content and not from its name."""
    if is_parquet(source):
        from warpwood.io.tables.parquet import ParquetTable

        return ParquetTable(source, options.decimal)
    return TextTable(source, options, conventions)


def is_parquet(source: Source) -> bool:
    start = source.start(256)  # text could begin with the magic word, but has no control bytes
    return start.startswith(_PARQUET_MAGIC) and (b"\0" in start or b"\x15" in start)
