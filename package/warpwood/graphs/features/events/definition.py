"""Which features are wanted: the checked arguments that the batch, the stream and Dask share."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import timedelta
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from warpwood import scalars
from warpwood.errors import InputError
from warpwood.support.wording import listed

ColumnName = str | int

SETS = ("source_out", "source_in", "target_out", "target_in", "pair", "reverse")
BIPARTITE_SETS = ("source_out", "target_in", "pair")
VALUE_STATS = ("sum", "mean", "std", "min", "max")
STATS = ("count", "distinct", *VALUE_STATS, "since")

# What a column of times holds. Dates with a zone and without one cannot be compared.
NUMBERS, DATES, ZONED_DATES = "plain numbers", "dates without a zone", "dates with a zone"

SECOND = 10**9
LONGEST = 2**62  # so that a window and a delay add up within 64 bits
_UNITS = {"d": 86_400 * SECOND, "h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND}
_UNITS |= {"ms": 10**6, "us": 1000, "ns": 1, "w": 604_800 * SECOND}
_WORDS = {"week": "w", "day": "d", "hour": "h", "minute": "min", "second": "s"}
_WORDS |= {"min": "min", "sec": "s"}
_DTYPES = ("float32", "float64", np.float32, np.float64, float)


class Duration(NamedTuple):
    name: str  # as it appears in columns' names; `duration` reads it back
    length: int | float  # in nanoseconds if it has a unit
    has_unit: bool


def duration(value: object, argument: str) -> Duration:
    found = None
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        found = _duration(value)
    if found is None or not 0 <= found.length < LONGEST:
        raise InputError(
            f"{argument} must be a number, a timedelta or a text such as '90s', '15min', '1h' or "
            f"'7d', from 0 up to 146 years or 2^62, not {value!r}"
        )
    return found


def _duration(value: Any) -> Duration | None:
    if isinstance(value, timedelta | np.timedelta64):
        exact = value.to_timedelta64() if hasattr(value, "to_timedelta64") else value
        ticks = np.timedelta64(exact)
        unit, step = np.datetime_data(ticks.dtype)
        length = int(ticks.astype(np.int64)) * step * _UNITS["min" if unit == "m" else unit.lower()]
        unit = next(unit for unit, size in _UNITS.items() if length % size == 0)
        return Duration(f"{length // _UNITS[unit]}{unit}", length, True)
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return None
    text = str(value).strip()
    if match := re.fullmatch(r"(\d+\.?\d*) *([a-z]+)", text.lower()):
        unit = _WORDS.get(match[2].removesuffix("s"), match[2])
        return Duration(text, round(Fraction(match[1]) * _UNITS[unit]), True)
    number = int(text) if text.isdecimal() else float(text)
    return Duration(text, int(number) if number == int(number) else number, False)


class Definition:
    def __init__(
        self,
        source: ColumnName,
        target: ColumnName,
        time: ColumnName,
        values: object,
        windows: object,
        delays: object,
        bipartite: object,
        stats: object,
        dtype: Any,
        date_format: str | None,
    ) -> None:
        self.source, self.target = _name(source, "source"), _name(target, "target")
        self.time = _name(time, "time")
        if len({source, target, time}) < 3:
            raise InputError("source, target and time must name three different columns")
        values = () if values is None else values
        self.values = [_name(name, "each of values") for name in _several(values)]
        self.windows = list(map(_window, _several(windows)))  # None is all the past
        self.delays = self._delays({} if delays is None else delays)
        self.bipartite = scalars.flag(bipartite, "bipartite")
        self.sets = BIPARTITE_SETS if self.bipartite else SETS
        wanted = STATS if stats is None else _several(stats)
        if unknown := [str(stat) for stat in wanted if stat not in STATS]:
            raise InputError(f"stats must be among {listed(STATS)}, not {listed(unknown)}")
        self.stats = [stat for stat in STATS if stat in wanted]
        self.value_stats = [stat for stat in VALUE_STATS if stat in wanted]
        if not isinstance(dtype, str | type | np.dtype) or dtype not in _DTYPES:
            raise InputError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
        self.dtype = np.dtype(dtype)
        if not isinstance(date_format, str | None):
            raise InputError(f"date_format must be a text such as '%d/%m/%Y', not {date_format!r}")
        self.date_format = date_format
        self.names = tuple(name for each in self.sets for name in self.names_of(each))
        if not self.names:
            raise InputError("these stats, values and windows leave no feature to compute")
        if len(set(self.names)) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"two features would be called {twice!r}; drop a value or a window")

    def _delays(self, delays: object) -> list[Duration]:
        if not isinstance(delays, Mapping):
            raise InputError(f"delays must be a dict such as {{'fraud': '30d'}}, not {delays!r}")
        if unknown := [str(name) for name in delays if name not in self.values]:
            raise InputError(f"delays names {listed(unknown)}, which must be among values too")
        return [duration(delays.get(name, 0), f"the delay of {name!r}") for name in self.values]

    def without_values(self) -> "Definition":
        """For reading a question, which needs none."""
        asked = copy(self)
        asked.values = []
        return asked

    def counts_distinct(self, event_set: str) -> bool:
        return "distinct" in self.stats and event_set not in ("pair", "reverse")

    def names_of(self, event_set: str) -> list[str]:
        """In the order in which the batch and the stream fill them in."""
        stats = ["count"] * ("count" in self.stats) + ["distinct"] * self.counts_distinct(event_set)
        stats += [f"{value}_{stat}" for value in self.values for stat in self.value_stats]
        names = [f"{stat}_{w.name if w else 'all'}" for w in self.windows for stat in stats]
        return [f"{event_set}_{name}" for name in names + ["since"] * ("since" in self.stats)]

    def check_times(self, clock: str, *others: Duration) -> None:
        """Refuse a duration whose unit, or lack of one, does not suit the times."""
        are_dates = clock != NUMBERS
        for each in (*self.windows, *self.delays, *others):
            if each and each.length and are_dates and not each.has_unit:
                raise InputError(
                    f"column {self.time!r} holds dates, so the duration {each.name} needs a unit, "
                    f"as in '{each.name}s'"
                )
            if each and each.length and each.has_unit and not are_dates:
                raise InputError(
                    f"column {self.time!r} holds plain numbers, so the duration {each.name!r} "
                    "means nothing. Give it as a number, or say what dates the numbers are with "
                    "date_format= (--date-format), such as 'epoch-s' or '%Y%m%d'"
                )

    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON can hold them."""
        names = ("source", "target", "time", "values", "bipartite", "stats", "date_format")
        return {name: getattr(self, name) for name in names} | {
            "windows": [window and window.name for window in self.windows],
            "delays": [delay.name for delay in self.delays],  # a list, since a key may be a number
            "dtype": self.dtype.name,
        }


def _name(name: object, argument: str) -> ColumnName:
    if not isinstance(name, str | int):
        raise InputError(f"{argument} must be a column's name, not a {type(name).__name__}")
    return name


def _several(value: object) -> Sequence[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _window(value: object) -> Duration | None:
    if value is None or (isinstance(value, str) and value.lower() == "all"):
        return None
    window = duration(value, "a window")
    if not window.length:
        raise InputError(f"a window of {window.name} holds no events; None is all the past")
    return window
