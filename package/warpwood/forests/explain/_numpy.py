"""The formulas of `covers.py`, `tables.py` and `background.py`, on arrays of nodes by rows."""

from collections.abc import Iterator

import numpy as np
from scipy.special import binom

from warpwood.arrays import HostArray
from warpwood.forests.explain.engines import Pairing, Routed, Rows, Totals
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import TableGroup
from warpwood.forests.traversal._numpy import goes_left
from warpwood.forests.traversal.packing import packed_forest

TILE_ROWS = 1
STEP_CELLS = 1 << 18
TILE_PAIRS = 1 << 12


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
        self._paths, self._first = paths, first

    def with_ancestors(
        self, pair_columns: HostArray
    ) -> Iterator[tuple[HostArray, HostArray, HostArray]]:
        """Nodes, a node above each that has another player, and the columns of those pairs."""
        for pair in self._paths.with_ancestors(self._first + np.arange(len(self.parent))):
            nodes, above = (each - self._first for each in pair)
            yield nodes, above, pair_columns[self.columns[nodes], self.columns[above]]

    def along_paths(self, combine: np.ufunc, own: HostArray) -> HostArray:
        for nodes in self.levels:
            own[nodes] = combine(own[nodes], own[self.parent[nodes]])
        return own

    def sum_upwards(self, own: HostArray) -> HostArray:
        for nodes in reversed(self.levels):
            own[self.parent[nodes[::2]]] = own[nodes[::2]] + own[nodes[1::2]]
        return own


def new_sums(n_rows: int, n_outputs: int, n_columns: int, work: int) -> HostArray:
    return np.zeros((n_rows, 1, n_outputs, n_columns, TILE_ROWS))


def route(paths: Paths, group: Group, rows: Rows) -> Routed:
    trees = _Trees(paths, group)
    lefts = np.flatnonzero(trees.parent >= 0)[::2]
    splits = packed_forest(rows.forest).forest_nodes[group.nodes][trees.parent[lefts]]
    passes = np.ones((group.n_nodes, len(rows.values)), dtype=bool)
    passes[lefts] = goes_left(rows.forest, rows.values, splits)
    passes[lefts + 1] = ~passes[lefts]
    for nodes in trees.levels:
        passes[nodes] &= passes[trees.earlier[nodes]]
    return Routed(paths, group, len(rows.values), passes)


def add_by_covers(routed: Routed, shares: HostArray, quadrature: HostArray, into: Totals) -> None:
    sums, pair_columns = into
    trees, passes = _Trees(routed.paths, routed.group), routed.passes
    for t, weight in quadrature.T:
        rest = (1 - t) * shares[routed.group.nodes, None]
        h, gain = rest + t * passes, passes / (rest + t)
        before = h[trees.earlier]
        factors = np.divide(h, before, out=np.zeros_like(h), where=before > 0)
        products, gain = trees.along_paths(np.multiply, factors), gain - gain[trees.earlier]
        for offset, value in enumerate(weight * trees.values.T):
            terms = trees.sum_upwards(products * value[:, None]) * gain
            _credit(sums, trees.outputs + offset, trees.columns, terms)
            if pair_columns is not None:
                for nodes, above, columns in trees.with_ancestors(pair_columns):
                    halves = terms[nodes] * gain[above] / (2 * (1 - t))
                    _credit(sums, trees.outputs[nodes] + offset, columns, halves)


def count_patterns(leaves: TableGroup, routed: Routed, counts: HostArray) -> None:
    cells = _patterns(leaves, routed) + np.arange(0, counts.size, counts.shape[1])[:, None]
    np.add.at(counts.reshape(-1), cells.ravel(), 1)


def add_by_tables(leaves: TableGroup, tables: HostArray, routed: Routed, sums: HostArray) -> None:
    patterns, width = _patterns(leaves, routed), leaves.columns.shape[1]
    full = (1 << width) - 1
    own, empty, *without = (
        np.take_along_axis(tables, patterns & ~dropped, axis=1)
        for dropped in (0, full, *(1 << k for k in range(width)))
    )
    common = (sum(without) + own * (patterns & full == full)) / width - empty
    for offset, value in enumerate(leaves.values.T):
        for columns, entry in zip(leaves.columns.T, without, strict=True):
            _credit(sums, leaves.outputs + offset, columns, value[:, None] * (common - entry))


def _patterns(leaves: TableGroup, routed: Routed) -> HostArray:
    """(leaves, rows)."""
    bits = [routed.passes[nodes] * (1 << k) for k, nodes in enumerate(leaves.branches.T)]
    return np.asarray(sum(bits))


def add_by_pairs(pairing: Pairing, into: Totals) -> None:
    sums, pair_columns = into
    paths, group, theirs = pairing.rows.paths, pairing.rows.group, pairing.background.passes
    trees = _Trees(paths, group)
    values = pairing.scale * trees.values * (paths.width[group.nodes, None] >= pairing.min_width)
    they_fail = theirs[trees.earlier] & ~theirs  # for the first time on this player
    p = trees.along_paths(np.add, they_fail.astype(np.int32))

    def credit(row: int, outputs: HostArray, columns: HostArray, amounts: HostArray) -> None:
        """Add `amounts`, (node, background row), to the sums of one row."""
        if pairing.slopes is None:
            _credit(sums[row : row + 1], outputs, columns, amounts.sum(axis=1, keepdims=True))
            return
        for output in range(sums.shape[2]):
            weighted = (amounts * pairing.slopes[row, outputs, output]).sum(axis=1, keepdims=True)
            _credit(sums[row : row + 1], np.full(len(columns), output), columns, weighted)

    for row, ours in enumerate(pairing.rows.passes.T[:, :, None]):
        we_fail = ours[trees.earlier] & ~ours
        q = trees.along_paths(np.add, we_fail.astype(np.int32))
        reached = trees.along_paths(np.logical_and, ours | theirs)
        weights = np.zeros(reached.shape)
        weights[reached] = 1 / binom((p + q)[reached], p[reached])
        for offset, value in enumerate(values.T[:, :, None]):
            outputs, worth = trees.outputs + offset, value * weights
            gained, lost = (trees.sum_upwards(worth / np.maximum(n, 1)) for n in (p, q))
            credit(row, outputs, trees.columns, they_fail * gained - we_fail * lost)
            if pair_columns is None:
                continue
            both_gain, mixed, both_lose = (
                trees.sum_upwards(worth * (p + q) / np.maximum(2 * n, 1))
                for n in (p * (p - 1), p * q, q * (q - 1))
            )
            if_above_gains = they_fail * both_gain - we_fail * mixed
            if_above_loses = we_fail * both_lose - they_fail * mixed
            for nodes, above, columns in trees.with_ancestors(pair_columns):
                halves = they_fail[above] * if_above_gains[nodes]
                halves += we_fail[above] * if_above_loses[nodes]
                credit(row, outputs[nodes], columns, halves)


def _credit(sums: HostArray, outputs: HostArray, columns: HostArray, amounts: HostArray) -> None:
    """Add each row of `amounts` to one output and column."""
    starts = np.arange(0, sums.size, sums[0].size)
    cells = (outputs.astype(np.int64) * sums.shape[3] + columns)[:, None] + starts
    np.add.at(sums.reshape(-1), cells.ravel(), amounts.ravel())
