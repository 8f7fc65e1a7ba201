"""How far a figure must lie beyond its own past to raise an alarm.

The rows of one period share its weather, its sales and its outages, so they are not independent,
and no test of rows applies. The unit is the period: a figure alarms when it passes nearly the
highest of its earlier values, by a margin that grows with their spread and shrinks with their
number. Sampling noise only widens that margin, for a period that has few rows.
"""

import math
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray

#: The quantile of earlier values that counts as the top, so that one bad day does not blind.
TOP = 0.98
#: The margin is this much of the way from the median to the top, and more in a short history.
MARGIN, DISTANCE_MARGIN, MARGIN_WHEN_IGNORANT = 0.4, 0.8, 8.0
#: What a short history adds to the margin of a share, as an `angle`.
ANGLE_WHEN_IGNORANT = 0.8
SMALL, MOST = 0.4, 0.85  # shares of rows
STANDARD_ERRORS = 3.5
LEAST_FALL = 2.0  # a factor


class Excess(NamedTuple):
    #: Above 1, the figure is beyond its limit.
    severity: float
    now: float
    #: The highest value that is usual.
    top: float


def ignorance(n_periods: int) -> float:
    """1 with no earlier periods, 0.3 after seven, and 0.01 after three hundred."""
    return 3 / (3 + n_periods)


def excess(
    series: HostArray, floor: float, *, noise: float = 0.0, most: float = math.inf
) -> Excess:
    """The last value of `series` against those before it. NaN stands for unknown.

    The margin is at least `floor`, and its spread takes it no further than the value `most`.
    """
    past, now = series[:-1][~np.isnan(series[:-1])], float(series[-1])
    if not len(past) or math.isnan(now):
        return Excess(0.0, now, math.nan)
    top = _top(past, TOP)
    margin = floor + _margin(MARGIN, past) * (top - np.sort(past)[(len(past) - 1) // 2])
    if top < most:
        margin = max(min(margin, most - top), floor)
    margin = math.hypot(margin, STANDARD_ERRORS * noise)
    return Excess((now - top) / margin if margin > 0 else 0.0, now, top)


def share_excess(shares: HostArray, n_rows: int, least: float, *, doubt: float = 1.0) -> Excess:
    """`excess` for shares of rows. `least` alarms where 0 has been usual for a long time."""
    floor = float(angle(least)) + doubt * ANGLE_WHEN_IGNORANT * ignorance(len(shares) - 1)
    # However little is known, it is gross when a share that was always small takes most rows.
    most = float(angle(MOST)) if shares[:-1].max(initial=0) < SMALL else math.inf
    found = excess(angle(shares), floor, noise=0.5 / math.sqrt(n_rows), most=most)
    return Excess(found.severity, float(shares[-1]), math.sin(found.top) ** 2)


def distance_severity(distances: HostArray, floor: float, quantile: float = TOP) -> float:
    """As `excess`. A distance's spread is counted from 0, so that one earlier distance shows it."""
    past, now = distances[:-1][~np.isnan(distances[:-1])], float(distances[-1])
    if not len(past) or math.isnan(now):
        return 0.0
    top = _top(past, quantile)
    return (now - top) / (floor + _margin(DISTANCE_MARGIN, past) * top)


def fall_severity(sizes: HostArray) -> float:
    """How far the last of some positive figures lies below the others, by ratio."""
    falls = -np.log(sizes[~np.isnan(sizes)])
    if len(falls) < 2 or math.isnan(sizes[-1]):
        return 0.0
    top = _top(falls[:-1], TOP)
    spread = top - float(np.median(falls[:-1]))
    margin = math.log(LEAST_FALL) + _margin(DISTANCE_MARGIN, falls[:-1]) * spread
    return float(falls[-1] - top) / margin


def _top(past: HostArray, quantile: float) -> float:
    # The latest counts too, so that a lasting change stops alarming as soon as it is accepted.
    return float(max(np.sort(past)[round(quantile * (len(past) - 1))], past[-1]))


def _margin(least: float, past: HostArray) -> float:
    return least + MARGIN_WHEN_IGNORANT * ignorance(len(past))


def angle(share: HostArray | float) -> HostArray:
    """On this scale, the sampling noise of a share of n rows is 1/(2 sqrt(n)) whatever it is."""
    return np.asarray(np.arcsin(np.sqrt(np.clip(share, 0, 1))))
