"""The fast path: hand a regular block of text to Arrow's parser.

A few passes over the raw bytes prove that Arrow will read the block as `split_rows` would.
Where they cannot, the answer is None and the block is split in Python.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from warpwood.io.columns import Column
from warpwood.io.lines.numbers import MISSING
from warpwood.io.lines.splitting import BLANKS
from warpwood.io.tables.dialect import Dialect

_NEWLINE, _TAB, _SPACE, _QUOTE, _POINT, _ZERO = b'\n\t ".0'


def parse_regular(
    data: bytes, dialect: Dialect, types: Mapping[int, Any]
) -> dict[int, Column] | None:
    """The columns in `types`, each of that Arrow type if it is exact, else as strings."""
    tidy = _tidied(data, dialect)
    if tidy is None:
        return None
    strings = dict.fromkeys(types, pa.string())
    if pa.int64() in types.values() and not _integers_are_plain(tidy):
        types = {at: pa.string() if kind == pa.int64() else kind for at, kind in types.items()}
    columns = _read(tidy, dialect, types)
    # A null among integers was spelled `NA` or the like, which is a fine name for a node.
    if columns is None or any(c.null_count for c in columns.values() if c.type == pa.int64()):
        columns = None if types == strings else _read(tidy, dialect, strings)
    return columns


def _read(data: bytes, dialect: Dialect, types: Mapping[int, Any]) -> dict[int, Column] | None:
    names = [str(position) for position in range(dialect.width)]
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            # Blocks already run side by side on warpwood's own threads.
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=b'"' in data),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={names[position]: kind for position, kind in types.items()},
                include_columns=[names[position] for position in types],
                null_values=list(MISSING) if pa.float64() in types.values() else [],
                decimal_point=dialect.decimal or ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    return {
        position: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for position, column in zip(types, table.columns, strict=True)
    }


def _tidied(data: bytes, dialect: Dialect) -> bytes | None:
    """`data` with exactly one delimiter between cells, or None if it needs more care."""
    if any(mark in data and _starts_a_line(data, mark) for mark in dialect.comment_marks.encode()):
        return None
    text = np.frombuffer(data, np.uint8)
    has_quotes = _QUOTE in data
    if has_quotes and not _quotes_are_plain(text, dialect.delimiter):
        return None
    if dialect.width == 1 and (b" \n" in data or b"\t\n" in data):
        return None  # a line of blanks would pass for a row
    if dialect.delimiter != " ":
        return data
    gap = text <= _SPACE
    if _TAB not in data and not gap[0] and not (gap[1:] & gap[:-1]).any():
        return data
    return None if has_quotes else _with_single_spaces(data)


def _starts_a_line(data: bytes, mark: int) -> bool:
    """Whether `mark` may be the first thing on a line: it follows a line ending or a blank."""
    text = np.frombuffer(data, np.uint8)
    return data[0] == mark or bool(((text[1:] == mark) & (text[:-1] <= _SPACE)).any())


def _quotes_are_plain(text: NDArray[np.uint8], delimiter: str) -> bool:
    """Whether each quote is doubled, or wraps a whole cell that has no blanks at its ends."""
    quotes = np.flatnonzero(text == _QUOTE)
    if len(quotes) % 2:
        return False
    opening, closing = quotes[0::2], quotes[1::2]
    outside = np.concatenate([text[opening - 1], text[closing + 1]])  # text[-1] is a line ending
    inside = np.concatenate([text[opening + 1], text[closing - 1]])
    at_edges = (outside == ord(delimiter)) | (outside == _NEWLINE) | (outside == _QUOTE)
    if delimiter == " ":  # among spaces, a quoted cell cannot span lines
        line_endings = np.flatnonzero(text == _NEWLINE)
        if (np.searchsorted(quotes, line_endings) % 2).any():
            return False
    return bool(at_edges.all()) and not np.isin(inside, list(BLANKS.encode())).any()


def _with_single_spaces(data: bytes) -> bytes:
    text = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    ends_cell = (text == _SPACE) | (text == _NEWLINE)
    text = text[(text != _SPACE) | ~np.roll(ends_cell, -1)]  # the last space of each run is left
    return bytes(text[(text != _SPACE) | (np.roll(text, 1) != _NEWLINE)])


def _integers_are_plain(data: bytes) -> bool:
    """Whether nothing is spelled like `007`, `-0` or `0x7`, which Arrow would take as integers."""
    if b"x" in data or b"X" in data or (b"-" in data and b"-0" in data):
        return False
    text = np.frombuffer(data, np.uint8)
    is_digit = text - np.uint8(_ZERO) < 10
    leading_zero = text[:-1] == _ZERO
    leading_zero &= is_digit[1:]
    leading_zero[1:] &= ~is_digit[:-2]
    if _POINT in data:
        leading_zero[1:] &= text[:-2] != _POINT
    return not leading_zero.any()


def trimmed(cells: Column, data: bytes, blanks: str) -> Column:
    """Strings without `blanks` at their ends, and null where that leaves nothing."""
    if cells.type != pa.string():
        return cells
    if any(blank.encode() in data for blank in blanks):
        import pyarrow.compute as pc

        cells = pc.utf8_trim(cells, BLANKS)
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1)
    is_filled = offsets[1:] > offsets[:-1]
    if is_filled.all():
        return cells
    validity = pa.py_buffer(np.packbits(is_filled, bitorder="little"))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, *cells.buffers()[1:]])
