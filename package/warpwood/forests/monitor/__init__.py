"""A monitor that learns how a model's rows differ between normal periods, and judges new ones."""

import datetime
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import load_forest
from warpwood.forests.monitor.alarms import Alarm
from warpwood.forests.monitor.history import Delivery, History
from warpwood.forests.monitor.names import period_name
from warpwood.forests.monitor.period import Period
from warpwood.forests.monitor.profile import Profile, profile_of
from warpwood.forests.monitor.series import ColumnShares
from warpwood.forests.monitor.verdict import Verdict
from warpwood.forests.monitor.watched import input_names
from warpwood.support.wording import listed

__all__ = ["Alarm", "ColumnShares", "Monitor", "Verdict"]

KINDS_TO_IGNORE = ("rows", "stale", "performance")


class Monitor:
    """Watch the rows that a model is given, period by period, and say what is unusual.

    Parameters
    ----------
    forest : Forest or model
        A Forest, or anything that `load_forest` takes.
    history : str or path, optional
        A folder for one small file per period, made when it is first written to. Without one, the
        periods are kept in memory.
    ignore : list of str, optional
        Columns that raise no alarm, such as a date that is new each day. For a Pipeline they are
        its inputs. "rows", "stale" and "performance" turn off those kinds of alarm.
    date_format : str, optional
        How dates that could be read in several ways are written, such as "%d/%m/%Y", "excel" or
        "epoch-s".

    Examples
    --------
    >>> days = np.random.default_rng(0).normal(size=(8, 500, 2))
    >>> monitor = ww.Monitor(ww.boost(days[0], days[0].sum(axis=1), n_trees=10))
    >>> for day in range(7):
    ...     monitor.record(days[day], f"day {day}")
    >>> monitor.check(days[7], "day 7").alarms
    []
    >>> monitor.check(days[7] * [1, 100], "day 8").alarms[0].feature
    'x[1]'
    """

    def __init__(
        self,
        forest: object,
        history: str | os.PathLike[str] | None = None,
        *,
        ignore: Iterable[str] = (),
        date_format: str | None = None,
    ) -> None:
        self.forest = load_forest(forest)
        self._model_files = _paths_in(forest)
        self._ignored = _checked_names(self.forest, ignore)
        self._date_format = date_format
        self._history = History(self.forest, history, date_format)

    @property
    def periods(self) -> dict[str, bool]:
        """Each period's name, in order, and whether it is learnt from."""
        return {period.name: period.good for period in self._history.periods()}

    def record(
        self,
        X: object,
        period: str | datetime.date,
        y: object = None,
        *,
        engine: str | None = None,
        progress: bool = False,
    ) -> None:
        """Learn from a period that is known to be good. It replaces any of the same name.

        Parameters
        ----------
        X : rows
            Anything that `branch_counts` takes, or a Dask array or data frame.
        period : str or date
            The period's name. Dates, and names that differ in their numbers, are kept in order.
        y : array or str, optional
            The rows' labels, or the name of their column in `X`. A null stands for no label yet.
        engine : {"auto", "cuda", "numba", "numpy"}, optional
            All give the same history.
        progress : bool, optional
            Whether to show a progress bar.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> monitor = ww.Monitor(ww.boost(X, X[:, 0], n_trees=5), "history")
        >>> monitor.record(X, "2013-12-30")
        >>> monitor.periods
        {'2013-12-30': True}
        """
        _, now, delivery = self._read(X, period, y, engine, progress)
        self._keep(now, delivery, good=True)

    def check(
        self,
        X: object,
        period: str | datetime.date,
        y: object = None,
        *,
        engine: str | None = None,
        progress: bool = False,
    ) -> Verdict:
        """Judge a period against the good ones before it, and keep it.

        It replaces any period of the same name. If it alarms, it is not learnt from until it is
        accepted.

        Parameters
        ----------
        X, period, y, engine, progress
            As for `record`.

        Returns
        -------
        Verdict
            The alarms, the shift of the predictions, and the report.

        Raises
        ------
        InputError
            The history has other periods, but no good one before this.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> monitor = ww.Monitor(ww.boost(X, X[:, 0], n_trees=5))
        >>> monitor.record(X, "2013-12-30")
        >>> monitor.check(X * np.nan, "2013-12-31").alarms[0].message
        '`x[0]` is missing in 100% of rows; it is usually 0%'
        """
        return self._check(X, *self._read(X, period, y, engine, progress))

    def _check(
        self, X: object, profile: Profile, now: Period, delivery: Delivery | None, keep: bool = True
    ) -> Verdict:
        """Rows that are not to be kept are a part of their period, so their number is no alarm."""
        ordered = self._history.periods(now)
        periods = _up_to(ordered, now)
        if len(ordered) > 1 and not any(period.good for period in periods[:-1]):
            cause = f"the first is {next(p.name for p in ordered if p is not now)}. Check its name"
            if len(periods) > 1:
                cause = f"all before it alarmed, up to {periods[-2].name}. Accept one"
            raise InputError(
                f"the history has no period to judge {now.name} against: {cause}, "
                "or record this one as good (--learn)"
            )
        ignored = self._ignored if keep else self._ignored | {"rows"}
        verdict = Verdict(self.forest, self._history, profile, periods, delivery, ignored)
        verdict.model, verdict.files = ", ".join(self._model_files), _paths_in(X)
        if keep:
            self._keep(now, delivery, good=not verdict.alarms)
        return verdict

    def outcomes(
        self,
        X: object,
        y: object,
        period: str | datetime.date,
        *,
        engine: str | None = None,
        progress: bool = False,
    ) -> Verdict:
        """Judge the model by labels that have come since their period was kept, and keep them.

        Labels for other rows of the period add to the earlier ones, and labels for the same rows
        replace them. If they alarm, they are not learnt from until the period is accepted.

        Parameters
        ----------
        X, y, period, engine, progress
            As for `record`. `X` holds all of the period's rows, or some.

        Returns
        -------
        Verdict
            With `performance` over all of the period's labels so far. Nothing else can alarm.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(10, 500, 1))
        >>> monitor = ww.Monitor(ww.boost(X[0], X[0, :, 0], n_trees=30))
        >>> for day in range(1, 9):
        ...     monitor.record(X[day], f"day {day}", X[day, :, 0])
        >>> monitor.check(X[9], "day 9").alarms
        []
        >>> monitor.outcomes(X[9], X[9, ::-1, 0], "day 9").alarms[0].kind
        'performance'
        """
        stored = self._stored(period)
        profile, _, delivery = self._read(X, stored, y, engine, progress)
        if delivery is None:
            raise InputError(f"no row of the period {stored.name} has a label")
        # Late rows may add a few, and a period that alarmed may have lost most of its own.
        if stored.good and delivery.outcomes.n_rows > 2 * stored.n_rows:
            raise InputError(
                f"{delivery.outcomes.n_rows:,} labelled rows cannot all be of the period "
                f"{stored.name}, which has {stored.n_rows:,}. Give each period its own rows"
            )
        periods = _up_to(self._history.periods(stored), stored)
        verdict = Verdict(
            self.forest,
            self._history,
            profile,
            periods,
            delivery,
            self._ignored,
            only_outcomes=True,
        )
        verdict.model, verdict.files = ", ".join(self._model_files), _paths_in(X)
        self._history.keep(replace(delivery, good=not verdict.alarms))
        return verdict

    def accept(self, period: str | datetime.date) -> None:
        """Learn from a period and its labels although they alarmed. Otherwise, change nothing.

        Parameters
        ----------
        period : str or date
            A period that has been checked.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> monitor = ww.Monitor(ww.boost(X, X[:, 0], n_trees=5))
        >>> monitor.record(X, "2013-12-30")
        >>> len(monitor.check(X * 1000, "2013-12-31").alarms) > 0
        True
        >>> monitor.accept("2013-12-31")
        >>> monitor.check(X * 1000 + 1, "2014-01-01").alarms
        []
        """
        stored = self._stored(period)
        items: list[Period | Delivery] = [stored, *self._history.counted_deliveries(stored)[-1:]]
        for item in items:
            if not item.good:
                self._history.keep(replace(item, good=True))

    def _stored(self, period: object) -> Period:
        found = self._history.get(period) if isinstance(period, str) else None
        if found := found or self._history.get(name := period_name(period, self._date_format)):
            return found
        known = list(self.periods)
        latest = f"Its latest are {listed(known[-3:])}" if known else "It is empty"
        raise InputError(f"the history has no period {name!r}. {latest}")

    def _read(
        self, X: object, period: object, y: object, engine: str | None, progress: bool
    ) -> tuple[Profile, Period, Delivery | None]:
        """The rows' profile, the period that they make, and their labels if any has one."""
        name = period.name if isinstance(period, Period) else period_name(period, self._date_format)
        profile = X if isinstance(X, Profile) else profile_of(self.forest, X, engine, progress, y)
        if profile.n_rows == 0:
            source = ", ".join(_paths_in(X)) or "X"
            raise InputError(
                f"{source} holds no rows, so the period {name} cannot be judged or kept"
            )
        stored = self._history.get(name)
        name, arrival = (stored.name, stored.arrival) if stored else (name, len(self._history))
        now = Period.of(self.forest, profile, name, arrival)
        if not profile.outcomes.n_rows:
            return profile, now, None
        others = [
            each.arrival for each in self._history.deliveries(now) if each.digest != now.digest
        ]
        return (
            profile,
            now,
            Delivery(name, now.digest, max(others, default=-1) + 1, True, profile.outcomes),
        )

    def _keep(self, now: Period, delivery: Delivery | None, *, good: bool) -> None:
        self._history.keep(replace(now, good=good))
        if delivery is not None:
            self._history.keep(replace(delivery, good=good))

    def __repr__(self) -> str:
        where = self._history.folder or "memory"
        return f"<Monitor of {self.forest.n_trees:,} trees, with its history in {where}>"


def _paths_in(given: Any) -> list[str]:
    parts = given if isinstance(given, list | tuple) else [given]
    return [os.fsdecode(part) for part in parts if isinstance(part, str | os.PathLike)]


def _up_to(periods: list[Period], last: Period) -> list[Period]:
    return periods[: [period.name for period in periods].index(last.name) + 1]


def _checked_names(forest: Forest, ignore: Iterable[str]) -> frozenset[str]:
    wanted = (
        list(ignore) if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore]
    )
    names = input_names(forest) if wanted else []
    if unknown := [str(name) for name in wanted if name not in (*names, *KINDS_TO_IGNORE)]:
        raise InputError(
            f"cannot ignore {listed(unknown)}: the model's columns are {listed(names)}"
        )
    return frozenset(wanted)
