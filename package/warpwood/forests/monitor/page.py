"""What `templates/monitor.html` shows of a period: its alarming columns, and the trends."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.wording import aligned, output_name, whole_percent
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.alarms import Alarm, grouped, series_of
from warpwood.forests.monitor.outcomes import Outcomes
from warpwood.forests.monitor.performance import METRICS
from warpwood.forests.monitor.period import Period
from warpwood.forests.monitor.scores import score_name
from warpwood.forests.monitor.series import ColumnShares, Series
from warpwood.forests.monitor.watched import WatchedColumn, show_number, watch_of
from warpwood.forests.report.trends import Trend

MAX_PICTURED, MAX_CATEGORIES = 12, 6
CUTS = (0.05, 0.25, 0.5, 0.75, 0.95)  # the quantiles between bars
LEAST_SHOWN = 0.004  # of the rows, for a bar of their own


class Timeline(NamedTuple):
    #: Up to the one on trial, with those that alarmed.
    periods: list[Period]
    #: By the periods' names, and those whose outcomes alarmed.
    outcomes: Mapping[str, Outcomes]
    worse: Collection[str]


def page_values(
    forest: Forest,
    timeline: Timeline,
    judged: Sequence[Series],
    alarms: Mapping[int, Alarm],
    output: int,
) -> dict[str, object]:
    periods, watch = timeline.periods, watch_of(forest)
    comparable = [period for period in periods if watch.applies_to(period.scores)]
    through_time = series_of(watch.columns, comparable) if alarms else []
    places = {id(alarm): place for place, alarm in alarms.items()}
    alarming = []
    for alarm, *alike in list(grouped(alarms.values()).values())[:MAX_PICTURED]:
        series, trend = judged[places[id(alarm)]], through_time[places[id(alarm)]]
        alarming.append(
            {
                "name": alarm.feature,
                "alike": [other.feature for other in alike],
                "shares": _shares(
                    series, _categories(series) if series.nominal else _ranges(series)
                ),
                "trend": _column_trend(alarm.kind, trend, comparable),
            }
        )
    means = np.array([period.mean[output] for period in periods])
    title = f"Mean raw prediction{output_name(forest.n_outputs, output)}"
    return {
        "alarming": alarming,
        "performance": _performance(timeline),
        "mean": _trend(title, periods, means, partial(aligned, largest=np.ptp(means) or means[0])),
        "sizes": _trend("Rows", periods, np.array([p.n_rows for p in periods]), "{:,.0f}".format),
        "score_name": score_name(forest),
        "scores": _scores([period for period in periods[:-1] if period.good] + periods[-1:]),
        "columns": sorted((series.shares() for series in judged), key=_rise, reverse=True),
    }


def _trend(
    title: str,
    periods: Sequence[Period],
    values: HostArray,
    show: Callable[[float], str] = whole_percent,
    band: Sequence[HostArray] = (),
) -> Trend:
    return Trend(
        title, [p.name for p in periods], values, [not p.good for p in periods], show, band
    )


def _performance(timeline: Timeline) -> list[Trend]:
    names, metrics = list(timeline.outcomes), [each.metrics for each in timeline.outcomes.values()]
    worse, trends = [name in timeline.worse for name in names], []
    for metric in metrics[0] if metrics else ():
        title, values = METRICS[metric], np.array([each[metric] for each in metrics])
        show = partial(aligned, largest=np.nan_to_num(np.abs(values)).max())
        trends.append(Trend(title[0].upper() + title[1:], names, values, worse, show))
    return trends


def _scores(periods: list[Period]) -> list[tuple[str, float, float]]:
    if periods[-1].scores is None:
        return []
    columns, n_rows = zip(*((p.scores, p.n_rows) for p in periods if p.scores), strict=True)
    none = np.zeros(len(n_rows))
    series = Series(WatchedColumn("", 0, False), columns, np.array(n_rows), none, none, 1)
    return _shares(series, _ranges(series))


def _rise(column: ColumnShares) -> float:
    usual = np.nansum([column.usual_missing, column.usual_unseen, column.usual_out_of_range])
    return float(column.missing + column.unseen + column.out_of_range - usual)


def _shares(
    series: Series, bins: Iterable[tuple[str, HostArray]]
) -> list[tuple[str, float, float]]:
    by_period = [(label, series.share(chosen)) for label, chosen in bins]
    unlisted = series.n_present / series.n_rows - sum(shares for _, shares in by_period)
    by_period += [("other", unlisted), ("never seen", series.unseen), ("missing", series.missing)]
    found = [
        (label, float(np.nan_to_num(series.usual(shares))), float(shares[-1]))
        for label, shares in by_period
    ]
    return [(label, usual, now) for label, usual, now in found if max(usual, now) > LEAST_SHOWN]


def _rises(series: Series) -> tuple[HostArray, HostArray]:
    """The distinct values, and how much more of the rows each has than usual."""
    values, usual = series.pooled(~series.is_now)
    return values, series.pooled(series.is_now)[1] - usual


def _categories(series: Series) -> list[tuple[str, HostArray]]:
    values, rises = _rises(series)
    most_changed = values[np.argsort(-np.abs(rises))][:MAX_CATEGORIES]
    return [(series.about.label(code), series.values == code) for code in most_changed.tolist()]


def _ranges(series: Series) -> list[tuple[str, HostArray]]:
    """Cut at the usual quantiles, and beyond the usual range at the present ones."""
    low, high = series.usual_range
    cuts = [*series.quantiles(CUTS), np.nextafter(low, -np.inf), high]
    cuts += [cut for cut in series.quantiles([0.5], now=True) if not low <= cut <= high]
    place = np.searchsorted(np.unique(cuts), series.values)
    strays = series.outside() & ~series.is_now  # they would stretch the labels of the outer bars
    bins = []
    for chosen in (place == number for number in np.unique(place[~strays])):
        held = series.values[chosen & ~strays]
        bins.append(
            (" to ".join(dict.fromkeys(map(show_number, (held.min(), held.max())))), chosen)
        )
    return bins


def _column_trend(kind: str, series: Series, periods: list[Period]) -> Trend:
    if kind == "unseen":
        return _trend("Rows with a name never seen", periods, series.unseen)
    if kind in ("missing", "filled") or not len(series.values):
        return _trend("Rows with no value", periods, series.missing)
    if kind == "unrelated":
        return _trend("Link to the other columns", periods, series.dependence, show_number)
    if series.nominal or kind in ("repeated", "constant", "vanished"):
        values, rises = _rises(series)
        value = float(
            values[{"moved": np.abs(rises), "vanished": -rises}.get(kind, rises).argmax()]
        )
        title = f"Rows that hold {series.about.show(value)}"
        return _trend(title, periods, series.share(series.values == value))
    band = series.by_period(0.05), series.by_period(0.95)
    return _trend("Median and middle 90%", periods, series.by_period(0.5), show_number, band)
