"""The names of a graph's nodes, and the way from a name to its position."""

import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError

LABELS_PER_STEP = 1 << 18  # indexed between two chances to see Ctrl-C
# From this many names, Arrow's hash table pays for being built anew on each call.
ARROW_LOOKUP_FROM = 10_000
LABELS_PER_ARROW_LOOKUP = 16


class UnknownNodeError(InputError, KeyError):
    """No node has this label. It is a KeyError too, since results are indexed by label."""

    __str__ = InputError.__str__  # KeyError's would put the message in quotes


def label_array(values: Sequence[Any]) -> HostArray:
    """Integers as an integer array where one dtype holds them all; anything else as objects."""
    kinds = set(map(type, values))
    are_integral = all(issubclass(kind, numbers.Integral) for kind in kinds)
    if are_integral and kinds.isdisjoint((bool, np.timedelta64)):
        whole = values if kinds <= {int} else [int(value) for value in values]
        for dtype in (np.int64, np.uint64):
            with suppress(OverflowError):
                return np.array(whole, dtype=dtype)
    return np.fromiter(values, dtype=object, count=len(values))


class Labels:
    """`size` distinct labels. With no `values` they are 0..size-1, and take no memory."""

    def __init__(self, size: int, values: Array | None = None) -> None:
        self.size = size
        self._values = values

    @classmethod
    def checked(cls, values: Any, name: str) -> "Labels":
        """A copy of a caller's labels, which must be distinct."""
        if arrays.on_device(values):
            values = arrays.to_host(arrays.as_array(values, name, ndim=1))
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
            array = widened(arrays.as_array(values, name, ndim=1))
        else:
            array = label_array(as_list(values, name))
        labels = cls(len(array), array)
        if array.dtype != object and arrays.ascends(labels._sorted[1]):
            return labels
        try:
            repeated = np.flatnonzero(labels.find(array) != np.arange(len(array)))
        except TypeError as error:
            raise InputError(f"{name} must be hashable: {error}") from error
        if len(repeated):
            raise InputError(f"{name} lists {labels.at(repeated[:1])[0]!r} more than once")
        return labels

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels, (self.size, None if self._values is None else self.array)

    @cached_property
    def array(self) -> HostArray:
        values = np.arange(self.size) if self._values is None else arrays.to_host(self._values)
        arrays.frozen(values)
        return values

    def at(self, positions: HostArray | slice) -> list[Any]:
        """The labels at some positions, as Python objects."""
        labels: list[Any] = self.array[positions].tolist()
        return labels

    def taken(self, positions: HostArray) -> "Labels":
        values = positions.astype(np.int64) if self._values is None else self.array[positions]
        return Labels(len(positions), values)

    def to_pandas(self, positions: HostArray | slice, name: str) -> Any:
        """A pandas Index. A tuple stays one label."""
        import pandas as pd

        return pd.Index(self.array[positions], name=name, tupleize_cols=False)

    def to_arrow(self, positions: HostArray | slice = slice(None)) -> Any:
        """An Arrow column. Labels that are not all integers or all strings become their text."""
        import pyarrow as pa

        from warpwood.io.columns import from_numpy, from_strings

        if self.array.dtype != object:
            return from_numpy(self.array[positions])
        try:
            names = from_strings(list(map(str, self.array[positions])))
        except UnicodeEncodeError as error:
            raise InputError(
                f"the label {error.object!r:.80} is not valid Unicode, so no table can hold it"
            ) from error
        return names.cast(pa.string()) if names.nbytes < arrays.INT32_MAX else names

    def positions(self, labels: Any, name: str) -> HostArray:
        """The position of each label, as int32. Refuses a label that is not here."""
        if arrays.on_device(labels):
            labels = arrays.to_host(arrays.as_array(labels, name, ndim=1))
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "iu":
            wanted = arrays.as_array(labels, name, ndim=1)
        elif (found := self._find_column(labels)) is not None:
            return found
        else:
            wanted = label_array(as_list(labels, name))
        try:
            found = self.find(wanted)
        except TypeError as error:
            raise InputError(f"{name} must be a node's label: {error}") from error
        if len(found) and found.min() < 0:
            raise UnknownNodeError(self._not_here(wanted[found < 0][:1].tolist()[0], name))
        return found

    def position(self, label: object, name: str) -> int:
        return int(self.positions([label], name)[0])

    def _find_column(self, labels: Any) -> HostArray | None:
        """The positions of a long column of strings, if all are here, with no Python per row."""
        least = max(ARROW_LOOKUP_FROM, self.size // LABELS_PER_ARROW_LOOKUP)
        if not (isinstance(labels, Sized) and len(labels) >= least and self._strings is not None):
            return None
        import pyarrow.compute as pc

        from warpwood.io.columns import to_numpy

        column = as_arrow(labels)
        if column is None or column.type != self._strings.type:
            return None
        found = pc.index_in(column, value_set=self._strings).combine_chunks()
        return None if found.null_count else to_numpy(found).copy()

    @cached_property
    def _strings(self) -> Any | None:
        """The labels as an Arrow column, if they are all strings."""
        from warpwood.io.columns import from_strings

        if self._values is not None and self.array.dtype == object:
            labels = self.array.tolist()
            with suppress(UnicodeError):  # lone surrogates, which Arrow cannot hold
                return from_strings(labels) if set(map(type, labels)) == {str} else None
        return None

    def find(self, wanted: HostArray) -> HostArray:
        """The position of each of `wanted`, integers or objects; -1 where it is not a label."""
        if self._values is not None and self.array.dtype == object:
            lookup = self._by_label.get
            return np.fromiter((lookup(x, -1) for x in wanted.tolist()), np.int32, len(wanted))
        if wanted.dtype == object:
            return np.fromiter(map(self._find_object, wanted), np.int32, len(wanted))
        if self._values is None:
            inside = (wanted >= 0) & (wanted < self.size)
            return np.where(inside, wanted.astype(np.int32), np.int32(-1))
        if self.size == 0:
            return np.full(len(wanted), -1, dtype=np.int32)
        order, ascending = self._sorted
        # Searching across signedness would go through floats, and lose ids beyond 2^53.
        rank = np.searchsorted(ascending, wanted.astype(ascending.dtype)).clip(max=self.size - 1)
        found = rank if order is None else order[rank]
        return np.where(ascending[rank] == wanted, found, -1).astype(np.int32)

    def _find_object(self, label: object) -> int:
        wanted = label_array([label])
        return -1 if wanted.dtype == object else int(self.find(wanted)[0])

    @cached_property
    def _sorted(self) -> tuple[HostArray | None, HostArray]:
        if arrays.ascends(self.array):
            return None, self.array
        order = np.argsort(self.array)
        return order, self.array[order]

    @cached_property
    def _by_label(self) -> dict[Hashable, int]:
        index: dict[Hashable, int] = {}
        for start in range(0, self.size, LABELS_PER_STEP):
            index.update(zip(self.at(slice(start, start + LABELS_PER_STEP)), count(start)))
        return index

    def _not_here(self, label: object, name: str) -> str:
        examples = ", ".join(map(repr, self.at(slice(3))))
        hint = f"whose labels look like {examples}" if self.size else "which is empty"
        return f"{name}: {label!r} is not a node of the graph, {hint}"


def widened(ids: Array) -> Array:
    """A copy of integer ids as int64, or as uint64 if they need it."""
    huge = ids.dtype == np.uint64 and ids.size and int(ids.max()) >= 2**63
    return ids.astype(np.uint64 if huge else np.int64)


def as_arrow(value: Any) -> Any | None:
    """An Arrow, pandas or Polars column as a chunked array, unless that could change its ids."""
    if not (hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")):
        return None
    import pyarrow as pa

    try:
        column = pa.chunked_array([value] if isinstance(value, pa.Array) else value)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    # Among Python objects Arrow guesses: "a" beside b"a" becomes bytes, and a tuple a list.
    holds_objects = str(getattr(value, "dtype", "")).lower() == "object"
    is_plain = column.type in (pa.string(), pa.large_string(), pa.int64())
    if holds_objects and not is_plain:
        return None
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.large_string() if pa.types.is_string_view(values) else values
        column = column.cast(pa.dictionary(column.type.index_type, values)).cast(values)
    is_text = column.type in (pa.string(), pa.string_view())
    return column.cast(pa.large_string()) if is_text else column


def as_list(values: Any, name: str) -> list[Any]:
    """Any collection of labels as a list of Python objects."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a collection of node labels, not {values!r}")
    if isinstance(values, np.ndarray):
        return list(arrays.as_array(values, name, ndim=1).tolist())
    if isinstance(values, Mapping):  # a result, say, which iterates over its items
        return list(values.keys())
    return list(values.to_pylist() if hasattr(values, "to_pylist") else values)
