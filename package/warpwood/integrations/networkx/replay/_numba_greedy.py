"""The merges of greedy modularity. A tournament over the linked pairs keeps the best on top.

Pair p has the halves 2p and 2p + 1, each in the linked list of the community at its end. A pair
that has merged away gains minus infinity, and leaves a list when that is next walked.
"""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import kernel, uncounted_kernel


@kernel
def merges(
    ends: HostArray,
    gains: HostArray,
    out: HostArray,
    into: HostArray,
    resolution: float,
    fewest: float,
    most: float,
) -> HostArray:
    """Each absorbed community and the one that took it. `out` and `into` are shares of degree."""
    n_nodes, n_pairs = len(out), len(gains)
    first, following = np.full(n_nodes, -1), np.empty(2 * n_pairs, np.int64)
    winners, shared = np.empty(2 * n_pairs, np.int64), np.full(n_nodes, -1)
    for half in range(2 * n_pairs):
        following[half], first[ends[half]] = first[ends[half]], half
        winners[half] = half - n_pairs
    for match in range(n_pairs - 1, 0, -1):
        winners[match] = _better(ends, gains, winners[2 * match], winners[2 * match + 1])
    found, n_found = np.empty((n_nodes, 2), np.int64), 0
    while n_nodes - n_found > fewest:
        best = winners[1]
        if gains[best] == -np.inf or (gains[best] < 0 and n_nodes - n_found <= most):
            break
        u, v = min(ends[2 * best], ends[2 * best + 1]), max(ends[2 * best], ends[2 * best + 1])
        found[n_found, 0], found[n_found, 1] = u, v
        n_found += 1
        _rescore(ends, gains, winners, best, -np.inf)
        half = first[u]
        while half >= 0:
            if gains[half >> 1] > -np.inf:
                shared[ends[half ^ 1]] = half >> 1
            half = following[half]
        merged = -1
        for own, other in ((v, u), (u, v)):
            half = first[own]
            while half >= 0:
                pair, w, after = half >> 1, ends[half ^ 1], following[half]
                if gains[pair] > -np.inf:
                    change = -resolution * (out[other] * into[w] + out[w] * into[other])
                    if own == v and shared[w] >= 0:
                        change = gains[shared[w]]
                        _rescore(ends, gains, winners, shared[w], -np.inf)
                    shared[w], ends[half] = -1, v
                    following[half], merged = merged, half
                    _rescore(ends, gains, winners, pair, gains[pair] + change)
                half = after
        first[v] = merged
        out[v] += out[u]
        into[v] += into[u]
    return found[:n_found]


@uncounted_kernel
def _rescore(ends: HostArray, gains: HostArray, winners: HostArray, pair: int, gain: float) -> None:
    gains[pair], match = gain, (len(gains) + pair) >> 1
    while match:
        winner = _better(ends, gains, winners[2 * match], winners[2 * match + 1])
        if winner == winners[match] and winner != pair:
            break
        winners[match], match = winner, match >> 1


@uncounted_kernel
def _better(ends: HostArray, gains: HostArray, p: int, q: int) -> int:
    if gains[p] != gains[q]:
        return p if gains[p] > gains[q] else q
    a, b, c, d = ends[2 * p], ends[2 * p + 1], ends[2 * q], ends[2 * q + 1]
    return p if (min(a, b), max(a, b)) <= (min(c, d), max(c, d)) else q
