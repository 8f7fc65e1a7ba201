"""Turn one block of text into columns: by Arrow if it is regular, else row by row."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from typing import TypeAlias

import pyarrow as pa

from warpwood.errors import InputError
from warpwood.io.columns import Column
from warpwood.io.lines.blocks import Block
from warpwood.io.lines.numbers import is_number
from warpwood.io.lines.splitting import BLANKS, Row, UnclosedQuoteError, padded_cells, split_rows
from warpwood.io.tables.cells import CellError, to_ids, to_numbers
from warpwood.io.tables.dialect import Dialect
from warpwood.io.tables.options import Conventions
from warpwood.io.tables.regular import parse_regular, trimmed
from warpwood.io.tables.table import Kind, Table
from warpwood.support.wording import counted, listed


class Oddity(Enum):
    """Lines that are not ordinary rows: what to tell the user, and whether as a warning."""

    COMMENT = "skipped {} of comment among the rows, first on line {}", False
    HEADER = "skipped {} repeating the header, first on line {}", False
    BLANK = "skipped {} of empty cells, first on line {}", False
    BLANK_AT_END = "skipped {} of empty cells at the end, from line {}", True
    ALL_MISSING = "read {} of empty cells as missing values, first on line {}", True


Oddities: TypeAlias = defaultdict[Oddity, list[int]]  # the lines of each


@dataclass
class Parsed:
    columns: dict[int, Column] = field(default_factory=dict)
    oddities: Oddities = field(default_factory=lambda: defaultdict(list))


class BlockParser:
    """Reads the columns in `kinds`. It keeps no state, so threads can share it."""

    def __init__(
        self, table: Table, dialect: Dialect, conventions: Conventions, kinds: Mapping[int, Kind]
    ) -> None:
        self._table = table
        self._dialect = dialect
        self._conventions = conventions
        self._kinds = kinds
        self._types = {position: self._likely_type(position) for position in kinds}
        self._padded = [position for position, kind in kinds.items() if kind is Kind.PADDED]
        self._starts_with_numbers = table.holds_numbers(0)
        self._empty_row = re.compile(f'^[{re.escape(dialect.delimiter)}"{BLANKS}]+$'.encode(), re.M)

    def _likely_type(self, position: int) -> pa.DataType:
        if self._kinds[position] is Kind.NUMBER:
            return pa.float64()
        may_be_integers = self._kinds[position] is Kind.ID and self._table.holds_numbers(position)
        return pa.int64() if may_be_integers else pa.string()

    def parse_quickly(self, block: Block) -> Parsed | None:
        """By Arrow, which frees the GIL. None if the block is irregular or has a wrong cell."""
        written = parse_regular(block.data, self._dialect, self._types)
        if written is None:
            return None
        delimiter = self._dialect.delimiter
        blanks = "" if delimiter == " " else BLANKS.replace(delimiter, "")
        columns = {at: trimmed(cells, block.data, blanks) for at, cells in written.items()}
        if self._may_hide_odd_rows(block, columns):
            return None
        columns |= {at: trimmed(written[at], block.data, "") for at in self._padded}
        try:
            return Parsed(
                {at: self._converted(columns[at], kind) for at, kind in self._kinds.items()}
            )
        except CellError:
            return None

    def parse_by_row(self, block: Block) -> Parsed:
        parsed = Parsed()
        rows = list(self._rows(block, parsed.oddities))
        plain = [row.cells for row in rows]
        padded = [padded_cells(row, self._dialect.delimiter) for row in rows if self._padded]
        for position, kind in self._kinds.items():
            split = padded if kind is Kind.PADDED else plain
            cells = pa.array([row[position] or None for row in split], pa.string())
            try:
                parsed.columns[position] = self._converted(cells, kind)
            except CellError as error:
                line, name = rows[error.row].line, self._table.describe(position)
                message = f"{self._place(line)}: {name} holds {error}"
                if self._dialect.may_miss_header and line == self._dialect.first_line:
                    message += ". If that line is a header, pass header=True (--header)"
                raise InputError(message) from None
        return parsed

    def where(self, block: Block, row: int) -> str:
        """The place of a block's row. It splits the block again, so it is only for messages."""
        return self._place(next(islice(self._rows(block, defaultdict(list)), row, None)).line)

    def _place(self, line: int) -> str:
        return f"{self._table.name}, line {line}"

    def _converted(self, column: Column, kind: Kind) -> Column:
        if column.type != pa.string() or kind in (Kind.TEXT, Kind.PADDED):
            return column
        return to_ids(column) if kind is Kind.ID else to_numbers(column, self._dialect.decimal)

    def _may_hide_odd_rows(self, block: Block, columns: dict[int, Column]) -> bool:
        """Whether Arrow may have read a row of empty cells, or the header again, as data."""
        if all(column.null_count for column in columns.values()):
            return self._empty_row.search(block.data) is not None
        names = self._dialect.names
        if names is None or any(column.type != pa.string() for column in columns.values()):
            return False
        return all(_may_hold(column, names[at], block) for at, column in columns.items())

    def _rows(self, block: Block, oddities: Oddities) -> Iterator[Row]:
        """The block's rows of data, each with at least the wanted cells."""
        dialect, is_edge_list = self._dialect, self._conventions.edge_list
        skips_empty = is_edge_list or self._conventions.skips_empty_rows
        header = dialect.header.cells if dialect.header else None
        empty: list[Row] = []  # held back until it is known whether more rows follow
        for row in self._split(block):
            if row.comment and (is_edge_list or not dialect.is_row(row)):
                if dialect.guesses_comments and self._could_be_data(row):
                    raise self._comment_in_doubt(row)
                oddities[Oddity.COMMENT].append(row.line)
            elif row.cells == header and not all(map(is_number, header)):
                oddities[Oddity.HEADER].append(row.line)
            elif not any(row.cells) and dialect.width > 1:
                if skips_empty or len(row.cells) != dialect.width:
                    oddities[Oddity.BLANK].append(row.line)
                else:
                    empty.append(row)
            else:
                if empty:
                    oddities[Oddity.ALL_MISSING] += [held.line for held in empty]
                    yield from empty
                    empty = []
                if row.comment and not dialect.is_clearly_row(row):
                    raise self._comment_in_doubt(row)
                if len(row.cells) != dialect.width:
                    self._check_odd_width(row)
                yield row
        if empty:
            oddity = Oddity.BLANK_AT_END if block.is_last else Oddity.ALL_MISSING
            oddities[oddity] += [held.line for held in empty]
            yield from () if block.is_last else empty

    def _split(self, block: Block) -> Iterator[Row]:
        dialect = self._dialect
        try:
            yield from split_rows(
                block.data.decode(), block.first_line, dialect.delimiter, dialect.comment_marks
            )
        except UnclosedQuoteError as error:
            raise error.in_file(self._table.name) from None

    def _could_be_data(self, comment: Row) -> bool:
        cells = comment.cells
        if not self._conventions.edge_list:  # a row that was switched off, or a name among numbers
            return len(cells) == self._dialect.width and any(map(is_number, cells))
        # Among numbered nodes: neither prose, nor a row that was switched off.
        is_named = is_number(cells[-1]) and not is_number(cells[0][1:])
        return self._dialect.could_be_row(comment) and (is_named or not self._starts_with_numbers)

    def _comment_in_doubt(self, row: Row) -> InputError:
        return InputError(
            f"{self._place(row.line)} could be a comment or data. Pass comments='#%' "
            "(--comments '#%') to skip such lines, or comments='' if names may start with # or %"
        )

    def _check_odd_width(self, row: Row) -> None:
        """Refuse a row of another width, unless the difference comes after every column read."""
        dialect, n_cells = self._dialect, len(row.cells)
        if n_cells > dialect.width:
            is_harmless = not any(row.cells[dialect.width :])
        elif self._conventions.edge_list:
            is_harmless = dialect.delimiter != " "
        else:
            is_harmless = all(map(self._table.is_blank, range(n_cells, dialect.width)))
        holds_wanted = n_cells > max(self._kinds)
        if holds_wanted and (is_harmless or self._conventions.ragged):
            return
        cure = "Mend the line, or pass delimiter= (--delimiter) if the file has another delimiter"
        if holds_wanted and self._conventions.edge_list:
            cure = (
                "Put names that hold the delimiter in quotes. If each line is one edge, pass "
                "source_column= and target_column= (--source-column, --target-column)"
            )
        if self._conventions.edge_list and dialect.names is None:
            cure += ". If each line lists a node's neighbours, pass format='adjlist' (--format)"
        if row.line == dialect.first_line and dialect.names is None:
            cure += f". If the line is not data, pass skip_rows={row.line} (--skip-rows {row.line})"
        raise InputError(
            f"{self._place(row.line)} has {counted(n_cells, 'cell')} ({listed(row.cells)}), but "
            f"the table has {counted(dialect.width, 'column')}, "
            f"delimited by {dialect.delimiter_name}. {cure}"
        )


def _may_hold(cells: Column, name: str, block: Block) -> bool:
    if not name or name.encode() not in block.data:
        return not name
    import pyarrow.compute as pc

    return bool(pc.and_(pc.starts_with(cells, name), pc.ends_with(cells, name)).true_count)
