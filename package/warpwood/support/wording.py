"""Users' names, made safe to show on a terminal and in messages."""

import unicodedata
from collections.abc import Sequence

_MAX_QUOTED = 60
_MAX_LISTED = 12
_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(value: object) -> str:
    """`value` as one line of text, with control characters spelled out as Python escapes."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if _moves_the_cursor(char) else char for char in text)


def _moves_the_cursor(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _DIRECTION_OVERRIDES


def quoted(text: str) -> str:
    """A piece of a file, in quotes and short enough for a message."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def listed(names: Sequence[str]) -> str:
    """The first few `names` in quotes, and how many follow."""
    shown = ", ".join(quoted(name) for name in names[:_MAX_LISTED])
    return shown if len(names) <= _MAX_LISTED else f"{shown} and {len(names) - _MAX_LISTED:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
