"""Read columns of text as numbers or as ids."""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa

from warpwood.io.columns import Column
from warpwood.io.lines.numbers import MISSING, decimal_mark, to_number
from warpwood.support.wording import quoted


class CellError(Exception):
    """A cell cannot be read. Whoever knows the file turns this into a full message."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def nulled(cells: Column, marks: Iterable[str]) -> Column:
    """Strings, with null in place of each of `marks`."""
    import pyarrow.compute as pc

    if cells.offset:  # pyarrow 18's if_else misreads a slice of strings
        cells = pa.concat_arrays([cells])
    return pc.if_else(pc.is_in(cells, pa.array(sorted(marks), cells.type)), None, cells)


def to_numbers(cells: Column, decimal: str | None) -> Column:
    """Strings as float64, null where missing. `decimal` is None if the file has not shown it."""
    import pyarrow.compute as pc

    cells = nulled(cells, MISSING)
    has_comma = pc.match_substring(cells, ",")
    if decimal is None and has_comma.true_count:
        decimal = decimal_mark(cells.drop_null()[:10_000].to_pylist())
    with suppress(pa.ArrowInvalid):
        if decimal != ",":
            return cells.cast(pa.float64())
        if not pc.match_substring(cells, ".").true_count:
            return pc.replace_substring(cells, ",", ".").cast(pa.float64())
    encoded = cells.dictionary_encode()
    values = []
    for cell in encoded.dictionary.to_pylist():
        try:
            values.append(to_number(cell, decimal))
        except ValueError as error:
            raise CellError(cells.index(cell).as_py(), f"{quoted(cell)}, {error}") from None
    return pa.array(values, pa.float64()).take(encoded.indices)


def to_ids(cells: Column) -> Column:
    """Strings as integers if each is spelled just as its integer is, so never `007` or `-0`."""
    for integer_type in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            cells[:16].cast(integer_type)  # Arrow fails slowly: it words an error for every cell
            ids = cells.cast(integer_type)
            if ids.cast(cells.type).equals(cells):
                return ids
    return cells
