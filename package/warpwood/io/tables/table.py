"""What every table offers, whatever its format."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from warpwood.errors import InputError
from warpwood.io.columns import Column, to_numpy
from warpwood.support.wording import listed, quoted


class Kind(Enum):
    """What to read a column as."""

    NUMBER = auto()  # float64; null where empty or NA
    TEXT = auto()  # strings as written, null where empty; from Parquet, the values as stored
    PADDED = auto()  # as TEXT, but with the blanks around a cell, as pandas reads it
    ID = auto()  # as TEXT, but int64 or uint64 in a batch where that changes no cell's spelling


@dataclass(frozen=True)
class Batch:
    """Some consecutive rows: an Arrow array for each column asked for, by its position."""

    n_rows: int
    columns: dict[int, Column]
    where: Callable[[int], str]  # a row's place for a message, such as "rows.csv, line 12"

    def numbers(self, position: int) -> NDArray[Any]:
        """A NUMBER column as float64, with NaN where it is missing."""
        return to_numpy(self.columns[position])


def plain_name(name: str) -> str:
    """A column name without the case, spacing and underscores in which spellings differ."""
    return re.sub(r"[\s_]+|(?<=\w)[-.](?=\w)", "", unicodedata.normalize("NFKC", name).casefold())


class Table(ABC):
    name: str  # the file's
    names: list[str] | None  # the header, if there is one; an unnamed column is ""
    n_columns: int
    notes: list[str]  # what was detected or skipped, for the user; grows as batches are read
    n_rows: int | None = None  # if the file says
    comments: Sequence[str] = ()  # the comment lines above the first row
    sample: Sequence[list[str]] = ()  # a text table's first rows
    is_text = False  # whether the cells are text, rather than of stored types
    #: The columns that were saved from categorical ones. They may come as values, without codes.
    once_categorical: Collection[int] = ()
    #: The columns that come from the names of folders, which do not state their type.
    key_columns: Collection[int] = ()

    @abstractmethod
    def batches(self, kinds: Mapping[int, Kind], *, progress: bool = False) -> Iterator[Batch]:
        """All rows in order, with the columns at the positions in `kinds`. No batch is empty."""

    @abstractmethod
    def holds_numbers(self, position: int) -> bool:
        """Whether a column looks numeric, going by its type or its first rows."""

    @property
    def has_header(self) -> bool:
        return self.names is not None

    def holds_text(self, position: int) -> bool:
        """Whether a column is mainly not numbers. An empty one, or one with a slip, is not."""
        return not self.holds_numbers(position)

    def is_blank(self, position: int) -> bool:
        """Whether a column is only a margin: without a name, and empty in its first rows."""
        return False

    def filled_columns(self) -> list[int]:
        """The positions that hold data, leaving out margins and a data frame's unnamed index."""
        filled = [position for position in range(self.n_columns) if not self.is_blank(position)]
        if self.names is not None and len(filled) > 1 and self.names[filled[0]] == "":
            return filled[1:]
        return filled

    def describe(self, position: int) -> str:
        """A column as a message should call it."""
        name = self.names[position] if self.names is not None else ""
        return f"column {quoted(name) if name else position}"

    def find(self, name: str) -> int | None:
        """The position of the column called `name`, exactly or else by `plain_name`."""
        exact, plain = self._positions
        found = exact.get(name) or plain.get(plain_name(name), [])
        if len(found) > 1:
            raise InputError(
                f"{self.name} has more than one column called {quoted(name)}: "
                f"columns {found[0]} and {found[1]}, counting from 0. Rename one"
            )
        return found[0] if found else None

    def match(self, names: Sequence[str]) -> list[int]:
        """The position of each of `names`, all of which must be there."""
        found = [self.find(name) for name in names]
        missing = [name for name, position in zip(names, found, strict=True) if position is None]
        if missing:
            there = (
                "No header was found; if the first row is one, pass header=True (--header)"
                if self.names is None
                else f"Its columns are {listed(self.names)}"
            )
            raise InputError(f"{self.name} has no column {listed(missing)}. {there}")
        return [position for position in found if position is not None]

    def position(self, column: object, argument: str) -> int:
        """The column that a user names, or numbers from 0."""
        if isinstance(column, str):
            if self.find(column) is not None or not re.fullmatch("[0-9]{1,9}", column):
                return self.match([column])[0]
            column = int(column)
        if hasattr(column, "__index__") and not isinstance(column, bool):
            position: int = column.__index__()
            if 0 <= position < self.n_columns:
                return position
        raise InputError(
            f"{argument} must be a column's name, or its number from 0 to {self.n_columns - 1} "
            f"in {self.name}, not {column!r}"
        )

    @cached_property
    def _positions(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact: dict[str, list[int]] = {}
        plain: dict[str, list[int]] = {}
        for position, name in enumerate(self.names or ()):
            exact.setdefault(name, []).append(position)
            plain.setdefault(plain_name(name), []).append(position)
        return exact, plain
