"""What every graph result does as a table: go to Arrow, and show its first rows."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from html import escape
from typing import Any, NamedTuple

from warpwood.errors import InputError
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
        footer = "".join(f"<p>{line}</p>" for line in rest)
        return f"<div><p>{escape(title)}</p>{table}{footer}</div>"

    def _cells(self) -> tuple[str, list[list[str]], list[str]]:
        title, headers, rows, n_rows = self._preview()
        rest = [f"and {n_rows - len(rows):,} more"] if n_rows > len(rows) else []
        lines = [list(map(_cell, row)) for row in (headers, *rows)]
        return f"{type(self).__name__}: {title}", lines, rest


@Mapping.register
class LabelledResult(Tabular):
    """A result that is indexed by label. As a Mapping, it is aligned by label in pandas.

    It iterates over (label, value) pairs, as NetworkX's degree view does.
    """

    @abstractmethod
    def __getitem__(self, label: Any) -> Any: ...

    @abstractmethod
    def to_dict(self) -> dict[Any, Any]: ...

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return iter(self.items())

    def __contains__(self, label: Hashable) -> bool:
        return self.get(label) is not None

    def get(self, label: Hashable, default: Any = None) -> Any:
        """Look up one value, which may be absent.

        Parameters
        ----------
        label : hashable
            A node's label, or an edge's pair of them.
        default : object
            What to return if it has no value.

        Returns
        -------
        number, or `default`

        Examples
        --------
        >>> ww.bfs(ww.Graph.from_edges(["a"], ["b"]), "b").get("a", -1)
        -1
        """
        try:
            return self[label]
        except InputError:
            return default

    def keys(self) -> KeysView[Any]:
        """The labels, in order of position.

        Returns
        -------
        KeysView

        Examples
        --------
        >>> list(ww.Graph.from_edges(["a"], ["b"]).degrees().keys())
        ['a', 'b']
        """
        return self.to_dict().keys()

    def values(self) -> ValuesView[Any]:
        """The values, in order of position.

        Returns
        -------
        ValuesView

        Examples
        --------
        >>> list(ww.Graph.from_edges(["a"], ["b"]).degrees().values())
        [1, 0]
        """
        return self.to_dict().values()

    def items(self) -> ItemsView[Any, Any]:
        """The (label, value) pairs, in order of position.

        Returns
        -------
        ItemsView

        Examples
        --------
        >>> list(ww.Graph.from_edges(["a"], ["b"]).degrees().items())
        [('a', 1), ('b', 0)]
        """
        return self.to_dict().items()


def _cell(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else printable(value)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
