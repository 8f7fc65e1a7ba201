"""One feature through time: its figures in each earlier period and, last, in the one on trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.monitor.limits import STANDARD_ERRORS, angle, ignorance
from warpwood.forests.monitor.profile import Column
from warpwood.forests.nodes import offsets_of

RECENT = 14  # periods: two of each weekday
N_MARKS = 160
DECILES = np.linspace(0.1, 0.9, 9)
#: The usual range leaves out this share of the values at each end, as stray ones.
STRAY = 0.001
LARGEST = float(np.finfo(np.float32).max)  # stands for infinity, so that differences are finite


@dataclass(frozen=True)
class ColumnShares:
    """The shares of a column's rows that are missing, unseen or out of range: now, and usually.

    A usual share is the mean over the periods learnt from, and NaN if there are none.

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


class Series:
    """Every array that is not about `values` has one entry per period."""

    def __init__(
        self,
        columns: Sequence[Column],
        n_rows: HostArray,
        n_unseen: HostArray,
        dependence: HostArray,
        nominal: bool,
    ) -> None:
        self.dependence = dependence
        self.columns, self.n_rows, self.n_unseen, self.nominal = columns, n_rows, n_unseen, nominal
        values, counts, exact, n_present = zip(*columns, strict=True)
        self.n_present, self.exact = np.array(n_present), np.array(exact)
        self._sizes = np.array(list(map(len, values)))
        #: All periods' values, one after another, with their counts and their periods.
        self.values = np.clip(np.concatenate(values), -LARGEST, LARGEST).astype(np.float64)
        self.counts = np.concatenate(counts)
        self.period = np.repeat(np.arange(len(columns)), self._sizes)
        self.is_now = self.period == len(columns) - 1

    def ending_like(self, other: "Series") -> "Series":
        """This feature's past, followed by the present of `other`."""
        columns = [*self.columns[:-1], other.columns[-1]]
        dependence = np.append(self.dependence[:-1], np.nan)  # it was measured at other splits
        return Series(columns, self.n_rows, self.n_unseen, dependence, self.nominal)

    @property
    def ignorance(self) -> float:
        """Dry days say nothing of how much it can rain, so only periods that varied count."""
        return ignorance(int(np.count_nonzero(self._sizes[:-1] > 1)))

    def share(self, chosen: HostArray) -> HostArray:
        """The share of each period's rows that hold the `chosen` entries of `values`."""
        rows = np.bincount(self.period, self.counts * chosen, minlength=len(self.columns))
        return np.asarray(rows / self.n_rows)

    @property
    def missing(self) -> HostArray:
        return np.asarray((self.n_rows - self.n_present - self.n_unseen) / self.n_rows)

    @property
    def unseen(self) -> HostArray:
        return np.asarray(self.n_unseen / self.n_rows)

    def shares(self, name: str) -> ColumnShares:
        figures = []
        for shares in (self.missing, self.unseen, self.share(self.outside())):
            figures += [float(shares[-1]), float(shares[:-1].mean()) if len(shares) > 1 else np.nan]
        return ColumnShares(name, *figures)

    def largest_share(self, chosen: HostArray | bool) -> HostArray:
        """The share of each period's rows that hold the commonest of its `chosen` values."""
        most = np.zeros(len(self.columns), dtype=np.int64)
        np.maximum.at(most, self.period, self.counts * chosen)
        return np.asarray(most / self.n_rows)

    def commonest(self, chosen: HostArray | bool) -> float:
        """Of the `chosen` values, the one that most rows hold now."""
        return float(self.values[(self.counts * (self.is_now & chosen)).argmax()])

    @cached_property
    def _distinct(self) -> tuple[HostArray, HostArray]:
        return np.unique(self.values, return_inverse=True)

    @cached_property
    def is_new(self) -> HostArray:
        """Which entries of `values` no earlier period held."""
        distinct, which = self._distinct
        first = np.full(len(distinct), len(self.columns))
        np.minimum.at(first, which, self.period)
        return np.asarray(first[which] == self.period)

    def pooled(self, chosen: HostArray) -> tuple[HostArray, HostArray]:
        """The distinct values, and each one's share of the `chosen`. All periods weigh the same."""
        distinct, which = self._distinct
        weights = chosen * self.counts / self.n_present[self.period]
        shares = np.bincount(which, weights, minlength=len(distinct))
        return distinct, shares / (shares.sum() or 1)

    def quantiles(self, chosen: HostArray, levels: Sequence[float] | HostArray) -> HostArray:
        """Of the `chosen` entries of `values`; NaN if there are none."""
        if not chosen.any():
            return np.full(len(levels), np.nan)
        distinct, shares = self.pooled(chosen)
        distinct, shares = distinct[shares > 0], shares[shares > 0]
        return np.asarray(distinct[np.searchsorted(np.cumsum(shares)[:-1], levels)])

    def by_period(self, *levels: float) -> HostArray:
        """A quantile of each period, or the mean of several; NaN where it has no values."""
        return np.asarray(self.quantiles_by_period(levels).mean(axis=0))

    def quantiles_by_period(self, levels: Sequence[float] | HostArray) -> HostArray:
        running, starts = offsets_of(self.counts), offsets_of(self._sizes)[:-1]
        wanted = running[starts] + np.maximum(np.ceil(np.outer(levels, self.n_present)), 1)
        found = np.append(self.values, np.nan)[np.searchsorted(running, wanted) - 1]
        return np.where(self.n_present > 0, found, np.nan)

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        low, high = self.quantiles(~self.is_now, [STRAY, 1 - STRAY]).tolist()
        return low, high

    def outside(self, room: float = 0.0) -> HostArray:
        """Which entries of `values` are beyond the usual range, by more than `room`."""
        if self.nominal:
            return np.zeros(len(self.values), dtype=bool)
        low, high = self.usual_range
        return np.asarray((self.values < low - room) | (self.values > high + room))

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
            both = [self.quantiles(part, levels) for part in (~self.is_now, self.is_now)]
            marks = np.unique(both)
            marks = marks[~np.isnan(marks)]
        place, width = np.searchsorted(marks, self.values), len(marks) + 1
        if self.nominal:
            place[np.append(marks, np.nan)[place] != self.values] = len(marks)
        table = np.bincount(self.period * width + place, self.counts, len(self.columns) * width)
        table = table.reshape(-1, width)[:, :-1]
        with np.errstate(invalid="ignore"):
            return marks, (table if self.nominal else table.cumsum(axis=1)) / self.n_present[
                :, None
            ]

    @cached_property
    def distances(self) -> tuple[HostArray, HostArray]:
        """From each period to the likest of the recent ones before it, less sampling noise.

        One is the largest difference between two rows of `marks`, as in Kolmogorov and Smirnov's
        test. The other is the area between them, as in the Wasserstein distance, which tells a
        small move from a large one even where the two distributions do not overlap.
        """
        marks, shares = self.marks
        held = np.flatnonzero(self.n_present)
        n = self.n_present[held, None]
        # Anscombe's correction keeps the noise even down to counts of 0.
        angles = angle((shares[held] * n + 3 / 8) / (n + 3 / 4)).astype(np.float32)
        noise = (STANDARD_ERRORS * 0.5 / np.sqrt(n)).astype(np.float32)

        def beyond_noise(these: slice, those: slice) -> HostArray:
            apart = np.abs(angles[these] - angles[those]) - np.maximum(noise[these], noise[those])
            return np.asarray(np.maximum(apart, 0))

        widths = np.diff(marks, append=marks[-1:])
        nearest = np.full((2, len(self.columns)), np.nan)
        for lag in range(1, min(RECENT + 1, len(held))):
            apart = beyond_noise(slice(lag, None), slice(-lag))
            found = np.stack([apart.max(axis=1), (apart * widths).sum(axis=1)])
            nearest[:, held[lag:]] = np.fmin(nearest[:, held[lag:]], found)
        if len(held) > 1 and self.n_present[-1]:  # a shape that was seen long ago is no news either
            nearest[0, -1] = beyond_noise(slice(-1, None), slice(-1)).max(axis=1).min()
        return nearest[0], nearest[1]
