"""What is kept of one period's rows: branch counts, distributions, predictions and outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.drift.unseen import UnseenTally
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.disorder import Disorder, LabelSample
from warpwood.forests.monitor.outcomes import Outcomes, coded_labels, exact_sums
from warpwood.forests.monitor.scores import is_classifier, score_of, visits_and_predictions
from warpwood.forests.monitor.sketch import Sketch
from warpwood.forests.monitor.watched import watch_of
from warpwood.forests.rows import Batch, Request
from warpwood.forests.rows.partitions import sum_over_rows
from warpwood.forests.traversal.dispatch import Stream
from warpwood.io.frames import is_dask_collection

MAX_VALUES, MAX_CATEGORIES = 128, 2048  # that a column keeps exactly
N_STEPS, N_GAPS = 64, 4  # that stand for a column with more values


class Column(NamedTuple):
    """One column in one period."""

    #: Rising float32 values, and how many rows hold each. Unless `exact`, a number also counts the
    #: values up to the next one, and the rarest categories are left out.
    values: HostArray
    counts: HostArray
    exact: bool
    #: The rows that hold any value that the model can read: neither missing nor unseen.
    n_present: int


@dataclass(frozen=True)
class Profile:
    visits: HostArray
    engine: str
    #: One for each watched column, and each feature. Without a Pipeline they are the same.
    columns: list[Column]
    features: list[Column]
    unseen: UnseenTally
    unseen_features: UnseenTally
    #: The commonest names in the columns of text for which the model lists none.
    names: UnseenTally
    #: The mean of the rows' predictions, and the distribution of their `score_of`.
    predicted: HostArray
    scores: Column
    outcomes: Outcomes

    @property
    def n_rows(self) -> int:
        return int(self.visits[0])


@dataclass
class Tally:
    """A profile in the making. Tallies add up across batches and machines."""

    at_leaves: HostArray
    inputs: Sketch
    features: Sketch
    unseen_inputs: UnseenTally
    unseen_features: UnseenTally
    names: UnseenTally
    predicted: HostArray | int
    scores: Sketch
    outcomes: Outcomes
    #: For a classifier, one from each machine.
    samples: list[LabelSample]

    @classmethod
    def empty(cls, forest: Forest) -> "Tally":
        watch = watch_of(forest)
        inputs, features = (
            Sketch.empty([column.nominal for column in columns])
            for columns in (watch.columns, watch.features)
        )
        names = (UnseenTally(), UnseenTally(), UnseenTally())
        at_leaves = np.zeros(forest.n_nodes, dtype=np.int64)
        return cls(at_leaves, inputs, features, *names, 0, Sketch.empty([False]), Outcomes(), [])

    def take(self, forest: Forest, stream: Stream, batch: Batch, labels: HostArray | None) -> None:
        watch, engine = watch_of(forest), stream.engine
        at_leaves, predictions = visits_and_predictions(stream, batch)
        self.at_leaves += at_leaves
        self.features = self.features.with_rows(
            batch.values, watch.places_in(batch), watch.missing, engine
        )
        self.unseen_features.watch(batch)
        if watch.of_inputs:
            values, unseen, names = watch.read(batch)
            places = np.arange(values.shape[1])
            self.inputs = self.inputs.with_rows(values, places, watch.missing, engine)
            self.unseen_inputs.count(unseen)
            self.names.count(names)
        self.predicted = self.predicted + exact_sums(predictions)
        scores = score_of(forest, predictions)[:, None]
        self.scores = self.scores.with_rows(scores, np.zeros(1), np.nan, "numpy")
        if labels is not None:
            self.outcomes += Outcomes.of(predictions, labels, is_classifier(forest))
            if is_classifier(forest):
                used = arrays.to_host(batch.values)[:, watch.places_in(batch)]
                sample = LabelSample.of(forest, used, labels[:, 0])
                self.samples = [LabelSample.joined(forest, [*self.samples, sample])]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def finish(self, forest: Forest, engine: str) -> Profile:
        watch, visits = watch_of(forest), ancestry_of(forest).sum_upwards(self.at_leaves)
        columns = features = _columns(self.features, [f.nominal for f in watch.features])
        unseen = self.unseen_features
        if watch.of_inputs:
            nominal = [own.nominal or own.key in self.names.rows for own in watch.columns]
            columns, unseen = _columns(self.inputs, nominal), self.unseen_inputs
        predicted = np.asarray(self.predicted / max(int(visits[0]), 1), dtype=np.float64)
        described = (columns, features, unseen, self.unseen_features, self.names)
        (scores,) = _columns(self.scores, [False])
        outcomes = self.outcomes
        if self.samples:
            disorder = Disorder.of(forest, LabelSample.joined(forest, self.samples))
            outcomes = replace(outcomes, disorder=disorder)
        return Profile(visits, engine, *described, predicted, scores, outcomes)


def profile_of(
    forest: Forest, X: Any, engine: str | None, progress: bool, y: object = None
) -> Profile:
    """One pass over anything that `branch_counts` takes, or over a Dask collection."""
    if not is_dask_collection(X):
        tally, ran = _tally_of(forest, X, engine, progress, y)
    elif isinstance(y, str | None):
        tally, ran = sum_over_rows(partial(_tally_of, y=y), forest, X, engine)
    else:
        raise InputError("with a Dask collection, y must be the name of one of its columns")
    return tally.finish(forest, ran)


def _tally_of(
    forest: Forest, X: Any, engine: str | None, progress: bool = False, y: object = None
) -> tuple[Tally, str]:
    tally, stream = Tally.empty(forest), open_stream(forest, X, y, engine, progress)
    for batch, labels in _labelled(forest, stream, y):
        tally.take(forest, stream, batch, labels)
    return tally, stream.engine


def open_stream(
    forest: Forest,
    X: Any,
    y: object,
    engine: str | None,
    progress: bool,
    others: tuple[str, ...] = (),
) -> Stream:
    """`others` are columns of `X` that are neither inputs nor the labels."""
    label = (y,) if isinstance(y, str) else ()
    numbers, stored = ((), label) if label and is_classifier(forest) else (label, ())
    request = Request(X, inputs=watch_of(forest).of_inputs, numbers=numbers, stored=stored + others)
    return Stream(forest, request, engine, progress, warn_unseen=False)


def _labelled(forest: Forest, stream: Stream, y: Any) -> Iterator[tuple[Batch, HostArray | None]]:
    """Each batch with its part of `y`, which is None, a column's name or the labels themselves."""
    if isinstance(y, str | None):
        for batch in stream:
            yield batch, None if y is None else coded_labels(forest, batch.extra[y], repr(y))
        return
    labels, start = coded_labels(forest, y, "y"), 0
    for batch in stream:
        start += len(batch.values)
        if start <= len(labels):
            yield batch, labels[start - len(batch.values) : start]
    if start != len(labels):
        raise InputError(f"y has {len(labels):,} labels, but X has {start:,} rows")


def _columns(sketch: Sketch, nominal: list[bool]) -> list[Column]:
    return [_condensed(*cells, own) for cells, own in zip(sketch.columns(), nominal, strict=True)]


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
