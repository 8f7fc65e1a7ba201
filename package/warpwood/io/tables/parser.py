"""Read a table of text as blocks of whole rows: by Arrow where regular, else row by row."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum
from functools import partial
from itertools import islice
from typing import TypeAlias

import pyarrow as pa

from warpwood.errors import InputError
from warpwood.io.columns import Column
from warpwood.io.files import Source
from warpwood.io.lines import splitting
from warpwood.io.lines.blocks import MAX_LINE_BYTES, Block, read_blocks
from warpwood.io.lines.numbers import MISSING, are_numbers, is_number
from warpwood.io.lines.splitting import BLANKS, Row, ends_inside_quotes, padded_cells
from warpwood.io.tables.cells import CellError, to_ids, to_numbers
from warpwood.io.tables.dialect import find_dialect
from warpwood.io.tables.options import Conventions, TableOptions
from warpwood.io.tables.regular import parse_regular, trimmed
from warpwood.io.tables.table import Batch, Kind, Table
from warpwood.runtime import cpu
from warpwood.support.memory import within_memory
from warpwood.support.progress import progress_bar
from warpwood.support.wording import counted, listed

BLOCKS_PER_THREAD = 2
MAX_BLOCKS_AT_ONCE = 8  # bounds memory on a machine with many cores


class Oddity(Enum):
    """Lines that are not ordinary rows: what to tell the user, and whether as a warning."""

    COMMENT = "skipped {} of comment among the rows, first on line {}", False
    HEADER = "skipped {} repeating the header, first on line {}", False
    BLANK = "skipped {} of empty cells, first on line {}", False
    BLANK_AT_END = "skipped {} of empty cells at the end, from line {}", True
    ALL_MISSING = "read {} of empty cells as missing values, first on line {}", True


Columns: TypeAlias = dict[int, Column]
Oddities: TypeAlias = dict[Oddity, tuple[int, int]]  # how many lines of each, and the first


class TextTable(Table):
    is_text = True

    def __init__(self, source: Source, options: TableOptions, conventions: Conventions) -> None:
        self._source, self._encoding, self.conventions = source, options.encoding, conventions
        self.dialect = dialect = find_dialect(source, options, conventions)
        self.name, self.names, self.n_columns = source.name, dialect.names, dialect.width
        self.comments, self.sample = dialect.comments, dialect.sample
        self.notes = [f"text delimited by {dialect.delimiter_name}", *dialect.notes]
        self._told: set[str] = set()
        if dialect.names is None:
            self.notes.append("no header")

    def holds_numbers(self, position: int) -> bool:
        return are_numbers(cells[position] for cells in self.sample)

    def holds_text(self, position: int) -> bool:
        present = [row[position] for row in self.sample if row[position] not in MISSING]
        return sum(map(is_number, present)) < len(present) / 2

    def is_blank(self, position: int) -> bool:
        is_named = self.names is not None and self.names[position] != ""
        return not is_named and not any(cells[position] for cells in self.sample)

    def batches(self, kinds: Mapping[int, Kind], *, progress: bool = False) -> Iterator[Batch]:
        if not self.n_columns:
            return
        # With no column wanted, one is still read to count the rows.
        parser = BlockParser(self, kinds or {0: Kind.TEXT})
        seen: Oddities = {}
        bytes_read = 0
        meter = progress_bar(f"Reading {self.name}", self._source.size, enabled=progress)
        with meter as advance, within_memory(self.name):
            for block, columns in parser.parse(self._blocks(), seen):
                if n_rows := len(next(iter(columns.values()))):
                    yield Batch(n_rows, columns, partial(parser.where, block))
                advance(self._source.file.tell() - bytes_read)
                bytes_read = self._source.file.tell()
        for oddity, (count, first) in seen.items():
            template, is_warning = oddity.value
            message = template.format(counted(count, "line"), first)
            if message in self._told:  # by an earlier pass over the file
                continue
            self._told.add(message)
            if is_warning:
                warnings.warn(f"{self.name}: {message}", stacklevel=2)
            else:
                self.notes.append(message)

    def _blocks(self) -> Iterator[Block]:
        """The body, cut only between rows: a quoted cell may span lines."""
        dialect = self.dialect
        held: Block | None = None
        for whole in read_blocks(self._source, self._encoding):
            block = whole.from_line(dialect.first_line)
            if held is None or not held.data:
                held = block
            elif len(held.data) <= MAX_LINE_BYTES and ends_inside_quotes(
                held.data, dialect.delimiter, dialect.comment_marks
            ):
                held = held.joined(block)
            else:
                yield held
                held = block
        if held is not None and held.data:
            yield replace(held, is_last=True)


class BlockParser:
    """Reads the columns in `kinds`. It keeps no state, so threads can share it."""

    def __init__(self, table: TextTable, kinds: Mapping[int, Kind]) -> None:
        self._table, self._kinds = table, kinds
        self._dialect, self._conventions = table.dialect, table.conventions
        self._types = {position: self._likely_type(position) for position in kinds}
        self._padded = [position for position, kind in kinds.items() if kind is Kind.PADDED]
        self._starts_with_numbers = table.holds_numbers(0)
        delimiter = re.escape(table.dialect.delimiter)
        self._empty_row = re.compile(f'^[{delimiter}"{BLANKS}]+$'.encode(), re.M)

    def _likely_type(self, position: int) -> pa.DataType:
        if self._kinds[position] is Kind.NUMBER:
            return pa.float64()
        may_be_integers = self._kinds[position] is Kind.ID and self._table.holds_numbers(position)
        return pa.int64() if may_be_integers else pa.string()

    def parse(self, blocks: Iterator[Block], seen: Oddities) -> Iterator[tuple[Block, Columns]]:
        """Each block with its columns. Regular blocks are parsed side by side."""
        n_at_once = min(BLOCKS_PER_THREAD * cpu.n_threads(), MAX_BLOCKS_AT_ONCE)
        parsed: dict[int, Columns | None] = {}

        def task(index: int, _worker: int) -> None:
            parsed[index] = self.parse_quickly(group[index])

        while group := list(islice(blocks, n_at_once)):
            cpu.run_tasks(task, len(group))
            # Irregular blocks wait for this thread, which sees Ctrl-C and meets errors in order.
            for index, block in enumerate(group):
                yield block, parsed.pop(index) or self.parse_by_row(block, seen)

    def parse_quickly(self, block: Block) -> Columns | None:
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
            return {at: self._converted(columns[at], kind) for at, kind in self._kinds.items()}
        except CellError:
            return None

    def parse_by_row(self, block: Block, seen: Oddities) -> Columns:
        columns = {}
        rows = list(self._rows(block, seen))
        plain = [row.cells for row in rows]
        padded = [padded_cells(row, self._dialect.delimiter) for row in rows if self._padded]
        for position, kind in self._kinds.items():
            split = padded if kind is Kind.PADDED else plain
            cells = pa.array([row[position] or None for row in split], pa.string())
            try:
                columns[position] = self._converted(cells, kind)
            except CellError as error:
                line, name = rows[error.row].line, self._table.describe(position)
                message = f"{self._place(line)}: {name} holds {error}"
                if self._dialect.may_miss_header and line == self._dialect.first_line:
                    message += ". If that line is a header, pass header=True (--header)"
                raise InputError(message) from None
        return columns

    def where(self, block: Block, row: int) -> str:
        """The place of a block's row. It splits the block again, so it is only for messages."""
        return self._place(next(islice(self._rows(block, {}), row, None)).line)

    def _place(self, line: int) -> str:
        return f"{self._table.name}, line {line}"

    def _converted(self, column: Column, kind: Kind) -> Column:
        if column.type != pa.string() or kind in (Kind.TEXT, Kind.PADDED):
            return column
        return to_ids(column) if kind is Kind.ID else to_numbers(column, self._dialect.decimal)

    def _may_hide_odd_rows(self, block: Block, columns: Columns) -> bool:
        """Whether Arrow may have read a row of empty cells, or the header again, as data."""
        if all(column.null_count for column in columns.values()):
            return self._empty_row.search(block.data) is not None
        names = self._dialect.names
        if names is None or any(column.type != pa.string() for column in columns.values()):
            return False
        return all(_may_hold(column, names[at], block) for at, column in columns.items())

    def _rows(self, block: Block, seen: Oddities) -> Iterator[Row]:
        """The block's rows of data, each with at least the wanted cells."""
        dialect, is_edge_list = self._dialect, self._conventions.edge_list
        skips_empty = is_edge_list or self._conventions.skips_empty_rows
        header = dialect.header.cells if dialect.header else None
        empty: list[Row] = []  # held back until it is known whether more rows follow
        for row in self._split(block):
            if row.comment and (is_edge_list or not dialect.is_row(row)):
                if dialect.guesses_comments and self._could_be_data(row):
                    raise self._comment_in_doubt(row)
                _tally(seen, Oddity.COMMENT, [row])
            elif row.cells == header and not all(map(is_number, header)):
                _tally(seen, Oddity.HEADER, [row])
            elif not any(row.cells) and dialect.width > 1:
                if skips_empty or len(row.cells) != dialect.width:
                    _tally(seen, Oddity.BLANK, [row])
                else:
                    empty.append(row)
            else:
                if empty:
                    _tally(seen, Oddity.ALL_MISSING, empty)
                    yield from empty
                    empty = []
                if row.comment and not dialect.is_clearly_row(row):
                    raise self._comment_in_doubt(row)
                if len(row.cells) != dialect.width:
                    self._check_odd_width(row)
                yield row
        if empty:
            _tally(seen, Oddity.BLANK_AT_END if block.is_last else Oddity.ALL_MISSING, empty)
            yield from () if block.is_last else empty

    def _split(self, block: Block) -> Iterator[Row]:
        delimiter, marks = self._dialect.delimiter, self._dialect.comment_marks
        try:
            yield from splitting.split_rows(block.data.decode(), block.first_line, delimiter, marks)
        except splitting.UnclosedQuoteError as error:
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


def _tally(seen: Oddities, oddity: Oddity, rows: list[Row]) -> None:
    count, first = seen.get(oddity, (0, rows[0].line))
    seen[oddity] = count + len(rows), first


def _may_hold(cells: Column, name: str, block: Block) -> bool:
    if not name or name.encode() not in block.data:
        return not name
    import pyarrow.compute as pc

    return bool(pc.and_(pc.starts_with(cells, name), pc.ends_with(cells, name)).true_count)
