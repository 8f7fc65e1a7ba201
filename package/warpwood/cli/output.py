"""Everything that the commands print or write. Users' names stay text throughout.

Results go to standard output and remarks to standard error. Nothing here interprets markup, and
control characters are spelled out, so a name in a file cannot drive the terminal.
"""

import io
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from csv import writer as csv_writer
from pathlib import Path
from typing import Any, BinaryIO

from warpwood.errors import InputError
from warpwood.io.files import as_path, write_whole
from warpwood.io.parts import Paths, find_files
from warpwood.support.wording import printable

_Batches = Callable[[int], Iterator[Any]]  # Arrow batches of at most so many rows

_ROWS_PER_WRITE = 50_000
_NUMBER = re.compile(r"[-+<>]?[\d,]*\.?\d+(e[-+]?\d+)?%?")
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r\n])"


def say(text: str = "") -> None:
    """Print one line of the result."""
    print(printable(text))


def remark(text: str) -> None:
    """Print one line about the work, on standard error."""
    print(printable(text), file=sys.stderr)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, those of numbers to the right. Floats get six significant digits."""
    from rich.cells import cell_len

    lines = [[_cell(value) for value in row] for row in (headers, *rows)]
    columns = list(zip(*lines, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    numeric = [all(_NUMBER.fullmatch(cell) for cell in column[1:] if cell) for column in columns]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = zip(line, gaps, numeric, strict=True)
        print("  ".join(gap + cell if right else cell + gap for cell, gap, right in cells).rstrip())


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def print_json(value: object) -> None:
    """Print strict JSON: NumPy values become plain ones, and NaN and infinity become null."""
    print(json.dumps(_plain(value), indent=2, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def check_output(path: Path | None) -> Path | None:
    """Refuse an `--output` that cannot be written, before any work is done."""
    if path is not None and path.suffix.lower() not in _WRITERS:
        raise InputError(f"--output must end in .csv, .parquet or .json, but is {path}")
    return check_folder(path)


def check_folder(path: Path | None) -> Path | None:
    if path is not None and not as_path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    return path


def check_not_input(path: Path | None, source: Paths) -> None:
    """Refuse an output that would replace a file that is read."""
    if path is None:
        return
    for file in find_files(source):
        with suppress(OSError):  # either may not exist
            if as_path(path).samefile(as_path(file)):
                raise InputError(
                    f"{path} is the input file, and would be overwritten; name another"
                )


def write_table(table: Any, path: Path) -> None:
    """Write an Arrow table whole, in the format that the extension of `path` names."""
    write_tables(table.schema, [table], path)


def write_tables(schema: Any, tables: Iterable[Any], path: Path) -> None:
    """Write Arrow tables of one schema as one file, holding only one of them at a time."""
    lengths = []

    def batches(max_rows: int) -> Iterator[Any]:
        for table in tables:
            lengths.append(table.num_rows)
            yield from table.to_batches(max_rows)

    with write_whole(path) as file:
        _WRITERS[path.suffix.lower()](schema, batches, file)
    remark(f"Wrote {sum(lengths):,} rows to {path}")


def _write_csv(schema: Any, batches: _Batches, file: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import csv

    from warpwood.io.columns import from_strings

    header = io.StringIO()  # Arrow would quote every name, needed or not
    names = _without_formulas(from_strings(schema.names)).to_pylist()
    csv_writer(header, lineterminator="\n").writerow(names)
    file.write(header.getvalue().encode())
    for batch in batches(_ROWS_PER_WRITE):
        safe = pa.record_batch(list(map(_without_formulas, batch.columns)), batch.schema.names)
        csv.write_csv(safe, file, csv.WriteOptions(include_header=False))


def _without_formulas(column: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return column
    return pc.replace_substring_regex(column.cast(pa.large_string()), _FORMULA_START, r"'\1")


def _write_parquet(schema: Any, batches: _Batches, file: BinaryIO) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(file, schema) as writer:
        for batch in batches(20 * _ROWS_PER_WRITE):
            writer.write_batch(batch)


def _write_json(schema: Any, batches: _Batches, file: BinaryIO) -> None:
    """A list with one object per row, each on its own line."""
    separator = "\n"
    file.write(b"[")
    for batch in batches(_ROWS_PER_WRITE):
        for row in batch.to_pylist():
            file.write(f"{separator}{json.dumps(_plain(row))}".encode())
            separator = ",\n"
    file.write(b"\n]\n")


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".json": _write_json}
