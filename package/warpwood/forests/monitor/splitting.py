"""Profile a table that holds many periods, in any order of rows.

The period column is read first and whole, since any one of its dates may settle how the others are
spelled. A period is then finished as soon as its last row has been read.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.names import is_plain, name_of_time, natural_key, period_name
from warpwood.forests.monitor.outcomes import coded_labels
from warpwood.forests.monitor.profile import Profile, Tally, open_stream
from warpwood.forests.rows import Batch
from warpwood.forests.rows.columns import UnknownNames
from warpwood.io.tables import Kind, Table
from warpwood.support.dates import ADVICE, NotDatesError, read_dates
from warpwood.support.memory import check_fits

#: The NumPy unit of each length of period. A week is named by its Monday.
LENGTHS = {"hour": "h", "day": "D", "week": "D", "month": "M"}
NO_PERIOD = -1
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum)\W*", re.IGNORECASE)
_NUMBERED = re.compile(r"\d{1,4}|\d{4}-\d\d|(19|20)\d{4}")  # months, or perhaps weeks
_MONTH = "(jan|febr?|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)(uary|ch|il|e|y|ust|ember|ober)?"
#: As names, these would be misordered, or make a period of each row: "31 Dec", "12/31", "9:30".
_LIKE_A_DATE = re.compile(
    rf"\d\d?[-/. ]*{_MONTH}|{_MONTH}[-/. ]*\d\d?|\d\d?/\d\d?|.*\d:\d\d.*"
    r"|\d\d?[-/. ]+(\d\d?|[^-/. \d]+)[-/. ]+\d\d.*"
)


class RowPeriods(NamedTuple):
    #: In order.
    names: list[str]
    #: For each row, a place among `names`, or `NO_PERIOD` for a total line.
    of_rows: HostArray


def read_periods(
    table: Table, column: str, every: str | None, date_format: str | None
) -> RowPeriods:
    position = table.position(column, "the period column")
    place, parts, has_gaps = f"{table.name}, {table.describe(position)},", [], False
    for batch in table.batches({position: Kind.TEXT}):
        cells = batch.columns[position]
        if cells.null_count:
            has_gaps = True
            if not table.is_text:
                break
            cells = cells.fill_null("Total")
        if getattr(cells.type, "extension_name", "") == "pandas.period":
            spans = cells.type.to_pandas_dtype().__from_arrow__(cells)
            cells = pa.array(spans.astype(str) if is_plain(str(spans[0])) else spans.start_time)
        parts.append(cells.dictionary_encode())
    if has_gaps:
        _refuse_gaps(table, position)
    if not parts:
        raise InputError(f"{table.name} holds no rows")
    coded = pa.chunked_array(parts).combine_chunks()
    distinct, is_period = coded.dictionary, np.ones(len(coded.dictionary), dtype=bool)
    if not pa.types.is_temporal(distinct.type):
        distinct = pc.utf8_trim_whitespace(distinct.cast(pa.large_string()))
        is_period = ~_match(distinct, _TOTAL)
    names, which = _named(distinct.filter(is_period), place, every, date_format)
    places = np.full(len(distinct), NO_PERIOD, dtype=np.int32)
    places[is_period] = which
    if not names:
        raise InputError(f"{table.name} holds no rows")
    return RowPeriods(names, places[np.asarray(coded.indices)])


def _refuse_gaps(table: Table, position: int) -> None:
    """Only a text file's total line, which says so in another column, may lack a period."""
    wanted = range(table.n_columns) if table.is_text else [position]
    for batch in table.batches(dict.fromkeys(wanted, Kind.TEXT)):
        for row in np.flatnonzero(batch.columns[position].is_null()).tolist():
            words = (str(cells[row].as_py()).strip() for cells in batch.columns.values())
            if not any(map(_TOTAL.fullmatch, words)):
                raise InputError(f"{batch.where(row)} has no period in {table.describe(position)}")


def _match(cells: Any, pattern: re.Pattern[str]) -> HostArray:
    return np.asarray(pc.match_substring_regex(cells, f"^({pattern.pattern})$", ignore_case=True))


def _named(
    cells: Any, place: str, every: str | None, date_format: str | None
) -> tuple[list[str], HostArray]:
    """The periods' names in order, and the place among them of each of `cells`."""
    if every or date_format or pa.types.is_temporal(cells.type) or _holds_dates(cells, place):
        try:
            times = read_dates(cells, place, date_format, local=True)
        except NotDatesError as error:  # its row is one among the distinct cells
            raise InputError(f"{str(error).rpartition(' (row')[0]}. {ADVICE}") from None
        starts, which = np.unique(_starts(times, every), return_inverse=True)
        return list(map(str if every == "month" else name_of_time, starts)), which
    given = list(map(period_name, cells.to_pylist()))
    # Nothing orders names such as "mon" and "tue" but the rows themselves.
    words = {
        word: i for i, word in enumerate(dict.fromkeys(natural_key(name)[0] for name in given))
    }
    names = sorted(
        set(given), key=lambda name: (words[natural_key(name)[0]], natural_key(name), name)
    )
    places = {name: i for i, name in enumerate(names)}
    return names, np.array([places[name] for name in given], dtype=np.int64)


def _starts(times: HostArray, every: str | None) -> HostArray:
    times = times.astype(f"M8[{LENGTHS[every or 'day']}]")
    if every == "week":
        times -= (times.astype(np.int64) + 3) % 7  # 1970 began on a Thursday
    return times


def refuse_longer_periods(names: list[str], every: str | None, stored: Collection[str]) -> None:
    """A week has the name of its Monday, and a day that of its first hour, so would replace it."""
    replaced = set(names).intersection(stored)
    for name in filter(re.compile(r"\d{4}-\d\d-\d\d(T\d\d:00:00)?").fullmatch, stored):
        try:
            start = name_of_time(_starts(np.array([name], "M8[s]"), every)[0])
        except ValueError:  # such as 2030-13-01
            continue
        if start != name and start in replaced:
            raise InputError(
                f"the history has shorter periods, such as {name}, and the {every or 'day'} of "
                f"{start} would replace one. Give the --every that it was learnt with"
            )


def _holds_dates(cells: Any, place: str) -> bool:
    """Whether any looks like a date, or one of the first few is one. Then all must be."""
    if _match(cells, _NUMBERED).all():
        return False
    if _match(cells, _LIKE_A_DATE).any():
        return True
    for i in range(min(len(cells), 3)):
        try:
            with suppress(NotDatesError):
                read_dates(cells[i : i + 1], place)
                return True
        except InputError:  # it is one that the others may settle
            return True
    return False


def profiles_by_period(
    forest: Forest,
    table: Table,
    periods: RowPeriods,
    column: str,
    label: str | None,
    engine: str | None,
) -> Iterator[tuple[str, Profile]]:
    """In the periods' order."""
    waiting = np.bincount(periods.of_rows + 1, minlength=len(periods.names) + 1)[1:]
    stream, start, first = open_stream(forest, table, label, engine, True, (column,)), 0, 0
    tallies: dict[int, Tally] = {}
    for batch in stream:
        own, start = periods.of_rows[start : start + len(batch.values)], start + len(batch.values)
        for number, chosen, part in _split(batch, own):
            if number not in tallies:
                sampled = (s.values.nbytes for each in tallies.values() for s in each.samples)
                check_fits(
                    8 * forest.n_nodes * len(tallies) + sum(sampled),
                    f"{table.name} mixes {len(tallies):,} periods",
                )
                tallies[number] = Tally.empty(forest)
            labels = (
                None
                if label is None
                else coded_labels(forest, batch.extra[label].take(chosen), repr(label))
            )
            tallies[number].take(forest, stream, part, labels)
            waiting[number] -= len(chosen)
            while first < len(waiting) and not waiting[first]:
                yield periods.names[first], tallies.pop(first).finish(forest, stream.engine)
                first += 1
    if start != len(periods.of_rows):
        raise InputError(f"{table.name} changed while it was being read")


def _split(batch: Batch, periods: HostArray) -> Iterator[tuple[int, HostArray, Batch]]:
    order = np.argsort(periods, kind="stable")
    numbers, starts = np.unique(periods[order], return_index=True)
    for number, chosen in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True):
        unknown = {}
        for feature, found in batch.unknown.items():
            if (own := periods[found.rows] == number).any():
                places = np.searchsorted(chosen, found.rows[own])
                unknown[feature] = UnknownNames(places, found.names.filter(pa.array(own)))
        inputs = None if batch.inputs is None else batch.inputs.take(chosen)
        if number != NO_PERIOD:
            yield number, chosen, Batch(batch.values[chosen], batch.forest, unknown, inputs)
