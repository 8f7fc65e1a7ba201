"""Learn from some periods, then walk through the rest, planting faults in copies on the way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

import warpwood as ww
from tools.monitor_rates.faults import Fault, Rng, misjoined
from tools.monitor_rates.settings import Setting

NAMED_WITHIN = 3  # alarms
#: A fault that changes fewer rows, such as a new unit for a dry day's rain, is drawn again.
LEAST_CHANGED = 0.01
DRAWS = 20
JOINS = 5  # of each cost, in each period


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

    def count(self, fault: str, culprits: tuple[str, ...], blamed: set[str]) -> None:
        self.planted[fault] += 1
        if blamed & set(culprits):
            self.named[fault] += 1
        else:
            self.missed[fault, " and ".join(culprits)] += 1


def walk(
    forest: ww.Forest, setting: Setting, faults: Sequence[Fault], per_fault: int, seed: int = 0
) -> Rates:
    """No alarm is ever accepted. Each fault is planted `per_fault` times, on random periods."""
    monitor, rates, rng = (
        ww.Monitor(forest),
        Rates(len(setting.checked)),
        np.random.default_rng(seed),
    )
    for period, rows in setting.learnt.items():
        monitor.record(rows, period)
    planned = [trial for fault in faults for trial in trials(fault, setting, per_fault, rng)]
    for period, rows in setting.checked.items():
        for _, fault, culprits, broken in (trial for trial in planned if trial[0] == period):
            alarms = monitor.check(broken, period).alarms
            blamed = {alarm.feature or alarm.kind for alarm in alarms[:NAMED_WITHIN]}
            rates.count(fault, culprits, blamed | {a.kind for a in alarms if a.feature is None})
        if alarms := monitor.check(rows, period).alarms:  # this replaces the broken copies
            rates.alarmed[period] = [alarm.message for alarm in alarms]
    return rates


def walk_with_labels(forest: ww.Forest, setting: Setting, seed: int = 0) -> Rates:
    """Each period's labels come after its rows: first badly joined, and then as they are."""
    monitor, rates, rng = (
        ww.Monitor(forest),
        Rates(len(setting.checked)),
        np.random.default_rng(seed),
    )
    for period, rows in setting.learnt.items():
        monitor.record(rows, period, setting.labels[rows.index])
    for period, rows in setting.checked.items():
        monitor.record(rows, period)
        labels, scores = setting.labels[rows.index].to_numpy(), ww.predict(forest, rows, raw=True)
        for cost in (0.1, 0.2) * JOINS:
            if (broken := misjoined(labels, scores, rng, cost)) is not None:
                kinds = {alarm.kind for alarm in monitor.outcomes(rows, broken, period).alarms}
                rates.count(f"a bad join that costs {cost}", ("performance",), kinds)
        if alarms := monitor.outcomes(rows, labels, period).alarms:
            rates.alarmed[period] = [alarm.message for alarm in alarms]
    return rates


def trials(
    fault: Fault, setting: Setting, n_trials: int, rng: Rng
) -> Iterator[tuple[str, str, tuple[str, ...], Any]]:
    """A period, the fault's name, the columns or kind of alarm that name it, and the rows.

    The columns take turns, so that the hard ones get their share.
    """
    periods, names = setting.learnt | setting.checked, list(setting.checked)
    if fault.strikes in ("rows", "stale"):
        for period in map(str, rng.choice(names, n_trials)):
            source = str(np.datetime64(period) - 7 * (fault.strikes == "stale"))
            rows = periods.get(source, periods[list(setting.learnt)[-1]])
            yield period, fault.name, (fault.strikes,), fault.plant(rows, rng)
        return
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
    clocks = [name for name in numbers if name.startswith("sched_")]
    chosen = {"numbers": numbers, "categories": categories, "clocks": clocks, "all": list(rows)}
    return [(name,) for name in chosen[strikes]]
