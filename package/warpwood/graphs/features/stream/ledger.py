"""All that a stream remembers. Its caller checks the events, and holds the lock."""

import math
from bisect import bisect_left, bisect_right
from heapq import heappop, heappush
from typing import Any

from warpwood.graphs.features.events.definition import VALUE_STATS, Definition
from warpwood.graphs.features.stream.history import NO_VALUES, Series, Time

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
