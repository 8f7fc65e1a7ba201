"""The alarms that are about no column: the number of rows, their repetition and the prediction."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.wording import brief, output_name
from warpwood.forests.drift.shift import Shift, spread_of_trees
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.alarms import Alarm, in_backticks
from warpwood.forests.monitor.limits import FALSE_ALARMS, LEAST_MOVE, LEAST_ROWS_RATIO, excess
from warpwood.forests.monitor.period import Period
from warpwood.support.wording import counted

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
#: A coincidence with a smaller chance than this is none.
LOG_COINCIDENCE = math.log(1e-6)


def rows_alarm(periods: Sequence[Period], names: Sequence[str]) -> Alarm | None:
    """Far more or fewer rows than usual, for the weekday and the hour where those recur."""
    n_rows = np.array([period.n_rows for period in periods])
    if (times := _copies(periods[-1])) > 1 and _copies(periods[-2]) != times:
        return Alarm(
            None,
            "rows",
            f"Each row seems to be there {times} times, in {counted(n_rows[-1], 'row')}",
            times,
        )
    sizes, slots, when = np.log(n_rows), _slots(names), ""
    usual, noise = np.full(len(sizes), np.median(sizes[:-1])), np.sqrt(1 / n_rows)
    for slot in np.unique(slots):
        # With fewer, the median would hide how much they vary.
        if len(earlier := sizes[:-1][slots[:-1] == slot]) >= 3:
            usual[slots == slot] = np.median(earlier)
    if len(set(slots)) > 1 and np.count_nonzero(slots == slots[-1]) > 3:
        when = f" on a {WEEKDAYS[slots[-1] // 24]}" + " at this hour" * bool((slots % 24).any())
    ratios, noise[-1] = sizes - usual, math.exp(-usual[-1] / 2)
    side = 1 if ratios[-1] > 0 else -1
    severity = excess(side * ratios, noise, LEAST_ROWS_RATIO, FALSE_ALARMS / 2).severity
    # A lasting fall that was accepted is too small to weigh on the limits.
    if not severity > 1 or abs(ratios[-1] - ratios[-2]) < LEAST_ROWS_RATIO:
        return None
    message = (
        f"The period has {counted(n_rows[-1], 'row')}, far {'more' if side > 0 else 'fewer'} than "
        f"the {math.exp(usual[-1]):,.0f} that are usual{when}"
    )
    return Alarm(None, "rows", message, severity)


def _slots(names: Sequence[str]) -> HostArray:
    """Each period's hour of the week, or 0 for all unless they are days or hours."""
    if not all(re.match(r"\d{4}-\d\d-\d\d(T\d\d|$)", name) for name in names):
        return np.zeros(len(names), dtype=np.int64)
    try:
        hours = np.array([name[:13] for name in names], "datetime64[h]").astype(np.int64)
    except ValueError:  # such as 2030-13-01
        return np.zeros(len(names), dtype=np.int64)
    are_days = np.median(np.diff(hours)) < 7 * 24  # a month may be named by its first day
    return np.asarray((hours + 3 * 24) % (7 * 24) * are_days)  # 1970 began on a Thursday


def _copies(period: Period) -> int:
    """How many times a join has repeated every row: the factor that all the counts share."""
    counts = [column.counts for column in period.columns]
    times = int(np.gcd.reduce(np.concatenate([[period.n_rows], *counts])))
    return times if -max(map(len, counts)) * math.log(times) < LOG_COINCIDENCE else 1


def stale_alarm(periods: Sequence[Period]) -> Alarm | None:
    """The same rows as an earlier period, unless the last good one was such a repeat too."""
    last_good = max(i for i, period in enumerate(periods[:-1]) if period.good)
    twin, now = _twin(periods), periods[-1]
    if twin is None or _twin(periods[: last_good + 1]) is not None:
        return None
    # By Stirling's formula, about the chance that two samples agree on all of a column's counts.
    chance = min(-np.log(4 * np.pi * np.sort(own.counts)[:-1]).sum() / 2 for own in now.columns)
    message = f"The period holds the same {counted(now.n_rows, 'row')} as {twin.name}"
    return (
        Alarm(None, "stale", message, chance / LOG_COINCIDENCE)
        if chance < LOG_COINCIDENCE
        else None
    )


def _twin(periods: Sequence[Period]) -> Period | None:
    *earlier, now = periods
    alike = (each for each in earlier if each.packed_leaves == now.packed_leaves)
    # Where format 1 kept other columns, the counts of the leaves are all there is to go by.
    return next(
        (p for p in alike if len(p.columns) != len(now.columns) or p.digest == now.digest), None
    )


def prediction_alarm(
    forest: Forest,
    periods: Sequence[Period],
    usual: HostArray,
    shift: Shift,
    moved: Collection[str],
    ignored: Collection[str],
) -> Alarm | None:
    """The output whose mean is furthest out. `usual` are the visits of the earlier periods."""
    means, n_rows = np.array([p.mean for p in periods]), np.array([p.n_rows for p in periods])
    # An ignored column that moved also gives parts to the steady columns that are tested below it.
    leaks = any(name in ignored for name in moved)
    excused = np.zeros(forest.n_outputs)
    for name, part in shift.by_feature.items():
        excused += np.ravel(part) * (name in ignored or (leaks and name not in moved))
    severity, output, sign, chance = 0.0, 0, 1, FALSE_ALARMS / (2 * forest.n_outputs)
    for k, spread in enumerate(spread_of_trees(forest, usual)):
        for side in (1, -1):
            series = side * means[:, k]
            series[-1] -= max(side * excused[k], 0)
            noise = spread / np.sqrt(n_rows)
            found = excess(series, noise, LEAST_MOVE * spread, chance, scale=spread / 2).severity
            # A mean that a good period has had is no fault, however seldom it comes.
            found *= series[-1] > series[:-1].max()
            severity, output, sign = max((severity, output, sign), (found, k, side))
    if not severity > 1:
        return None
    parts = {
        name: sign * np.ravel(shift.by_feature.get(name, 0 * means[0]))[output]
        for name in moved
        if name not in ignored
    }
    low, high = means[:-1, output].min(), means[:-1, output].max()
    cause = "No column's own values moved beyond the usual"
    if parts:
        cause = f"{in_backticks(max(parts, key=parts.__getitem__))} moved it most"
    message = (
        f"The mean raw prediction{output_name(forest.n_outputs, output)} is "
        f"{brief(means[-1, output])}; it has been from {brief(low)} to {brief(high)}. {cause}"
    )
    return Alarm(None, "prediction", message, float(severity))
