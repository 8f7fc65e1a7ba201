"""How far a figure must lie beyond its own past to raise an alarm.

The rows of one period share its weather, its sales and its outages, so no test of rows applies.
The unit is the period, and every limit comes from one model:

    figure = its usual value + the period's own effect + sampling noise

Sampling noise follows from a period's size. A small period's deviation is scaled to what it would
be at the usual size, so it neither alarms by chance nor widens later limits.

The period effect has an exponential upper tail, whose scale is fitted to the highest earlier
values, together with a few imagined ones that stand in for what a short history has not shown.
Allowing for the error of that fit, the chance of passing the highest usual value by t is
proportional to (1 + t / S) ** -k, where k values lie in the tail and S is the sum of their heights
above its start. The limit is where this equals the accepted chance of a false alarm.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray

# All that is set by hand. docs/monitor.md gives the same table.
#: The chance per period of a false alarm in any column, which has about so many figures. The
#: nulls, a renaming, the rows and the prediction each have the same chance again.
FALSE_ALARMS, FIGURES_PER_COLUMN = 0.01, 10
#: A value that is expected in no more rows than this is absent by that chance.
HANDFUL = -math.log(FALSE_ALARMS)
#: Sampling noise alone is taken to reach at most this many standard errors.
STANDARD_ERRORS = 3.5
#: The imagined values in the tail. Each lies half the least change above its start.
PRIOR_PERIODS = 4
#: This share of the periods, and of a column's values, may be faults that were learnt by mistake.
STRAY_PERIODS, STRAY_VALUES = 0.01, 0.001
#: The least changes that matter, however many rows show them. A share is taken as an `angle`, so
#: this is 0.2% of rows where 0 is usual, and a tenth of a standard deviation at a median.
LEAST_SHARE = 0.04
#: Of a distance, a link or a correlation; and of the rows, which holidays change by a third.
LEAST_RATIO, LEAST_ROWS_RATIO = math.log(1.25), math.log(1.5)
#: Of a value, as a share of its column's range.
LEAST_MOVE = 0.1
#: Of a model's performance: in AUC, or as a share of its error.
LEAST_LOSS = 0.04
#: Training rows' labels look less disordered than fresh ones, by this over their rarer rows' count.
OVERFIT = 25
#: A period under this share of the usual size does not show which values a column holds.
SIZEABLE = 0.25
#: The share of rows with unseen names that alarms in a first period, which has no past.
UNSEEN_AT_FIRST = 0.1
#: Shapes are compared with this many periods, which of days is two of each weekday.
RECENT = 14
#: The latest periods that are learnt from: of days, a little over a year.
MAX_PERIODS = 400


class Excess(NamedTuple):
    #: Above 0 the figure is beyond all that is usual, and above 1 it is beyond its limit.
    severity: float
    now: float
    #: The highest value that is usual, and the limit for a period of the usual size.
    top: float
    limit: float


def excess(
    figures: HostArray,
    noise: HostArray | float,
    least: float,
    chance: float,
    *,
    scale: float = 0.0,
    bound: float = math.inf,
) -> Excess:
    """The last of `figures` against those before it. NaN stands for unknown.

    `noise` has their standard errors. `scale` is how much such figures may well vary, if that is
    more than `least`, and `bound` is the highest value that one can take.
    """
    known, now = ~np.isnan(figures), float(figures[-1])
    if not known[:-1].any():
        return Excess(0.0, now, math.nan, math.nan)
    known[-1] = True
    figures, noise = figures[known], np.broadcast_to(noise, known.shape)[known]
    usual, usual_noise, stretch = _fit(figures, noise)
    deviations = (figures - usual) / stretch
    past, n = np.sort(deviations[:-1]), round(float((stretch[:-1] ** -2).sum()))

    n_stray = round(STRAY_PERIODS * n)
    k = min(n // 2, n_stray + math.ceil(1.5 * math.sqrt(n)))
    heights = np.minimum(past[len(past) - k :], past[-1 - n_stray]) - past[-1 - k]
    odds = max((1 + n_stray) / (n + 1) / chance, 1)
    prior = PRIOR_PERIODS * max(least, scale) / 2
    tail = (heights.sum() + prior) * (odds ** (1 / (k + PRIOR_PERIODS)) - 1)
    errors = min(STANDARD_ERRORS, -NormalDist().inv_cdf(chance))
    top, by_chance = float(past[-1 - n_stray]), errors * usual_noise * math.hypot(1, n**-0.5)
    if usual + top < bound / 2:  # however little is known, a wholly broken column is beyond it
        tail = min(tail, bound / 2)
    margin = max(least, tail, math.hypot(least, by_chance) - top)
    if deviations[-2] > top:  # a lasting change stops alarming as soon as it is accepted
        top, margin = float(deviations[-2]), math.hypot(max(least, tail), by_chance)
    severity = float(deviations[-1] - top) / margin if margin and now == now else 0.0
    if severity > 0 and noise[-1] > usual_noise:  # scaling is not enough where effects are bounded
        own_noise = STANDARD_ERRORS * math.sqrt(noise[-1] ** 2 - usual_noise**2)
        severity = min(severity, (now - usual - top) / own_noise)
    return Excess(severity, now, usual + top, usual + top + margin)


def absence_severity(
    mean: HostArray, variance: HostArray, n_rows: int, n_periods: float, chance: float
) -> HostArray:
    """For values that no row holds, from the mean and variance of their shares, less noise.

    A share cannot fall below 0, so its period effect is taken as gamma distributed. The count is
    then negative binomial, and a short history adds to its dispersion.
    """
    dispersion = np.maximum(variance, 0) / mean**2 + PRIOR_PERIODS / 2 / n_periods
    return np.asarray(np.log1p(dispersion * mean * n_rows) / dispersion / -math.log(chance))


def _fit(figures: HostArray, noise: HostArray) -> tuple[float, float, HostArray]:
    """The usual value and noise, and how many times wider than usual each period varies."""
    past, usual_noise = figures[:-1], float(np.sort(noise[:-1])[(len(noise) - 1) // 4])
    if not usual_noise:
        return float(np.median(past)), 0.0, np.ones(len(figures))
    weights, order = np.minimum(usual_noise / noise[:-1], 1) ** 2, np.argsort(past)
    running = np.cumsum(weights[order])
    usual = float(past[order[np.searchsorted(running, running[-1] / 2)]])
    variance = max(
        math.pi / 2 * (np.abs(past - usual) @ weights / running[-1]) ** 2, usual_noise**2
    )
    return usual, usual_noise, np.sqrt(1 + np.maximum(noise**2 - usual_noise**2, 0) / variance)


def share_excess(shares: HostArray, n_rows: HostArray, chance: float) -> Excess:
    """`excess` for shares of rows."""
    found = excess(angle(shares), angle_noise(n_rows), LEAST_SHARE, chance, bound=math.pi / 2)
    top, limit = (math.sin(min(value, math.pi / 2)) ** 2 for value in found[2:])
    return Excess(found.severity, float(shares[-1]), top, limit)


def angle(share: HostArray | float) -> HostArray:
    """On this scale, the sampling noise of a share depends only on the number of rows."""
    return np.asarray(np.arcsin(np.sqrt(np.clip(share, 0, 1))))


def angle_noise(n_rows: HostArray) -> HostArray:
    return np.asarray(0.5 / np.sqrt(np.maximum(n_rows, 1)))
