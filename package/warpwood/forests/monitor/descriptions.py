"""What happened to a column, in words that follow its name. `signals` decides whether to speak."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from warpwood.forests.branches.conditions import category_name
from warpwood.forests.branches.wording import brief, whole_percent
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.limits import Excess, angle
from warpwood.forests.monitor.series import DECILES, LARGEST, RECENT, Series
from warpwood.support.wording import quoted

#: Puts one of a column's values into words.
Show: TypeAlias = Callable[[float], str]

#: Ratios within this factor of each other count as one, and within it of 1 as no change of unit.
SAME_RATIO = 1.15


def show_number(value: float) -> str:
    return brief(value if abs(value) < LARGEST else value * math.inf)


def show_for(forest: Forest, feature: int, series: Series) -> Show:
    if not series.nominal:
        return show_number
    wrap = quoted if feature in forest.inputs.categories else str
    return lambda code: wrap(category_name(forest, feature, float(code)))


def in_rows(found: Excess) -> str:
    usual = f"under {math.floor(100 * found.top) + 1}%" if found.top else "0%"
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
    if 2 * series.largest_share(True)[-1] * series.n_rows[-1] > series.n_present[-1]:
        return None  # the median is one repeated value
    thirds = [_now_and_recently(series, *levels) for levels in DECILES.reshape(3, 3)]
    ratios = [now / before if before else math.nan for now, before in thirds]
    rescaled = all(ratio > 0 for ratio in ratios) and max(ratios) < SAME_RATIO * min(ratios)
    if rescaled and max(ratios[1], 1 / ratios[1]) > SAME_RATIO:
        factor = brief(float(f"{ratios[1]:.2g}"))
        return f"is about {factor} times its usual size: {medians(series)}"
    if 2 * series.share(series.outside())[-1] * series.n_rows[-1] > series.n_present[-1]:
        low, high = map(show_number, series.usual_range)
        side = "above" if thirds[1][0] > thirds[1][1] else "below"
        return f"is mostly {side} its usual range of {low} to {high}: {medians(series)}"
    return None


def partial_move(series: Series, show: Show) -> str:
    """Where the distribution differs most from recent ones."""
    marks, shares = series.marks
    now, usual = shares[-1], np.median(shares[:-1][series.n_present[:-1] > 0][-RECENT:], axis=0)
    at = int(np.abs(angle(now) - angle(usual)).argmax())
    test, now_at, usual_at = "is", now[at], usual[at]
    if not series.nominal:
        median, before = _now_and_recently(series, 0.5)
        apart = np.abs(now - usual)
        if median != before and 2 * apart[np.abs(usual - 0.5).argmin()] > apart.max():
            return f"is {'higher' if median > before else 'lower'} than usual: {medians(series)}"
        test = "is at most"
        if usual_at > 0.5:
            test, now_at, usual_at = "is above", 1 - now_at, 1 - usual_at
    rows = "rows" if series.n_present[-1] == series.n_rows[-1] else "the rows that have a value"
    return (
        f"{test} {show(marks[at])} in {whole_percent(now_at)} of {rows}, "
        f"against {whole_percent(usual_at)} in recent periods"
    )
