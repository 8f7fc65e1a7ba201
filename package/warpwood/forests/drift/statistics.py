"""Effect size and significance for many two-by-two tables at once.

Each table is one split: `left` of `rows` went left in one sample, and `other_left` of `other_rows`
in the other. All four are float64 arrays, and both totals are above zero.
"""

import numpy as np

from warpwood.arrays import HostArray


def squared_hellinger(
    left: HostArray, rows: HostArray, other_left: HostArray, other_rows: HostArray
) -> HostArray:
    """0 where the shares are equal, and 1 where the samples go entirely opposite ways."""
    on_left = np.sqrt(left / rows) - np.sqrt(other_left / other_rows)
    on_right = np.sqrt(1 - left / rows) - np.sqrt(1 - other_left / other_rows)
    return np.asarray((on_left**2 + on_right**2) / 2)


def sampling_noise(rows: HostArray, other_rows: HostArray) -> HostArray:
    """The squared Hellinger distance to expect between two samples of one population."""
    return np.asarray((1 / rows + 1 / other_rows) / 8)


def fisher_p_value(
    left: HostArray, rows: HostArray, other_left: HostArray, other_rows: HostArray
) -> HostArray:
    """An upper bound on twice the smaller tail of Fisher's exact test; tight where that is small.

    A normal approximation would raise false alarms at small and lopsided splits. Here each term
    of the hypergeometric tail shrinks by a smaller ratio than the one before, so the tail is at
    most a geometric series.
    """
    from scipy.special import gammaln

    right, other_right = rows - left, other_rows - other_left
    margins = (rows, other_rows, left + other_left, right + other_right)
    cells = (left, right, other_left, other_right, rows + other_rows)
    log_first_term = sum(gammaln(n + 1) for n in margins) - sum(gammaln(n + 1) for n in cells)
    ratio = np.minimum(
        right * other_left / ((left + 1) * (other_right + 1)),
        left * other_right / ((right + 1) * (other_left + 1)),
    )
    with np.errstate(under="ignore", divide="ignore"):
        return np.asarray(np.minimum(2 * np.exp(log_first_term) / (1 - ratio), 1))


def common_move(
    group: HostArray, left: HostArray, rows: HostArray, other_left: HostArray, other_rows: HostArray
) -> tuple[HostArray, HostArray]:
    """For each group of independent tables: a squared distance by which all lean one way, and p.

    The statistic is Cochran, Mantel and Haenszel's. Its tail is bounded by Bernstein's
    inequality, which needs no large counts.
    """
    total = rows + other_rows
    share, size = (left + other_left) / total, rows * other_rows / total
    excess = np.abs(np.bincount(group, left - rows * share))
    variance = np.bincount(group, size * share * (1 - share) * total / (total - 1))
    variance = np.maximum(variance, np.finfo(np.float64).eps)
    moved = np.maximum(excess**2 / variance - 1, 0) / (8 * np.bincount(group, size))
    with np.errstate(under="ignore"):
        p_value = 2 * np.exp(-(excess**2) / (2 * (variance + excess / 3)))
    return np.minimum(moved, 1), np.minimum(p_value, 1)
