"""The ways in which people spell a number, or its absence."""

import re
from collections.abc import Iterable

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


def to_number(cell: str, decimal: str | None) -> float | None:
    """None if it is missing. A `ValueError` says, as a clause, why the cell is no number."""
    if (cell := cell.strip()) in MISSING:
        return None
    readings = _readings(cell)
    if cell in ("t", "f"):  # PostgreSQL's booleans, which may be words where no number is due
        return float(cell == "t")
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
