"""Sum the weights to each group by sorting, with array operations on the host or the GPU."""

from itertools import pairwise

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.communities.levels import Level
from warpwood.graphs.csr import entries_of, run_starts, running_totals
from warpwood.graphs.primitives.occurrences import occurrences

# Edges are sorted in this many pieces, which bounds the memory, unless those would be tiny.
N_PIECES = 32
SMALLEST_PIECE = {"host": 1 << 16, "device": 1 << 22}


def summed_by_pair(rows: Array, columns: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct pairs of a row and a column, ascending, and the int64 weight of each."""
    xp = arrays.namespace(rows)
    keys = rows.astype(np.int64) << 32 | columns
    order = xp.argsort(keys)
    keys = keys[order]
    starts = xp.flatnonzero(run_starts(keys))
    running = running_totals(weights[order])
    bounds, keys = xp.concatenate([running[starts], running[-1:]]), keys[starts]
    return keys >> 32, (keys & 0xFFFFFFFF).astype(np.int32), bounds[1:] - bounds[:-1]


def edges_between(level: Level, groups: Array, n_groups: int) -> tuple[Array, ...]:
    xp = arrays.namespace(groups)
    members = xp.argsort(groups)
    member_groups = groups[members]
    edges_before = running_totals(level.indptr[members + 1] - level.indptr[members])
    size = max(len(level.indices) // N_PIECES, SMALLEST_PIECE["host" if xp is np else "device"])
    cuts = xp.searchsorted(edges_before[1:], xp.arange(size, len(level.indices), size))
    cuts = xp.searchsorted(member_groups, member_groups[cuts])  # back to where a group starts

    lengths, indices, weights = xp.zeros(n_groups, dtype=np.int64), [], []
    for start, stop in pairwise([0, *cuts.tolist(), level.n_nodes]):
        _, owners, entries = entries_of(level.indptr, members[start:stop])
        sources, targets = member_groups[start:stop][owners], groups[level.indices[entries]]
        out = xp.flatnonzero(sources != targets)
        piece = summed_by_pair(sources[out], targets[out], level.weights_at(entries[out]))
        lengths += occurrences(piece[0], n_groups)
        indices.append(piece[1])
        weights.append(piece[2].astype(level.weights.dtype))
    indices = [xp.concatenate(indices)]  # frees the pieces before the weights are joined
    return running_totals(lengths), indices[0], xp.concatenate(weights)
