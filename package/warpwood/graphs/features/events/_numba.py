"""Windows in one sweep each, since their ends only move forward.

Values are summarised with two stacks. The range is split at `middle`: each suffix of the older part
has its summary stored, and the newer part has one running summary. When the older part runs out,
the whole range becomes it. Nothing is ever subtracted, so a value that has left leaves no trace.
"""

import math

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import inlined, prefetch, uncounted_kernel

# As in `_numpy`: count, sum, the sum's rounding error, squared deviations, least and greatest.
Summary = tuple[float, float, float, float, float, float]
_NO_VALUES = (0.0, 0.0, 0.0, 0.0, math.inf, -math.inf)
_ROWS_AHEAD = 16


def search(ascending: HostArray, wanted: HostArray) -> HostArray:
    places = np.empty(len(wanted), np.int64)
    _search(ascending, wanted, places)
    return places


def count_distinct(previous: HostArray, starts: HostArray, stops: HostArray) -> HostArray:
    counts = np.empty(len(starts))
    _count_distinct(previous, starts, stops, np.zeros(len(previous) + 1, np.uint8), counts)
    return counts


def summarize(values: HostArray, starts: HostArray, stops: HostArray) -> HostArray:
    stats, suffixes = np.empty((len(starts), 5)), np.empty(((stops - starts).max() + 1, 6))
    suffixes[0] = _NO_VALUES
    _summarize(values, starts, stops, suffixes, stats)
    return stats


def write(out: HostArray, rows: HostArray, column: int, part: HostArray, picks: list[int]) -> None:
    _write(out, rows, column, part, np.array(picks, np.uint64))


@uncounted_kernel
def _search(ascending: HostArray, wanted: HostArray, places: HostArray) -> None:
    """Counts among the next four at once, since a branch for each would be mispredicted."""
    place, size = 0, len(ascending)
    for question in range(len(wanted)):
        bound, below = wanted[question], 4
        while below == 4 and place + 4 <= size:
            below = 0
            for ahead in range(4):
                below += ascending[np.uint64(place + ahead)] < bound
            place += below
        while below == 4 and place < size and ascending[place] < bound:
            place += 1
        places[question] = place


@uncounted_kernel
def _count_distinct(
    previous: HostArray, starts: HostArray, stops: HostArray, repeated: HostArray, counts: HostArray
) -> None:
    """First `repeated` marks each event whose next like has entered the range while it was in."""
    left = entered = repeats = 0
    for question in range(len(starts)):
        start, stop = starts[question], stops[question]
        for place in range(left, start):
            repeats -= repeated[np.uint64(place)] != 0
        for place in range(entered, stop):
            like = previous[np.uint64(place)]
            repeats += like >= start
            repeated[like] = like >= start  # -1 is a spare entry
        left, entered, counts[question] = start, stop, stop - start - repeats


@uncounted_kernel
def _summarize(
    values: HostArray, starts: HostArray, stops: HostArray, suffixes: HostArray, stats: HostArray
) -> None:
    middle, entered, newer = 0, 0, _NO_VALUES
    for question in range(len(starts)):
        start, stop = starts[question], stops[question]
        if start >= middle:
            middle, entered, newer, older = stop, stop, _NO_VALUES, _NO_VALUES
            for length in range(1, stop - start + 1):
                older = _with_value(older, values[np.uint64(stop - length)])
                for field in range(6):
                    suffixes[np.uint64(length), field] = older[field]
        for place in range(entered, stop):
            newer = _with_value(newer, values[np.uint64(place)])
        entered, s = stop, suffixes[np.uint64(middle - start)]
        count, total, error, squares, least, most = _merged(
            (s[0], s[1], s[2], s[3], s[4], s[5]), newer
        )
        varies, blank = least < most, 0.0 if count else np.nan
        stats[question, 0] = total + error
        stats[question, 1] = ((total + error) / count if varies else least) + blank
        stats[question, 2] = (math.sqrt(squares / count) if varies else 0.0) + blank
        stats[question, 3], stats[question, 4] = least + blank, most + blank


@inlined
def _with_value(summary: Summary, x: float) -> Summary:
    return _merged(summary, (1.0, x, 0.0, 0.0, x, x)) if x == x else summary


@uncounted_kernel
def _merged(a: Summary, b: Summary) -> Summary:
    count, total = a[0] + b[0], a[1] + b[1]
    from_b = total - a[1]
    error = a[2] + (b[2] + ((a[1] - (total - from_b)) + (b[1] - from_b)))
    gap = (a[1] + a[2]) * b[0] - (b[1] + b[2]) * a[0]
    squares = a[3] + (b[3] + gap * gap / max(a[0] * b[0] * count, 1.0))
    return count, total, error, squares, min(a[4], b[4]), max(a[5], b[5])


@uncounted_kernel
def _write(out: HostArray, rows: HostArray, column: int, part: HostArray, picks: HostArray) -> None:
    for question in range(len(rows)):
        prefetch(out, rows[min(question + _ROWS_AHEAD, len(rows) - 1)] * out.shape[1] + column)
        row = np.uint64(rows[question])
        for place in range(len(picks)):
            out[row, np.uint64(column + place)] = part[question, picks[place]]
