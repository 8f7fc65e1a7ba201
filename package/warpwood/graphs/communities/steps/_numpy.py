"""The steps in NumPy, a turn at a time."""

from itertools import pairwise

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.communities.levels import Level, Partition
from warpwood.graphs.csr import entries_of, run_starts, running_totals

# Edges are sorted in this many pieces, which bounds the memory, unless those would be tiny.
N_PIECES = 32
SMALLEST_PIECE = 1 << 16


def totals(strengths: HostArray, groups: HostArray, n_groups: int) -> HostArray:
    sums = np.zeros((n_groups, strengths.shape[1]), dtype=strengths.dtype)
    np.add.at(sums, groups, strengths)
    return sums


def sweep(level: Level, partition: Partition, turns: HostArray) -> HostArray:
    groups, group_totals, _, walls = partition
    woken, targets = np.zeros_like(turns), groups.copy()
    for turn in np.unique(turns[turns > 0]):
        nodes = np.flatnonzero(turns == turn)
        if len(walls):
            nodes = nodes[(group_totals[nodes] == level.strengths[nodes]).all(axis=1)]
        targets[nodes] = _choices(level, partition, nodes)
        movers = nodes[targets[nodes] != groups[nodes]]
        if len(walls):
            hosts = targets[movers]
            leads = (targets[hosts] == movers) & (hosts < movers)
            movers = movers[(turns[hosts] != turn) | (targets[hosts] == hosts) | leads]
        else:
            _, owners, entries = entries_of(level.indptr, movers)
            neighbours = level.indices[entries]
            woken[neighbours[groups[neighbours] != targets[movers][owners]]] = turn + 1
            woken[movers] = turn + 1
        np.subtract.at(group_totals, groups[movers], level.strengths[movers])
        groups[movers] = targets[movers]
        np.add.at(group_totals, groups[movers], level.strengths[movers])
    return woken


def _choices(level: Level, partition: Partition, nodes: HostArray) -> HostArray:
    groups, group_totals, scale, walls = partition
    _, owners, entries = entries_of(level.indptr, nodes)
    choosers, neighbours, weights = nodes[owners], level.indices[entries], level.weights_at(entries)
    counts = (neighbours != choosers) & (weights > 0)
    if len(walls):
        counts &= walls[neighbours] == walls[choosers]
    choosers, candidates, links = summed_by_pair(
        np.concatenate([choosers[counts], nodes]),
        np.concatenate([groups[neighbours[counts]], groups[nodes]]),
        np.concatenate([weights[counts], np.zeros(len(nodes), dtype=weights.dtype)]),
    )

    is_own, mine = candidates == groups[choosers], level.strengths[choosers]
    theirs = (group_totals[candidates] - mine * is_own[:, None]).astype(np.float64)
    with np.errstate(over="ignore"):
        scores = links - scale * (mine[:, 0] * theirs[:, -1] + mine[:, -1] * theirs[:, 0])
    starts = run_starts(choosers)
    best = np.maximum.reduceat(scores, np.flatnonzero(starts))
    tied = np.flatnonzero(scores == best[starts.cumsum() - 1])
    lowest = candidates[tied[run_starts(choosers[tied])]]
    choices = np.where(scores[is_own] == best, groups[nodes], lowest)
    return np.where((best < 0) & ~group_totals[nodes].any(axis=1), nodes, choices)


def summed_by_pair(
    rows: HostArray, columns: HostArray, weights: HostArray
) -> tuple[HostArray, ...]:
    """The distinct pairs of a row and a column, ascending, and the int64 weight of each."""
    keys = rows.astype(np.int64) << 32 | columns
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(run_starts(keys))
    running = running_totals(weights[order])
    bounds, keys = np.concatenate([running[starts], running[-1:]]), keys[starts]
    return keys >> 32, (keys & 0xFFFFFFFF).astype(np.int32), bounds[1:] - bounds[:-1]


def edges_between(level: Level, groups: HostArray, n_groups: int) -> tuple[HostArray, ...]:
    members = np.argsort(groups)
    member_groups = groups[members]
    edges_before = running_totals(level.indptr[members + 1] - level.indptr[members])
    size = max(len(level.indices) // N_PIECES, SMALLEST_PIECE)
    cuts = np.searchsorted(edges_before[1:], np.arange(size, len(level.indices), size))
    cuts = np.searchsorted(member_groups, member_groups[cuts])  # back to where a group starts

    lengths, indices, weights = np.zeros(n_groups, dtype=np.int64), [], []
    for start, stop in pairwise([0, *cuts.tolist(), level.n_nodes]):
        _, owners, entries = entries_of(level.indptr, members[start:stop])
        sources, targets = member_groups[start:stop][owners], groups[level.indices[entries]]
        out = np.flatnonzero(sources != targets)
        piece = summed_by_pair(sources[out], targets[out], level.weights_at(entries[out]))
        lengths += np.bincount(piece[0], minlength=n_groups)
        indices.append(piece[1])
        weights.append(piece[2].astype(level.weights.dtype))
    indices = [np.concatenate(indices)]  # frees the pieces before the weights are joined
    return running_totals(lengths), indices[0], np.concatenate(weights)
