"""Interventional values of one leaf, tabulated for every pattern that a row can have there.

A leaf of width d has d *branches*: for each player on its path, the last node that tests it.
A row's *pattern* has bit k set if it passes branch k. Let f(S) be the share of the background that
passes all the branches in the set S. Fixing the players in S at the row's values and taking the
others from the background reaches the leaf with probability f(not S), if S lies within the row's
pattern c. Collecting that game's Shapley weights gives one number for each pattern,

    T(c) = the sum over S within c of f(not S) (|S| - 1)! (d - 1 - |S|)! / (d - 1)!

with the factor 1 / d for the empty set. T(full) is not needed, and its place holds f(empty),
which is 1. For a leaf of value 1, branch k's player gets

    (the sum over j of T(c without j) + [c is full] f(empty)) / d - T(empty) - T(c without k).

Counting patterns, then summing over supersets and subsets, is the idea of Nadel and Wettenstein's
Woodelf. In this form a leaf takes d 2^d steps and 2^d numbers.

What branch k adds to that game is a game of the other d - 1, whose Shapley values are k's
interactions. It has the same form, with f(S) - f(S and k) in place of f(S) for a row that passes
k, and -f(S and k) for one that fails. So two tables of half the size give them in the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import comb

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.explain.paths import Group, Paths
from warpwood.runtime import cuda

MAX_WIDTH = 20
GROUP_ENTRIES = 1 << MAX_WIDTH


@dataclass(frozen=True, eq=False)
class TableGroup:
    """Leaves of one width in one group of trees, whose tables are built and read together."""

    #: int32 (n_leaves, width): each leaf's branches, numbered from the group's first node.
    branches: HostArray
    #: int32: the column that each branch adds to. If there is one fewer, the last branch only
    #: chooses between the two halves of the table.
    columns: HostArray
    #: int32 (n_leaves,): the first output that each adds to.
    outputs: HostArray
    #: float64 (n_leaves, values per leaf).
    values: HostArray
    device_cache: cuda.DeviceCache = field(default_factory=cuda.DeviceCache)

    @property
    def table_shape(self) -> tuple[int, int]:
        return len(self.branches), 1 << self.branches.shape[1]


def table_groups(paths: Paths, group: Group, widths: range) -> Iterator[TableGroup]:
    """The group's leaves that have one of these widths."""
    if not widths:
        return
    leaves, branches = _branches(paths, group, widths[-1])
    for width in widths:
        chosen = np.flatnonzero(paths.width[leaves] == width)
        step = max(1, GROUP_ENTRIES >> width)
        for start in range(0, len(chosen), step):
            part = chosen[start : start + step]
            own, ends = branches[part, :width], leaves[part]
            outputs = paths.outputs(group, ends)
            yield TableGroup(own - group.nodes.start, paths.column[own], outputs, paths.value[ends])


def _branches(paths: Paths, group: Group, max_width: int) -> tuple[HostArray, HostArray]:
    """The leaves no wider than `max_width`, in order, and their branches, padded with -1."""
    nodes, found = group.roots, []
    branches = np.full((len(nodes), max_width), -1, dtype=np.int32)
    while len(nodes):
        is_leaf = paths.child[nodes] == nodes
        found.append((nodes[is_leaf], branches[is_leaf]))
        going = ~is_leaf & (paths.width[paths.child[nodes]] <= max_width)
        nodes, branches = paths.children(nodes[going]), branches[going].repeat(2, axis=0)
        replaced = branches == paths.earlier[nodes, None]
        place = np.where(replaced.any(axis=1), replaced.argmax(axis=1), paths.width[nodes] - 1)
        branches[np.arange(len(nodes)), place] = nodes
    leaves, branches = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(leaves)
    return leaves[order], branches[order]


def tabulate(counts: Array, n_rows: int) -> Array:
    """T, from how many of `n_rows` had each pattern. Both are (n_leaves, 2^width)."""
    # Reversed, an index names the branches that were failed, so both sums are over subsets.
    # With the leaves innermost, every step of those sums is a long contiguous loop.
    shares = counts[:, ::-1].T.astype(np.float64, order="C")
    for with_bit, without in _halves(shares):
        with_bit += without
    shares /= n_rows
    shares[-1] = 1  # rows that pad a tile may have been counted there
    return _from_shares(shares).T.copy(order="C")


def interaction_tables(
    leaves: TableGroup, tables: Array, pair_columns: HostArray
) -> Iterator[tuple[TableGroup, Array]]:
    """For each branch, the tables of its interactions with the others."""
    xp, (n_leaves, width) = arrays.namespace(tables), leaves.branches.shape
    shares = tables.T.copy(order="C")  # `_from_shares` is undone, so no background need be kept
    for with_bit, without in _halves(shares):
        with_bit -= without
    shares[:-1] /= xp.asarray(_weights(width)[:-1, None])
    shares[-1] = 1
    for k in range(width if width > 1 else 0):
        others = np.delete(np.arange(width), k)
        sides = shares.reshape(-1, 2, 1 << k, n_leaves)
        games = (-sides[:, 0], sides[:, 1] - sides[:, 0])
        halves = [_from_shares(each.reshape(-1, n_leaves)) for each in games]
        branches = np.ascontiguousarray(leaves.branches[:, [*others, k]])
        columns = pair_columns[leaves.columns[:, [k]], leaves.columns[:, others]].copy(order="C")
        # A column holds half of its pair's interaction, and is reached from both of the players.
        chosen = TableGroup(branches, columns, leaves.outputs, leaves.values / 4)
        yield chosen, xp.concatenate(halves).T.copy(order="C")


def _from_shares(shares: Array) -> Array:
    """T, from f(not S) for each S. Both are (2^width, n_leaves)."""
    weights = arrays.namespace(shares).asarray(_weights(len(shares).bit_length() - 1)[:, None])
    table = (shares * weights).astype(np.float64, order="C", copy=False)
    for with_bit, without in _halves(table):
        with_bit += without
    table[-1] = shares[-1]
    return table


def _halves(table: Array) -> Iterator[tuple[Array, Array]]:
    """For each bit of the first index, views of the entries that have it and of the others."""
    for bit in range(len(table).bit_length() - 1):
        sides = table.reshape(1 << bit, 2, -1)
        yield sides[:, 1], sides[:, 0]


@cache
def _weights(width: int) -> HostArray:
    """Each set's factor in T."""
    inner = [1 / (size * comb(width - 1, size)) for size in range(1, width)]
    sizes = np.zeros(1, dtype=np.uint8)
    for _ in range(width):
        sizes = np.concatenate([sizes, sizes + 1])
    return np.array([1 / width, *inner, 0.0])[sizes]
