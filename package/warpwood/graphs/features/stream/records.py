"""Records and tables as a stream's events. The usual kinds of record are read without Arrow."""

import math
import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.graphs.features.events.definition import ColumnName, Definition
from warpwood.graphs.features.events.reading import LARGEST_VALUE, read_events
from warpwood.graphs.features.stream.ledger import Event
from warpwood.io.dates import NUMBERED
from warpwood.io.frames import as_record

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")
_EPOCH, _ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_TICKS = {name: unit for name, (zero, unit) in NUMBERED.items() if zero == "1970-01-01"}
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


class Arrivals(NamedTuple):
    events: list[Event]
    values: list[list[float]]
    are_dates: bool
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
        table.are_dates,
        record is not None,
        table.is_text_file,
        table.index,
    )


def _plain_record(
    record: Mapping[Any, Any], wanted: Definition, optional: Collection[ColumnName]
) -> Arrivals | None:
    """None for anything unusual or wrong, which the reader of tables then settles."""
    source, target = _plain_id(record.get(wanted.source)), _plain_id(record.get(wanted.target))
    time = record.get(wanted.time)
    if isinstance(time, np.number):
        time = time.item() if time.dtype.kind in "iuf" else None
    if type(time) is str and not wanted.date_format and _ISO.fullmatch(time):
        try:
            time = datetime.fromisoformat(time)
        except ValueError:
            return None
    if are_dates := isinstance(time, datetime):
        if hasattr(time, "asm8"):  # pandas keeps nanoseconds
            time = time.value if 1678 <= time.year < 2262 else None
        else:
            epoch = _EPOCH if time.utcoffset() is None else _ZONED_EPOCH
            time = (time - epoch) // _MICROSECOND * 1000
    elif type(time) is int and wanted.date_format in _TICKS:
        time, are_dates = time * _TICKS[wanted.date_format], True
    elif wanted.date_format:
        return None
    is_mixed = type(source) is not type(target) and not wanted.bipartite
    if source is None or target is None or is_mixed:
        return None
    if not (type(time) in (int, float) and abs(time) < 2**63):
        return None
    values = []
    for name in wanted.values:
        if (value := record.get(name)) is None and (name in optional or name in record):
            value = math.nan
        if not isinstance(value, _NUMBERS) or abs(value) > LARGEST_VALUE:
            return None
        values.append(float(value))
    return Arrivals([(time, source, target)], [values], are_dates)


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
