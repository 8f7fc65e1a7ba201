"""Learn from some periods, then walk through the rest, planting faults in copies on the way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

import warpwood as ww
from tools.monitor_rates.faults import Fault, Rng

NAMED_WITHIN = 3  # alarms
#: A fault that changes fewer rows, such as a new unit for a dry day's rain, is drawn again.
LEAST_CHANGED = 0.01
DRAWS = 20


@dataclass
class Rates:
    n_periods: int = 0
    #: The real periods that alarmed, with their messages.
    alarmed: dict[str, list[str]] = field(default_factory=dict)
    #: By kind of fault.
    planted: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)
    #: By kind of fault and columns.
    missed: Counter[tuple[str, str]] = field(default_factory=Counter)


def walk(
    forest: ww.Forest,
    learnt: dict[str, Any],
    checked: dict[str, Any],
    faults: Sequence[Fault],
    per_fault: int,
    seed: int = 0,
) -> Rates:
    """No alarm is ever accepted. Each fault is planted `per_fault` times, on random periods."""
    monitor, rates, rng = ww.Monitor(forest), Rates(len(checked)), np.random.default_rng(seed)
    for period, rows in learnt.items():
        monitor.record(rows, period)
    trials = [trial for fault in faults for trial in _trials(fault, checked, per_fault, rng)]
    for period, rows in checked.items():
        for _, fault, columns, broken in (trial for trial in trials if trial[0] == period):
            first = monitor.check(broken, period).alarms[:NAMED_WITHIN]
            rates.planted[fault] += 1
            if {alarm.feature for alarm in first} & set(columns):
                rates.named[fault] += 1
            else:
                rates.missed[fault, " and ".join(columns)] += 1
        if alarms := monitor.check(rows, period).alarms:  # this replaces the broken copies
            rates.alarmed[period] = [alarm.message for alarm in alarms]
    return rates


def _trials(
    fault: Fault, periods: dict[str, Any], n_trials: int, rng: Rng
) -> Iterator[tuple[str, str, tuple[str, ...], Any]]:
    """The columns take turns, so that the hard ones get their share."""
    names = list(periods)
    targets = _targets(periods[names[0]], fault.strikes)
    order = rng.permutation(len(targets))
    for trial in range(n_trials if targets else 0):
        columns = targets[order[trial % len(targets)]]
        for period in rng.choice(names, DRAWS):
            rows, broken = periods[period], periods[period].copy()
            key = list(columns) if len(columns) > 1 else columns[0]
            broken[key] = fault.plant(rows[key], rng)
            same = (rows == broken) | (rows.isna() & broken.isna())
            if (~same).any(axis=1).mean() >= LEAST_CHANGED:
                yield str(period), fault.name, columns, broken
                break


def _targets(rows: Any, strikes: str) -> list[tuple[str, ...]]:
    numbers = list(rows.select_dtypes("number"))
    categories = [name for name in rows if name not in numbers]
    if strikes == "pairs":
        return [*combinations(numbers, 2), *combinations(categories, 2)]
    clocks = [name for name in numbers if name.endswith("_time")]
    chosen = {"numbers": numbers, "categories": categories, "clocks": clocks, "all": list(rows)}
    return [(name,) for name in chosen[strikes]]
