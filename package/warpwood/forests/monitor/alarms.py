"""Judge a period's columns against those of the good periods before it, alone and in pairs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.limits import FALSE_ALARMS, FIGURES_PER_COLUMN, RECENT, excess
from warpwood.forests.monitor.period import Period
from warpwood.forests.monitor.series import DECILES, Series
from warpwood.forests.monitor.signals import Finding, findings, missing_alone
from warpwood.forests.monitor.watched import Selection, WatchedColumn, hashed, show_number, watch_of
from warpwood.forests.rows import Request, read_batches
from warpwood.support.wording import printable

SWAPS_TRIED = 20  # the pairs whose order turned most


@dataclass(frozen=True)
class Alarm:
    """One thing that is wrong with a period. A column raises at most one.

    Parameters
    ----------
    feature : str or None
        The column's name, or None if the alarm is about the period as a whole.
    kind : str
        "unseen", "missing", "filled", "swapped", "constant", "repeated", "out_of_range",
        "new_values", "moved", "split", "vanished", "unrelated", "rows", "stale", "performance" or
        "prediction".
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
    #: The model, a place among its watched columns, and the rows there. It is no field.
    _behind: ClassVar[tuple[Forest, int, Selection] | None] = None

    def rows(self, X: object) -> HostArray | None:
        """Find the rows behind this alarm.

        Parameters
        ----------
        X : rows
            The period's rows, or any others that the model takes.

        Returns
        -------
        ndarray of int64, or None
            Their positions in `X`, or None if the alarm is about no rows in particular.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(9, 500, 1))
        >>> monitor = ww.Monitor(ww.boost(X[0], X[0, :, 0], n_trees=5))
        >>> for day in range(8):
        ...     monitor.record(X[day], f"day {day}")
        >>> X[8, ::4] = np.nan
        >>> monitor.check(X[8], "day 8").alarms[0].rows(X[8])[:3].tolist()
        [0, 4, 8]
        """
        return rows_behind([self], X)[0]


def rows_behind(
    alarms: Sequence[Alarm], X: Any, others: tuple[str, ...] = ()
) -> list[HostArray | None]:
    """`Alarm.rows` for several, in one pass. `others` are columns of `X` that are no inputs."""
    wanted = {i: alarm._behind for i, alarm in enumerate(alarms) if alarm._behind}
    found, start = {i: [np.empty(0, np.int64)] for i in wanted}, 0
    if wanted:
        forest = next(iter(wanted.values()))[0]
        watch, selections = watch_of(forest), [behind[1:] for behind in wanted.values()]
        request = Request(X, inputs=watch.of_inputs, stored=others)
        for batch in read_batches(forest, request, progress=False, warn_unseen=False):
            if len(batch.values):
                for parts, mask in zip(
                    found.values(), watch.selected(batch, selections), strict=True
                ):
                    parts.append(start + np.flatnonzero(mask))
                start += len(batch.values)
    return [np.concatenate(found[i]) if i in found else None for i in range(len(alarms))]


def series_of(watched: Sequence[WatchedColumn], periods: Sequence[Period]) -> list[Series]:
    n_rows = np.array([period.n_rows for period in periods])
    chance = FALSE_ALARMS / (FIGURES_PER_COLUMN * len(watched))
    by_column = zip(*(period.columns for period in periods), strict=True)
    dependence, found = np.array([period.dependence for period in periods]).T, []
    for about, columns, own in zip(watched, by_column, dependence, strict=True):
        names = {name for period in periods for name in period.names.names.get(about.key, ())}
        about = replace(
            about,
            nominal=about.nominal or bool(names),
            names={hashed(name): name for name in sorted(names)},
            unseen_example=periods[-1].unseen.examples(about.key)[:1],
        )
        n_unseen = np.array([period.unseen.rows.get(about.key, 0) for period in periods])
        found.append(Series(about, columns, n_rows, n_unseen, own, chance))
    return found


def findings_by_column(series: Sequence[Series]) -> dict[int, list[Finding]]:
    """By place, for the columns in which something is wrong."""
    found = list(map(findings, series))
    for place, twin in _twins_in_nulls(series):
        found[place] = found[place] or list(missing_alone(series[place], series[twin]))
    for place, swap in _swaps(series):
        found[place].insert(0, swap)
    # A column that breaks takes the others' links to it along, through no fault of theirs.
    broken = {place: own for place, own in enumerate(found) if own and own[0].kind != "unrelated"}
    return broken or {place: own for place, own in enumerate(found) if own}


def column_alarms(forest: Forest, found: Mapping[int, list[Finding]]) -> dict[int, Alarm]:
    """By place among the watched columns, in the order of `Verdict.alarms`."""
    alarms = {}
    for place, (first, *others) in found.items():
        name = watch_of(forest).columns[place].name
        severity = float(max(finding.severity for finding in (first, *others)))
        alarms[place] = Alarm(name, first.kind, f"{in_backticks(name)} {first.text}", severity)
        object.__setattr__(alarms[place], "_behind", first.rows and (forest, place, first.rows))
    # One feed that stops takes many columns with it. They must not bury a second fault.
    worst_first = sorted(alarms.values(), key=lambda alarm: -alarm.severity)
    echoes = {alarm for _, *others in grouped(worst_first).values() for alarm in others}
    return dict(sorted(alarms.items(), key=lambda item: (item[1] in echoes, -item[1].severity)))


def grouped(alarms: Iterable[Alarm]) -> dict[str, list[Alarm]]:
    """Alarms by what to say of them. Columns that went missing together share one message."""
    groups: dict[str, list[Alarm]] = {}
    for alarm in alarms:
        rest = alarm.message.removeprefix(f"{in_backticks(alarm.feature or '')} is ")
        groups.setdefault(rest if alarm.kind == "missing" else alarm.message, []).append(alarm)
    by_message = {}
    for rest, group in groups.items():
        *first, last = (in_backticks(str(alarm.feature)) for alarm in group)
        together = f"{', '.join(first)} and {last} are each {rest}"
        by_message[together if first else group[0].message] = group
    return by_message


def in_backticks(name: str) -> str:
    return f"`{printable(name)}`"


def _twins_in_nulls(series: Sequence[Series]) -> Iterator[tuple[int, int]]:
    """Each column that has nulls now, with the one whose nulls have followed its own most closely.

    They must have differed by less than a quarter of how much its own varied.
    """
    if len(series) < 2 or len(series[0].columns) <= RECENT:
        return
    shares = np.array([own.missing for own in series])
    past = shares[:, :-1] * series[0].n_rows[:-1]
    for place in np.flatnonzero(shares[:, -1]).tolist():
        apart = np.abs(past - past[place]).max(axis=1)
        apart[place] = np.inf
        if apart.min() < np.ptp(past[place]) / 4:
            yield place, int(apart.argmin())


def _swaps(series: Sequence[Series]) -> Iterator[tuple[int, Finding]]:
    """Two columns whose order has always held but now turns, and that each pass for the other.

    Such a pair, like a temperature and its dew point, may look normal one at a time.
    """
    numeric = [place for place, own in enumerate(series) if not own.nominal]
    if len(numeric) < 2 or len(series[0].columns) <= RECENT // 2:
        return
    centres = np.array([series[place].by_period(*DECILES) for place in numeric])
    # The order may well turn in a handful of rows.
    centres[~np.array([series[place].is_sizeable for place in numeric])] = np.nan
    taken: set[int] = set()
    for severity, i, j in sorted(_reversals(centres), reverse=True)[:SWAPS_TRIED]:
        upper, lower = series[numeric[i]], series[numeric[j]]
        if (
            taken & {i, j}
            or findings(upper.ending_like(lower))
            or findings(lower.ending_like(upper))
        ):
            continue
        taken |= {i, j}
        for own, other, now, usual in ((i, j, "below", "above"), (j, i, "above", "below")):
            medians = (show_number(series[numeric[k]].by_period(0.5)[-1]) for k in (own, other))
            text = (
                f"may have been swapped with {in_backticks(series[numeric[other]].about.name)}: "
                f"it is now {now} it, with medians of {' and '.join(medians)}, "
                f"but has always been {usual}"
            )
            yield numeric[own], Finding("swapped", severity, text)


def _reversals(centres: HostArray) -> Iterator[tuple[float, int, int]]:
    """A severity, and two columns of which the first was above the second until now."""
    for i, own in enumerate(centres):
        turned = np.flatnonzero((own[-1] < centres[:, -1]) & ~(own[-2] <= centres[:, -2]))
        for j in turned[~(own[:-1] <= centres[turned, :-1]).any(axis=1)].tolist():
            if (severity := excess(centres[j] - own, 0, 0, FALSE_ALARMS).severity) > 1:
                yield severity, i, j
