"""Windows by whole-array steps. `_cuda` shares all of them but `summarize`.

A range is split by the bits of its length. Round k holds the summary of the 2^k values from each
place on, gives one to each range that has bit k, and doubles them.
"""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.graphs.primitives.occurrences import occurrences

# A summary's rows: the count, the sum, what rounding took from the sum, the squared deviations
# from the mean, the least and the greatest.
NO_VALUES = np.array([[0], [0], [0], [0], [np.inf], [-np.inf]])


def search(ascending: Array, wanted: Array) -> Array:
    return arrays.namespace(wanted).searchsorted(ascending, wanted)


def count_distinct(previous: Array, starts: Array, stops: Array) -> Array:
    """An event is a repeat from the question that it enters until its like has left."""
    xp = arrays.namespace(previous)
    enters = search(stops, xp.arange(1, len(previous) + 1))
    leaves = xp.maximum(search(starts, previous.astype(np.int64) + 1), enters)
    changes = occurrences(enters, len(starts) + 1) - occurrences(leaves, len(starts) + 1)
    return stops - starts - changes[:-1].cumsum()


def summarize(values: HostArray, starts: HostArray, stops: HostArray) -> HostArray:
    zeros, lengths, places = np.zeros(len(values)), stops - starts, starts.copy()
    runs = np.where(np.isnan(values), NO_VALUES, [zeros + 1, values, zeros, zeros, values, values])
    summary = NO_VALUES.repeat(len(starts), axis=1)
    for bit in range(int(lengths.max()).bit_length()):
        if bit:
            runs = _merged(runs[:, : -(1 << bit - 1)], runs[:, 1 << bit - 1 :])
        takers = np.flatnonzero(lengths >> bit & 1)
        summary[:, takers] = _merged(summary[:, takers], runs[:, places[takers]])
        places[takers] += 1 << bit
    count, total, error, squares, least, most = summary
    varies, divisor = least < most, np.maximum(count, 1)
    mean = np.where(varies, (total + error) / divisor, least)
    stats = np.stack([total + error, mean, np.sqrt(squares / divisor) * varies, least, most], 1)
    stats[count == 0, 1:] = np.nan
    return stats


def _merged(a: HostArray, b: HostArray) -> HostArray:
    """Knuth's error-free sum, and Chan, Golub and LeVeque's update of the squares."""
    count, total = a[0] + b[0], a[1] + b[1]
    from_b = total - a[1]
    error = a[2] + b[2] + ((a[1] - (total - from_b)) + (b[1] - from_b))
    gap = (a[1] + a[2]) * b[0] - (b[1] + b[2]) * a[0]
    squares = a[3] + b[3] + gap * gap / np.maximum(a[0] * b[0] * count, 1)
    return np.stack([count, total, error, squares, np.minimum(a[4], b[4]), np.maximum(a[5], b[5])])


def write(out: Array, rows: Array, column: int, part: Array, picks: list[int]) -> None:
    with np.errstate(over="ignore"):  # too large for float32
        for place, pick in enumerate(picks, column):
            out[:, place][rows] = part[:, pick]
