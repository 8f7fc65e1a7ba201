"""The features of `event_features`, one request at a time."""

import math
import re
import struct
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.graphs.features.events.definition import (
    DATES,
    NUMBERS,
    SECOND,
    ZONED_DATES,
    ColumnName,
    Definition,
    duration,
)
from warpwood.graphs.features.events.reading import LARGEST_VALUE, read_events
from warpwood.graphs.features.stream.ledger import PAIR, Event, Ledger, Time
from warpwood.graphs.features.table import Features
from warpwood.io.archive import Archive, load_archive, save_archive
from warpwood.io.files import PathLike
from warpwood.io.frames import as_record
from warpwood.support.dates import NUMBERED
from warpwood.support.wording import counted, listed

KIND, VERSION = "stream", 1
_FORGOTTEN = ("sources", "targets", "pairs")  # the names of `Ledger.forgotten` in a file
_ID_KINDS = {int: "integers", str: "text"}

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")
_EPOCH, _ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_TICKS = {name: unit for name, (zero, unit) in NUMBERED.items() if zero == "1970-01-01"}


class Arrivals(NamedTuple):
    events: list[Event]
    values: list[list[float]]
    clock: str
    is_record: bool = True
    is_text_file: bool = False
    index: Any = None


class EventStream:
    """Keep recent events, and give a new one the row that `event_features` would give it.

    It takes the arguments of `event_features`, runs on the CPU, and may be shared by threads.

    Parameters
    ----------
    source, target, time, values, windows, delays, bipartite, stats, dtype, date_format
        As for `event_features`.
    lateness : duration
        How long before the latest event added another event, or a question, may lie.

    Examples
    --------
    >>> stream = ww.EventStream("card", "shop", "time", windows=["1h"], bipartite=True)
    >>> stream.add({"card": 7, "shop": "tea", "time": "2030-01-01 09:00"})
    >>> row = stream.features({"card": 8, "shop": "tea", "time": "2030-01-01 09:02"}).to_dict()
    >>> row["target_in_count_1h"], row["target_in_since"]
    (1.0, 120.0)
    """

    def __init__(
        self,
        source: ColumnName,
        target: ColumnName,
        time: ColumnName,
        *,
        values: Sequence[ColumnName] = (),
        windows: Sequence[object] = (None,),
        delays: Mapping[ColumnName, object] | None = None,
        bipartite: bool = False,
        stats: Sequence[str] | None = None,
        dtype: Any = "float32",
        date_format: str | None = None,
        lateness: object = 0,
    ) -> None:
        self._wanted = wanted = Definition(
            source, target, time, values, windows, delays, bipartite, stats, dtype, date_format
        )
        self._asked = wanted.without_values()
        self._delayed = [name for name in wanted.values if name in (delays or ())]
        self._lateness = duration(lateness, "lateness")
        self._ledger, self._lock = Ledger(wanted), threading.Lock()
        self._row_format = struct.Struct(f"{len(wanted.names)}d")  # quicker than NumPy, for a list
        self._latest: Time = -math.inf
        # What the first events were, and all others must be: the two ends' types, and the clock.
        self._kinds: tuple[type, type, str] | None = None

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature, in order."""
        return list(self._wanted.names)

    def __repr__(self) -> str:
        with self._lock:
            kept = sum(map(len, self._ledger.events.values()))
        return f"<EventStream: {len(self._wanted.names)} features, {counted(kept, 'event')} kept>"

    def add(self, events: Any) -> None:
        """Remember some events. If any is refused, none is added.

        Parameters
        ----------
        events : record, table or path
            In any order. A delayed value that is not known yet may be missing or absent.

        Examples
        --------
        >>> stream = ww.EventStream("a", "b", "t")
        >>> stream.add({"a": [1, 2], "b": [2, 3], "t": [10, 20]})
        >>> stream
        <EventStream: 16 features, 2 events kept>
        """
        arrivals = _read_arrivals(events, self._wanted, self._delayed)
        with self._lock:
            if checked := self._checked(arrivals):
                self._kinds = type(checked[0][1]), type(checked[0][2]), arrivals.clock
                self._latest = max(self._latest, max(checked)[0])
                self._ledger.advance(self._latest - self._lateness.length)
                for place in _by_time(checked):
                    self._ledger.add(checked[place], arrivals.values[place])

    def reveal(self, events: Any) -> None:
        """Fill in delayed values that were missing when their events were added.

        Parameters
        ----------
        events : record, table or path
            Each event's source, target and own time, with the values that are now known. Those
            that the stream has already, or that no window can need any more, change nothing.

        Examples
        --------
        >>> stream = ww.EventStream("a", "b", "t", values=["fraud"], delays={"fraud": 30})
        >>> stream.add({"a": 1, "b": 2, "t": 0})
        >>> stream.reveal({"a": 1, "b": 2, "t": 0, "fraud": True})
        >>> stream.features({"a": 1, "b": 5, "t": 31}).to_dict()["source_out_fraud_sum_all"]
        1.0
        """
        if not self._delayed:
            raise InputError("only a value that has a delay can be revealed, and none has")
        names = self._wanted.values
        optional = [name for name in names if [name] != self._delayed]
        arrivals = _read_arrivals(events, self._wanted, optional)
        columns = list(map(names.index, self._delayed))
        if len(columns) > 1 and arrivals.events and np.isnan(arrivals.values)[:, columns].all():
            raise InputError(f"the events hold none of {listed(list(map(str, self._delayed)))}")
        with self._lock:
            told: dict[tuple[Event, int], list[float]] = {}
            for event, values in zip(self._matched(arrivals), arrivals.values, strict=True):
                for column in columns if self._ledger.is_needed(event[0]) else ():
                    if not math.isnan(values[column]):
                        told.setdefault((event, column), []).append(values[column])
            changes = [self._placed(*key, told[key], arrivals.clock) for key in told]
            for change in chain.from_iterable(changes):
                self._ledger.reveal(*change)

    def _placed(
        self, event: Event, column: int, values: list[float], clock: str
    ) -> list[tuple[Event, int, int, float]]:
        """Which of the events with these ends and this time takes each value."""
        held = [twin[column] for twin in self._ledger.events.get(event, ())]
        waiting = [twin for twin, value in enumerate(held) if value != value]
        for value in held:  # what is told again is no news
            if len(values) > len(waiting) and value in values:
                values.remove(value)
        if len(values) > len(waiting):
            problem = f"has another {self._wanted.values[column]!r}" if held else "was never added"
            time = self._shown(event[0], clock)
            raise InputError(f"the event from {event[1]!r} to {event[2]!r} at {time} {problem}")
        return [(event, twin, column, value) for twin, value in zip(waiting, values, strict=False)]

    def features(self, events: Any) -> Features:
        """Describe some events by those that were added. This changes nothing.

        Parameters
        ----------
        events : record, table or path
            Only their sources, targets and times are read. They do not see each other.

        Returns
        -------
        Features
            A row for each. For a record, `to_dict()` is ready for a `Predictor`.

        Examples
        --------
        >>> stream = ww.EventStream("a", "b", "t")
        >>> stream.add({"a": 1, "b": 2, "t": 10})
        >>> stream.features({"a": 2, "b": 1, "t": 15}).to_dict()["reverse_since"]
        5.0
        """
        arrivals, names = _read_arrivals(events, self._asked), self._wanted.names
        rows = np.empty((len(arrivals.events), len(names)))
        memory: Any = rows  # NumPy declares its arrays to be buffers only from Python 3.12
        second = 1 if arrivals.clock == NUMBERS else SECOND
        with self._lock:
            checked = self._checked(arrivals)
            for place in _by_time(checked):
                row = self._ledger.row(checked[place], second)
                self._row_format.pack_into(memory, place * self._row_format.size, *row)
        values = rows.astype(self._wanted.dtype, copy=False)
        return Features(values, names, "numpy", arrivals.index, arrivals.is_record)

    def _matched(self, arrivals: Arrivals) -> list[Event]:
        """The events, if their ids and times are of this stream's kinds."""
        events = arrivals.events
        if not events:
            return events
        kinds = type(events[0][1]), type(events[0][2]), arrivals.clock
        if kinds == self._kinds:
            return events
        self._wanted.check_times(arrivals.clock, self._lateness)
        if self._kinds is None:
            return events
        if arrivals.clock != self._kinds[2]:
            raise InputError(
                f"column {self._wanted.time!r} holds {arrivals.clock}, but the times that this "
                f"stream has are {self._kinds[2]}; convert them"
            )
        ends = self._wanted.source, self._wanted.target
        for name, found, own in zip(ends, kinds[:2], self._kinds[:2], strict=True):
            if found is not own and not (arrivals.is_text_file and own is str):
                raise InputError(
                    f"column {name!r} holds {_ID_KINDS[found]}, but the ids that this stream has "
                    f"are {_ID_KINDS[own]}; convert them"
                )
        as_source, as_target, _ = self._kinds
        return [(time, as_source(source), as_target(target)) for time, source, target in events]

    def _checked(self, arrivals: Arrivals) -> list[Event]:
        events = self._matched(arrivals)
        if events and (first := min(events))[0] < self._latest - self._lateness.length:
            time, latest = (self._shown(t, arrivals.clock) for t in (first[0], self._latest))
            raise InputError(
                f"events, row {events.index(first)}: column {self._wanted.time!r} holds {time}, "
                f"but the stream has an event at {latest}, and its lateness is "
                f"{self._lateness.name}; make a stream with more"
            )
        return events

    @staticmethod
    def _shown(time: Any, clock: str) -> str:
        is_date = clock != NUMBERS
        return str(np.datetime_as_string(np.datetime64(time, "ns"), "auto") if is_date else time)

    def save(self, path: PathLike) -> None:
        """Write the stream to a file, whole or not at all. `load_stream` reads it.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> ww.EventStream("a", "b", "t").save("payments.stream")
        """
        save_archive(path, KIND, VERSION, *self._contents())

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any]]:
        with self._lock:
            ledger, kinds, latest = self._ledger, self._kinds, self._latest
            kept = [(event, [*row]) for event, rows in ledger.events.items() for row in rows]
            forgotten = [dict(times) for times in ledger.forgotten]
        numbers: dict[Any, int] = {}
        tables = {"events": [event for event, _ in kept]}
        for place, name in enumerate(_FORGOTTEN):
            items = forgotten[place].items()
            tables[name] = [(time, *(key if place == PAIR else [key])) for key, time in items]
        stored = {"values": np.array([row for _, row in kept], float).ravel()}
        for name, rows in tables.items():
            nodes = [numbers.setdefault(node, len(numbers)) for row in rows for node in row[1:]]
            stored[f"{name}_nodes"] = np.array(nodes, np.int64)
            stored[f"{name}_times"] = np.array([row[0] for row in rows], None if rows else np.int64)
        metadata = {
            "arguments": self._wanted.arguments() | {"lateness": self._lateness.name},
            "delayed": self._delayed,
            "nodes": list(numbers),
            "state": kinds and [kinds[0] is str, kinds[1] is str, kinds[2], latest],
        }
        return metadata, stored

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (Archive("the pickled stream", VERSION, *self._contents()),)


def _by_time(events: list[Event]) -> Sequence[int]:
    """In this order, each event is appended and each tally moves but a step."""
    return (0,) if len(events) == 1 else sorted(range(len(events)), key=events.__getitem__)


def load_stream(path: PathLike) -> EventStream:
    """Read a stream that `EventStream.save` wrote. A damaged file is refused.

    Parameters
    ----------
    path : path

    Returns
    -------
    EventStream

    Examples
    --------
    >>> ww.EventStream("a", "b", "t").save("payments.stream")
    >>> ww.load_stream("payments.stream")
    <EventStream: 16 features, 0 events kept>
    """
    archive = load_archive(path, KIND, VERSION)
    try:
        return _restored(archive)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{archive.name} is damaged: {error!s:.200}") from error


def _restored(archive: Archive) -> EventStream:
    metadata = archive.metadata
    arguments, nodes = metadata["arguments"], metadata["nodes"]
    delays = dict(zip(arguments["values"], arguments["delays"], strict=True))
    stream = EventStream(**arguments | {"delays": {k: delays[k] for k in metadata["delayed"]}})
    if metadata["state"] is None:
        return stream
    text_source, text_target, clock, stream._latest = metadata["state"]
    stream._kinds = str if text_source else int, str if text_target else int, clock
    ledger = stream._ledger
    ledger.advance(stream._latest - stream._lateness.length)

    def rows(name: str, width: int) -> list[Any]:
        times = archive.array(f"{name}_times", np.int64, np.float64).tolist()
        ends = archive.array(f"{name}_nodes", np.int64).reshape(len(times), width).T.tolist()
        return list(zip(times, *([nodes[at] for at in end] for end in ends), strict=True))

    for place, name in enumerate(_FORGOTTEN):
        for row in rows(name, 2 if place == PAIR else 1):
            ledger.forgotten[place][row[1:] if place == PAIR else row[1]] = row[0]
    events = rows("events", 2)
    values = archive.array("values", np.float64).reshape(len(events), len(delays)).tolist()
    for event, row in sorted(zip(events, values, strict=True)):
        ledger.add(event, row)
    return stream


def _read_arrivals(
    given: Any, wanted: Definition, optional: Collection[ColumnName] = ()
) -> Arrivals:
    """A record or a table as events. The usual kinds of record are read without Arrow."""
    if type(given) is dict and (plain := _plain_record(given, wanted, optional)):
        return plain
    record = None if isinstance(given, str | list) else as_record(given)
    if record is not None and (plain := _plain_record(record, wanted, optional)):
        return plain
    table = read_events(given if record is None else [record], wanted, optional=optional)
    ends = (
        ids.to_pylist() if hasattr(ids, "to_pylist") else ids.tolist()
        for ids in (table.sources, table.targets)
    )
    events = list(zip(table.times.tolist(), *ends, strict=True))
    columns = np.array(list(map(arrays.to_host, table.values)))
    values = columns.reshape(len(table.values), len(table)).T.tolist()
    is_record = record is not None
    return Arrivals(events, values, table.clock, is_record, table.is_text_file, table.index)


def _plain_record(
    record: Mapping[Any, Any], wanted: Definition, optional: Collection[ColumnName]
) -> Arrivals | None:
    """None for anything unusual or wrong, which the reader of tables then settles."""
    source, target = _plain_id(record.get(wanted.source)), _plain_id(record.get(wanted.target))
    time, clock = _plain_time(record.get(wanted.time), wanted.date_format)
    is_mixed = type(source) is not type(target) and not wanted.bipartite
    if source is None or target is None or is_mixed:
        return None
    if not (type(time) in (int, float) and abs(time) < 2**63):
        return None
    values = []
    for name in wanted.values:
        value: Any = record.get(name)
        if value is None and (name in optional or name in record):
            value = math.nan
        elif isinstance(value, np.generic) and value.dtype.kind in "biuf":
            value = value.item()
        if type(value) not in (float, int, bool) or abs(value) > LARGEST_VALUE:
            return None
        values.append(float(value))
    return Arrivals([(time, source, target)], [values], clock)


def _plain_time(time: Any, date_format: str | None) -> tuple[Any, str]:
    """A date in nanoseconds, and anything else as it is or as None; and its kind."""
    if type(time) is str and not date_format and _ISO.fullmatch(time):
        with suppress(ValueError):
            time = datetime.fromisoformat(time)
    elif isinstance(time, np.number) and time.dtype.kind in "iuf":
        time = time.item()
    if isinstance(time, datetime) and 1678 <= time.year < 2262:  # which pandas' NaT is not
        epoch, clock = (_EPOCH, DATES) if time.utcoffset() is None else (_ZONED_EPOCH, ZONED_DATES)
        exact = getattr(time, "value", None)  # pandas keeps nanoseconds
        return exact or (time - epoch) // _MICROSECOND * 1000, clock
    if type(time) is int and date_format in _TICKS:
        return time * _TICKS[date_format], ZONED_DATES
    return None if date_format else time, NUMBERS


def _plain_id(label: object) -> Any:
    if type(label) is str:
        return label or None
    if type(label) is int or isinstance(label, np.integer):
        return int(label)
    if isinstance(label, float) and label.is_integer() and abs(label) < 2**53:
        return int(label)
    return None
