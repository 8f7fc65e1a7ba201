"""Profile a table that holds many periods, in one pass and in any order of rows."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests import rows
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.history import natural_key
from warpwood.forests.monitor.period import period_name
from warpwood.forests.monitor.profile import Profile, Tally
from warpwood.forests.rows.categories import coded
from warpwood.forests.rows.unseen import UnknownNames
from warpwood.forests.traversal.dispatch import Stream
from warpwood.io.tables import Batch, Kind, Table, open_table

MAX_PERIODS = 5000  # each holds a count for every node until the last row has been read


class _DatedTable:
    """A table that notes each row's period as the model's columns are read."""

    def __init__(self, table: Table, column: str) -> None:
        self._table, self._position = table, table.position(column, "the period column")
        #: The number of each period, in the order of first appearance.
        self.periods: dict[str, int] = {}
        self._waiting = np.empty(0, dtype=np.int64)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._table, name)

    def filled_columns(self) -> list[int]:
        return [position for position in self._table.filled_columns() if position != self._position]

    def batches(self, kinds: Mapping[int, Kind], *, progress: bool = False) -> Iterator[Batch]:
        for batch in self._table.batches({self._position: Kind.TEXT, **kinds}, progress=progress):
            self._waiting = np.append(self._waiting, self._numbered(batch))
            yield batch

    def _numbered(self, batch: Batch) -> HostArray:
        place = self._table.describe(self._position)
        column = coded(batch.columns[self._position], place)
        if column.null_count:
            row = column.is_null().index(True).as_py()
            raise InputError(f"{batch.where(row)} has no period in {place}")
        present, which = np.unique(np.asarray(column.indices), return_inverse=True)
        names = map(_name_of, column.dictionary.take(present).to_pylist())
        numbers = [self.periods.setdefault(name, len(self.periods)) for name in names]
        if len(self.periods) > MAX_PERIODS:
            raise InputError(
                f"{self._table.name} has over {MAX_PERIODS:,} periods in {place}. "
                "Each value is a period, so name a column of days rather than of times"
            )
        return np.array(numbers, dtype=np.int64)[which]

    def take(self, n_rows: int) -> HostArray:
        """The periods of the next rows."""
        taken, self._waiting = self._waiting[:n_rows], self._waiting[n_rows:]
        return taken


def _name_of(cell: object) -> str:
    return period_name(f"{cell:.15g}" if isinstance(cell, int | float) else cell)


def profiles_by_period(
    forest: Forest, path: Any, column: str, engine: str | None
) -> dict[str, Profile]:
    """By the values of `column`, in their order."""
    tallies: dict[int, Tally] = {}
    with open_table(path, expected=[column, *(forest.feature_names or ())]) as table:
        dated = _DatedTable(table, column)
        stream = Stream(forest, dated, engine, progress=True, warn_unseen=False)
        for batch in stream:
            for number, part in _split(batch, dated.take(len(batch.values))):
                if number not in tallies:
                    tallies[number] = Tally.empty(forest)
                tallies[number].take(stream, part)
    if not tallies:
        raise InputError(f"{table.name} holds no rows")
    return {
        name: tallies.pop(dated.periods[name]).finish(forest, stream.engine)
        for name in sorted(dated.periods, key=natural_key)
    }


def _split(batch: rows.Batch, periods: HostArray) -> Iterator[tuple[int, rows.Batch]]:
    order = np.argsort(periods, kind="stable")
    numbers, starts = np.unique(periods[order], return_index=True)
    for number, chosen in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True):
        unknown = {}
        for feature, found in batch.unknown.items():
            if (own := periods[found.rows] == number).any():
                places = np.searchsorted(chosen, found.rows[own])
                unknown[feature] = UnknownNames(places, found.names.filter(pa.array(own)))
        yield number, rows.Batch(batch.values[chosen], batch.forest, unknown)
