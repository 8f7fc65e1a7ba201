"""The top of a period's report: whether anything is wrong, and a look at each column that is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.conditions import category_name
from warpwood.forests.branches.wording import aligned, output_name, whole_percent
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.alarms import Alarm, grouped, series_by_feature
from warpwood.forests.monitor.descriptions import show_for, show_number
from warpwood.forests.monitor.period import Period
from warpwood.forests.monitor.series import ColumnShares, Series
from warpwood.forests.report import charts, sections
from warpwood.forests.report.markup import section, text, with_code
from warpwood.support.wording import counted

MAX_ALARMS, MAX_PICTURED, MAX_COLUMNS = 50, 12, 200
MAX_CATEGORIES = 6
CUTS = (0.05, 0.25, 0.5, 0.75, 0.95)  # the quantiles between bars
LEAST_SHOWN = 0.004  # of the rows, for a bar of their own

ABOUT_THE_TREES = (
    "<p>The rest of this page sets the period beside all the earlier ones together, tree by tree. "
    "Even a normal period differs from them, so only an alarm above means that something is wrong."
    "</p>"
)


def subtitle(forest: Forest, model: str, n_rows: int, files: Sequence[str], n_periods: int) -> str:
    named = f"<b>{text(model)}</b>" if model else f"Model {forest.fingerprint[:8]}"
    rows = counted(n_rows, "row") + (f" from <b>{text(', '.join(files))}</b>" if files else "")
    against = f"judged against {counted(n_periods, 'earlier period')}"
    return f"{named}: {sections.model(forest)} · {rows} · {against}"


def status(alarms: Sequence[Alarm], caveat: str | None) -> str:
    messages = list(grouped(alarms))
    items = [f"<li>{with_code(message)}</li>" for message in messages[:MAX_ALARMS]]
    if len(messages) > len(items):
        items.append(f"<li>and {len(messages) - len(items):,} more</li>")
    body = f"<ul>{''.join(items)}</ul>" if alarms else ""
    body += f"<p>{caveat}</p>" if caveat else ""
    mood = "alarm" if alarms else "unsure" if caveat else "calm"
    headline = counted(len(alarms), "alarm") if alarms else "No alarms"
    return f'<div id="status" class="card {mood}"><strong>{headline}</strong>{body}</div>'


def _trend(
    title: str,
    timeline: Sequence[Period],
    values: HostArray,
    show: Callable[[float], str] = whole_percent,
    band: tuple[HostArray, HostArray] | None = None,
) -> str:
    names, alarmed = [p.name for p in timeline], [not p.good for p in timeline]
    legend = ' <span class="dot">alarmed</span>' if any(alarmed) else ""
    chart = charts.trend(names, values, alarmed, show, band)
    return f"<figure><h3>{text(title)}, by period{legend}</h3>{chart}</figure>"


def prediction_trend(timeline: Sequence[Period], output: int) -> str:
    means = np.array([period.mean for period in timeline])
    title = f"Mean raw prediction{output_name(means.shape[1], output)}"
    return _trend(
        title, timeline, means[:, output], partial(aligned, largest=np.ptp(means[:, output]))
    )


def alarming_columns(
    forest: Forest,
    alarms: Mapping[int, Alarm],
    judged: Mapping[int, Series],
    timeline: list[Period],
) -> str:
    """`judged` holds the periods that were learnt from, and `timeline` those that alarmed too."""
    through_time = series_by_feature(forest, timeline)
    cards = []
    features = {id(alarm): feature for feature, alarm in alarms.items()}
    for alarm, *alike in list(grouped(alarms.values()).values())[:MAX_PICTURED]:
        feature = features[id(alarm)]
        others = ", ".join(text(str(other.feature)) for other in alike[:MAX_ALARMS])
        likewise = f"<p>Missing in the same way: {others}</p>" if alike else ""
        series = judged[feature]
        bins = _categories(forest, feature, series) if series.nominal else _ranges(series)
        bars = charts.paired_bars(_shares(series, bins))
        trend = _column_trend(forest, feature, alarm.kind, through_time[feature], timeline)
        cards.append(
            f'<section class="column"><h2>{text(str(alarm.feature))}</h2>{likewise}'
            f'<div class="halves"><figure>{bars}</figure>{trend}</div></section>'
        )
    return "".join(cards)


def _shares(
    series: Series, bins: Iterable[tuple[str, HostArray]]
) -> list[tuple[str, float, float]]:
    by_period = [(label, series.share(chosen)) for label, chosen in bins]
    unlisted = series.n_present / series.n_rows - sum(shares for _, shares in by_period)
    by_period += [("other", unlisted), ("never seen", series.unseen), ("missing", series.missing)]
    found = [
        (label, float(shares[:-1].mean()) if len(shares) > 1 else 0.0, float(shares[-1]))
        for label, shares in by_period
    ]
    return [(label, usual, now) for label, usual, now in found if max(usual, now) > LEAST_SHOWN]


def _most_changed(series: Series) -> HostArray:
    values, usual = series.pooled(~series.is_now)
    return np.asarray(values[np.argsort(-np.abs(series.pooled(series.is_now)[1] - usual))])


def _categories(forest: Forest, feature: int, series: Series) -> list[tuple[str, HostArray]]:
    return [
        (category_name(forest, feature, code), series.values == code)
        for code in _most_changed(series)[:MAX_CATEGORIES].tolist()
    ]


def _ranges(series: Series) -> list[tuple[str, HostArray]]:
    """Cut at the usual quantiles, and beyond the usual range at the present ones."""
    low, high = series.usual_range
    cuts = [*series.quantiles(~series.is_now, CUTS), np.nextafter(low, -np.inf), high]
    cuts += [cut for cut in series.quantiles(series.is_now, [0.5]) if not low <= cut <= high]
    place = np.searchsorted(np.unique(cuts), series.values)
    strays = series.outside() & ~series.is_now  # they would stretch the labels of the outer bars
    bins = []
    for chosen in (place == number for number in np.unique(place[~strays])):
        held = series.values[chosen & ~strays]
        bins.append(
            (" to ".join(dict.fromkeys(map(show_number, (held.min(), held.max())))), chosen)
        )
    return bins


def _column_trend(
    forest: Forest, feature: int, kind: str, series: Series, timeline: list[Period]
) -> str:
    if kind in ("missing", "filled"):
        return _trend("Rows with no value", timeline, series.missing)
    if kind == "unseen":
        return _trend("Rows with a category never seen", timeline, series.unseen)
    if kind == "unrelated":
        return _trend("Link to the other columns", timeline, series.dependence, show_number)
    if series.nominal or kind in ("repeated", "constant"):
        values, usual = series.pooled(~series.is_now)
        rise = series.pooled(series.is_now)[1] - usual
        value = float(values[(np.abs(rise) if kind in ("moved", "vanished") else rise).argmax()])
        name = show_for(forest, feature, series)(value)
        return _trend(f"Rows that hold {name}", timeline, series.share(series.values == value))
    band = series.by_period(0.05), series.by_period(0.95)
    return _trend("Median and middle 90%", timeline, series.by_period(0.5), show_number, band)


def columns(shares: Sequence[ColumnShares]) -> str:
    def pair(now: float, usual: float) -> str:
        before = "" if np.isnan(usual) else f" <i>({text(whole_percent(usual))})</i>"
        return text(whole_percent(now)) + before

    def rise(c: ColumnShares) -> float:
        usual = np.nansum([c.usual_missing, c.usual_unseen, c.usual_out_of_range])
        return float(c.missing + c.unseen + c.out_of_range - usual)

    rows = [
        [
            f"<b>{text(column.name)}</b>",
            pair(column.missing, column.usual_missing),
            pair(column.unseen, column.usual_unseen),
            pair(column.out_of_range, column.usual_out_of_range),
        ]
        for column in sorted(shares, key=rise, reverse=True)[:MAX_COLUMNS]
    ]
    about = (
        "Shares of this period's rows, with the usual ones in brackets. The largest rise is first."
    )
    headers = ["Column", "#Missing", "#Never seen", "#Out of range"]
    return section("columns", "All columns", about, headers, rows, len(shares))
