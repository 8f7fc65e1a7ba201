"""Events from a frame, a file or GPU columns, as checked ids, times and values."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.graphs.features.events.definition import (
    DATES,
    NUMBERS,
    ZONED_DATES,
    ColumnName,
    Definition,
)
from warpwood.io import frames
from warpwood.io.columns import Column, to_numpy
from warpwood.io.parts import open_parts
from warpwood.io.tables import (
    FORMATS,
    MISSING,
    Conventions,
    Kind,
    Table,
    plain_name,
    table_of_parts,
)
from warpwood.io.tables.cells import CellError, nulled, to_ids, to_numbers
from warpwood.io.tables.options import check_format, with_options
from warpwood.runtime import cpu
from warpwood.support.dates import read_dates

LARGEST_VALUE = 1e100  # so that no sum of squares overflows
TEXT = pa.large_string()
_ZONE = re.compile(r"(?i):\d\d(?:[.,]\d+)?\s*(?:[ap]m\s*)?(?:Z|UTC|GMT|[-+]\d)")
# How a spreadsheet writes a card's number, and pandas a float too large to hold an integer.
_ROUNDED = r"^\d(\.\d+)?(E\+1[1-5]|[eE]\+(1[6-9]|[2-9]\d))$"

Where = Callable[[int], str]  # a row's place, for a message


@dataclass(frozen=True)
class Events:
    sources: Any  # an Arrow column of 64-bit integers or of text; on the GPU, an array of integers
    targets: Any
    times: Array  # int64, in nanoseconds if they are dates; or float64
    values: list[Array]  # float64, with NaN where one is missing
    clock: str  # NUMBERS, DATES or ZONED_DATES
    is_text_file: bool = False  # whose ids are integers only in so far as they look it
    index: Any = None  # a pandas frame's

    def __len__(self) -> int:
        return len(self.times)

    def node_codes(self, bipartite: bool) -> list[Array]:
        """The two ends as int32 from 0 up, numbered apart if `bipartite`."""
        if bipartite:
            return [*_codes([self.sources]), *_codes([self.targets])]
        return _codes([self.sources, self.targets])


def _codes(columns: list[Any]) -> list[Array]:
    n_events, on_host = len(columns[0]), isinstance(columns[0], pa.Array)
    if n_events and not (on_host and columns[0].type == TEXT):
        ids = list(map(to_numpy, columns)) if on_host else columns
        low, high = min(int(end.min()) for end in ids), max(int(end.max()) for end in ids)
        if high - low <= arrays.INT32_MAX:
            return [(end - low).astype(np.int32) for end in ids]
    if on_host:
        encoded = cpu.interruptibly(pa.concat_arrays(columns).dictionary_encode, 8 * n_events)
        codes = to_numpy(encoded.indices)
    else:
        cp = arrays.namespace(columns[0])
        codes = cp.unique(cp.concatenate(columns), return_inverse=True)[1].astype(np.int32)
    return [codes[end * n_events : (end + 1) * n_events] for end in range(len(columns))]


def read_events(
    given: Any, wanted: Definition, *, optional: Collection[ColumnName] = (), progress: bool = False
) -> Events:
    """The `optional` ones of the values are all missing if there is no such column."""
    first = given[0] if isinstance(given, list | tuple) and given else given
    if isinstance(first, str | os.PathLike):
        file = with_options(given)
        check_format(file.options, FORMATS)
        names = map(str, (wanted.source, wanted.target, wanted.time, *wanted.values))
        known = Conventions(frozenset(map(plain_name, names)), skips_empty_rows=True)
        with open_parts(file.path) as parts:
            table = table_of_parts(parts, file.options, known)
            batches = _file_batches(table, wanted, optional, progress)
            events = _joined(batches, wanted, table.name, table.is_text)
    else:
        events = _from_frame(given, wanted, optional)
    if len(events):
        wanted.check_times(events.clock)
    return events


def _from_frame(given: Any, wanted: Definition, optional: Collection[ColumnName]) -> Events:
    names = [wanted.source, wanted.target, wanted.time, *wanted.values]
    if isinstance(given, list | tuple):
        given = _as_columns(given, names, optional)
    frame = frames.collect(given, "events", names)
    roles = ["source", "target", "time", *["values"] * len(wanted.values)]
    places = [
        None if name in optional and name not in frame.labels else frame.position(name, role)
        for name, role in zip(names, roles, strict=True)
    ]
    n_rows, where = frame.n_rows, "events, row {}".format
    native = [None if at is None else frame.columns[at] for at in places]
    if all(map(arrays.on_device, native)):
        if wanted.date_format:
            raise InputError("times on the GPU are plain numbers, so they take no date_format")
        return _from_device(native, names, where)
    columns = [pa.nulls(n_rows) if at is None else _arrow(frame, at, where) for at in places]
    events = _joined([(columns, where)], wanted, "events", is_text_file=False)
    index = frame.original.index if frames.is_pandas(frame.original) else None
    return replace(events, index=index)


def frame_numbers(frame: frames.Frame, position: int) -> Array:
    """One column as float64."""
    where = f"{frame.name}, row {{}}".format
    return _numbers(_arrow(frame, position, where), str(frame.labels[position]), where)


def _as_columns(
    rows: Any, names: list[ColumnName], optional: Collection[ColumnName]
) -> dict[ColumnName, Any]:
    columns: dict[ColumnName, list[Any]] = {name: [] for name in names}
    for number, row in enumerate(rows):
        if (record := frames.as_record(row)) is None:
            raise InputError(f"events, row {number} must be a dict, not {type(row).__name__}")
        for name, cells in columns.items():
            if name not in record and name not in optional:
                raise InputError(f"events, row {number} has no column {name!r}")
            cells.append(record.get(name))
    times = columns[names[2]]
    if times and all(isinstance(time, np.datetime64) for time in times):  # Arrow fails on days
        return {**columns, names[2]: np.array(times)}
    return columns


def _arrow(frame: frames.Frame, position: int, where: Where) -> Column:
    try:
        column = frame.arrow(position)
    except InputError:  # name the first of the rarer kind, where text and other values mix
        cells = frame.objects(position).ravel()
        texts = [row for row, cell in enumerate(cells) if isinstance(cell, str)]
        others = [row for row, cell in enumerate(cells) if not isinstance(cell, str | None)]
        if texts and (others := [row for row in others if str(cells[row]) not in MISSING]):
            row = min(texts, others, key=len)[0]
            _refuse(where(row), frame.labels[position], f"{cells[row]!r}, unlike the other rows")
        raise
    given = frame.columns[position]
    holds_objects = isinstance(given, list | tuple) or str(getattr(given, "dtype", "")) == "object"
    if pa.types.is_timestamp(column.type) and holds_objects:  # Arrow gives all the first's zone
        zoned = [getattr(cell, "tzinfo", None) is not None for cell in given]
        if any(zoned) and not all(zoned) and not column.null_count:
            row = zoned.index(not zoned[0])
            _refuse(where(row), frame.labels[position], f"both {ZONED_DATES} and {DATES}")
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    return _plain(column)


def _file_batches(
    table: Table, wanted: Definition, optional: Collection[ColumnName], progress: bool
) -> Iterator[tuple[list[Column], Where]]:
    ends = [table.position(wanted.source, "source"), table.position(wanted.target, "target")]
    time = table.position(wanted.time, "time")
    values = []
    for name in wanted.values:
        is_absent = name in optional and table.find(str(name)) is None
        values.append(None if is_absent else table.position(name, "values"))
    kinds = {at: Kind.NUMBER for at in values if at is not None}
    kinds |= dict.fromkeys([*ends, time], Kind.ID if table.is_text else Kind.TEXT)
    numeric = [at for at in (*ends, time) if table.is_text and not table.holds_text(at)]
    if time not in numeric or wanted.date_format:
        kinds[time] = Kind.TEXT
    elif not all(row[time].lstrip("-").isdecimal() for row in table.sample):
        kinds[time] = Kind.NUMBER  # whole times are read as ids are, to keep all 64 bits
    for batch in table.batches(kinds, progress=progress):
        columns = {at: _plain(column) for at, column in batch.columns.items()}
        for at in numeric:
            if columns[at].type == TEXT and kinds[at] is Kind.ID:  # such as NA, or 7.0 for 7
                cells = nulled(columns[at], MISSING)
                name = {ends[0]: wanted.source, ends[1]: wanted.target, time: wanted.time}[at]
                columns[at] = (_parsed if at == time else _numbered_ids)(cells, name, batch.where)
        blank = pa.nulls(batch.n_rows)
        yield [blank if at is None else columns[at] for at in (*ends, time, *values)], batch.where


def _numbered_ids(cells: Column, name: ColumnName, where: Where) -> Column:
    whole = pc.invert(pc.match_substring_regex(cells, _ROUNDED)).fill_null(True)
    rule = "that is an id which has lost its last digits. Save the column as text"
    _check(cells, whole.to_numpy(zero_copy_only=False), name, where, rule)
    return to_ids(pc.replace_substring_regex(cells, r"^(-?\d+)\.0+$", r"\1"))


def _joined(
    batches: Iterable[tuple[list[Column], Where]], wanted: Definition, name: str, is_text_file: bool
) -> Events:
    parts = [
        (
            _ids(sources, wanted.source, where),
            _ids(targets, wanted.target, where),
            _times(times, wanted, where),
            *(_numbers(*pair, where) for pair in zip(values, wanted.values, strict=True)),
        )
        for (sources, targets, times, *values), where in batches
        if len(times)
    ]
    if not parts:
        nobody, no_values = pa.array([], pa.int64()), [np.zeros(0)] * len(wanted.values)
        return Events(nobody, nobody, np.zeros(0, np.int64), no_values, NUMBERS)
    sources, targets, times, *values = zip(*parts, strict=True)
    ends = {wanted.source: sources, wanted.target: targets}
    groups = [{end: ids} for end, ids in ends.items()] if wanted.bipartite else [ends]
    source, target = [ids for group in groups for ids in _of_one_type(group, name, is_text_file)]
    clock, *others = sorted({_clock(part, wanted.date_format) for part in times})
    if others:
        raise InputError(f"{name}: column {wanted.time!r} holds both {clock} and {others[0]}")
    if clock != NUMBERS:
        ticks = _dates(times, wanted, name).view(np.int64)
    else:
        ticks = np.concatenate(list(map(to_numpy, times)))
    return Events(source, target, ticks, list(map(np.concatenate, values)), clock, is_text_file)


def _of_one_type(ends: dict[ColumnName, Any], name: str, is_text_file: bool) -> list[Column]:
    types = {part.type for parts in ends.values() for part in parts}
    if len(types) > 1 and TEXT in types and not is_text_file:
        kinds = [
            f"column {end!r} holds {'text' if part.type == TEXT else 'integers'}, such as "
            f"{part[0].as_py()!r}"
            for end, parts in ends.items()
            for part in {part.type == TEXT: part for part in parts}.values()
        ]
        raise InputError(
            f"{name}: {', but '.join(kinds)}. Ids must be of one type; if the two ends are "
            "different kinds of node, pass bipartite=True (--bipartite)"
        )
    common = TEXT if TEXT in types else pa.uint64() if pa.uint64() in types else pa.int64()
    try:
        return [pa.concat_arrays([part.cast(common) for part in parts]) for parts in ends.values()]
    except pa.ArrowInvalid as error:
        raise InputError(f"{name}: the ids must fit one type of 64-bit integer: {error}") from error


def _plain(column: Column) -> Column:
    return column.cast(TEXT) if column.type in (pa.string(), pa.string_view()) else column


def _refuse(place: str, name: object, holds: str) -> NoReturn:
    raise InputError(f"{place}: column {name!r} holds {holds}")


def _check(values: Any, right: Array, name: object, where: Where, rule: str) -> None:
    if not bool(right.all()):
        row = int(arrays.to_host(right).argmin())
        _refuse(where(row), name, f"{values[row]}, but {rule}")


def _check_present(column: Column, name: ColumnName, where: Where, what: str) -> None:
    absent = pc.is_null(column, nan_is_null=True)
    if column.type == TEXT:  # as an empty cell of a CSV is
        absent = pc.or_kleene(absent, pc.equal(pc.binary_length(column), 0))
    if absent.true_count:
        _refuse(where(pc.index(absent, True).as_py()), name, f"nothing, but an event needs {what}")


def _ids(column: Column, name: ColumnName, where: Where) -> Column:
    _check_present(column, name, where, "both its ends")
    if pa.types.is_floating(column.type):  # as pandas makes of integers, in a row of mixed numbers
        ids = to_numpy(column)
        exact = (ids == np.floor(ids)) & (abs(ids) < 2.0 ** (np.finfo(ids.dtype).nmant + 1))
        _check(ids, exact, name, where, "an id must be an integer or text")
    elif column.type in (TEXT, pa.uint64()):
        return column
    elif not (pa.types.is_integer(column.type) or _is_whole_decimal(column)):
        _refuse(where(0), name, f"a {column.type}, but an id must be an integer or text")
    return column.cast(pa.int64())


def _is_whole_decimal(column: Column) -> bool:
    """As databases export integers."""
    if not pa.types.is_decimal(column.type) or column.type.scale:
        return False
    return bool(abs(pc.max(pc.abs(column)).as_py()) < 2**63)


def _times(column: Column, wanted: Definition, where: Where) -> Column:
    """As int64, float64 or timestamps; or as text, whose spelling the whole column settles."""
    name, kind = wanted.time, column.type
    _check_present(column, name, where, "a time")
    if pa.types.is_duration(kind):
        return column.cast(pa.duration("ns")).view(pa.timestamp("ns"))
    if pa.types.is_temporal(kind):
        zone = getattr(kind, "tz", None) and "UTC"
        return pa.array(read_dates(column, f"column {name!r}")).view(pa.timestamp("ns", zone))
    if kind == TEXT or (wanted.date_format and not pa.types.is_nested(kind)):
        return column.cast(TEXT)
    if pa.types.is_integer(kind) or _is_whole_decimal(column):
        if kind == pa.uint64():
            _check(column, to_numpy(column) < 2**63, name, where, "a time must be below 2^63")
        return column.cast(pa.int64())
    return pa.array(_numbers(column, name, where))


def _clock(times: Column, date_format: str | None) -> str:
    if times.type == TEXT:
        is_zoned = (date_format or "").startswith("epoch") or _ZONE.search(times[0].as_py())
        return ZONED_DATES if is_zoned else DATES
    if pa.types.is_timestamp(times.type):
        return ZONED_DATES if times.type.tz else DATES
    return NUMBERS


def _dates(parts: Any, wanted: Definition, name: str) -> Array:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(TEXT) for part in parts]
    column, place = pa.concat_arrays(parts), f"{name}: column {wanted.time!r}"
    dates = read_dates(column, place, wanted.date_format)
    _check(column, ~np.isnat(dates), wanted.time, f"{name}, row {{}}".format, "it is no date")
    return dates


def _parsed(cells: Column, name: ColumnName, where: Where) -> Column:
    try:
        return to_numbers(cells, None)
    except CellError as error:
        _refuse(where(error.row), name, str(error))


def _numbers(column: Column, name: ColumnName, where: Where) -> Array:
    if column.type == TEXT or pa.types.is_decimal(column.type):  # Arrow misrounds decimals
        column = _parsed(column.cast(TEXT), name, where)
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
    if not any(is_kind(column.type) for is_kind in kinds):
        _refuse(where(0), name, f"a {column.type}, which is not a number")
    return _in_range(to_numpy(column.cast(pa.float64(), safe=False)), name, where)


def _in_range(values: Array, name: ColumnName, where: Where) -> Array:
    rule = f"a number must lie between -{LARGEST_VALUE} and {LARGEST_VALUE}"
    _check(values, ~(abs(values) > LARGEST_VALUE), name, where, rule)
    return values


def _from_device(columns: list[Any], names: list[ColumnName], where: Where) -> Events:
    def numbers(column: Any, name: ColumnName) -> Array:
        values = arrays.contiguous(arrays.real_array(column, f"column {name!r}"), np.float64)
        return _in_range(values, name, where)

    sources, targets = (
        arrays.integer_array(column, f"column {name!r}").astype(np.int64, copy=False)
        for column, name in zip(columns[:2], names, strict=False)
    )
    times = arrays.as_array(columns[2], f"column {names[2]!r}", ndim=1)
    if times.dtype == np.uint64:
        _check(times, times >> 63 == 0, names[2], where, "a time must be below 2^63")
    times = times.astype(np.int64) if times.dtype.kind in "iu" else numbers(times, names[2])
    _check(times, times == times, names[2], where, "an event needs a time")
    return Events(sources, targets, times, list(map(numbers, columns[3:], names[3:])), NUMBERS)
