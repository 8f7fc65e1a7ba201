"""`Verdict`: what a monitor made of one period."""

import os
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.branches.wording import aligned
from warpwood.forests.counts import BranchCounts
from warpwood.forests.drift.comparison import ALPHA, Drift
from warpwood.forests.drift.shift import Shift, shift_between
from warpwood.forests.drift.summary import ShiftSummary, summarise
from warpwood.forests.forest import Forest
from warpwood.forests.monitor import page
from warpwood.forests.monitor.alarms import (
    Alarm,
    column_alarms,
    prediction_alarm,
    series_by_feature,
)
from warpwood.forests.monitor.period import Period, pooled_visits
from warpwood.forests.monitor.profile import Profile
from warpwood.forests.monitor.series import ColumnShares
from warpwood.forests.report import Heading, write_report
from warpwood.forests.report.markup import text
from warpwood.forests.report.predictions import predictions
from warpwood.support.wording import counted

MAX_PERIODS = 400  # the latest that are learnt from: of days, a little over a year
ENOUGH_PERIODS = 28


class Verdict:
    """What `Monitor.check` found.

    Attributes
    ----------
    period : str
        The period's name.
    n_rows, n_periods : int
        Its rows, and the earlier periods that it was judged against.
    alarms : list of Alarm
        What is wrong: the columns, worst first, and then the prediction. Of columns that went
        missing together, all but one come after the other columns. Empty on a normal day.
    shift : Shift or None
        The move of the mean raw prediction from that of the earlier periods' rows, by feature.
        None if there are no earlier periods.
    counts : BranchCounts
        The period's branch counts.
    model : str
        What the report calls the model: its file, if it came from one. It may be set.
    files : list of str
        The same for the rows.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> monitor = ww.Monitor(ww.boost(X, X[:, 0], n_trees=5))
    >>> monitor.record(X, "2013-12-30")
    >>> monitor.check(X, "2013-12-31")
    <Verdict on 2013-12-31: 0 alarms, against 1 earlier period>
    """

    def __init__(
        self,
        forest: Forest,
        profile: Profile,
        now: Period,
        earlier: list[Period],
        ignored: Collection[str],
    ) -> None:
        learnt = [period for period in earlier if period.good][-MAX_PERIODS:]
        self.period, self.n_rows, self.n_periods = now.name, now.n_rows, len(learnt)
        self.counts = BranchCounts(forest, profile.visits, profile.engine, unseen=profile.unseen)
        self.model, self.files = "", list[str]()
        self._series = series_by_feature(forest, [*learnt, now])
        watched = {f: s for f, s in self._series.items() if feature_name(forest, f) not in ignored}
        self._by_feature = column_alarms(forest, watched, now)
        self.alarms: list[Alarm] = list(self._by_feature.values())
        self.shift: Shift | None = None
        self._usual: HostArray | None = None
        if learnt:
            self._usual = pooled_visits(forest, learnt)
            self.shift = shift_between(forest, profile.visits, self._usual)
            alarm = prediction_alarm(forest, [*learnt, now], self._usual, self.shift, ignored)
            self.alarms += [alarm] if alarm else []
        self._timeline = [*earlier[-MAX_PERIODS:], replace(now, good=not self.alarms)]

    @cached_property
    def columns(self) -> dict[str, ColumnShares]:
        """By name, the `ColumnShares` of each column that the model splits on."""
        names = (feature_name(self.counts.forest, feature) for feature in self._series)
        return {name: s.shares(name) for name, s in zip(names, self._series.values(), strict=True)}

    @property
    def shift_summary(self) -> ShiftSummary | None:
        """`shift` in words, with how far the earlier periods ranged."""
        if self.shift is None:
            return None
        summary = summarise(self.counts.forest, self.shift)
        means = [period.mean[summary.output] for period in self._timeline[:-1] if period.good]
        if len(means) < 2:
            return summary
        low, high = (aligned(end, np.ptp(means)) for end in (min(means), max(means)))
        sentence = f"{summary.sentence} Earlier raw means ran from {low} to {high}."
        return summary._replace(sentence=sentence)

    @property
    def caveat(self) -> str | None:
        """A sentence on how little is known while the history is short, and then None."""
        if self.n_periods >= ENOUGH_PERIODS:
            return None
        if not self.n_periods:
            return "There are no earlier periods yet, so only unseen categories can be caught."
        return (
            f"With only {counted(self.n_periods, 'earlier period')}, little is known of what is "
            "normal: only gross faults are caught, and a normal period may alarm."
        )

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page about the period.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> monitor = ww.Monitor(ww.boost(X, X[:, 0], n_trees=5))
        >>> monitor.check(X, "2013-12-31").report("today.html")
        """
        counts, forest = self.counts, self.counts.forest
        parts, drift = [page.status(self.alarms, self.caveat)], None
        if (summary := self.shift_summary) is not None:
            parts.append(
                predictions(summary, page.prediction_trend(self._timeline, summary.output))
            )
        parts.append(page.alarming_columns(forest, self._by_feature, self._series, self._timeline))
        parts.append(page.columns(list(self.columns.values())))
        if self._usual is not None:
            drift = Drift(forest, counts.visits, self._usual, ALPHA)
            parts.append(page.ABOUT_THE_TREES)
        subtitle = page.subtitle(forest, self.model, self.n_rows, self.files, self.n_periods)
        heading = Heading(f"Monitor: {text(self.period)}", subtitle, "".join(parts))
        write_report(path, heading, forest, counts.visits, counts.coverage, self._usual, drift)

    def __repr__(self) -> str:
        return (
            f"<Verdict on {self.period}: {counted(len(self.alarms), 'alarm')}, "
            f"against {counted(self.n_periods, 'earlier period')}>"
        )
