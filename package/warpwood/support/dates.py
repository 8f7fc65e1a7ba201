"""Read a column of dates or times, however they are spelled.

Arrow reads ISO 8601. Any other text is cut into its time of day, which is read for all rows at
once, and its day, of which there are few different ones: dateutil reads those.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warpwood.errors import InputError
from warpwood.support.wording import quoted

#: The formats of dates that are numbers: the day that is 0, and the nanoseconds in 1.
NUMBERED = {"excel": ("1899-12-30", 86_400 * 10**9)} | {
    f"epoch-{unit}": ("1970-01-01", 1000**i) for i, unit in enumerate(["ns", "us", "ms", "s"])
}
_CLOCK = (
    r"(?i)[T\s,_]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?)?\s*(?P<half>[ap]m)?\s*"
    r"(?P<zone>(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)(?:\s|$)"
)
#: After a time, as in "10:00 EST" or "10:00 +0100 Europe/Paris". Only the year may follow it.
_ZONE_NAME = r"(:\d\d[.\d]*(?: ?[AP]M)?(?: ?[-+][\d:]+)?) (?:[A-Z]{1,4}T|UTC|\w+/\D+)( \d{4})?$"
_YEAR_FIRST = re.compile(r"\D*\d{4}")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-/. ]+(\d\d?|[A-Za-z]+)[-/. ]+(\d\d|\d{4})(?!\d)")
ADVICE = "Give its format with date_format= (--date-format)"


class NotDatesError(InputError):
    """A column holds something that is no date in any spelling."""


def read_dates(
    column: pa.Array, place: str, date_format: str | None = None, *, local: bool = False
) -> NDArray[np.datetime64]:
    """An Arrow column of dates, times or text as datetime64[ns], with NaT for empty cells.

    Pass the whole column, since one value may settle the order of day and month for the rest.
    `date_format` is a `strptime` pattern, which may leave out the time, or one of `NUMBERED`.
    Times with a zone come in UTC, or as their own clocks showed them if `local`.
    """
    if date_format and "%" not in date_format and date_format not in NUMBERED:
        raise InputError(
            f"the date format {quoted(date_format)} must be a pattern such as '%d/%m/%Y', "
            f"or one of {', '.join(NUMBERED)}"
        )
    if not pa.types.is_temporal(column.type):
        column = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
        column = pc.if_else(pc.equal(column, ""), None, column)
        if date_format in NUMBERED:
            return _numbered(column, place, *NUMBERED[date_format])
        for zone in () if date_format else (None,) if local else (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                column[:16].cast(pa.timestamp("ns", zone))  # Arrow is slow to fail on many cells
                return np.asarray(column.cast(pa.timestamp("ns", zone)))
        return _spelled(pa.chunked_array(column if hasattr(column, "chunks") else [column]),
                        place, date_format, local)  # fmt: skip
    try:
        if local and (zone := getattr(column.type, "tz", None)):
            if zone[0] in "+-":  # a fixed offset, which older Arrows do not find as a zone
                offset = pa.scalar(datetime.strptime(zone, "%z").utcoffset())
                column = pc.add_checked(column.cast(pa.timestamp(column.type.unit)), offset)
            else:
                column = pc.local_timestamp(column)
        return np.asarray(column.cast(pa.timestamp("ns")))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{place} must hold dates from 1678 to 2261: {error}") from error


def _numbered(text: pa.Array, place: str, zero: str, unit: int) -> NDArray[np.datetime64]:
    try:
        numbers = text.fill_null("0").cast(pa.decimal128(30, 9), safe=False)
        whole = pc.floor(numbers.cast(pa.float64())) if unit > 10**9 else numbers
        whole = whole.cast(pa.int64(), safe=False)
        part = np.asarray(pc.subtract(numbers, whole).cast(pa.float64())) * unit
        ticks = np.asarray(pc.multiply_checked(whole, unit))
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{place} does not hold such numbers as its format says: {error}"
        ) from error
    # A spreadsheet's fraction of a day is good to a millisecond.
    ticks = ticks + part.round(-6 if unit > 10**9 else 0).astype(np.int64)
    return np.where(text.is_null(), np.datetime64("NaT", "ns"), np.datetime64(zero, "ns") + ticks)


def _spelled(text: pa.Array, place: str, form: str | None, local: bool) -> NDArray[np.datetime64]:
    text, clock = text.combine_chunks(), np.zeros(len(text), np.int64)
    if not (form and re.search("%[HIcTX]", form)):
        # SAS and web servers join the time to the year with a colon.
        text = pc.replace_substring_regex(text, r"(\d{4}):(\d\d:\d\d:\d\d)", r"\1 \2")
        if local:
            text = pc.replace_substring_regex(text, _ZONE_NAME, r"\1\2")
        found = pc.extract_regex(text, _CLOCK)
        part = {
            field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type
        }
        part["fraction"] = pc.utf8_rpad(part["fraction"], 9, "0")
        hour, minute, second, fraction, hours, minutes = (
            np.asarray(pc.utf8_lpad(part[name], 1, "0").cast(pa.int64()))
            for name in ("hour", "minute", "second", "fraction", "hours", "minutes")
        )
        after_noon = np.asarray(pc.starts_with(part["half"], "p", ignore_case=True))
        hour = np.where(pc.equal(part["half"], ""), hour, hour % 12 + 12 * after_noon)
        if not local:
            if 0 < pc.not_equal(part["zone"], "").true_count < len(text) - text.null_count:
                raise InputError(f"{place} has times with a zone and times without one")
            minute = minute - np.where(pc.equal(part["sign"], "-"), -1, 1) * (60 * hours + minutes)
        clock = ((hour * 60 + minute) * 60 + second) * 10**9 + fraction
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, _CLOCK, " "))
    coded = text.dictionary_encode()
    spellings = coded.dictionary.to_pylist()
    day_first = not form and _is_day_first(spellings, place)
    days = []
    for day in spellings:
        try:
            days.append(_day(day, place, form, day_first, local))
        except NotDatesError as error:
            row = pc.index(text, day).as_py()
            raise NotDatesError(f"{error} (row {row}, counting from 0)") from None
    return np.asarray(np.asarray(pa.array(days, pa.timestamp("ns")).take(coded.indices)) + clock)


def _is_day_first(days: Sequence[str], place: str) -> bool:
    found = [match for day in days if (match := _YEAR_LAST.search(day))]
    firsts, thirds = ({int(match[i]) for match in found} for i in (1, 3))
    seconds = {int(match[2]) for match in found if match[2].isdigit()}
    day_first, month_first = max(firsts, default=0) > 12, max(seconds, default=0) > 12
    short_years = found and not month_first and max(thirds) <= 31
    if short_years and (len(thirds) > len(firsts) or not firsts <= set(range(1, 32))):
        doubt = f"{quoted(found[0][0])}, which may start with the year or end with it"
    elif unsettled := [m[0] for m in found if m[2].isdigit() and int(m[1]) != int(m[2])]:
        if day_first != month_first:
            return day_first
        doubt = f"{quoted(unsettled[0])}, and does not settle whether the day or the month is first"
    else:
        return True
    raise InputError(f"{place} holds dates such as {doubt}. {ADVICE}, such as '%d/%m/%Y'")


def _day(text: str, place: str, form: str | None, day_first: bool, local: bool) -> datetime:
    from dateutil.parser import parse

    if not form and re.fullmatch(r"\d{5,}([.,]\d+)?|[\d.]+e\+?\d+", text):
        if not re.fullmatch(r"(19|2[01])\d\d(0\d|1[012])([0-3]\d(\d{6})?)?(\.0)?", text):
            raise InputError(
                f"{place} holds the number {text}, which could be a date in several ways. "
                f"{ADVICE}: {', '.join(NUMBERED)}, or a pattern such as '%d%m%Y'"
            )
        text = text.removesuffix(".0")  # as pandas saves whole numbers beside a null
        form = "%Y%m" if len(text) == 6 else None
    with suppress(ValueError, OverflowError, re.error):
        if form:
            day = other = datetime.strptime(text, form)
        else:  # what a text leaves out comes from the default, and only its day may
            first = day_first and not _YEAR_FIRST.match(text)
            day, other = (parse(text, dayfirst=first, default=datetime(n, n, 1)) for n in (4, 8))
        if day == other and 1678 <= day.year < 2262:
            return day.replace(tzinfo=None) if local else day
    wanted = f"a date of the form {quoted(form)}" if form else "a date"
    raise NotDatesError(f"{place} holds {quoted(text)}, which is not {wanted}")
