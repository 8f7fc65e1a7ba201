"""Work out from its first lines how a text table is laid out: titles, header, decimal mark."""

import re
import warnings
from dataclasses import dataclass, field

from warpwood.errors import InputError
from warpwood.io.files import Source
from warpwood.io.lines.blocks import MAX_LINE_BYTES, read_lines
from warpwood.io.lines.delimiters import NAMES, find_delimiter, sample_rows, usual_width
from warpwood.io.lines.numbers import MISSING, are_numbers, decimal_mark, is_number
from warpwood.io.lines.splitting import Row, split_line
from warpwood.io.tables.options import Conventions, TableOptions
from warpwood.io.tables.table import plain_name
from warpwood.support.wording import counted, listed

MAX_COLUMNS = 100_000
MAX_LEADING_LINES = 100_000  # comments and blank lines above the first row

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 2**16  # wide tables are judged by fewer rows, but never by fewer than this:
_LEAST_SAMPLE_ROWS = 8
_SAMPLE_COLUMNS = 100  # that tell a comment from a row
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?[,;]*\n', re.IGNORECASE)
MAX_TITLE_ROWS = 20


@dataclass
class Dialect:
    delimiter: str
    comment_marks: str
    first_line: int  # where the rows start
    width: int = 0
    names: list[str] | None = None
    header: Row | None = None
    may_miss_header: bool = False  # none was found, and the caller did not say that there is none
    decimal: str | None = None
    comments: list[str] = field(default_factory=list)
    sample: list[list[str]] = field(default_factory=list)  # the first rows of the full width
    notes: list[str] = field(default_factory=list)
    guesses_comments: bool = False  # the caller did not name the marks
    hashes: bool = False  # whether a row may start as a comment does, like the category "# 1"
    numeric: list[int] = field(default_factory=list)  # the columns that then tell the two apart

    @property
    def delimiter_name(self) -> str:
        return NAMES.get(self.delimiter, repr(self.delimiter))

    def could_be_row(self, comment: Row) -> bool:
        """Whether a comment line could also be a row whose first cell starts with the mark."""
        first = comment.cells[0]
        return len(comment.cells) == self.width and len(first) > 1 and first[1] not in " \t#%"

    def is_row(self, comment: Row) -> bool:
        """Whether a comment line among a model's rows has a row's cells, numbers included."""
        if self.could_be_row(comment) or not self.hashes or len(comment.cells) != self.width:
            return self.could_be_row(comment)
        return all(is_number(cell := comment.cells[at]) or cell in MISSING for at in self.numeric)

    def is_clearly_row(self, comment: Row) -> bool:
        has_number = any(map(is_number, comment.cells))
        return self.could_be_row(comment) or (has_number and self.is_row(comment))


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


def header_in_doubt(place: str, cells: list[str]) -> InputError:
    return InputError(
        f"{place}: {listed(cells)} could be a header or a row. "
        "Pass header=True (--header) or header=False (--no-header)"
    )


@dataclass
class HeaderSearch:
    """Fills in a dialect's header, width and first line. Rows are referred to by their index."""

    name: str
    dialect: Dialect
    rows: list[Row]
    options: TableOptions
    conventions: Conventions

    def settle(self, comments_above: list[Row]) -> None:
        may_have_titles = self.options.skip_rows is None
        n_titles = self._count_titles() if may_have_titles else 0
        header = None if self.options.header is False else self._find_header(may_have_titles)
        if header is None and self.options.header:
            header = n_titles
        titles = self.rows[: n_titles if header is None else header]
        if titles:
            self._report_titles(titles, are_certain=header is not None)
        if header is not None:
            self._take_header(self.rows[header], self.rows[header + 1 :])
        elif titles or self.options.header is False or not self._take_commented(comments_above):
            doubtful = [row for row in comments_above if self.dialect.is_clearly_row(row)]
            body = self.rows[n_titles:] if titles else doubtful + self.rows
            self.dialect.first_line = body[0].line

    def _report_titles(self, titles: list[Row], *, are_certain: bool) -> None:
        texts = [" ".join(filter(None, row.cells)) for row in titles]
        note = f"skipped {counted(len(texts), 'title row')} from line {titles[0].line}"
        cure = "pass skip_rows= (--skip-rows) to say where the rows start"
        if are_certain or self._numbers_below(len(titles) - 1, 0):
            self.dialect.notes.append(f"{note}: {listed(texts)}")
        elif self.conventions.edge_list or len(titles[-1].cells) != self.dialect.width:
            warnings.warn(f"{self.name}: {note}: {listed(texts)}; {cure}", stacklevel=2)
        else:  # its other cells may just be missing
            raise InputError(f"{self.name}: {listed(texts)} could be a title or a row; {cure}")

    def _count_titles(self) -> int:
        """How many rows at the top cannot be data, even if no header follows them."""
        for index, row in enumerate(self.rows[:-1][:MAX_TITLE_ROWS]):
            filled = [cell for cell in row.cells if cell]
            is_text = filled[0] not in MISSING and not are_numbers(re.split(r"[\s;]+", filled[0]))
            is_lone = len(filled) == 1 and self.dialect.width > 1
            is_odd = len(row.cells) != self.dialect.width
            if self._numbers_below(index, row.cells.index(filled[0])):
                is_title = is_lone or is_odd
            else:  # over text, a lone word could be a row with its other cells missing
                stands_apart = self.rows[index + 1].line > row.line + 1
                is_title = is_lone and (" " in filled[0] or stands_apart)
            if not (is_text and is_title):
                return index
        return min(len(self.rows) - 1, MAX_TITLE_ROWS)

    def _find_header(self, may_have_titles: bool) -> int | None:
        width = self.dialect.width
        full_row_above: Row | None = None
        for index, row in enumerate(self.rows[: MAX_TITLE_ROWS + 1 if may_have_titles else 1]):
            is_known, heads_numbers = self._is_known(row.cells), self._heads_numbers(index)
            if is_known and heads_numbers:
                return index
            if (is_known or heads_numbers) and full_row_above is None:
                self._refuse_if_all_recur(index)
                return index
            if full_row_above and (heads_numbers or (is_known and not self._recurs(index))):
                raise InputError(
                    f"{self.name}, line {row.line} looks like a header, but line "
                    f"{full_row_above.line} above it looks like a row. Pass "
                    f"skip_rows={row.line - 1} (--skip-rows {row.line - 1}) to start at the "
                    "header, or header=False (--no-header) if both are rows"
                )
            if len(row.cells) == width and any(map(is_number, row.cells[:1])):
                return 0 if index == 0 and self._is_numbered(row.cells) else None
            if len(row.cells) == width and sum(map(bool, row.cells)) > width / 2:
                full_row_above = full_row_above or row
        return None

    def _refuse_if_all_recur(self, index: int) -> None:
        row = self.rows[index]
        others = (other.cells for other in self.rows[index + 1 :] if other.cells != row.cells)
        if self.options.header is None and set(row.cells) <= set().union(*others):
            raise header_in_doubt(f"{self.name}, line {row.line}", row.cells)

    def _is_known(self, cells: list[str]) -> bool:
        """Whether a row holds names that the caller expects."""
        names = {plain_name(cell) for cell in cells if not is_number(cell)} & self.conventions.names
        if self.conventions.edge_list:
            return len(names) >= 2 and len(cells) <= 2 * self.dialect.width
        is_lone = sum(map(bool, cells)) == 1 and self.dialect.width > 2
        return len(names) >= 2 or (bool(names) and not is_lone and self._spans_table(cells))

    def _spans_table(self, cells: list[str]) -> bool:
        return len(cells) in (self.dialect.width, self.dialect.width - 1)

    def _heads_numbers(self, index: int) -> bool:
        """Whether a row is all names, with one of them over a column of numbers."""
        cells = self.rows[index].cells
        filled = [cell for cell in cells if cell]
        is_wide = len(filled) > 1 or (len(cells) <= 2 and cells[-1] != "")
        below = self.rows[index + 1 :]
        over_numbers = (self._numbers_below(index, at) for at, cell in enumerate(cells) if cell)
        # In one of the two columns of a very short edge list, a number may be chance.
        is_weak = self.conventions.edge_list and len(filled) == 2 and len(below) < 3
        return (
            is_wide
            and len(self._names(cells, below)) == self.dialect.width
            and not any(is_number(cell) or cell in MISSING for cell in filled)
            and (all if is_weak else any)(over_numbers)
            and not self._recurs(index)
        )

    def _is_numbered(self, cells: list[str]) -> bool:
        """Whether a row is 0, 1, 2..., the header that a data frame gives to unnamed columns."""
        is_count = len(cells) > 1 and cells == [str(number) for number in range(len(cells))]
        has_fractions = any("." in cell for row in self.rows[1:] for cell in row.cells[:2])
        return is_count and has_fractions and not self.conventions.edge_list

    def _numbers_below(self, index: int, position: int) -> bool:
        below = (row.cells for row in self.rows[index + 1 :] if row.cells != self.rows[index].cells)
        fitting = [cells for cells in below if len(cells) == self.dialect.width]
        return position < self.dialect.width and are_numbers(cells[position] for cells in fitting)

    def _recurs(self, index: int) -> bool:
        """Whether one of a row's cells turns up again as data, which column names do not."""
        cells = self.rows[index].cells
        words = set(cells) - {""}
        others = (row.cells for row in self.rows[index + 1 :] if row.cells != cells)
        return any(not words.isdisjoint(other) for other in others)

    def _names(self, cells: list[str], below: list[Row]) -> list[str]:
        """A header's cells, with "" for columns that the rows have and it leaves out."""
        body = [row.cells for row in below if len(row.cells) == self.dialect.width]
        if len(cells) < self.dialect.width and body:
            if not any(cell for row in body for cell in row[len(cells) :]):
                return cells + [""] * (self.dialect.width - len(cells))  # trailing delimiters
            counts_rows = all(row[0] == str(number) for number, row in enumerate(body, 1))
            if len(cells) == self.dialect.width - 1 and counts_rows and len(body) > 2:
                return ["", *cells]  # R numbers its rows so
        return cells

    def _take_header(self, header: Row, below: list[Row]) -> None:
        dialect = self.dialect
        dialect.header, dialect.names = header, self._names(header.cells, below)
        dialect.width = len(dialect.names)
        dialect.first_line = header.line + 1 + sum(cell.count("\n") for cell in header.cells)
        dialect.notes.append(f"header on line {header.line}: {listed(dialect.names)}")

    def _take_commented(self, comments: list[Row]) -> bool:
        """Take the header from the comment just above the rows, where SNAP and NumPy put it."""
        if not comments or not (text := comments[-1].comment):
            return False
        if plain_name(comments[-1].cells[0]) not in self.conventions.names:  # as "# of rooms" is
            text = text.lstrip(self.dialect.comment_marks + " ")
        cells = split_line(text, self.dialect.delimiter)
        if len(cells) != self.dialect.width or not self._is_known(cells):
            return False
        self._take_header(Row(comments[-1].line, cells), self.rows)
        return True
