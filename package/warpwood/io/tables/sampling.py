"""Work out from its first lines how a text table is laid out: titles, header, decimal mark."""

import re

from warpwood.errors import InputError
from warpwood.io.files import Source
from warpwood.io.lines.blocks import MAX_LINE_BYTES, read_lines
from warpwood.io.lines.delimiters import find_delimiter, sample_rows, usual_width
from warpwood.io.lines.numbers import decimal_mark, is_number
from warpwood.io.lines.splitting import Row
from warpwood.io.tables.dialect import Dialect
from warpwood.io.tables.header import HeaderSearch
from warpwood.io.tables.options import Conventions, TableOptions

MAX_COLUMNS = 100_000
MAX_LEADING_LINES = 100_000  # comments and blank lines above the first row

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 2**16  # wide tables are judged by fewer rows, but never by fewer than this:
_LEAST_SAMPLE_ROWS = 8
_SAMPLE_COLUMNS = 100  # that tell a comment from a row
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?[,;]*\n', re.IGNORECASE)


def find_dialect(source: Source, options: TableOptions, conventions: Conventions) -> Dialect:
    marks = options.comments
    if marks is None:
        marks = "#%" if conventions.edge_list else "#"
    first_line = 1 + (options.skip_rows or 0)
    text = _sample_text(source, options.encoding, first_line, marks)
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(text):
        delimiter, text, first_line = delimiter or hint[1], text[hint.end() :], first_line + 1
    dialect = Dialect(delimiter or find_delimiter(text, marks), marks, first_line)

    lines = sample_rows(text, first_line, dialect.delimiter, marks)
    rows = [row for row in lines if not row.comment and any(row.cells)]
    above = [row for row in lines if row.comment and (not rows or row.line < rows[0].line)]
    dialect.comments = [row.comment for row in above if row.comment]
    if rows:
        dialect.width = usual_width([row.cells for row in rows])
        dialect.guesses_comments = options.comments is None
        dialect.hashes = dialect.guesses_comments and not conventions.edge_list
        if dialect.hashes:
            rows = _with_hashed_rows(dialect, lines[lines.index(rows[0]) :][:_SAMPLE_ROWS], rows)
        HeaderSearch(source.name, dialect, rows, options, conventions).settle(above)
    if dialect.width > MAX_COLUMNS:
        raise InputError(
            f"{source.name} has {dialect.width:,} columns; the most is {MAX_COLUMNS:,}"
        )

    body = [row.cells for row in rows if row.line >= dialect.first_line]
    dialect.sample = [cells for cells in body if len(cells) == dialect.width]
    dialect.may_miss_header = dialect.names is None and options.header is None
    dialect.decimal = options.decimal
    # Among commas, a quoted "1,5" in one column says nothing about the others.
    if dialect.decimal is None and dialect.delimiter != ",":
        dialect.decimal = decimal_mark({cell for cells in body for cell in cells})
    return dialect


def _with_hashed_rows(dialect: Dialect, lines: list[Row], rows: list[Row]) -> list[Row]:
    """Adds the comment lines that are rows. Each pass notes which columns hold numbers."""
    plain = rows
    for _ in range(2):  # the first may have only the header to go by
        body = [row.cells for row in rows[1:] if len(row.cells) == dialect.width]
        full = [cells[:_SAMPLE_COLUMNS] for cells in body[-_LEAST_SAMPLE_ROWS:]]
        counts = [sum(map(is_number, column)) for column in zip(*full, strict=True)]
        dialect.numeric = [at for at, count in enumerate(counts) if count > len(full) / 2]
        hashed = [row for row in lines if row.comment and dialect.is_clearly_row(row)]
        rows = sorted(plain + hashed)
    return rows


def _sample_text(source: Source, encoding: str | None, first_line: int, marks: str) -> str:
    """The first rows, with the comments and blank lines above and among them."""
    lines: list[str] = []
    n_rows = row_bytes = other_bytes = 0
    for _, line in read_lines(source, encoding, first_line):
        lines.append(line)
        if line.strip() and line.lstrip()[0] not in marks:
            n_rows, row_bytes = n_rows + 1, row_bytes + len(line)
        else:
            other_bytes += len(line)
        if len(line) > MAX_COLUMNS and max(map(line.count, "\t;,| ")) > 10 * MAX_COLUMNS:
            raise InputError(f"{source.name} has more than {MAX_COLUMNS:,} columns")
        is_endless = len(lines) > MAX_LEADING_LINES or other_bytes > MAX_LINE_BYTES
        if is_endless and not n_rows:
            raise InputError(
                f"{source.name} has no row in its first {len(lines) - 1:,} lines; "
                "pass over them with skip_rows= (--skip-rows)"
            )
        is_ample = n_rows >= _LEAST_SAMPLE_ROWS and row_bytes >= _SAMPLE_BYTES
        if is_endless or is_ample or n_rows == _SAMPLE_ROWS or row_bytes > MAX_LINE_BYTES:
            break
    return "\n".join([*lines, ""])
