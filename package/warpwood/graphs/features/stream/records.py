"""Records and tables as a stream's events. The usual kinds of record are read without Arrow."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.graphs.features.events.definition import (
    DATES,
    NUMBERS,
    ZONED_DATES,
    ColumnName,
    Definition,
)
from warpwood.graphs.features.events.reading import LARGEST_VALUE, read_events
from warpwood.graphs.features.stream.ledger import Event
from warpwood.io.frames import as_record
from warpwood.support.dates import NUMBERED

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


def read_arrivals(
    given: Any, wanted: Definition, optional: Collection[ColumnName] = ()
) -> Arrivals:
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
    values = np.array(list(map(arrays.to_host, table.values))).reshape(
        len(table.values), len(table)
    )
    return Arrivals(
        events,
        values.T.tolist(),
        table.clock,
        record is not None,
        table.is_text_file,
        table.index,
    )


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
    return (
        int(label)
        if isinstance(label, float) and label.is_integer() and abs(label) < 2**53
        else None
    )
