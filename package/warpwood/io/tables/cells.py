"""Read cells of text as numbers or as ids."""

import re
from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa

from warpwood.io.columns import Column
from warpwood.io.text import quoted

MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "Null", "None", "none"}
    | {"#N/A", "#NA", "<NA>", "?", "\\N"}
)

_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word)
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "nan")
}
_GROUPING = " '\u2019\u00a0\u2009\u202f"  # what parts thousands, beside the mark not in use


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d*+)"
    return re.compile(rf"[-+]?(?=[{mark}]?\d){whole}(?:[{mark}]\d*+)?(?:[eE][-+]?\d++)?", re.ASCII)


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("", "", "," + _GROUPING),
    ",": str.maketrans(",", ".", "." + _GROUPING),
}


class CellError(Exception):
    """A cell cannot be read. Whoever knows the file turns this into a full message."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def _readings(cell: str) -> dict[str, float]:
    """The value of `cell` under each decimal mark that makes it a number."""
    text = cell.replace("\u2212", "-")
    if text.casefold() in _WORDS:
        return dict.fromkeys(_PATTERNS, _WORDS[text.casefold()])
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def is_number(cell: str) -> bool:
    return cell not in MISSING and bool(_readings(cell))


def are_numbers(cells: Iterable[str]) -> bool:
    """Whether there is a number among `cells`, and nothing else but missing values."""
    present = set(cells) - MISSING
    return bool(present) and all(map(is_number, present))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that `cells` prove to be the decimal one: "0,5" is proof, and "1,234" is not."""
    readings = (_readings(cell) for cell in cells if "," in cell or "." in cell)
    proven = {mark for reading in readings if len(reading) == 1 for mark in reading}
    return proven.pop() if len(proven) == 1 else None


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
            values.append(_to_number(cell, decimal))
        except ValueError as error:
            raise CellError(cells.index(cell).as_py(), f"{quoted(cell)}, {error}") from None
    return pa.array(values, pa.float64()).take(encoded.indices)


def _to_number(cell: str, decimal: str | None) -> float | None:
    if (cell := cell.strip()) in MISSING:
        return None
    readings = _readings(cell)
    if not readings:
        raise ValueError("which is not a number")
    if len(readings) == 1:
        return readings.popitem()[1]
    if decimal is None and "," in cell:
        raise ValueError(
            f"which could be {readings[',']:g} or {readings['.']:g}. "
            "Pass decimal=',' or decimal='.' (--decimal) to say which mark starts the fraction"
        )
    return readings[decimal or "."]


def to_ids(cells: Column) -> Column:
    """Strings as integers if each is spelled just as its integer is, so never `007` or `-0`."""
    for integer_type in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            cells[:16].cast(integer_type)  # Arrow fails slowly: it words an error for every cell
            ids = cells.cast(integer_type)
            if ids.cast(cells.type).equals(cells):
                return ids
    return cells
