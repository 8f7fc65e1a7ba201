"""The formulas of `covers.py`, `tables.py` and `background.py`, on arrays of nodes by rows."""

import numpy as np
from scipy.special import binom

from warpwood.arrays import HostArray
from warpwood.forests.explain.engines import Routed, Rows
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import Shelf
from warpwood.forests.traversal._numpy import goes_left
from warpwood.forests.traversal.packing import packed_forest

TILE_ROWS = 1
STEP_CELLS = 1 << 18


class _Trees:
    """A group, with its nodes numbered from 0."""

    def __init__(self, paths: Paths, group: Group) -> None:
        first = group.nodes.start
        self.levels = [nodes - first for nodes in paths.levels(group)]
        self.parent = paths.parent[group.nodes] - first
        self.earlier = paths.earlier[group.nodes] - first
        self.columns = paths.column[group.nodes]
        self.outputs = paths.outputs(group, np.arange(first, group.nodes.stop))
        self.values = paths.value[group.nodes]

    def along_paths(self, combine: np.ufunc, own: HostArray) -> HostArray:
        for nodes in self.levels:
            own[nodes] = combine(own[nodes], own[self.parent[nodes]])
        return own

    def sum_upwards(self, own: HostArray) -> HostArray:
        for nodes in reversed(self.levels):
            own[self.parent[nodes[::2]]] = own[nodes[::2]] + own[nodes[1::2]]
        return own


def new_sums(n_tiles: int, n_outputs: int, n_columns: int, work: int) -> HostArray:
    return np.zeros((n_tiles, 1, n_outputs, n_columns, TILE_ROWS))


def route(paths: Paths, group: Group, rows: Rows) -> HostArray:
    trees = _Trees(paths, group)
    lefts = np.flatnonzero(trees.parent >= 0)[::2]
    splits = packed_forest(rows.forest).forest_nodes[group.nodes][trees.parent[lefts]]
    passes = np.ones((group.n_nodes, len(rows.values)), dtype=bool)
    passes[lefts] = goes_left(rows.forest, rows.values, splits)
    passes[lefts + 1] = ~passes[lefts]
    for nodes in trees.levels:
        passes[nodes] &= passes[trees.earlier[nodes]]
    return passes


def add_by_covers(
    paths: Paths, routed: Routed, shares: HostArray, quadrature: HostArray, sums: HostArray
) -> None:
    trees, passes = _Trees(paths, routed.group), routed.passes
    for t, weight in quadrature.T:
        rest = (1 - t) * shares[routed.group.nodes, None]
        h, gain = rest + t * passes, passes / (rest + t)
        before = h[trees.earlier]
        factors = np.divide(h, before, out=np.zeros_like(h), where=before > 0)
        products, gain = trees.along_paths(np.multiply, factors), gain - gain[trees.earlier]
        for offset, value in enumerate(weight * trees.values.T):
            beneath = trees.sum_upwards(products * value[:, None])
            _credit(sums, trees.outputs + offset, trees.columns, beneath * gain)


def count_patterns(shelf: Shelf, routed: Routed, counts: HostArray) -> None:
    cells = _patterns(shelf, routed) + np.arange(0, counts.size, counts.shape[1])[:, None]
    np.add.at(counts.reshape(-1), cells.ravel(), 1)


def add_by_tables(shelf: Shelf, tables: HostArray, routed: Routed, sums: HostArray) -> None:
    patterns, width = _patterns(shelf, routed), shelf.branches.shape[1]
    without = [np.take_along_axis(tables, patterns & ~(1 << k), axis=1) for k in range(width)]
    common = (sum(without) + (patterns == tables.shape[1] - 1)) / width - tables[:, :1]
    for offset, value in enumerate(shelf.values.T):
        for columns, own in zip(shelf.columns.T, without, strict=True):
            _credit(sums, shelf.outputs + offset, columns, value[:, None] * (common - own))


def _patterns(shelf: Shelf, routed: Routed) -> HostArray:
    """(leaves, rows)."""
    bits = [routed.passes[nodes] * (1 << k) for k, nodes in enumerate(shelf.branches.T)]
    return np.asarray(sum(bits))


def add_by_pairs(
    paths: Paths, routed: Routed, background: Routed, min_width: int, scale: float, sums: HostArray
) -> None:
    trees, theirs = _Trees(paths, routed.group), background.passes
    values = scale * trees.values * (paths.width[routed.group.nodes, None] >= min_width)
    they_fail = theirs[trees.earlier] & ~theirs  # for the first time on this feature
    p = trees.along_paths(np.add, they_fail.astype(np.int32))
    for row, ours in enumerate(routed.passes.T[:, :, None]):
        we_fail = ours[trees.earlier] & ~ours
        q = trees.along_paths(np.add, we_fail.astype(np.int32))
        reached = trees.along_paths(np.logical_and, ours | theirs)
        weights = np.zeros(reached.shape)
        weights[reached] = 1 / binom((p + q)[reached], p[reached])
        for offset, value in enumerate(values.T[:, :, None]):
            gained = they_fail * trees.sum_upwards(value * weights / np.maximum(p, 1))
            lost = we_fail * trees.sum_upwards(value * weights / np.maximum(q, 1))
            amounts = (gained - lost).sum(axis=1, keepdims=True)
            _credit(sums[row : row + 1], trees.outputs + offset, trees.columns, amounts)


def _credit(sums: HostArray, outputs: HostArray, columns: HostArray, amounts: HostArray) -> None:
    """Add each row of `amounts` to one output and column."""
    starts = np.arange(0, sums.size, sums[0].size)
    cells = (outputs.astype(np.int64) * sums.shape[3] + columns)[:, None] + starts
    np.add.at(sums.reshape(-1), cells.ravel(), amounts.ravel())
