"""What is kept of one period's rows: its branch counts, and the distribution of each column."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.branches.conditions import categorical_features
from warpwood.forests.counts.chunked import is_dask_collection, sum_over_rows
from warpwood.forests.drift.unseen import UnseenTally
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.sketch import Sketch
from warpwood.forests.rows import Batch
from warpwood.forests.rows.columns import used_features
from warpwood.forests.traversal.dispatch import Stream

MAX_VALUES, MAX_CATEGORIES = 128, 256  # that a column keeps exactly
N_STEPS, N_GAPS = 64, 4  # that stand for a column with more values


class Column(NamedTuple):
    """One feature in one period."""

    #: float32, rising, and the rows that hold each. Unless `exact`, a number stands for all those
    #: below the next, and the rarest categories are left out.
    values: HostArray
    counts: HostArray
    exact: bool
    #: The rows that hold any value that the model can read: neither missing nor unseen.
    n_present: int


@dataclass(frozen=True)
class Profile:
    visits: HostArray
    #: One for each of `used_features`.
    columns: list[Column]
    unseen: UnseenTally
    engine: str

    @property
    def n_rows(self) -> int:
        return int(self.visits[0])


@dataclass
class Tally:
    """A profile in the making. Tallies add up across batches and machines."""

    at_leaves: HostArray
    sketch: Sketch
    unseen: UnseenTally = field(default_factory=UnseenTally)

    @classmethod
    def empty(cls, forest: Forest) -> "Tally":
        return cls(np.zeros(forest.n_nodes, dtype=np.int64), Sketch.empty(forest))

    def take(self, stream: Stream, batch: Batch) -> None:
        self.at_leaves += arrays.to_host(stream.run(lambda module, *job: module.count(*job), batch))
        self.sketch = self.sketch.with_rows(batch.forest, batch.values, stream.engine)
        self.unseen.watch(batch)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.at_leaves + other.at_leaves, self.sketch + other.sketch, self.unseen + other.unseen
        )

    def finish(self, forest: Forest, engine: str) -> Profile:
        is_category = np.isin(used_features(forest), categorical_features(forest))
        columns = [
            _condensed(*cells, nominal)
            for cells, nominal in zip(self.sketch.columns(), is_category, strict=True)
        ]
        visits = ancestry_of(forest).sum_upwards(self.at_leaves)
        return Profile(visits, columns, self.unseen, engine)


def profile_of(forest: Forest, X: Any, engine: str | None, progress: bool) -> Profile:
    """One pass over anything that `branch_counts` takes, or over a Dask collection."""
    if is_dask_collection(X):
        tally, ran = sum_over_rows(_tally_of, forest, X, engine)
    else:
        tally, ran = _tally_of(forest, X, engine, progress)
    return tally.finish(forest, ran)


def _tally_of(
    forest: Forest, X: Any, engine: str | None, progress: bool = False
) -> tuple[Tally, str]:
    tally, stream = Tally.empty(forest), Stream(forest, X, engine, progress, warn_unseen=False)
    for batch in stream:
        tally.take(stream, batch)
    return tally, stream.engine


# Quantiles that crowd towards both ends, where a small share is a large change.
_LEVELS = np.sin(np.linspace(0, np.pi / 2, N_STEPS, endpoint=False)) ** 2


def _condensed(values: HostArray, counts: HostArray, exact: bool, nominal: bool) -> Column:
    n_present = int(counts.sum())
    if len(values) <= (MAX_CATEGORIES if nominal else MAX_VALUES):
        return Column(values, counts, exact, n_present)
    if nominal:
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
        return Column(values[kept], counts[kept], False, n_present)
    with np.errstate(over="ignore"):
        gaps = np.diff(values)
    steps: list[Any] = [
        np.searchsorted(np.cumsum(counts), _LEVELS * n_present, side="right"),
        # These keep common values, outlying clusters, zero and the negative values to themselves.
        np.flatnonzero(counts * N_STEPS > 2 * n_present) + 1,
        np.argsort(gaps, kind="stable")[-N_GAPS:] + 1,
        [np.searchsorted(values, 0), np.searchsorted(values, 0, side="right"), len(values)],
    ]
    kept = np.unique(np.minimum(np.concatenate(steps), len(values) - 1))
    return Column(values[kept], np.add.reduceat(counts, kept), False, n_present)
