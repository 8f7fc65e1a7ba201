"""The ways in which a column can be wrong, and the figure that shows each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.wording import whole_percent
from warpwood.forests.monitor.descriptions import in_rows, partial_move, whole_move
from warpwood.forests.monitor.limits import (
    FALSE_ALARMS,
    FIGURES_PER_COLUMN,
    HANDFUL,
    LEAST_MOVE,
    LEAST_RATIO,
    LEAST_SHARE,
    STANDARD_ERRORS,
    UNSEEN_AT_FIRST,
    Excess,
    absence_severity,
    angle,
    angle_noise,
    excess,
    share_excess,
)
from warpwood.forests.monitor.series import DECILES, Series
from warpwood.forests.monitor.watched import Selection
from warpwood.support.wording import listed, printable

TWENTIETHS = np.linspace(0.05, 0.95, 19)  # a gap lies between neighbours among these quantiles
NEARLY_ALL = 0.8


class Finding(NamedTuple):
    kind: str
    severity: float
    #: What follows the column's name in a sentence.
    text: str
    rows: Selection | None = None


def findings(series: Series) -> list[Finding]:
    """All that is wrong with a column, the most telling first."""
    comparable = series.n_present[-1] and series.n_present[:-1].any()
    values = [*_values(series), *_constant(series)] if comparable else []
    if values and series.n_values[-1] == 1 < np.median(series.n_values[:-1]):
        values.insert(0, _repeated(series, series.commonest(True), values[0].severity))
    elif values and (text := whole_move(series)):
        values.insert(0, Finding("moved", values[0].severity, text))
    return [*_absences(series), *values, *_filled(series), *_unrelated(series)]


def has_moved(series: Series) -> bool:
    """Whether a column's distribution is further from the earlier ones than is ever usual."""
    comparable = series.n_present[-1] and series.n_present[:-1].any()
    return bool(comparable) and _shape(series).severity > 0


def _absences(series: Series) -> Iterator[Finding]:
    if series.n_unseen[-1]:
        # Training rows have no unseen names, but had a period been left out of them, the names
        # that only it holds would be unseen. A lone period has its names that occur once.
        alone = series.is_unique & (series.counts == 1 if len(series.columns) == 2 else True)
        uncounted = series.n_present / series.n_rows - series.share(True)
        expected = np.maximum(series.unseen, series.share(alone) + uncounted)[:-1]
        shares = np.append(expected if len(expected) else 0, series.unseen[-1])
        chance = FALSE_ALARMS if len(expected) and _looks_renamed(series) else series.chance
        found = share_excess(shares, np.resize(series.n_rows, len(shares)), chance)
        if not len(expected):
            limit = np.hypot(
                angle(UNSEEN_AT_FIRST), STANDARD_ERRORS * angle_noise(series.n_rows[0])
            )
            found = found._replace(severity=float(angle(found.now) / limit))
        if found.severity > 1:
            example = listed(series.about.unseen_example)
            text = f"holds names that the model has never seen, such as {example}, {in_rows(found)}"
            yield Finding("unseen", found.severity, text, Selection("unseen"))
    # Nulls are the commonest fault, so they get as much of a chance as all the other figures.
    found = share_excess(series.missing, series.n_rows, FIGURES_PER_COLUMN * series.chance)
    if found.severity > 1:
        yield Finding(
            "missing", found.severity, f"is missing {in_rows(found)}", Selection("missing")
        )


def _looks_renamed(series: Series) -> bool:
    """Whether a name is gone that usually fills at least half as many rows as are now unseen."""
    gone = series.usual_shares[series.absent].max(initial=0)
    return bool(gone * series.n_rows[-1] > max(series.n_unseen[-1] / 2, HANDFUL))


def missing_alone(series: Series, twin: Series) -> Iterator[Finding]:
    """Columns from one feed go missing together, so its outages do not excuse nulls in just one."""
    alone = np.maximum(series.missing - twin.missing, 0)
    if (severity := _share(series, alone).severity) > 1:
        now, other = (whole_percent(each.missing[-1]) for each in (series, twin))
        text = (
            f"is missing in {now} of rows, but `{printable(twin.about.name)}`, which it usually "
            f"goes missing with, is missing in {other}"
        )
        yield Finding("missing", severity, text, Selection("missing"))


def _filled(series: Series) -> Iterator[Finding]:
    if series.missing.any() and (found := _share(series, 1 - series.missing)).severity > 1:
        now, least = whole_percent(1 - found.now), whole_percent(1 - found.top)
        text = f"is missing in only {now} of rows; it is usually missing in at least {least}"
        yield Finding("filled", found.severity, text)


def _unrelated(series: Series) -> Iterator[Finding]:
    """A link counts as none up to what chance gives, or what a column's summary blurs."""
    none = max(2 / min(series.n_rows[-1], series.usual_size), LEAST_SHARE**2)
    weakness = -np.log(np.maximum(series.dependence, none))
    noise = 1 / np.sqrt(series.n_rows * np.exp(-np.fmin.reduce(weakness)))
    if (severity := excess(weakness, noise, LEAST_RATIO, series.chance).severity) > 1:
        left = whole_percent(series.dependence[-1] / np.nanmedian(series.dependence[:-1]))
        text = f"may be in the wrong rows: its link to the other columns is {left} of its usual"
        yield Finding("unrelated", severity, f"{text} strength")


def _values(series: Series) -> Iterator[Finding]:
    if series.nominal:
        yield from _new_values(series)
    else:
        # Where values come in clumps, any one of them may take the next clump.
        clumps = series.usual(series.highest(series.counts) / series.n_rows)
        severity = _angles(series, series.highest(series.rises), float(angle(clumps)) / 2).severity
        if severity > 1:
            value = series.values[np.where(series.is_now, series.rises, -np.inf).argmax()]
            yield _repeated(series, float(value), severity)
        low, high = map(series.about.show, series.usual_range)
        far = Selection("outside", (-_far_limit(series, -1), _far_limit(series, 1)))
        yield from _too_many(series, far, f"is far outside its usual range of {low} to {high}")
        yield from _too_many(series, Selection("among", (0.0,)), "is 0")
        if series.usual_range[0] >= 0:
            yield from _too_many(series, Selection("outside", (0, np.inf)), "is negative")
    if (severity := max(_shape(series).severity, _level(series))) > 1:
        yield Finding("moved", severity, partial_move(series))
    if not series.nominal and series.exact[:-1].all():
        yield from _new_values(series)
    if series.nominal or series.exact[:-1].all():
        yield from _vanished(series)
    if not series.nominal:
        fractional = Selection("fractional")
        if series.usual(series.share(fractional.holds(series.values))) < 1 - NEARLY_ALL:
            yield from _too_many(series, fractional, "is not a whole number", "new_values")
        yield from _gap(series)


def _constant(series: Series) -> Iterator[Finding]:
    """One value where every period of some size has had many, however they clumped."""
    fewest = series.n_values[:-1][series.is_sizeable[:-1]].min()
    if series.n_values[-1] == 1 and series.is_sizeable[-1] and fewest > len(DECILES):
        yield _repeated(series, series.commonest(True), fewest / len(DECILES))


def _share(series: Series, shares: HostArray) -> Excess:
    return share_excess(shares, series.n_rows, series.chance)


def _angles(series: Series, angles: HostArray, scale: float = 0.0) -> Excess:
    angles = np.where(series.n_present > 0, angles, np.nan)
    return excess(angles, angle_noise(series.n_present), LEAST_SHARE, series.chance, scale=scale)


def _shape(series: Series) -> Excess:
    """Distances vary by about as much as they are large."""
    past = np.nan_to_num(series.shape_distances[:-1])
    return _angles(series, series.shape_distances, np.average(past, weights=series.weights[:-1]))


def _level(series: Series) -> float:
    """Distances between values have no bound and a long tail, so they go by their ratios."""
    low, high = series.quantiles([0.1, 0.9])
    if series.nominal or low == high or series.n_present[-1] <= len(DECILES):
        return 0.0
    noise = (high - low) / np.sqrt(np.maximum(series.n_present, 1))
    sizes = np.maximum(series.value_distances - noise, 0) + LEAST_MOVE * (high - low)
    return excess(np.log(sizes), 0.0, LEAST_RATIO, series.chance, scale=np.log(2)).severity


def _far_limit(series: Series, side: int) -> float:
    """The limit of a period's highest value, or of its lowest with its sign turned."""
    ends, (low, high) = side * series.by_period(side > 0), series.usual_range
    # Dry days say nothing of how much it can rain, so periods that varied are preferred.
    varied = series.is_sizeable & (series.n_values > 1)
    ends = np.where(varied if varied[:-1].any() else series.is_sizeable, ends, np.nan)
    least = LEAST_MOVE * (max(high - low, abs(low) / 2, abs(high) / 2) or 1.0)
    return max(side * low, side * high, excess(ends, 0.0, least, series.chance).limit)


def _too_many(
    series: Series, rows: Selection, text: str, kind: str = "out_of_range"
) -> Iterator[Finding]:
    chosen = rows.holds(series.values)
    if chosen[series.is_now].any() and (found := _share(series, series.share(chosen))).severity > 1:
        yield _described(
            series, chosen, Finding(kind, found.severity, f"{text} {in_rows(found)}", rows)
        )


def _described(series: Series, chosen: HostArray, finding: Finding) -> Finding:
    """Where the `chosen` values are mostly one, as a sentinel is, the finding names it."""
    counts = series.counts[chosen & series.is_now]
    if series.nominal or counts.max() < NEARLY_ALL * counts.sum():
        return finding
    return _repeated(series, series.commonest(chosen), finding.severity)


def _repeated(series: Series, value: float, severity: float) -> Finding:
    found = _share(series, series.share(series.values == value))
    text = f"is {series.about.show(value)} {in_rows(found)}"
    kind = "constant" if series.n_values[-1] == 1 else "repeated"
    return Finding(kind, severity, text, Selection("among", (value,)))


def _new_values(series: Series) -> Iterator[Finding]:
    """Numbers between the ones that a column always takes, or names that it never held."""
    chosen = series.is_unique & ~series.outside()
    shares = series.share(chosen)
    # Some new numbers are normal, but not that nearly all are. 0 is 0 in any unit.
    least = (
        0
        if series.nominal
        else NEARLY_ALL * series.share((series.values != 0) & ~series.outside())[-1]
    )
    if (
        not series.about.categories
        and shares[-1] > least
        and (found := _share(series, shares)).severity > 1
    ):
        example = series.about.show(series.commonest(chosen))
        what = "names" if series.nominal else "values"
        text = f"holds {what} that it never held before, such as {example}, {in_rows(found)}"
        rows = Selection("among", tuple(series.values[chosen & series.is_now].tolist()))
        yield _described(series, chosen, Finding("new_values", found.severity, text, rows))


def _vanished(series: Series) -> Iterator[Finding]:
    """A value that is never scarce, or most of those that come and go."""
    usual, (steady, variance) = series.usual_shares, series.steady_absent()
    if not (series.exact[-1] and steady.any()):
        return
    size, n_periods = series.n_present[-1], series.weights[:-1].sum()
    severities = absence_severity(usual[steady], variance, size, n_periods, series.chance)
    severity, lost = float(severities.max()), np.flatnonzero(steady)[severities > 1]
    # Of a measurement, every period lacks most of the values.
    few_values = series.nominal or np.median(series.n_values[:-1]) > np.count_nonzero(usual) / 4
    most_lost = series.n_values[-1] == 1 or 2 * series.n_values[-1] < np.count_nonzero(usual)
    if few_values and most_lost and (in_bulk := _angles(series, series.lacked).severity) > 1:
        severity, lost = max(severity, in_bulk), np.flatnonzero(series.absent)
    # Where a good period held only a handful of such rows, another may hold none.
    if severity > 1 and series.scarcest(lost) * size > HANDFUL:
        name = series.about.show(series.pooled(series.is_now)[0][lost[usual[lost].argmax()]])
        nor = f", nor any of {len(lost) - 1:,} others; those are" if len(lost) > 1 else "; it is"
        text = f"is never {name}{nor} usually in {whole_percent(usual[lost].sum())} of rows"
        yield Finding("vanished", severity, text)


def _gap(series: Series) -> Iterator[Finding]:
    """A fault in part of a column splits it in two, even if either part alone could be normal."""
    quantiles, show = series.quantiles_by_period(TWENTIETHS), series.about.show
    gaps, (low, high) = np.diff(quantiles, axis=0), series.usual_range
    noise = (high - low) * np.maximum(
        angle_noise(series.n_present), 0.5 / np.maximum(series.n_values, 1)
    )
    found = excess(gaps.max(axis=0), noise, LEAST_MOVE * (high - low) / 2, series.chance)
    start, stop = quantiles[gaps[:, -1].argmax() :, -1][:2]
    # The step between two neighbouring values, as of a flag, is no gap.
    within = series.share((start < series.values) & (series.values < stop))
    if found.severity > 1 and series.usual(within) > TWENTIETHS[0] / 4:
        text = f"falls into two groups, up to {show(start)} and from {show(stop)}"
        yield Finding(
            "split", found.severity, f"{text}; its gaps are usually at most {show(found.top)}"
        )
