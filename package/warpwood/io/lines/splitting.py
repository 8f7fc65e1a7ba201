"""Split text into rows and cells, one line at a time.

This is the definition of the syntax. It serves the first rows of a file, blocks that are too
irregular for Arrow's parser, and messages that must name a line.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from warpwood.errors import InputError

BLANKS = " \t\u00a0"

_LINE = re.compile(r"[^\n]+")
_WORD = re.compile(r"[^ \t]+")


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: str | None = None  # the whole line, if it starts with a comment mark
    written: str = ""  # the row's text


class UnclosedQuoteError(Exception):
    def __init__(self, line: int) -> None:
        self.line = line

    def in_file(self, name: str) -> InputError:
        return InputError(
            f"{name}, line {self.line}: a cell opens with a quote that is not closed where the "
            'cell ends. Close it, and write a quote inside a quoted cell as ""'
        )


def split_rows(text: str, first_line: int, delimiter: str, comments: str) -> Iterator[Row]:
    """Every row of `text` but blank lines. A `delimiter` of " " is any run of blanks."""
    padding = " " if delimiter == "\t" else " \t"
    line, counted_to, position = first_line, 0, 0
    while found := _LINE.search(text, position):
        start, position = found.span()
        line += text.count("\n", counted_to, start)
        counted_to = start
        content = found.group().lstrip(padding)
        if not content:
            continue
        if content[0] in comments:
            yield Row(line, split_line(content, delimiter), content, found[0])
        elif '"' in content:
            cells, position = _split_quoted(text, start, delimiter, line)
            yield Row(line, cells, None, text[start:position])
        else:
            yield Row(line, _split_plain(content, delimiter), None, found[0])


def split_line(content: str, delimiter: str) -> list[str]:
    """The cells of a single line, in which a quote that is never closed is just a character."""
    if '"' in content:
        with suppress(UnclosedQuoteError):
            return _split_quoted(content + "\n", 0, delimiter, 0)[0]
    return _split_plain(content, delimiter)


def padded_cells(row: Row, delimiter: str) -> list[str]:
    """A row's cells with the blanks around them. As in pandas, a quote after a blank is text."""
    with suppress(csv.Error):
        cells = next(csv.reader([row.written], delimiter=delimiter))
        if delimiter != " " and len(cells) == len(row.cells):
            return cells
    return row.cells


def _split_plain(content: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return _WORD.findall(content)
    return [cell.strip(BLANKS) for cell in content.split(delimiter)]


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    """A quoted or a bare cell, then what ends it. Only a whole cell can be quoted."""
    if delimiter == " ":
        return re.compile(r'[ \t]*+(?:"((?:[^"\n]++|"")*+)"|([^ \t\n]++))([ \t]*+\n|[ \t])')
    mark = re.escape(delimiter)
    pad = " *+" if delimiter == "\t" else r"[ \t]*+"
    return re.compile(rf'{pad}(?:"((?:[^"]++|"")*+)"{pad}|([^{mark}\n]*+))(\n|{mark})')


def _split_quoted(text: str, position: int, delimiter: str, line: int) -> tuple[list[str], int]:
    """The cells of the row that starts at `position`, and where it ends."""
    pattern = _cell_pattern(delimiter)
    cells = []
    while found := pattern.match(text, position):
        inside_quotes, bare, ending = found.groups()
        if inside_quotes is not None:
            cells.append(inside_quotes.replace('""', '"'))
        elif bare.startswith('"') and bare.count('"') % 2 and delimiter not in BLANKS:
            raise UnclosedQuoteError(line)
        else:
            cells.append(bare if delimiter == " " else bare.strip(BLANKS))
        position = found.end()
        if ending.endswith("\n"):
            break
    return cells, position


def ends_inside_quotes(data: bytes, delimiter: str, comments: str) -> bool:
    """Whether the last row of `data` goes on in the next block."""
    if delimiter == " " or b'"' not in data or data.count(b'"') % 2 == 0:
        return False
    mark = re.escape(delimiter)
    # Drop comments and closed cells from left to right; an opening quote left over is unclosed.
    comment = rf"^[{re.escape(comments)}].*|" if comments else ""
    cell = rf'{comment}(?:^|{mark}) *+"(?:[^"]++|"")*+(?:"|(?P<open>\Z))'
    text = data.decode()
    return any(found["open"] is not None for found in re.finditer(cell, text, re.MULTILINE))
