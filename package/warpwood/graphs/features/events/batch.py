"""The features of a whole table of events, written once over four steps of an engine.

Events are numbered in order of time, so a window is a range of ranks. A set, such as `source_in`,
sorts the words `key << 32 | rank` twice: by the node that stores an event, and by the node that an
event asks about. Each question is then a range of the stored words, and from one question to the
next both ends of that range only move forward. Tasks are cut between keys, so an answer depends on
nothing but its own key's earlier events.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.graphs.csr import run_starts
from warpwood.graphs.features.events.definition import NUMBERS, SECOND, VALUE_STATS, Definition
from warpwood.graphs.features.events.reading import Events
from warpwood.runtime import cpu

QUESTIONS_PER_TASK = {"numba": 1 << 15, "numpy": 1 << 14, "cuda": 1 << 24}
MAX_EVENTS = 2**30  # a pair's key is below twice this
RANK = 2**32 - 1
_EARLIEST = -(2**63)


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


class Batch:
    """Events in order of time, in one engine's memory."""

    def __init__(self, events: Events, wanted: Definition, engine: Engine, steps: Engines) -> None:
        if len(events) > MAX_EVENTS:
            raise InputError(f"{len(events):,} events are too many at once; use Dask")
        self._wanted, self._engine, self._steps = wanted, engine, steps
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

    def features(self, first: int, stop: int, advance: Callable[[int], None]) -> Array:
        """The answer's rows from `first` up to `stop`. Each is told to `advance` for each set."""
        out = self._xp.empty((stop - first, len(self._wanted.names)), self._wanted.dtype)
        column = 0
        for name, asking, stored, others in self._sets() if len(out) else ():
            if len(out) < len(asking):
                rows = self._rows_of(asking)
                asking = asking[(rows >= first) & (rows < stop)]
            self._fill_set(name, asking, stored, others, out, first, column, advance)
            column += len(self._wanted.names_of(name))
        return out

    def _rows_of(self, words: Array) -> Array:
        return words & RANK if self._rows is None else self._rows[words & RANK]

    def _sets(self) -> Iterator[tuple[str, Array, Array, Array]]:
        """Each set's name, its asking and its stored words, and the events' other ends."""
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

    def _fill_set(
        self,
        name: str,
        asking: Array,
        stored: Array,
        others: Array,
        out: Array,
        first_row: int,
        first_column: int,
        advance: Callable[[int], None],
    ) -> None:
        xp, wanted, steps = self._xp, self._wanted, self._steps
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
            advance(len(places))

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
