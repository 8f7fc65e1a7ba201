"""Tell from a table's first lines what its delimiter is."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from warpwood.io.lines.numbers import is_number
from warpwood.io.lines.splitting import Row, UnclosedQuoteError, split_line, split_rows

NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

_OTHER_THAN_COMMA = re.compile(r"[\t;| ]+")
_DECIMAL_COMMA = re.compile(r'"?[-+]?\d[\d.]*,\d+(?:[eE][-+]?\d+)?"?')
_CELLS_JUDGED = 20_000


class _Fit(NamedTuple):
    """How well one delimiter explains the sample."""

    delimiter: str
    width: int  # the usual number of cells
    n_fitting: int  # rows of that width
    n_above: int  # rows above the first of those, which may be titles
    n_astray: int  # other rows below it
    numeric_share: float
    has_gaps: bool
    starts_with_two_numbers: bool  # every row does


def find_delimiter(text: str, comments: str) -> str:
    """The delimiter that gives the most rows one width. Spaces count last, as names hold them."""
    marks = [mark for mark in NAMES if mark != " " and mark in text]
    fits = [fit for mark in marks if (fit := _fit(text, mark, comments))]
    best = max(fits, key=lambda fit: (fit.n_fitting, fit.numeric_share), default=None)
    spaces = _fit(text, " ", comments)
    if best is None:
        return " " if spaces else ","
    if spaces is None:
        return best.delimiter
    if best.delimiter != "\t" and spaces.starts_with_two_numbers:  # the mark is in a later cell
        return " "
    if best.delimiter == "\t" and not spaces.n_astray:  # are tabs mixed with spaces?
        parts_more = spaces.width > best.width or spaces.n_fitting > best.n_fitting
        if best.n_astray or (parts_more and spaces.numeric_share == 1 and not best.has_gaps):
            return " "
    # A mark on most rows is meant. On a few rows it is, if all that lies above could be titles.
    is_usual = best.n_fitting > best.n_above + best.n_astray
    is_below_titles = not best.n_astray and best.n_above <= max(1, 2 * (best.n_fitting - 1))
    is_best = best.n_fitting >= spaces.n_fitting
    return best.delimiter if is_usual or is_below_titles or is_best else " "


def sample_rows(text: str, first_line: int, delimiter: str, comments: str) -> list[Row]:
    """The rows of a sample. It may end inside quotes, so an unclosed one is no error yet."""
    rows: list[Row] = []
    try:
        rows.extend(split_rows(text, first_line, delimiter, comments))
    except UnclosedQuoteError as error:
        line = text.split("\n")[error.line - first_line]
        rows.append(Row(error.line, split_line(line, delimiter)))
    return rows


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells below any titles; in a tie, that of the later rows."""
    below_titles = list(dropwhile(lambda cells: len(cells) == 1, rows))
    judged = below_titles if len(below_titles) > 1 else rows
    return Counter(map(len, reversed(judged))).most_common(1)[0][0]


def _fit(text: str, delimiter: str, comments: str) -> _Fit | None:
    rows = [row.cells for row in sample_rows(text, 1, delimiter, comments) if not row.comment]
    if delimiter == ",":
        rows = [cells[:1] if _are_decimal_commas(",".join(cells)) else cells for cells in rows]
    split = [cells for cells in rows if len(cells) > 1]
    if not split:
        return None
    width = usual_width(split)
    fitting = [cells for cells in rows if len(cells) == width]
    n_above = rows.index(fitting[0])
    body = fitting[1:] or fitting
    judged = [cell for cells in body[: _CELLS_JUDGED // width + 1] for cell in cells]
    return _Fit(
        delimiter,
        width,
        n_fitting=len(fitting),
        n_above=n_above,
        n_astray=len(rows) - n_above - len(fitting),
        numeric_share=sum(map(is_number, judged)) / len(judged),
        has_gaps=not all(judged),
        starts_with_two_numbers=all(sum(map(str.isdecimal, cells[:2])) == 2 for cells in rows),
    )


def _are_decimal_commas(line: str) -> bool:
    """Whether this line uses another delimiter, and each of its commas lies inside a number."""
    pieces = _OTHER_THAN_COMMA.split(line)
    return len(pieces) > 1 and all(_DECIMAL_COMMA.fullmatch(p) for p in pieces if "," in p)
