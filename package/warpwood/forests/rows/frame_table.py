"""A frame in memory, read through the same interface as a table in a file."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.rows.columns import rows_per_batch
from warpwood.io.columns import Column
from warpwood.io.frames import Frame
from warpwood.io.tables import Batch, Kind, Table
from warpwood.io.tables.parquet import is_numeric, pandas_notes

_SAMPLE_ROWS = 1 << 14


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
