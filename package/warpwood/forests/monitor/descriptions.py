"""What happened to a column, in words that follow its name. `signals` decides whether to speak."""

import math

import numpy as np

from warpwood.forests.branches.wording import brief, whole_percent
from warpwood.forests.monitor.limits import LEAST_RATIO, RECENT, Excess, angle
from warpwood.forests.monitor.series import DECILES, Series
from warpwood.forests.monitor.watched import show_number


def in_rows(found: Excess) -> str:
    usual = f"under {math.floor(100 * found.top) + 1}%" if found.top > 1e-9 else "0%"
    return f"in {whole_percent(found.now)} of rows; it is usually {usual}"


def medians(series: Series) -> str:
    now, before = map(show_number, _now_and_recently(series, 0.5))
    return f"its median is {now}, against {before} in recent periods"


def _now_and_recently(series: Series, *levels: float) -> tuple[float, float]:
    quantiles = series.by_period(*levels)
    recent = np.sort(quantiles[:-1][series.n_present[:-1] > 0][-RECENT:])
    return float(quantiles[-1]), float(recent[len(recent) // 2])


def whole_move(series: Series) -> str | None:
    """If the column moved as a whole, as in a change of unit, that says more than any symptom."""
    median = series.by_period(0.5)
    if series.nominal or np.nanmin(median[:-1]) <= median[-1] <= np.nanmax(median[:-1]):
        return None
    if 2 * series.columns[-1].counts.max() > series.n_present[-1]:
        return None  # the median is one repeated value
    thirds = [_now_and_recently(series, *levels) for levels in DECILES.reshape(3, 3)]
    ratios = [now / before if before else math.nan for now, before in thirds]
    positive = all(ratio > 0 for ratio in ratios)
    if positive and np.ptp(np.log(ratios)) < LEAST_RATIO / 2 < abs(math.log(ratios[1])):
        factor = brief(float(f"{ratios[1]:.2g}"))
        return f"is about {factor} times its usual size: {medians(series)}"
    if 2 * series.share(series.outside())[-1] * series.n_rows[-1] > series.n_present[-1]:
        low, high = map(show_number, series.usual_range)
        side = "above" if thirds[1][0] > thirds[1][1] else "below"
        return f"is mostly {side} its usual range of {low} to {high}: {medians(series)}"
    return None


def partial_move(series: Series) -> str:
    """Where the distribution differs most from recent ones."""
    marks, shares = series.marks
    now, usual = shares[-1], np.median(shares[:-1][series.n_present[:-1] > 0][-RECENT:], axis=0)
    at = int(np.abs(angle(now) - angle(usual)).argmax())
    test, now_at, usual_at = "is", now[at], usual[at]
    if not series.nominal:
        median, before = _now_and_recently(series, 0.5)
        apart = angle(now) - angle(usual)
        # Only where the middle moved about as much as any part did, and the medians show it.
        at_middle = apart[np.abs(usual - 0.5).argmin()] * np.sign(before - median)
        if show_number(median) != show_number(before) and 2 * at_middle > abs(apart[at]):
            return f"is {'higher' if median > before else 'lower'} than usual: {medians(series)}"
        test = "is at most"
        if usual_at > 0.5:
            test, now_at, usual_at = "is above", 1 - now_at, 1 - usual_at
    rows = "rows" if series.n_present[-1] == series.n_rows[-1] else "the rows that have a value"
    return (
        f"{test} {series.about.show(marks[at])} in {whole_percent(now_at)} of {rows}, "
        f"against {whole_percent(usual_at)} in recent periods"
    )
