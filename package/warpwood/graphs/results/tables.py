"""What every graph result does as a table: go to Arrow, and show its first rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from warpwood.support.wording import printable

ROWS_SHOWN = 10
_WIDEST_CELL = 60


class Preview(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]  # at most ROWS_SHOWN
    n_rows: int  # of the whole table


class Tabular(ABC):
    @abstractmethod
    def to_arrow(self) -> Any: ...

    @abstractmethod
    def _preview(self) -> Preview: ...

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        title, lines, rest = self._cells()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([title, *table, *rest])

    def _repr_html_(self) -> str:
        title, (headers, *rows), rest = self._cells()
        head = _html_row("th", headers)
        body = "".join(_html_row("td", row) for row in rows)
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        return (
            f"<div><p>{escape(title)}</p>{table}{''.join(f'<p>{line}</p>' for line in rest)}</div>"
        )

    def _cells(self) -> tuple[str, list[list[str]], list[str]]:
        title, headers, rows, n_rows = self._preview()
        rest = [f"and {n_rows - len(rows):,} more"] if n_rows > len(rows) else []
        lines = [list(map(_cell, row)) for row in (headers, *rows)]
        return f"{type(self).__name__}: {title}", lines, rest


def _cell(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else printable(value)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
