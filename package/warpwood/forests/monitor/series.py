"""One column through time: its figures in each earlier period and, last, in the one on trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.monitor.limits import RECENT, SIZEABLE, STRAY_VALUES, angle, angle_noise
from warpwood.forests.monitor.profile import Column
from warpwood.forests.monitor.watched import LARGEST, WatchedColumn
from warpwood.forests.nodes import offsets_of

N_MARKS = 160
DECILES = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True)
class ColumnShares:
    """The shares of a column's rows that are missing, unseen or out of range: now, and usually.

    A usual share is among the rows of the periods learnt from, and NaN if there are none.

    Parameters
    ----------
    name : str
        The column's name.
    missing, usual_missing : float
        Rows with no value.
    unseen, usual_unseen : float
        Rows with a category name that the model has never seen.
    out_of_range, usual_out_of_range : float
        Rows outside the range that holds the middle 99.8% of the earlier values.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> monitor = ww.Monitor(ww.boost(X, X[:, 0], n_trees=5))
    >>> monitor.record(X, "2013-12-30")
    >>> monitor.check(X + 25, "2013-12-31").columns["x[0]"].out_of_range
    0.25
    """

    name: str
    missing: float
    usual_missing: float
    unseen: float
    usual_unseen: float
    out_of_range: float
    usual_out_of_range: float


@dataclass(eq=False)
class Series:
    """Every array that is not about `values` has one entry per period."""

    about: WatchedColumn
    columns: Sequence[Column]
    n_rows: HostArray
    n_unseen: HostArray
    dependence: HostArray
    #: The accepted chance of a false alarm, for each of its figures.
    chance: float

    def __post_init__(self) -> None:
        self.nominal = self.about.nominal
        values, counts, exact, n_present = zip(*self.columns, strict=True)
        self.n_present, self.exact = np.array(n_present), np.array(exact)
        self.n_values = np.array(list(map(len, values)))
        #: All periods' values, one after another, with their counts and their periods.
        self.values = np.clip(np.concatenate(values), -LARGEST, LARGEST).astype(np.float64)
        self.counts = np.concatenate(counts)
        self.period = np.repeat(np.arange(len(values)), self.n_values)
        self.is_now = self.period == len(values) - 1
        self.usual_size = (
            max(float(np.quantile(self.n_present[:-1], 0.75)), 1) if len(values) > 1 else 1
        )
        #: Periods of the usual size or more weigh the same, and smaller ones by their rows.
        self.weights = np.minimum(self.n_present / self.usual_size, 1)
        self.is_sizeable = self.weights > SIZEABLE

    def ending_like(self, other: "Series") -> "Series":
        """This column's past, followed by the present of `other`."""
        dependence = np.append(self.dependence[:-1], np.nan)  # it was measured at other splits
        return replace(self, columns=[*self.columns[:-1], other.columns[-1]], dependence=dependence)

    def share(self, chosen: HostArray | bool) -> HostArray:
        """The share of each period's rows that hold the `chosen` entries of `values`."""
        rows = np.bincount(self.period, self.counts * chosen, minlength=len(self.columns))
        return np.asarray(rows / self.n_rows)

    @property
    def missing(self) -> HostArray:
        return np.asarray((self.n_rows - self.n_present - self.n_unseen) / self.n_rows)

    @property
    def unseen(self) -> HostArray:
        return np.asarray(self.n_unseen / self.n_rows)

    def shares(self) -> ColumnShares:
        figures = []
        for shares in (self.missing, self.unseen, self.share(self.outside())):
            figures += [float(shares[-1]), self.usual(shares)]
        return ColumnShares(self.about.name, *figures)

    def usual(self, shares: HostArray) -> float:
        """The share among all the earlier periods' rows."""
        return float(shares[:-1] @ self.n_rows[:-1] / (self.n_rows[:-1].sum() or np.nan))

    def highest(self, figures: HostArray) -> HostArray:
        """Of a figure for each entry of `values`, each period's highest, or 0."""
        found = np.zeros(len(self.columns))
        np.maximum.at(found, self.period, figures)
        return found

    def commonest(self, chosen: HostArray | bool) -> float:
        """Of the `chosen` values, the one that most rows hold now."""
        return float(self.values[(self.counts * (self.is_now & chosen)).argmax()])

    @cached_property
    def _distinct(self) -> tuple[HostArray, HostArray]:
        return np.unique(self.values, return_inverse=True)

    @cached_property
    def is_unique(self) -> HostArray:
        """Which entries of `values` no earlier period holds, apart from their own."""
        which = self._distinct[1]
        return np.asarray(np.bincount(which, ~self.is_now)[which] == ~self.is_now)

    @cached_property
    def rises(self) -> HostArray:
        """For each entry of `values`, its share less that in the earlier periods, as angles."""
        which, own = self._distinct[1], self.counts / self.n_present[self.period]
        weight = self.weights[self.period] * ~self.is_now
        others = np.bincount(which, own * weight)[which] - own * weight
        return angle(own) - angle(others / np.maximum(self.weights[:-1].sum() - weight, 1e-9))

    @property
    def lacked(self) -> HostArray:
        """As an angle, each period's lack of the usual values, beyond what its size explains."""
        usual, sizes = self.usual_shares, np.maximum(self.n_present, 1)
        held = np.bincount(self.period, usual[self._distinct[1]], len(sizes))
        grid = np.geomspace(sizes.min(), sizes.max(), 8)
        by_chance = np.exp(-np.outer(grid, usual)) @ usual
        return np.asarray(angle(1 - held) - np.interp(sizes, grid, angle(by_chance)))

    @cached_property
    def usual_shares(self) -> HostArray:
        """Of each distinct value."""
        return self.pooled(~self.is_now)[1]

    @cached_property
    def absent(self) -> HostArray:
        """Which distinct values no row holds now."""
        return np.asarray(np.bincount(self._distinct[1], self.is_now) == 0)

    def steady_absent(self) -> tuple[HostArray, HostArray]:
        """Those of them that the last period held, and the variance of their shares, less noise."""
        which, n = self._distinct[1], self.n_present[self.period]
        squares = self.counts * (self.counts - 1.0) / np.maximum(n * (n - 1.0), 1)
        weights = self.weights[self.period] * ~self.is_now / self.weights[:-1].sum()
        in_last = np.bincount(which, self.period == np.flatnonzero(self.is_sizeable[:-1])[-1]) > 0
        chosen = self.absent & in_last
        return chosen, (np.bincount(which, weights * squares) - self.usual_shares**2)[chosen]

    def scarcest(self, places: HostArray) -> float:
        """The least share that these distinct values had together in a sizeable past period."""
        shares = self.share(np.isin(self._distinct[1], places))
        return float(shares[:-1][self.is_sizeable[:-1]].min())

    def pooled(self, chosen: HostArray) -> tuple[HostArray, HostArray]:
        """The distinct values, and each one's share of the `chosen`."""
        distinct, which = self._distinct
        weights = chosen * self.counts * (self.weights / np.maximum(self.n_present, 1))[self.period]
        shares = np.bincount(which, weights, minlength=len(distinct))
        return distinct, shares / (shares.sum() or 1)

    def quantiles(self, levels: Sequence[float] | HostArray, *, now: bool = False) -> HostArray:
        """Of the earlier periods' values, or of the present ones; NaN if there are none."""
        shares = self.pooled(self.is_now)[1] if now else self.usual_shares
        if not shares.any():
            return np.full(len(levels), np.nan)
        distinct, shares = self._distinct[0][shares > 0], shares[shares > 0]
        return np.asarray(distinct[np.searchsorted(np.cumsum(shares)[:-1], levels)])

    def by_period(self, *levels: float) -> HostArray:
        """A quantile of each period, or the mean of several; NaN where it has no values."""
        return np.asarray(self.quantiles_by_period(levels).mean(axis=0))

    def quantiles_by_period(self, levels: Sequence[float] | HostArray) -> HostArray:
        running, starts = self._running, offsets_of(self.n_values)[:-1]
        wanted = running[starts] + np.maximum(np.ceil(np.outer(levels, self.n_present)), 1)
        found = np.append(self.values, np.nan)[np.searchsorted(running, wanted) - 1]
        return np.where(self.n_present > 0, found, np.nan)

    @cached_property
    def _running(self) -> HostArray:
        return offsets_of(self.counts)

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        low, high = self.quantiles([STRAY_VALUES, 1 - STRAY_VALUES]).tolist()
        return low, high

    def outside(self) -> HostArray:
        """Which entries of `values` are beyond the usual range."""
        if self.nominal:
            return np.zeros(len(self.values), dtype=bool)
        low, high = self.usual_range
        return np.asarray((self.values < low) | (self.values > high))

    @cached_property
    def marks(self) -> tuple[HostArray, HostArray]:
        """Some values, and for each period the share of its own that are at most each of them.

        For categories, the shares are of those equal to each.
        """
        if self.nominal:
            distinct, usual = self.pooled(~self.is_now)
            weight = np.maximum(usual, self.pooled(self.is_now)[1])
            marks = np.sort(distinct[np.argsort(-weight, kind="stable")[:N_MARKS]])
        else:
            levels = np.sin(np.linspace(0, np.pi / 2, N_MARKS // 2 + 1)) ** 2
            both = [self.quantiles(levels, now=now) for now in (False, True)]
            marks = np.unique(both)
            marks = marks[~np.isnan(marks)]
        distinct, which = self._distinct
        place, width = np.searchsorted(marks, distinct)[which], len(marks) + 1
        if self.nominal:
            place[np.append(marks, np.nan)[place] != self.values] = len(marks)
        table = np.bincount(self.period * width + place, self.counts, len(self.columns) * width)
        table = table.reshape(-1, width)[:, :-1]
        counts = table if self.nominal else table.cumsum(axis=1)
        with np.errstate(invalid="ignore"):
            return marks, counts / self.n_present[:, None]

    @cached_property
    def shape_distances(self) -> HostArray:
        """From each period to the likest recent one, by the largest difference of `marks`.

        This is Kolmogorov and Smirnov's distance, on angles and less sampling noise.
        """
        n = self.n_present[:, None]
        # Anscombe's correction keeps the noise even down to counts of 0.
        angles = angle((self.marks[1] * n + 3 / 8) / (n + 3 / 4)).astype(np.float32)
        nearest = self._nearest(angles, np.max)
        # A shape that was seen long ago is no news either.
        nearest[-1] = np.fmin.reduce(np.abs(angles[:-1] - angles[-1]).max(axis=1))
        return np.asarray(nearest - 2 * angle_noise(self.n_present))

    @cached_property
    def value_distances(self) -> HostArray:
        """The same by the mean difference of their deciles, as in the Wasserstein distance.

        It tells a small move from a large one even where two distributions do not overlap.
        """
        return self._nearest(self.quantiles_by_period(DECILES).T, np.mean)

    def _nearest(self, table: HostArray, combine: Callable[..., HostArray]) -> HostArray:
        held, nearest = np.flatnonzero(self.n_present), np.full(len(table), np.nan)
        table = table[held]
        for lag in range(1, min(RECENT + 1, len(held))):
            apart = combine(np.abs(table[lag:] - table[:-lag]), axis=1)
            nearest[held[lag:]] = np.fmin(nearest[held[lag:]], apart)
        return nearest
