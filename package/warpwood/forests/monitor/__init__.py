"""A monitor that learns how a model's rows differ between normal periods, and judges new ones."""

import datetime
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from warpwood.errors import InputError
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import load_forest
from warpwood.forests.monitor.alarms import Alarm
from warpwood.forests.monitor.history import History, in_order
from warpwood.forests.monitor.period import Period, period_name
from warpwood.forests.monitor.profile import Profile, profile_of
from warpwood.forests.monitor.series import ColumnShares
from warpwood.forests.monitor.verdict import Verdict
from warpwood.support.wording import listed

__all__ = ["Alarm", "ColumnShares", "Monitor", "Verdict"]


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
        Columns that raise no alarm, such as a date that is new each day.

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
    ) -> None:
        self.forest = load_forest(forest)
        self._model_files = _paths_in(forest)
        self._ignored = _checked_names(self.forest, ignore)
        self._history = History(self.forest, history)
        self._history.periods()  # refuse the wrong folder before any rows are read

    @property
    def periods(self) -> dict[str, bool]:
        """Each period's name, in order, and whether it is learnt from."""
        return {period.name: period.good for period in self._history.periods()}

    def record(
        self,
        X: object,
        period: str | datetime.date,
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
        self._history.keep(self._read(X, period, engine, progress)[1])

    def check(
        self,
        X: object,
        period: str | datetime.date,
        *,
        engine: str | None = None,
        progress: bool = False,
    ) -> Verdict:
        """Judge a period against the good ones before it, and keep it.

        It replaces any period of the same name. If it alarms, it is not learnt from until it is
        accepted.

        Parameters
        ----------
        X, period, engine, progress
            As for `record`.

        Returns
        -------
        Verdict
            The alarms, the shift of the predictions, and the report.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> monitor = ww.Monitor(ww.boost(X, X[:, 0], n_trees=5))
        >>> monitor.record(X, "2013-12-30")
        >>> monitor.check(X * np.nan, "2013-12-31").alarms[0].message
        '`x[0]` is missing in 100% of rows; it is usually 0%'
        """
        profile, now, earlier = self._read(X, period, engine, progress)
        verdict = Verdict(self.forest, profile, now, earlier, self._ignored)
        verdict.model, verdict.files = ", ".join(self._model_files), _paths_in(X)
        self._history.keep(replace(now, good=not verdict.alarms))
        return verdict

    def accept(self, period: str | datetime.date) -> None:
        """Learn from a period although it alarmed. For one that did not, this changes nothing.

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
        >>> monitor.check(X * 1000, "2014-01-01").alarms
        []
        """
        name, known = period_name(period), {p.name: p for p in self._history.periods()}
        if name not in known:
            latest = f"Its latest are {listed(list(known)[-3:])}" if known else "It is empty"
            raise InputError(f"the history has no period {name!r}. {latest}")
        if not known[name].good:
            self._history.keep(replace(known[name], good=True))

    def _read(
        self, X: object, period: object, engine: str | None, progress: bool
    ) -> tuple[Profile, Period, list[Period]]:
        """The rows' profile, the period that they make, and the periods before it."""
        name = period_name(period)
        profile = X if isinstance(X, Profile) else profile_of(self.forest, X, engine, progress)
        if profile.n_rows == 0:
            source = ", ".join(_paths_in(X)) or "X"
            raise InputError(
                f"{source} holds no rows, so the period {name} cannot be judged or kept"
            )
        known = {p.name: p for p in self._history.periods()}
        arrival = known[name].arrival if name in known else len(known)
        known[name] = now = Period.of(self.forest, profile, name, arrival)
        ordered = in_order(known.values())
        return profile, now, ordered[: [p.name for p in ordered].index(name)]

    def __repr__(self) -> str:
        where = self._history.folder or "memory"
        return f"<Monitor of {self.forest.n_trees:,} trees, with its history in {where}>"


def _paths_in(given: Any) -> list[str]:
    parts = given if isinstance(given, list | tuple) else [given]
    return [os.fsdecode(part) for part in parts if isinstance(part, str | os.PathLike)]


def _checked_names(forest: Forest, ignore: Iterable[str]) -> frozenset[str]:
    wanted = (
        list(ignore) if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore]
    )
    if not wanted:
        return frozenset()
    names = [feature_name(forest, feature) for feature in range(forest.n_features)]
    if unknown := [str(name) for name in wanted if name not in names]:
        raise InputError(
            f"cannot ignore {listed(unknown)}: the model's features are {listed(names)}"
        )
    return frozenset(wanted)
