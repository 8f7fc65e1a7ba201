"""Which of a table's columns are a model's inputs, and frames in memory as such tables."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.rows import categories
from warpwood.forests.rows.columns import Request, check_width, rows_per_batch
from warpwood.forests.rows.fitted_steps import InputLayout
from warpwood.io.columns import Column
from warpwood.io.frames import Frame, as_record
from warpwood.io.tables import Batch, Kind, Table
from warpwood.io.tables.parquet import is_numeric, pandas_notes
from warpwood.support.wording import listed

_SAMPLE_ROWS = 1 << 14
# What warpwood and LightGBM call features that have no names.
_OWN_NAMES = ("x[{}]", "Column_{}")
# What XGBoost, scikit-learn and pandas call them, but also what people call real columns.
_NUMBERED = re.compile(r"[fx]?(\d+)")


class FrameTable(Table):
    """Columns come as stored, and categories stay coded. `Kind.PADDED` takes any objects."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.name, self.notes = frame, frame.name, []
        self.names = list(map(_name, frame.labels))
        self.n_columns = len(frame.labels)
        self._filled, self.once_categorical = pandas_notes(frame.schema, frame.labels)

    @property
    def has_header(self) -> bool:
        """False where the columns are only numbered, as pandas numbers those of an array."""
        return any(map(_has_words, (self.frame.labels[at] for at in self.filled_columns())))

    def match(self, wanted: Sequence[str]) -> list[int]:
        # Some libraries call a feature by the text of its label, such as "('price', 'mean')".
        own = dict(zip(map(str, self.frame.labels), self.names or (), strict=True))
        return super().match([own.get(name, name) for name in wanted])

    def filled_columns(self) -> list[int]:
        return self._filled

    def holds_numbers(self, position: int) -> bool:
        for start in range(0, self.frame.n_rows, _SAMPLE_ROWS):
            stored = self.frame.arrow(position, slice(start, start + _SAMPLE_ROWS)).type
            if not pa.types.is_null(stored):  # Python objects have no type until one is not None
                return is_numeric(stored)
        return True

    def batches(self, kinds: Mapping[int, Kind], *, progress: bool = False) -> Iterator[Batch]:
        n_rows, step = self.frame.n_rows, rows_per_batch(len(kinds))
        padded = {at for at, kind in kinds.items() if kind is Kind.PADDED}
        readers = {at: self.any_objects if at in padded else self.frame.arrow for at in kinds}
        for start in range(0, n_rows, step):
            span = slice(start, min(start + step, n_rows))
            parts = {at: read(at, span) for at, read in readers.items()}
            yield Batch(span.stop - start, parts, partial(self._where, start))

    def any_objects(self, position: int, rows: slice) -> Column:
        """Some rows of a column, as text if its objects are of several types."""
        try:
            return self.frame.arrow(position, rows)
        except InputError:
            cells = self.frame.objects(position)[rows]
            return pa.array([None if c is None or c != c else str(c) for c in cells], pa.string())

    def _where(self, start: int, row: int) -> str:
        return f"{self.name}, row {start + row:,}"


def _name(label: object) -> str:
    if isinstance(label, tuple):  # a MultiIndex's, as XGBoost names it
        return " ".join(map(_name, label)).strip()
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _has_words(label: object) -> bool:
    if isinstance(label, tuple):
        return any(map(_has_words, label))
    return isinstance(label, str | bytes)


def table_of_matrix(matrix: HostArray, name: str) -> FrameTable:
    return FrameTable(Frame(name, range(matrix.shape[1]), list(matrix.T)))


def match_inputs(layout: InputLayout, table: Table, others: Collection[int] = ()) -> dict[int, int]:
    """Where each input is: by name where both sides have names, and else by position.

    Inputs that a Pipeline drops are left out, if they can be. `others` are known to be no inputs.
    """
    if table.n_columns == 0:
        raise InputError(f"{table.name} is empty: it has no columns")
    filled = [at for at in table.filled_columns() if at not in others]
    n_inputs = layout.n_columns or len(filled)
    if names := names_to_match(layout, table):
        read = layout.read or range(len(names))
        positions = table.match([names[column] for column in read])
        uses = Counter(positions)
        if alike := [names[c] for c, at in zip(read, positions, strict=True) if uses[at] > 1]:
            raise InputError(f"{table.name} needs a column of its own for each of {listed(alike)}")
        return dict(zip(read, positions, strict=True))
    row_labels = table.frame.row_labels if isinstance(table, FrameTable) else ()
    if layout.names and all(name in row_labels for name in layout.names):
        raise InputError(f"{table.name} has the features' names on its rows. Transpose it")
    if table.names is None and len(filled) < n_inputs == table.n_columns - len(others):
        # What looked like a margin is a feature with no values yet.
        filled = [at for at in range(table.n_columns) if at not in others]
    lacking = "columns have no names" if layout.names else "model has no feature names"
    advice = f". The {lacking}, so they match by position: give those columns only, in order"
    check_width(table.name, len(filled), n_inputs, advice)
    _refuse_shuffled_numbers(table, filled)
    return dict(enumerate(filled))


def names_to_match(layout: InputLayout, table: Table) -> Sequence[str] | None:
    """The name to look for in `table` for each input; or None if they match by position."""
    header = set(table.names or ())
    if (names := layout.names) is not None:
        return names if table.has_header or header >= set(names) else None
    for pattern in _OWN_NAMES:
        if pattern.format(0) in header and layout.n_columns:
            return [pattern.format(column) for column in range(layout.n_columns)]
    return None


def _refuse_shuffled_numbers(table: Table, positions: list[int]) -> None:
    names = [table.names[at] for at in positions] if table.names else []
    numbers = [int(found[1]) for found in map(_NUMBERED.fullmatch, names) if found]
    if numbers != sorted(numbers) == list(range(len(positions))):
        raise InputError(
            f"{table.name} has the columns {listed(names)}, whose numbers are not their positions. "
            "Give them the model's feature names, which are 'x[0]', 'x[1]' and so on if it has "
            "none, or pass an array"
        )


def table_of_records(
    layout: InputLayout, records: Sequence[Any], extra: Sequence[str] = ()
) -> FrameTable:
    """The columns that are read. A record that lacks one is refused: it may be a misspelling."""
    labels: list[Hashable] = []
    layouts: dict[tuple[Hashable, ...], list[Hashable]] = {}
    rows = []
    for index, given in enumerate(records):
        if (record := given if isinstance(given, Mapping) else as_record(given)) is None:
            raise InputError(f"record {index} must be a dict, not {type(given).__name__}")
        if (keys := tuple(record)) not in layouts:
            header = FrameTable(Frame(f"record {index}: it", keys, ()))
            if labels:  # the first record has said which columns there are
                positions = header.match(FrameTable(Frame("", labels, ())).names or ())
            else:
                others = header.match(extra)
                positions = [*match_inputs(layout, header, others).values(), *others]
            layouts[keys] = [keys[at] for at in dict.fromkeys(positions)]
            labels = labels or layouts[keys]
        rows.append([record[key] for key in layouts[keys]])
    return FrameTable(Frame("the records", labels, list(zip(*rows, strict=True))))


class Selection:
    """The columns of one table that the model reads, and those that a `Request` asks for."""

    def __init__(self, layout: InputLayout, table: Table, request: Request) -> None:
        self.table, self._layout, self._request = table, layout, request
        self.extra = {name: table.position(name, "the column") for name in request.extra}
        self.inputs = match_inputs(layout, table, self.extra.values())

    def slices(
        self, kinds: Mapping[int, Kind], step: int, progress: bool
    ) -> Iterator[dict[int, Column]]:
        """Up to `step` rows at a time of the columns in `kinds` and the extra ones, by position."""
        numbers = self._request.numbers
        extra = {at: Kind.NUMBER if n in numbers else Kind.TEXT for n, at in self.extra.items()}
        for batch in self.table.batches({**extra, **kinds}, progress=progress):
            for start in range(0, batch.n_rows, step):
                yield {at: column.slice(start, step) for at, column in batch.columns.items()}

    def requested(self, columns: Mapping[int, Column]) -> tuple[Any, dict[str, Column]]:
        """`Batch.inputs` and `Batch.extra` for one of the `slices`."""
        extra = {name: _copied(columns[at]) for name, at in self.extra.items()}
        for name in self._request.numbers:
            place = f"{self.table.name}, {self.table.describe(self.extra[name])},"
            values = categories.numbers(extra[name], place, own_codes=False)
            extra[name] = pa.array(values.astype(np.float64))
        if not self._request.inputs:
            return None, extra
        read = {column: columns[at] for column, at in self.inputs.items() if at in columns}
        return input_table(self._layout, read), extra


def input_table(layout: InputLayout, columns: Mapping[int, Column]) -> Any:
    names = layout.names
    labels = [names[column] if names else _OWN_NAMES[0].format(column) for column in columns]
    return pa.table(list(map(_copied, columns.values())), names=labels)


def _copied(column: Column) -> Column:
    return pa.concat_arrays([column])  # a producer may refill the buffer that it views
