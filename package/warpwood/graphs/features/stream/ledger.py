"""All that a stream remembers. Its caller checks the events, and holds the lock.

Each node and pair has series of what it has seen, in order of time. A short stretch of one is read
directly. For a long one, each window keeps a running tally, which moves from the last question's
stretch to the next. Its sums are exact integers, so a value that leaves leaves no trace, and no
answer depends on what was asked before.
"""

import math
from bisect import bisect_left, bisect_right
from heapq import heapify, heappop, heappush
from typing import Any

from warpwood.graphs.features.events.definition import VALUE_STATS, Definition

SHORT = 64  # up to this many items are read directly
NO_VALUES = (0.0, math.nan, math.nan, math.nan, math.nan)

Time = int | float
Node = int | str
Event = tuple[Time, Node, Node]  # its time, source and target

OUT, IN, PAIR = range(3)
# Where each set's events are filed, and under which of source, target, pair and reversed pair.
_FILED = {
    "source_out": (OUT, 0),
    "source_in": (IN, 0),
    "target_out": (OUT, 1),
    "target_in": (IN, 1),
    "pair": (PAIR, 2),
    "reverse": (PAIR, 3),
}


class Ledger:
    def __init__(self, wanted: Definition) -> None:
        self._windows = [window and window.length for window in wanted.windows]
        self._delays = [delay.length for delay in wanted.delays]
        self._longest_delay = max(self._delays, default=0)
        self.reach = None if None in self._windows else max(filter(None, self._windows), default=0)
        self._counts, self._has_since = "count" in wanted.stats, "since" in wanted.stats
        self._picks = [VALUE_STATS.index(stat) for stat in wanted.value_stats]

        #: The values of each event that a window may still need. Several may share one key.
        self.events: dict[Event, list[list[float]]] = {}
        self._by_age: list[Event] = []  # a heap
        self._cutoff: Time = -math.inf  # no window starts before this
        # For each node or pair, the series of its events, and then of each column's values.
        self._series: list[dict[Any, list[Series]]] = [{}, {}, {}]
        #: For `since`, the time of each node's and pair's latest forgotten event.
        self.forgotten: list[dict[Any, Time]] = [{}, {}, {}]

        self._sets = []
        for name in wanted.sets:
            (place, which), distinct = _FILED[name], wanted.counts_distinct(name)
            blank = [0.0] * (self._counts + distinct)
            blank += [NO_VALUES[pick] for pick in self._picks] * len(self._delays)
            filed, forgotten = self._series[place], self.forgotten[place]
            self._sets.append((filed, forgotten, which, distinct, blank))

    def is_needed(self, time: Time) -> bool:
        return time + self._longest_delay >= self._cutoff

    def add(self, event: Event, values: list[float]) -> None:
        time, source, target = event
        if not self.is_needed(time):
            self._forget(event)
            return
        twins = self.events.setdefault(event, [])
        twins.append(values)
        if self.reach is not None and len(twins) == 1:
            heappush(self._by_age, event)
        outgoing, incoming, pairs = self._series
        ends = (outgoing, source, target), (incoming, target, source), (pairs, event[1:], 0)
        for filed, key, other in ends:
            if (series := filed.get(key)) is None:
                series = filed[key] = [Series() for _ in range(1 + len(values))]
            series[0].insert(time, other)
            for column, value in enumerate(values):
                if value == value:
                    series[column + 1].insert(time + self._delays[column], value)

    def reveal(self, event: Event, twin: int, column: int, value: float) -> None:
        time, source, target = event
        self.events[event][twin][column] = value
        for filed, key in zip(self._series, (source, target, (source, target)), strict=True):
            filed[key][column + 1].insert(time + self._delays[column], value)

    def advance(self, horizon: Time) -> None:
        """Forget what no question at `horizon` or later can see."""
        if self.reach is not None:
            self._cutoff = horizon - self.reach
            while self._by_age and not self.is_needed(self._by_age[0][0]):
                event = heappop(self._by_age)
                del self.events[event]
                self._forget(event)

    def _forget(self, event: Event) -> None:
        time = event[0]
        for place, key in enumerate((event[1], event[2], event[1:])):
            filed, latest = self._series[place], self.forgotten[place]
            if self._has_since and time >= latest.get(key, time):
                latest[key] = time
            if (series := filed.get(key)) is None:
                continue
            times = series[0].times
            if times[-1] <= time:
                del filed[key]
            elif times[len(times) // 2] <= time:  # not sooner, since the rest must then move
                series[0].drop_first(bisect_right(times, time))
                for values in series[1:]:
                    values.drop_first(bisect_left(values.times, self._cutoff))

    def row(self, event: Event, second: int) -> list[float]:
        """An event's features, in the order of their names."""
        time, source, target = event
        keys = source, target, (source, target), (target, source)
        row: list[float] = []
        counts, picks, windows = self._counts, self._picks, self._windows
        for filed, forgotten, which, counts_distinct, blank in self._sets:
            series, stop = filed.get(keys[which]), 0
            if series is None:
                row += blank * len(windows)
            else:
                events, columns = series[0], series[1:] if picks else ()
                times = events.times
                start = stop = bisect_left(times, time)
                cells = blank
                for window in windows:
                    since = -math.inf if window is None else time - window
                    before, start = start, bisect_left(times, since, 0, stop)
                    if start != before or self._longest_delay:  # or else it holds the same events
                        n = stop - start
                        cells = [n] if counts else []
                        if counts_distinct:
                            cells.append(events.count_distinct(window, start, stop) if n > 1 else n)
                        for values in columns:
                            stats = values.stats(window, since, time)
                            cells += stats if len(picks) == 5 else [stats[pick] for pick in picks]
                    row += cells
            if self._has_since:
                latest = forgotten.get(keys[which], math.nan)
                if stop and not latest > times[stop - 1]:
                    latest = times[stop - 1]
                row.append((time - latest) / second)
        return row


class Series:
    """Items by time: the other ends of events, or one column's values."""

    __slots__ = ("items", "tallies", "times")

    def __init__(self) -> None:
        self.times: list[Time] = []
        self.items: list[Any] = []
        self.tallies: dict[Time | None, Any] | None = None  # by window

    def insert(self, time: Time, item: object) -> None:
        if not self.times or time >= self.times[-1]:
            self.times.append(time)
            self.items.append(item)
            return
        place = bisect_right(self.times, time)
        self.times.insert(place, time)
        self.items.insert(place, item)
        for tally in self.tallies.values() if self.tallies else ():
            if place <= tally.start:
                tally.start, tally.stop = tally.start + 1, tally.stop + 1
            elif place < tally.stop:
                tally.change([item], 1)
                tally.stop += 1

    def drop_first(self, count: int) -> None:
        for tally in self.tallies.values() if self.tallies else ():
            tally.move(self.items, max(tally.start, count), max(tally.stop, count))
            tally.start, tally.stop = tally.start - count, tally.stop - count
        del self.times[:count], self.items[:count]

    def count_distinct(self, window: Time | None, start: int, stop: int) -> int:
        if stop - start <= SHORT:
            return len(set(self.items[start:stop]))
        return len(self._tally(Tally, window, start, stop).counts)

    def stats(self, window: Time | None, since: Time, until: Time) -> tuple[float, ...]:
        """The sum, mean, standard deviation, least and greatest of the values in that time."""
        times = self.times
        if not times or times[-1] < since:
            return NO_VALUES
        stop = len(times) if times[-1] < until else bisect_left(times, until)
        start = bisect_left(times, since, 0, stop)
        n = stop - start
        if n == 0:
            return NO_VALUES
        if n == 1:
            only = self.items[start]
            return only, only, 0.0, only, only
        if n > SHORT:
            found: tuple[float, ...] = self._tally(ValueTally, window, start, stop).stats()
            return found
        values = self.items[start:stop]
        values.sort()  # quicker than both `min` and `max`
        total, least, most = math.fsum(values), values[0], values[-1]
        if least == most:
            return total, least, 0.0, least, most
        return total, total / n, math.dist(values, [total / n] * n) / math.sqrt(n), least, most

    def _tally(self, kind: type["Tally"], window: Time | None, start: int, stop: int) -> Any:
        if self.tallies is None:
            self.tallies = {}
        if (tally := self.tallies.get(window)) is None:
            tally = self.tallies[window] = kind()
        tally.move(self.items, start, stop)
        return tally


class Tally:
    """How often each item occurs among `items[start:stop]`."""

    def __init__(self) -> None:
        self.clear(0)

    def clear(self, place: int) -> None:
        self.start = self.stop = place
        self.counts: dict[Any, int] = {}

    def move(self, items: list[Any], start: int, stop: int) -> None:
        if abs(start - self.start) + abs(stop - self.stop) > stop - start:
            self.clear(start)
        if stop > self.stop:
            self.change(items[self.stop : stop], 1)
        if start < self.start:
            self.change(items[start : self.start], 1)
        elif start > self.start:
            self.change(items[self.start : start], -1)
        if stop < self.stop:
            self.change(items[stop : self.stop], -1)
        self.start, self.stop = start, stop

    def change(self, items: list[Any], sign: int) -> None:
        counts = self.counts
        for item in items:
            if count := counts.get(item, 0) + sign:
                counts[item] = count
            else:
                del counts[item]


class ValueTally(Tally):
    def clear(self, place: int) -> None:
        super().clear(place)
        self.unit = 1  # a power of 2, that makes an integer of every value so far
        self.total = self.squares = 0  # times `unit`, and times its square
        self.lows: list[float] = []  # heaps, from which values that have left go lazily
        self.highs: list[float] = []

    def change(self, items: list[Any], sign: int) -> None:
        counts, total, squares = self.counts, self.total, self.squares
        for value in items:
            whole, unit = value.as_integer_ratio()
            if unit > self.unit:
                finer, self.unit = unit // self.unit, unit
                total, squares = total * finer, squares * finer * finer
            whole <<= self.unit.bit_length() - unit.bit_length()
            if sign > 0:
                total, squares = total + whole, squares + whole * whole
            else:
                total, squares = total - whole, squares - whole * whole
            if count := counts.get(value, 0) + sign:
                counts[value] = count
                if count == sign:
                    heappush(self.lows, value)
                    heappush(self.highs, -value)
            else:
                del counts[value]
        self.total, self.squares = total, squares

    def stats(self) -> tuple[float, ...]:
        counts, lows, highs, n = self.counts, self.lows, self.highs, self.stop - self.start
        if len(lows) + len(highs) > 8 * len(counts):
            lows[:], highs[:] = counts, [-value for value in counts]
            heapify(lows)
            heapify(highs)
        while lows[0] not in counts:
            heappop(lows)
        while -highs[0] not in counts:
            heappop(highs)
        total, size = self.total / self.unit, n * self.unit
        variance = (n * self.squares - self.total * self.total) / (size * size)
        return total, total / n if variance else lows[0], math.sqrt(variance), lows[0], -highs[0]
