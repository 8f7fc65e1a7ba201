"""The ways in which a column can be wrong, and how each is measured."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.wording import whole_percent
from warpwood.forests.monitor.descriptions import Show, in_rows, partial_move, whole_move
from warpwood.forests.monitor.limits import (
    TOP,
    Excess,
    distance_severity,
    excess,
    fall_severity,
    share_excess,
)
from warpwood.forests.monitor.series import Series

# The least share of rows that alarms, after a long history in which it was always 0.
LEAST_UNSEEN = 0.003
LEAST_MISSING = 0.003
LEAST_FAR_OUT = 0.005
LEAST_REPEATED = 0.01
LEAST_ZERO_OR_NEGATIVE = 0.025
LEAST_NEW = 0.03
LEAST_OF_ONE_NEW_VALUE = 0.1
#: The least move of a distribution that alarms, as an `angle`: a tenth of a standard deviation.
LEAST_MOVE, MOVE_WHEN_IGNORANT = 0.04, 0.8
#: A value is far out if it is beyond the usual range by this much of the range's width.
FAR, FAR_WHEN_IGNORANT = 0.25, 4.0
#: Zero, negative and new values are rare events, of which a shorter history says nothing.
PERIODS_FOR_RARE_VALUES = 14
NEARLY_ALL = 0.8
#: A gap lies between neighbours among these quantiles. Its least is a share of the usual range.
TWENTIETHS, LEAST_GAP, GAP_NOISE, LEAST_IN_GAP = np.linspace(0.05, 0.95, 19), 0.03, 1.5, 0.01
#: The fewest rows, and the least share, that a category must be owed for its absence to alarm.
ROWS_OWED, LEAST_OWED = 7, 0.003
#: A dependence counts as none up to twice what chance gives, or what a column's summary blurs.
TIMES_CHANCE, LEAST_DEPENDENCE = 2.0, 0.002


class Finding(NamedTuple):
    kind: str
    severity: float
    #: What follows the column's name in a sentence.
    text: str


def findings(series: Series, show: Show, unseen_example: str = "") -> list[Finding]:
    """All that is wrong with a column, the most telling first."""
    comparable = series.n_present[-1] and series.n_present[:-1].any()
    values = list(_values(series, show)) if comparable else []
    if values and (text := whole_move(series)):
        values.insert(0, Finding("moved", values[0].severity, text))
    return [*_absences(series, unseen_example), *values, *_filled(series), *_unrelated(series)]


def _absences(series: Series, unseen_example: str) -> Iterator[Finding]:
    n_rows = series.n_rows[-1]
    # Even a first period has something to go by: in training, no category was unseen.
    shares = series.unseen if len(series.unseen) > 1 else np.append(0, series.unseen)
    if (found := share_excess(shares, n_rows, LEAST_UNSEEN, doubt=0)).severity > 1:
        text = f"holds a category that the model has never seen, such as {unseen_example},"
        yield Finding("unseen", found.severity, f"{text} {in_rows(found)}")
    if (found := share_excess(series.missing, n_rows, LEAST_MISSING)).severity > 1:
        yield Finding("missing", found.severity, f"is missing {in_rows(found)}")


def _filled(series: Series) -> Iterator[Finding]:
    if (found := share_excess(1 - series.missing, series.n_rows[-1], LEAST_MISSING)).severity > 1:
        now, least = whole_percent(1 - found.now), whole_percent(1 - found.top)
        text = f"is missing in only {now} of rows; it is usually missing in at least {least}"
        yield Finding("filled", found.severity, text)


def _unrelated(series: Series) -> Iterator[Finding]:
    known = ~np.isnan(series.dependence)
    if np.count_nonzero(known) <= PERIODS_FOR_RARE_VALUES:
        return
    n_rows = min(series.n_rows[-1], np.median(series.n_rows[:-1]))
    none = max(TIMES_CHANCE / n_rows, LEAST_DEPENDENCE)
    if (severity := fall_severity(np.maximum(series.dependence, none))) > 1:
        left = whole_percent(series.dependence[-1] / np.nanmedian(series.dependence[:-1]))
        text = f"may be in the wrong rows: its link to the other columns is {left} of its usual"
        yield Finding("unrelated", severity, f"{text} strength")


def _values(series: Series, show: Show) -> Iterator[Finding]:
    knows_rare_values = len(series.columns) > PERIODS_FOR_RARE_VALUES
    commonest = share_excess(series.largest_share(True), series.n_rows[-1], LEAST_REPEATED)
    if commonest.severity > 1:
        repeated = _repeated(series, series.commonest(True), show)
        if repeated.severity > 1:
            yield repeated._replace(severity=min(repeated.severity, commonest.severity))
    if not series.nominal:
        low, high = series.usual_range
        text = f"is far outside its usual range of {show(low)} to {show(high)}"
        yield from _too_many(series, series.outside(_far(series)), LEAST_FAR_OUT, text, show)
        if knows_rare_values:
            yield from _too_many(series, series.values == 0, LEAST_ZERO_OR_NEGATIVE, "is 0", show)
        if knows_rare_values and low >= 0:
            negative = series.values < 0
            yield from _too_many(series, negative, LEAST_ZERO_OR_NEGATIVE, "is negative", show)
    yield from _moved(series, show)
    if knows_rare_values and series.exact[:-1].all():
        yield from _new_values(series, show)
    if knows_rare_values:
        yield from (_vanished if series.nominal else _gap)(series, show)


def _vanished(series: Series, show: Show) -> Iterator[Finding]:
    """A category that even a poor period has plenty of, and this one has none of."""
    marks, shares = series.marks
    past = shares[:-1][series.n_present[:-1] > 0]
    fewest = np.minimum(np.quantile(past, 1 - TOP, axis=0, method="lower"), past[-1])
    owed = np.where(shares[-1] == 0, fewest, 0)
    severity = owed.max() / max(ROWS_OWED / series.n_present[-1], LEAST_OWED)
    if severity > 1 and series.exact[-1]:
        name, usual = show(marks[owed.argmax()]), whole_percent(np.median(past[:, owed.argmax()]))
        yield Finding("vanished", severity, f"is never {name}; it usually is in {usual} of rows")


def _gap(series: Series, show: Show) -> Iterator[Finding]:
    """A fault in part of a column splits it in two, even if either part alone could be normal."""
    quantiles = series.quantiles_by_period(TWENTIETHS)
    gaps, (low, high) = np.diff(quantiles, axis=0), series.usual_range
    least = LEAST_GAP + GAP_NOISE / np.sqrt(series.n_present[-1]) + series.ignorance
    found = excess(gaps.max(axis=0), least * (high - low))
    start, stop = quantiles[gaps[:, -1].argmax() :, -1][:2]
    # The step between two neighbouring values, as of a flag, is no gap.
    within = series.share((start < series.values) & (series.values < stop))
    if found.severity > 1 and within[:-1].mean() > LEAST_IN_GAP:
        text = f"falls into two groups, up to {show(start)} and from {show(stop)}"
        yield Finding(
            "split", found.severity, f"{text}; its gaps are usually at most {show(found.top)}"
        )


def _far(series: Series) -> float:
    """How far beyond its usual range a value is suspect. A short history has seen little of it."""
    low, high = series.usual_range
    scale = max(high - low, abs(low) / 2, abs(high) / 2) or 1.0
    return FAR * (high - low) + FAR_WHEN_IGNORANT * series.ignorance * scale


def _too_many(
    series: Series, chosen: HostArray, least: float, text: str, show: Show
) -> Iterator[Finding]:
    found = share_excess(series.share(chosen), series.n_rows[-1], least)
    if found.severity > 1:
        yield _described(series, chosen, found, "out_of_range", text, show)


def _described(
    series: Series, chosen: HostArray, found: Excess, kind: str, text: str, show: Show
) -> Finding:
    """Where the `chosen` values are nearly all one, as a sentinel is, the finding names it."""
    if series.largest_share(chosen)[-1] > NEARLY_ALL * found.now:
        return _repeated(series, series.commonest(chosen), show)._replace(severity=found.severity)
    return Finding(kind, found.severity, f"{text} {in_rows(found)}")


def _repeated(series: Series, value: float, show: Show) -> Finding:
    found = share_excess(series.share(series.values == value), series.n_rows[-1], LEAST_REPEATED)
    kind = "constant" if len(series.columns[-1].values) == 1 else "repeated"
    return Finding(kind, found.severity, f"is {show(value)} {in_rows(found)}")


def _moved(series: Series, show: Show) -> Iterator[Finding]:
    largest, area = series.distances
    floor = LEAST_MOVE + MOVE_WHEN_IGNORANT * series.ignorance
    severity = distance_severity(largest, floor)
    low, high = series.quantiles(~series.is_now, [0.25, 0.75])
    if not series.nominal and low < high:
        # Areas have no bound and a long tail, so it takes more than the largest so far.
        severity = max(severity, distance_severity(area, floor * 4 * (high - low), quantile=1))
    if severity > 1:
        yield Finding("moved", severity, partial_move(series, show))


def _new_values(series: Series, show: Show) -> Iterator[Finding]:
    """Some new values are normal. It is not normal that nearly all are, or that one is common."""
    shares, least = series.share(series.is_new), LEAST_NEW
    if shares[-1] <= NEARLY_ALL * series.share(series.values != 0)[-1]:  # 0 is 0 in any unit
        shares, least = series.largest_share(series.is_new), LEAST_OF_ONE_NEW_VALUE
    # At first every value is new, so the earlier half of the history is no guide.
    found = share_excess(shares[len(shares) // 2 :], series.n_rows[-1], least)
    if found.severity > 1:
        example = show(series.commonest(series.is_new))
        text = f"holds values that it never held before, such as {example},"
        yield _described(series, series.is_new, found, "new_values", text, show)
