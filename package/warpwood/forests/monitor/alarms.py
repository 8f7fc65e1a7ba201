"""Judge a period against the good ones before it: its columns, their pairs and the prediction."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.conditions import categorical_features, feature_name
from warpwood.forests.branches.wording import brief, output_name
from warpwood.forests.drift.shift import Shift, spread_of_trees
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.descriptions import show_for, show_number
from warpwood.forests.monitor.limits import excess, ignorance
from warpwood.forests.monitor.period import Period
from warpwood.forests.monitor.series import DECILES, Series
from warpwood.forests.monitor.signals import Finding, findings
from warpwood.forests.rows.columns import used_features
from warpwood.support.wording import listed, printable

#: The least move of the mean prediction that alarms, as a share of `spread_of_trees`.
LEAST_SHIFT, SHIFT_WHEN_IGNORANT = 0.03, 1.5
PERIODS_FOR_SWAPS = 7
SWAPS_TRIED = 20  # the pairs whose order turned most


@dataclass(frozen=True)
class Alarm:
    """One thing that is wrong with a period. A column raises at most one.

    Parameters
    ----------
    feature : str or None
        The column's name, or None if it is the prediction itself that is unusual.
    kind : str
        "unseen", "missing", "filled", "swapped", "constant", "repeated", "out_of_range",
        "new_values", "moved", "split", "vanished", "unrelated" or "prediction".
    message : str
        What happened, and what is usual.
    severity : float
        How far the figure lies beyond the usual ones, in units of the margin that it is allowed.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(4, 500, 1))
    >>> monitor = ww.Monitor(ww.boost(X[0], X[0, :, 0], n_trees=5))
    >>> for day in range(3):
    ...     monitor.record(X[day], f"day {day}")
    >>> X[3, :200] = np.nan
    >>> alarm = monitor.check(X[3], "day 3").alarms[0]
    >>> alarm.feature, alarm.kind, alarm.message
    ('x[0]', 'missing', '`x[0]` is missing in 40% of rows; it is usually 0%')
    """

    feature: str | None
    kind: str
    message: str
    severity: float


def series_by_feature(forest: Forest, periods: list[Period]) -> dict[int, Series]:
    n_rows, nominal = np.array([p.n_rows for p in periods]), set(categorical_features(forest))
    by_feature = zip(*(period.columns for period in periods), strict=True)
    dependence = np.array([period.dependence for period in periods]).T
    return {
        feature: Series(
            columns,
            n_rows,
            np.array([p.unseen.rows.get(feature, 0) for p in periods]),
            own,
            feature in nominal,
        )
        for feature, columns, own in zip(
            used_features(forest).tolist(), by_feature, dependence, strict=True
        )
    }


def column_alarms(forest: Forest, watched: Mapping[int, Series], now: Period) -> dict[int, Alarm]:
    found = {
        feature: findings(
            series,
            show_for(forest, feature, series),
            listed(now.unseen.examples(feature)[:1]),
        )
        for feature, series in watched.items()
    }
    for feature, swap in _swaps(forest, watched):
        found[feature].insert(0, swap)
    alarms = {
        feature: Alarm(
            feature=feature_name(forest, feature),
            kind=wrong[0].kind,
            message=f"{_named(feature_name(forest, feature))} {wrong[0].text}",
            severity=float(max(finding.severity for finding in wrong)),
        )
        for feature, wrong in found.items()
        if wrong
    }
    # One feed that stops takes many columns with it. They must not bury a second fault.
    worst_first = sorted(alarms.values(), key=lambda alarm: -alarm.severity)
    echoes = {alarm for _, *others in grouped(worst_first).values() for alarm in others}
    return dict(sorted(alarms.items(), key=lambda item: (item[1] in echoes, -item[1].severity)))


def grouped(alarms: Iterable[Alarm]) -> dict[str, list[Alarm]]:
    """Alarms by what to say of them. Columns that went missing together share one message."""
    groups: dict[str, list[Alarm]] = {}
    for alarm in alarms:
        rest = alarm.message.removeprefix(f"{_named(alarm.feature or '')} is ")
        groups.setdefault(rest if alarm.kind == "missing" else alarm.message, []).append(alarm)
    by_message = {}
    for rest, group in groups.items():
        *first, last = (_named(str(alarm.feature)) for alarm in group)
        together = f"{', '.join(first)} and {last} are each {rest}"
        by_message[together if first else group[0].message] = group
    return by_message


def _named(name: str) -> str:
    return f"`{printable(name)}`"


def _swaps(forest: Forest, watched: Mapping[int, Series]) -> Iterator[tuple[int, Finding]]:
    """Two columns whose order has always held but now turns, and that each pass for the other.

    Such a pair, like a temperature and its dew point, may look normal one at a time.
    """
    numeric = [feature for feature, series in watched.items() if not series.nominal]
    if len(numeric) < 2 or len(watched[numeric[0]].columns) <= PERIODS_FOR_SWAPS:
        return
    centres = np.array([watched[feature].by_period(*DECILES) for feature in numeric])
    taken: set[int] = set()
    for severity, i, j in sorted(_reversals(centres), reverse=True)[:SWAPS_TRIED]:
        upper, lower = watched[numeric[i]], watched[numeric[j]]
        trials = (upper.ending_like(lower), lower.ending_like(upper))
        if taken & {i, j} or any(findings(trial, show_number) for trial in trials):
            continue
        taken |= {i, j}
        for own, other, now, usual in ((i, j, "below", "above"), (j, i, "above", "below")):
            medians = (show_number(watched[numeric[k]].by_period(0.5)[-1]) for k in (own, other))
            partner = _named(feature_name(forest, numeric[other]))
            text = (
                f"may have been swapped with {partner}: it is now {now} it, "
                f"with medians of {' and '.join(medians)}, but has always been {usual}"
            )
            yield numeric[own], Finding("swapped", severity, text)


def _reversals(centres: HostArray) -> Iterator[tuple[float, int, int]]:
    """A severity, and two columns of which the first was above the second until now."""
    for i, own in enumerate(centres):
        turned = np.flatnonzero((own[-1] < centres[:, -1]) & ~(own[-2] <= centres[:, -2]))
        for j in turned[~(own[:-1] <= centres[turned, :-1]).any(axis=1)].tolist():
            if (severity := excess(centres[j] - own, 0).severity) > 1:
                yield severity, i, j


def prediction_alarm(
    forest: Forest, periods: list[Period], usual: HostArray, shift: Shift, ignored: Collection[str]
) -> Alarm | None:
    """The output whose mean is furthest out. `usual` are the visits of the earlier periods."""
    means, n_rows = np.array([p.mean for p in periods]), np.array([p.n_rows for p in periods])
    excused = np.zeros(forest.n_outputs)  # the part of the move that is due to ignored columns
    for name in ignored:
        excused += np.ravel(shift.by_feature.get(name, 0.0))
    # The earlier means already show the sampling noise of a period of their size.
    noise = math.sqrt(max(1 / n_rows[-1] - 1 / np.median(n_rows[:-1]), 0.1 / n_rows[-1]))
    floor = LEAST_SHIFT + SHIFT_WHEN_IGNORANT * ignorance(len(periods) - 1)
    severity, output, sign = 0.0, 0, 1
    for k, spread in enumerate(spread_of_trees(forest, usual)):
        for side in (1, -1):
            series = side * means[:, k]
            series[-1] -= max(side * excused[k], 0)
            found = excess(series, floor * spread, noise=noise * spread).severity
            severity, output, sign = max((severity, output, sign), (found, k, side))
    if not severity > 1:
        return None
    parts = {name: sign * np.ravel(part)[output] for name, part in shift.by_feature.items()}
    low, high = means[:-1, output].min(), means[:-1, output].max()
    message = (
        f"The mean raw prediction{output_name(forest.n_outputs, output)} is "
        f"{brief(means[-1, output])}; it has been from {brief(low)} to {brief(high)}. "
        f"{_named(max(parts, key=parts.__getitem__))} moved it most"
    )
    return Alarm(None, "prediction", message, float(severity))
