"""What each explained row held, as the user wrote it, for reasons and plots."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.explain.engines import Rows
from warpwood.forests.explain.players import Players, input_names
from warpwood.forests.rows import Request, known_length, sparse
from warpwood.forests.rows.columns import used_features
from warpwood.io import frames


def with_inputs(players: Players, X: Any) -> Any:
    """`X`, asking for its own columns unless the numbers that the trees read say as much."""
    if players.forest.preprocessing is not None:
        return X if players.shown is None else Request(X, inputs=True)
    first = X[0] if isinstance(X, list | tuple) and X else X
    if isinstance(X, Iterator) and (first := next(X, None)) is not None:
        X = chain([first], X)
    is_numeric = isinstance(first, np.ndarray) and first.dtype.kind in "biuf"
    is_plain = is_numeric or isinstance(first, list | tuple) or arrays.on_device(first)
    return X if is_plain or sparse.is_sparse(first) else Request(X, inputs=True)


def part_of(rows: Rows) -> Any:
    """A copy to keep: an Arrow table of the inputs if they were asked for, else the features."""
    return rows.values.copy() if rows.inputs is None else rows.inputs


class RowValues:
    """The parts of consecutive rows, read by the position of a name among the players'."""

    def __init__(self, players: Players, parts: list[Any]) -> None:
        self._players, self._parts = players, parts

    @cached_property
    def _on_host(self) -> list[Any]:
        return [arrays.to_host(p) if arrays.on_device(p) else p for p in self._parts if len(p)]

    def column(self, at: int, rows: HostArray) -> Any:
        """An Arrow array, with null for what is missing or unread. A group's is text."""
        import pyarrow as pa
        import pyarrow.compute as pc

        members = (at,) if self._players.shown is None else self._players.shown[at]
        if not (members and len(rows)):
            return pa.nulls(len(rows))
        columns = [self._whole(member).take(rows).combine_chunks() for member in members]
        if len(columns) == 1:
            return columns[0]
        names = input_names(self._players.forest)
        labelled = [
            pc.binary_join_element_wise(names[member], as_text(column).fill_null("missing"), "=")
            for member, column in zip(members, columns, strict=True)
        ]
        return pc.binary_join_element_wise(*labelled, ", ")

    def cells(self, rows: HostArray, places: HostArray) -> Any:
        """As text, what each of `rows` holds at its one of `places`."""
        import pyarrow as pa

        order = np.argsort(places, kind="stable")
        distinct, starts = np.unique(places[order], return_index=True)
        runs = zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False)
        texts = pa.chunked_array([as_text(self.column(*run)) for run in runs], pa.string())
        return texts.take(np.argsort(order))

    def fill_unread(self, columns: list[Any], X: Any, rows: HostArray) -> None:
        """Take from a data frame the columns that nothing reads, which batches leave out."""
        players = self._players
        is_transformed = players.shown is None and players.forest.preprocessing
        if is_transformed or not (known_length(X) and frames.is_frame(X)):
            return
        frame = frames.collect(X, "X")
        places = {name: place for place, name in enumerate(players.names)}
        for at, label in enumerate(frame.labels):
            place = places.get(str(label))
            if place is not None and columns[place].null_count == len(rows):
                with suppress(InputError):  # it holds what Arrow cannot
                    columns[place] = frame.arrow(at).take(rows)

    def _whole(self, position: int) -> Any:
        import pyarrow as pa

        pieces = [pa.table([self._read(position, part)], ["x"]) for part in self._on_host]
        try:
            return pa.concat_tables(pieces, promote_options="permissive")["x"]
        except pa.ArrowException:  # one batch held numbers, and another text
            return pa.concat_tables(pa.table([as_text(each["x"])], ["x"]) for each in pieces)["x"]

    def _read(self, position: int, part: Any) -> Any:
        import pyarrow as pa

        forest = self._players.forest
        if isinstance(part, np.ndarray):
            used = used_features(forest)
            at = position if part.shape[1] == forest.n_features else np.searchsorted(used, position)
            if part.shape[1] != forest.n_features and position not in used[at : at + 1]:
                return pa.nulls(len(part))
            return _named(part[:, at], forest.inputs.categories.get(position, ()))
        name = input_names(forest)[position]
        if name not in part.column_names:
            return pa.nulls(len(part))
        column = part[name]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        return _named(column.to_numpy(), ()) if pa.types.is_floating(column.type) else column


def _named(numbers: HostArray, names: tuple[Any, ...]) -> Any:
    """Numbers with null for NaN, or the names that they are the codes of."""
    import pyarrow as pa

    if not names:
        return pa.array(numbers, from_pandas=True)
    known = (numbers >= 0) & (numbers < len(names))
    codes = pa.array(np.where(known, numbers, 0).astype(np.int64), mask=~known)
    names = tuple(f"code {at}" if name is None else name for at, name in enumerate(names))
    alike = len(set(map(type, names))) == 1
    return pa.array(names if alike else list(map(str, names))).take(codes)


def as_text(column: Any) -> Any:
    import pyarrow as pa

    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists, and bytes that are not text
        return pa.array([None if x is None else str(x) for x in column.to_pylist()], pa.string())


def as_numbers(column: Any) -> HostArray | None:
    """A column of numbers or booleans as float64, with NaN for null. None for any other."""
    import pyarrow as pa

    kinds = ("floating", "integer", "boolean", "decimal", "null")
    if not any(getattr(pa.types, f"is_{kind}")(column.type) for kind in kinds):
        return None
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
