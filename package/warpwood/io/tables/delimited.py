"""Tables of text, read as blocks of whole rows that are parsed side by side."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

from warpwood.io.files import Source
from warpwood.io.lines.blocks import MAX_LINE_BYTES, Block, read_blocks
from warpwood.io.lines.numbers import MISSING, are_numbers, is_number
from warpwood.io.lines.splitting import ends_inside_quotes
from warpwood.io.tables.options import Conventions, TableOptions
from warpwood.io.tables.parser import BlockParser, Oddity, Parsed
from warpwood.io.tables.sampling import find_dialect
from warpwood.io.tables.table import Batch, Kind, Table
from warpwood.runtime import cpu
from warpwood.support.memory import within_memory
from warpwood.support.progress import progress_bar
from warpwood.support.wording import counted

BLOCKS_PER_THREAD = 2
MAX_BLOCKS_AT_ONCE = 8  # bounds memory on a machine with many cores


class TextTable(Table):
    is_text = True

    def __init__(self, source: Source, options: TableOptions, conventions: Conventions) -> None:
        self._source = source
        self._encoding = options.encoding
        self._conventions = conventions
        self._dialect = dialect = find_dialect(source, options, conventions)
        self.name, self.names, self.n_columns = source.name, dialect.names, dialect.width
        self.comments, self.sample = dialect.comments, dialect.sample
        self.notes = [f"text delimited by {dialect.delimiter_name}", *dialect.notes]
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
        parser = BlockParser(self, self._dialect, self._conventions, kinds or {0: Kind.TEXT})
        seen: dict[Oddity, tuple[int, int]] = {}  # how many lines, and the first
        bytes_read = 0
        meter = progress_bar(f"Reading {self.name}", self._source.size, enabled=progress)
        with meter as advance, within_memory(self.name):
            for block, parsed in _parse_side_by_side(parser, self._blocks()):
                for oddity, lines in parsed.oddities.items():
                    count, first = seen.get(oddity, (0, lines[0]))
                    seen[oddity] = count + len(lines), first
                if n_rows := len(next(iter(parsed.columns.values()))):
                    yield Batch(n_rows, parsed.columns, partial(parser.where, block))
                advance(self._source.file.tell() - bytes_read)
                bytes_read = self._source.file.tell()
        for oddity, (count, first) in seen.items():
            template, is_warning = oddity.value
            message = template.format(counted(count, "line"), first)
            if is_warning:
                warnings.warn(f"{self.name}: {message}", stacklevel=2)
            else:
                self.notes.append(message)

    def _blocks(self) -> Iterator[Block]:
        """The body, cut only between rows: a quoted cell may span lines."""
        dialect = self._dialect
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


def _parse_side_by_side(
    parser: BlockParser, blocks: Iterator[Block]
) -> Iterator[tuple[Block, Parsed]]:
    n_at_once = min(BLOCKS_PER_THREAD * cpu.n_threads(), MAX_BLOCKS_AT_ONCE)
    while group := list(islice(blocks, n_at_once)):
        # Irregular blocks wait for this thread, which sees Ctrl-C and meets errors in order.
        for block, parsed in zip(group, _parse_quickly(parser, group), strict=True):
            yield block, parsed or parser.parse_by_row(block)


def _parse_quickly(parser: BlockParser, group: list[Block]) -> list[Parsed | None]:
    results: list[Parsed | None] = [None] * len(group)

    def parse(index: int, _worker: int) -> None:
        results[index] = parser.parse_quickly(group[index])

    cpu.run_tasks(parse, len(group))
    return results
