"""What was known about each event's two ends at the moment that it happened.

Events are numbered in order of time, so a window is a range of ranks. A set, such as `source_in`,
sorts the words `key << 32 | rank` twice: by the node that stores an event, and by the node that an
event asks about. Each question is then a range of the stored words, and from one question to the
next both ends of that range only move forward. Tasks are cut between keys, so an answer depends on
nothing but its own key's earlier events.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.csr import run_starts
from warpwood.graphs.features.events.definition import (
    NUMBERS,
    SECOND,
    VALUE_STATS,
    ColumnName,
    Definition,
)
from warpwood.graphs.features.events.reading import Events, read_events
from warpwood.graphs.features.table import Features
from warpwood.runtime import cpu
from warpwood.support.memory import check_fits, memory_limit
from warpwood.support.progress import progress_bar

WORKING_BYTES = 200  # for each event, beside the answer
PIECES_IN_MEMORY = 8  # a piece of a streamed answer takes at most this part of it
QUESTIONS_PER_TASK = {"numba": 1 << 15, "numpy": 1 << 14, "cuda": 1 << 24}
MAX_EVENTS = 2**30  # a pair's key is below twice this
RANK = 2**32 - 1
_EARLIEST = -(2**63)

# A set's name, its asking and its stored words, and the events' other ends.
EventSet = tuple[str, Array, Array, Array]


class Engines(Protocol):
    """A question asks about the stored events from `starts` up to `stops`, which never fall."""

    def search(self, ascending: Array, wanted: Array) -> Array:
        """How many of `ascending` are below each of `wanted`, which ascend too."""

    def count_distinct(self, previous: Array, starts: Array, stops: Array) -> Array:
        """`previous` has the place of each event's latest like, or -1."""

    def summarize(self, values: Array, starts: Array, stops: Array) -> Array:
        """A row of `VALUE_STATS` for each question. NaN is left out."""

    def write(self, out: Array, rows: Array, column: int, part: Array, picks: list[int]) -> None:
        """Put the columns `picks` of the float64 `part` in some rows of `out`, from `column` on."""


# Work is the cells of the answer.
OPERATION: Operation[Engines] = Operation(
    __name__, small=8_000, gpu_from=20_000_000, checks=["event_features"], same_bits=False
)


def event_features(
    events: Any,
    source: ColumnName,
    target: ColumnName,
    time: ColumnName,
    *,
    values: Sequence[ColumnName] = (),
    windows: Sequence[object] = (None,),
    delays: Mapping[ColumnName, object] | None = None,
    bipartite: bool = False,
    stats: Sequence[str] | None = None,
    dtype: Any = "float32",
    date_format: str | None = None,
    engine: str | None = None,
    progress: bool = False,
) -> Features:
    """Describe each event by the earlier events of its two ends, and never by a later one.

    An event at time t sees those at t' with t - window <= t' < t. They fall into six sets: those
    from and to its source (`source_out`, `source_in`), from and to its target (`target_out`,
    `target_in`), and between the two (`pair`, `reverse`). Each set gives the columns
    `{set}_count_{window}`, `{set}_distinct_{window}`, `{set}_{value}_{stat}_{window}` and
    `{set}_since`.

    Parameters
    ----------
    events : table or path
        A data frame, a dict of host or GPU columns, a file or a folder, in any order.
    source, target : str
        The columns of the two ends, which hold integers or text.
    time : str
        The column of datetimes, dates or numbers.
    values : sequence of str
        Columns of numbers to summarise. Missing values are left out.
    windows : sequence
        Each is a timedelta or a text such as "15min" or "7d" if the times are dates, a number if
        they are numbers, or None for all the past.
    delays : dict, optional
        For some of `values`, how long after its event a value is known, as in {"fraud": "30d"}.
    bipartite : bool
        Sources and targets are different kinds of node, such as cards and merchants. Only
        `source_out`, `target_in` and `pair` then exist.
    stats : sequence of str, optional
        Keep only these of "count", "distinct", "sum", "mean", "std", "min", "max" and "since".
    dtype : {"float32", "float64"}
    date_format : str, optional
        A `strptime` pattern, "excel", or "epoch-s", "-ms", "-us" or "-ns", for times that are
        numbers or that could be read in two ways.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show progress on standard error.

    Returns
    -------
    Features
        A row for each event, in the events' own order.

    Examples
    --------
    >>> events = {"card": [7, 7, 7], "shop": [1, 2, 1], "hour": [0, 1, 30], "paid": [5, 9, 2]}
    >>> f = ww.event_features(events, "card", "shop", "hour", values=["paid"], windows=[24, None])
    >>> f.to_dict()["source_out_paid_sum_24"], f.to_dict()["source_out_paid_sum_all"]
    (array([0., 5., 0.], dtype=float32), array([ 0.,  5., 14.], dtype=float32))
    """
    wanted = Definition(
        source, target, time, values, windows, delays, bipartite, stats, dtype, date_format
    )
    shown = scalars.flag(progress, "progress")
    return features_of(read_events(events, wanted, progress=shown), wanted, engine, shown)


def features_of(events: Events, wanted: Definition, engine: str | None, progress: bool) -> Features:
    n_events, device = len(events), arrays.on_device(events.times)
    cells = n_events * len(wanted.names)
    if not device:
        check_fits(
            cells * wanted.dtype.itemsize + n_events * WORKING_BYTES,
            f"only `warpwood features`, which streams to a file, can give an answer of "
            f"{n_events:,} rows and {len(wanted.names):,} columns",
        )

    def compute(chosen: Engine) -> Features:
        with progress_bar("Features", n_events * len(wanted.sets), enabled=progress) as advance:
            batch = Batch(events, wanted, chosen, advance)
            found = arrays.placed(batch.features(0, n_events), device=device)
        return Features(found, wanted.names, chosen, events.index)

    return OPERATION.run(engine, cells, compute, on_device=device)


def feature_pieces(events: Events, wanted: Definition, engine: str | None) -> Iterator[HostArray]:
    """The answer for events on the host, as many rows at a time as memory has room for."""
    row_bytes = len(wanted.names) * wanted.dtype.itemsize
    step = max(1, memory_limit() // PIECES_IN_MEMORY // row_bytes)
    with progress_bar("Features", len(events) * len(wanted.sets)) as advance:

        def compute(first: int, chosen: Engine) -> HostArray:
            batch = Batch(events, wanted, chosen, advance)
            return arrays.to_host(batch.features(first, min(first + step, len(events))))

        for first in range(0, len(events), step):
            yield OPERATION.run(engine, len(events) * len(wanted.names), partial(compute, first))


class Batch:
    """Events in order of time, in one engine's memory. `advance` counts each set's answers."""

    def __init__(
        self, events: Events, wanted: Definition, engine: Engine, advance: Callable[[int], None]
    ) -> None:
        if len(events) > MAX_EVENTS:
            raise InputError(f"{len(events):,} events are too many at once; use Dask")
        self._wanted, self._engine, self._advance = wanted, engine, advance
        self._steps = OPERATION.module(engine)
        self._second = 1 if events.clock == NUMBERS else SECOND

        def placed(column: Array) -> Array:
            return arrays.placed(column, device=engine == "cuda")

        times = placed(events.times)
        self._xp = arrays.namespace(times)
        # The row of each rank, unless they are the same.
        self._rows = None if bool((times[1:] >= times[:-1]).all()) else _stable_order(times)
        self._sources, self._targets, self._times, *self._values = (
            placed(column) if self._rows is None else placed(column)[self._rows]
            for column in (*events.node_codes(wanted.bipartite), times, *events.values)
        )
        self._lengths = [window and window.length for window in wanted.windows]
        delays = {0, *(delay.length for delay in wanted.delays)}
        self._ranks = {
            (length, delay): self._first_ranks(length, delay)
            for length in (0, *filter(None, self._lengths))
            for delay in delays
        }

    def _first_ranks(self, length: int | float, delay: int | float) -> Array:
        """For each event at t, the first whose time t' has t' + delay >= t - length."""
        times = self._times
        if times.dtype.kind == "f":
            happened, since = times + delay, times - length
        else:  # the same for whole times, and with no overflow
            back = int(length + delay)
            happened, since = times, self._xp.maximum(times, _EARLIEST + back) - back
        return self._steps.search(happened, since).astype(np.int32)

    def features(self, first: int, stop: int) -> Array:
        """The answer's rows from `first` up to `stop`."""
        out = self._xp.empty((stop - first, len(self._wanted.names)), self._wanted.dtype)
        column = 0
        for event_set in self._sets() if len(out) else ():
            self._fill(event_set, out, first, column)
            column += len(self._wanted.names_of(event_set[0]))
        return out

    def _rows_of(self, words: Array) -> Array:
        return words & RANK if self._rows is None else self._rows[words & RANK]

    def _sets(self) -> Iterator[EventSet]:
        sources, targets = self._sources, self._targets
        by_source, by_target = _sorted_words(sources), _sorted_words(targets)
        yield "source_out", by_source, by_source, targets
        if self._wanted.bipartite:
            yield "target_in", by_target, by_target, sources
            pairs = _pair_words(sources, by_target, 0)
            yield "pair", pairs, pairs, None
            return
        yield "source_in", by_source, by_target, sources
        yield "target_out", by_target, by_source, targets
        yield "target_in", by_target, by_target, sources
        del by_source, by_target
        # Two nodes have an even key and the odd one after it, one for each direction.
        xp = self._xp
        both = _pair_words(
            xp.minimum(sources, targets), _sorted_words(xp.maximum(sources, targets)), 1
        )
        for name, is_odd in (("pair", sources > targets), ("reverse", sources < targets)):
            words = _sort(both | is_odd[both & RANK].astype(np.int64) << 32)
            pairs = words if name == "pair" else pairs
            yield name, words, pairs, None

    def _fill(self, event_set: EventSet, out: Array, first_row: int, first_column: int) -> None:
        xp, wanted, steps = self._xp, self._wanted, self._steps
        name, asking, stored, others = event_set
        if len(out) < len(asking):
            rows = self._rows_of(asking)
            asking = asking[(rows >= first_row) & (rows < first_row + len(out))]
        keys = xp.unique(asking[:: QUESTIONS_PER_TASK[self._engine]] & ~RANK)
        asking_cuts = [*xp.searchsorted(asking, keys).tolist(), len(asking)]
        stored_cuts = [*xp.searchsorted(stored, keys).tolist(), len(stored)]

        def task(index: int, _worker: int) -> None:
            questions = asking[asking_cuts[index] : asking_cuts[index + 1]]
            # One more event on each side changes no range, and keeps the slice from being empty.
            events = stored[max(stored_cuts[index] - 1, 0) : stored_cuts[index + 1] + 1]
            places, column = self._rows_of(questions) - first_row, first_column
            parts = self._parts(questions, events, others if wanted.counts_distinct(name) else None)
            for part in parts:
                picks = [0] if part.ndim == 1 else list(map(VALUE_STATS.index, wanted.value_stats))
                part = part.astype(np.float64, copy=False).reshape(len(places), -1)
                steps.write(out, places, column, part, picks)
                column += len(picks)
            self._advance(len(places))

        cpu.run_tasks(task, len(keys), None if self._engine == "numba" else 1)

    def _parts(self, questions: Array, events: Array, others: Array | None) -> Iterator[Array]:
        """A set's columns, in the order of their names."""
        xp, wanted, steps = self._xp, self._wanted, self._steps
        keys, ranks = questions & ~RANK, questions & RANK

        def bound(length: int | float | None, delay: int | float) -> Array:
            words = keys if length is None else keys | self._ranks[length, delay][ranks]
            return steps.search(events, words)

        previous = None if others is None else _previous_likes(others[events & RANK])
        stops = bound(0, 0)
        for length in self._lengths:
            starts = bound(length, 0)
            if "count" in wanted.stats:
                yield stops - starts
            if previous is not None:
                yield steps.count_distinct(previous, starts, stops)
            for values, (_, delay, _) in zip(self._values, wanted.delays, strict=True):
                if wanted.value_stats:
                    ends = (bound(length, delay), bound(0, delay)) if delay else (starts, stops)
                    yield steps.summarize(values[events & RANK], *ends)
        if "since" in wanted.stats:
            latest = events[xp.maximum(stops - 1, 0)]
            gaps = self._times[ranks] - self._times[latest & RANK]
            gaps = gaps if gaps.dtype.kind == "f" else gaps.view(np.uint64)  # it may pass 2^63
            yield xp.where((stops > 0) & (latest >= keys), gaps / self._second, np.nan)


def _sort(words: Array) -> Array:
    if arrays.on_device(words):
        words.sort()
    else:
        cpu.interruptibly(words.sort, len(words))
    return words


def _sorted_words(keys: Array, ranks: Array | None = None) -> Array:
    words = keys.astype(np.int64)
    words <<= 32
    words |= arrays.namespace(keys).arange(len(keys)) if ranks is None else ranks
    return _sort(words)


def _stable_order(times: Array) -> Array:
    """A quick sort, and then the ties put back in their order: faster than one stable sort."""
    xp: Any = arrays.namespace(times)
    if xp is not np:
        return xp.argsort(times, kind="stable")
    order = cpu.interruptibly(times.argsort, len(times))
    is_new = run_starts(times[order])
    return order if is_new.all() else _sorted_words(is_new.cumsum(), order) & RANK


def _pair_words(firsts: Array, by_second: Array, spare_bits: int) -> Array:
    """Sorted words whose keys number the distinct pairs, above some spare bits."""
    by_first = _sorted_words(firsts[by_second & RANK])
    words = by_second[by_first & RANK]
    is_new = run_starts(by_first >> 32) | run_starts(words >> 32)
    words &= RANK
    words |= (is_new.cumsum(dtype=np.int64) - 1) << 32 + spare_bits
    return words


def _previous_likes(others: Array) -> Array:
    """The place of the latest earlier event with the same other end, or -1.

    Keys need no telling apart: another key's events lie before the start of any range.
    """
    xp, words = arrays.namespace(others), _sorted_words(others)
    places, previous = words & RANK, xp.full(len(others), -1, dtype=np.int32)
    previous[places[1:]] = xp.where((words[1:] ^ words[:-1]) <= RANK, places[:-1], -1)
    return previous
