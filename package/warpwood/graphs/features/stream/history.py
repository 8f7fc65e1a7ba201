"""What one node or pair has seen, in order of time, and the statistics of any stretch of it.

A short stretch is read directly. For a long one, each window keeps a running tally, which moves
from the last question's stretch to the next. Its sums are exact integers, so a value that leaves
leaves no trace, and no answer depends on what was asked before.
"""

import math
from bisect import bisect_left, bisect_right
from heapq import heapify, heappop, heappush
from typing import Any

SHORT = 64  # up to this many items are read directly
NO_VALUES = (0.0, math.nan, math.nan, math.nan, math.nan)

Time = int | float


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

    def _tally(self, kind: type[Tally], window: Time | None, start: int, stop: int) -> Any:
        if self.tallies is None:
            self.tallies = {}
        if (tally := self.tallies.get(window)) is None:
            tally = self.tallies[window] = kind()
        tally.move(self.items, start, stop)
        return tally
