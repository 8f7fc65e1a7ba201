"""What periods are called, and how they are ordered. A date is named as ISO 8601 writes it."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from warpwood.errors import InputError

#: These sort by their numbers as they stand: days to quarters, and names with no year.
_PLAIN = re.compile(r"\d{4}(-\d\d){1,2}|\d{4}Q\d|(19|20)\d{4}|\D*\d{0,4}\D*")
#: A zone or a fraction of a second may be all that tells two times apart.
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(T|(?=.{9}[-+.]) )(?!00:00:00)\d\d:\d\d:\d\d[-+.:\dZ]*")


def period_name(period: Any, date_format: str | None = None) -> str:
    """A day is written 2013-12-31, however it came. A name that is no date stays as it is."""
    if hasattr(period, "freqstr") and hasattr(period, "start_time"):  # a pandas Period
        period = str(period) if _PLAIN.fullmatch(str(period)) else period.start_time
    if isinstance(period, np.datetime64):
        period = period.astype("datetime64[us]").item()
    if isinstance(period, datetime.date) and period == period:  # pandas' NaT is a datetime
        return re.sub(r"T00:00:00([-+][\d:]+)?$", "", period.isoformat())
    if isinstance(period, int | np.integer) and not isinstance(period, bool):
        period = str(period)
    if not (isinstance(period, str) and period.strip() and period.isprintable()):
        raise InputError(
            f"period must be a date, or a name such as '2013-12-31', not {period!r:.80}"
        )
    if is_plain(period):
        return str(period)
    from warpwood.support.dates import NotDatesError

    try:
        return _as_dates([period], date_format)[0]
    except NotDatesError:
        if date_format:
            raise InputError(
                f"the period {period!r:.80} is no date of the form {date_format!r}"
            ) from None
        return str(period)


def is_plain(name: str) -> bool:
    return bool(_PLAIN.fullmatch(name) or _ISO_TIME.fullmatch(name))


def name_of_time(time: np.datetime64) -> str:
    return str(time.astype("datetime64[s]")).removesuffix("T00:00:00")


def _as_dates(names: Sequence[str], date_format: str | None) -> list[str]:
    import pyarrow as pa

    from warpwood.support.dates import read_dates

    return list(
        map(name_of_time, read_dates(pa.array(names), "the period", date_format, local=True))
    )


def standard_names(stored: Sequence[str], date_format: str | None) -> dict[str, str]:
    """For stored names that are dates in other spellings, the names that they would get now."""
    return _standard_names(tuple(name for name in stored if not is_plain(name)), date_format)


@lru_cache(maxsize=8)
def _standard_names(names: tuple[str, ...], date_format: str | None) -> dict[str, str]:
    found: dict[str, str] = {}
    # Names of one pattern are read together, since one may settle the others' day and month.
    by_pattern: dict[str, list[str]] = {}
    for name in names:
        by_pattern.setdefault(re.sub(r"\d+", "0", re.sub("[A-Za-z]+", "a", name)), []).append(name)
    for alike in by_pattern.values():
        for form in dict.fromkeys([None, date_format]):
            with suppress(InputError):
                found.update(zip(alike, _as_dates(alike, form), strict=True))
    return found


@lru_cache(maxsize=1 << 16)
def natural_key(name: str) -> tuple[str | int, ...]:
    """Puts "day 9" before "day 10"."""
    parts = re.split("([0-9]+)", name)
    return tuple(int(part) if i % 2 else part for i, part in enumerate(parts))
