"""`Verdict`: what a monitor made of one period."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.branches.wording import aligned
from warpwood.forests.counts import BranchCounts
from warpwood.forests.drift.comparison import ALPHA, Drift
from warpwood.forests.drift.shift import Raw, Shift, shift_between
from warpwood.forests.drift.summary import ShiftSummary, summarise
from warpwood.forests.drift.unseen import UnseenTally
from warpwood.forests.forest import Forest
from warpwood.forests.monitor import whole_period
from warpwood.forests.monitor.alarms import (
    Alarm,
    column_alarms,
    findings_by_column,
    grouped,
    in_backticks,
    series_of,
)
from warpwood.forests.monitor.history import Delivery, History
from warpwood.forests.monitor.limits import MAX_PERIODS, RECENT
from warpwood.forests.monitor.outcomes import Outcomes
from warpwood.forests.monitor.page import Timeline, page_values
from warpwood.forests.monitor.performance import training_periods, usual_metrics, worst_metric
from warpwood.forests.monitor.period import Period, pooled_visits
from warpwood.forests.monitor.profile import Profile
from warpwood.forests.monitor.scores import is_classifier
from warpwood.forests.monitor.series import ColumnShares
from warpwood.forests.monitor.signals import Finding, has_moved
from warpwood.forests.monitor.watched import watch_of
from warpwood.forests.report import Heading, write_report
from warpwood.support.wording import counted

ENOUGH_PERIODS = 2 * RECENT


class Verdict:
    """What `Monitor.check` or `Monitor.outcomes` found.

    Attributes
    ----------
    period : str
        The period's name.
    n_rows, n_periods : int
        Its rows, and the earlier periods that it was judged against.
    alarms : list of Alarm
        What is wrong: the columns, worst first, then the period as a whole, and last the
        prediction. Of columns that went missing together, all but one come after the other
        columns. Empty on a normal day.
    shift : Shift or None
        The move of the mean raw prediction from that of the earlier periods' rows, by column.
        Columns whose own values moved come first. None if there are no earlier periods.
    moved : list of str
        The columns whose own values moved by more than is usual.
    performance, usual_performance : dict
        "auc", "log_loss" and "calibration", or "rmse" and "bias", on this period's labelled rows
        and on those of earlier periods. Empty without labels.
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
    >>> monitor.check(X[1:], "2013-12-31")
    <Verdict on 2013-12-31: 0 alarms, against 1 earlier period>
    """

    def __init__(
        self,
        forest: Forest,
        history: History,
        profile: Profile,
        periods: list[Period],
        delivery: Delivery | None,
        ignored: Collection[str],
        *,
        only_outcomes: bool = False,
    ) -> None:
        """`periods` end with the one on trial. With `only_outcomes`, `profile` is part of it."""
        *earlier, now = periods
        good = [period for period in earlier if period.good]
        self._forest, self._watch, self._learnt = forest, watch_of(forest), good[-MAX_PERIODS:]
        self.period, self.n_rows, self.n_periods = now.name, now.n_rows, len(self._learnt)
        visits = pooled_visits(forest, [now]) if only_outcomes else profile.visits
        unseen = UnseenTally() if only_outcomes else profile.unseen_features
        self.counts = BranchCounts(forest, visits, profile.engine, unseen=unseen)
        self.model, self.files = "", list[str]()

        comparable = [period for period in self._learnt if self._watch.applies_to(period.scores)]
        current = [now] if self._watch.applies_to(now.scores) else []
        self._series = series_of(self._watch.columns, comparable + current) if current else []
        found = findings_by_column(self._series)
        if len(comparable) < min(self.n_periods, ENOUGH_PERIODS) and not only_outcomes:
            found = self._in_features(profile, now) | found
        changed = {place for place, wrong in found.items() if wrong[0].kind != "unrelated"}
        changed |= {place for place, series in enumerate(self._series) if has_moved(series)}
        self.moved = [self._watch.columns[place].name for place in sorted(changed)]
        self._usual = pooled_visits(forest, self._learnt) if good else None
        self.shift = None if self._usual is None else self._by_column(visits, self._usual)

        watched = {p: found[p] for p in found if self._watch.columns[p].name not in ignored}
        self._by_place = {} if only_outcomes else column_alarms(forest, watched)
        outcomes, worse = _outcomes_by_period(history, periods[-MAX_PERIODS - 1 :], delivery)
        whole = [self._performance_alarm(good, outcomes, worse)]
        if self._usual is not None and self.shift is not None and not only_outcomes:
            judged = [*self._learnt, now]
            whole = [
                whole_period.rows_alarm(judged, list(map(history.standard_name, judged))),
                whole_period.stale_alarm(periods),
                *whole,
                whole_period.prediction_alarm(
                    forest, judged, self._usual, self.shift, self.moved, ignored
                ),
            ]
        self.alarms = [*self._by_place.values(), *(a for a in whole if a and a.kind not in ignored)]
        shown = [
            *earlier[-MAX_PERIODS:],
            now if only_outcomes else replace(now, good=not self.alarms),
        ]
        if any(alarm.kind == "performance" for alarm in self.alarms):
            worse.add(now.name)
        self._timeline = Timeline(shown, outcomes, worse)

    def _in_features(self, profile: Profile, now: Period) -> dict[int, list[Finding]]:
        """Format 1 kept a Pipeline's features, which serve until enough periods have its inputs."""
        features, found = self._watch.features, {}
        unlinked = np.full(len(features), np.nan)
        last = replace(
            now, columns=profile.features, unseen=profile.unseen_features, dependence=unlinked
        )
        older = [period for period in self._learnt if period.scores is None]
        for at, wrong in findings_by_column(
            series_of(features, [*older, replace(last, names=older[0].names)])
        ).items():
            text = f"feeds {in_backticks(features[at].name)}, which {wrong[0].text}"
            for place in self._watch.sources[features[at].key] or range(len(self._watch.columns)):
                found[place] = [Finding(wrong[0].kind, wrong[0].severity, text)]
        return found

    def _by_column(self, visits: HostArray, usual: HostArray) -> Shift:
        """A feature's part is shared equally among the inputs that it derives from."""
        shift = shift_between(self._forest, visits, usual)
        owners = {
            feature_name(self._forest, feature): [
                self._watch.columns[place].name for place in places
            ]
            for feature, places in self._watch.sources.items()
        }
        parts: dict[str, Raw] = defaultdict(float)
        for feature, part in shift.by_feature.items():
            for name in (names := owners[feature] or [feature]):
                parts[name] += part / len(names)
        order = sorted(parts, key=lambda name: (name not in self.moved, -np.abs(parts[name]).sum()))
        return replace(shift, by_feature={name: parts[name] for name in order})

    def _performance_alarm(
        self, good: list[Period], outcomes: dict[str, Outcomes], worse: set[str]
    ) -> Alarm | None:
        """Also sets `performance`, `usual_performance` and what `caveat` says of them."""
        now = outcomes.get(self.period, Outcomes())
        self.performance, self.usual_performance = now.metrics, dict[str, float]()
        self._n_compared = None
        if not now.n_rows:
            return None
        learnt = [name for name in outcomes if name != self.period and name not in worse]
        training = {period.name for period in good[: training_periods(self._forest, good)]}
        trained_on = [outcomes[name] for name in learnt if name in training]
        fresh = [outcomes[name] for name in learnt if name not in training]
        self.usual_performance, self._n_compared = usual_metrics(fresh or trained_on), len(fresh)
        severity, message = worst_metric(trained_on, fresh, now)
        return Alarm(None, "performance", message, severity) if severity > 1 else None

    @cached_property
    def columns(self) -> dict[str, ColumnShares]:
        """By name, the `ColumnShares` of each column that the model's splits depend on."""
        return {series.about.name: series.shares() for series in self._series}

    @property
    def shift_summary(self) -> ShiftSummary | None:
        """`shift` in words, with how far the earlier periods ranged."""
        if self.shift is None:
            return None
        steady = dict.fromkeys(self.columns.keys() - {*self.moved}, "did not move beyond the usual")
        summary = summarise(self._forest, self.shift, steady)
        sentences, now = [summary.sentence], self._timeline.periods[-1].predicted
        means = [period.mean[summary.output] for period in self._learnt]
        if len(means) > 1:
            low, high = (aligned(end, np.ptp(means)) for end in (min(means), max(means)))
            sentences.append(f"Earlier raw means ran from {low} to {high}.")
        known = [(p.predicted, p.n_rows) for p in self._learnt if p.predicted is not None]
        if known and now is not None and not np.allclose(now, self._timeline.periods[-1].mean[0]):
            at = min(summary.output, len(now) - 1)
            usual = np.average([mean[at] for mean, _ in known], weights=[n for _, n in known])
            what = "probability" if is_classifier(self._forest) else "prediction"
            sentences.append(
                f"The rows' mean {what} is {aligned(now[at], usual)}; "
                f"it is usually {aligned(usual, usual)}."
            )
        return summary._replace(sentence=" ".join(sentences))

    @property
    def caveat(self) -> str | None:
        """A sentence on how little is known while the history is short, and then None."""
        if not self.n_periods:
            return "There are no earlier periods yet, so only unseen categories can be caught."
        if self._n_compared == 0:
            caught = (
                "only a gross loss of it is" if self.usual_performance else "no loss of it can be"
            )
            return (
                "No earlier period has labels for rows that were new to the model, so its usual "
                f"performance is not known, and {caught} caught."
            )
        if self.n_periods >= ENOUGH_PERIODS:
            return None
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
        forest, counts, summary = self._forest, self.counts, self.shift_summary
        output = summary.output if summary else 0
        values = page_values(forest, self._timeline, self._series, self._by_place, output)
        values |= {"verdict": self, "summary": summary, "messages": list(grouped(self.alarms))}
        drift = None if self._usual is None else Drift(forest, counts.visits, self._usual, ALPHA)
        heading = Heading("monitor.html", values)
        write_report(path, heading, forest, counts.visits, counts.coverage, self._usual, drift)

    def __repr__(self) -> str:
        return (
            f"<Verdict on {self.period}: {counted(len(self.alarms), 'alarm')}, "
            f"against {counted(self.n_periods, 'earlier period')}>"
        )


def _outcomes_by_period(
    history: History, periods: list[Period], delivery: Delivery | None
) -> tuple[dict[str, Outcomes], set[str]]:
    """By name, with those that alarmed. A `delivery` that adds to no others is judged alone."""
    *earlier, now = periods
    found = {p.name: own for p in earlier if (own := history.counted_deliveries(p))}
    worse = {name for name, own in found.items() if not own[-1].good}
    if delivery is not None:
        own = history.counted_deliveries(now, delivery)
        found[now.name] = own if own[-1] is delivery else [delivery]
    return {name: Outcomes.pooled([d.outcomes for d in own]) for name, own in found.items()}, worse
