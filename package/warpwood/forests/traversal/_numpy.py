"""The routing rule of `nodes.py`, applied level by level to a block of (row, tree) pairs."""

from collections.abc import Iterator

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import ZERO_BAND, Kind, rounded
from warpwood.forests.rows.columns import columns_of

BLOCK_PAIRS = 1 << 15  # few enough that the temporaries stay in cache
BLOCK_VALUES = 1 << 20


def count(forest: Forest, rows: HostArray, sums: HostArray | None = None) -> HostArray:
    if sums is not None:
        sum_leaves(forest, rows, sums)
    visits = np.zeros(forest.n_nodes, dtype=np.int64)
    for _, leaves in _leaves_by_block(forest, rows):
        np.add.at(visits, leaves.ravel(), 1)
    return visits


def name_leaves(forest: Forest, rows: HostArray, out: HostArray) -> None:
    for block, leaves in _leaves_by_block(forest, rows):
        out[block] = forest.nodes.leaf_id[leaves]


def sum_leaves(forest: Forest, rows: HostArray, out: HostArray) -> None:
    value = forest.nodes.value
    outputs = forest.tree_output[:, None] + np.arange(value.shape[1])
    for block, leaves in _leaves_by_block(forest, rows, max(value.shape[1] // 16, 1)):
        cells = np.arange(len(leaves))[:, None, None] * forest.n_outputs + outputs
        # bincount adds strictly in order, so these sums equal the other engines' to the bit.
        sums = np.bincount(cells.ravel(), value[leaves].ravel(), minlength=out[block].size)
        out[block] = sums.reshape(len(leaves), -1)


def goes_left(forest: Forest, rows: HostArray, splits: HostArray) -> HostArray:
    """(splits, rows): each row's answer at each of `splits`, whether or not it gets there."""
    return _router(forest, rows.shape[1]).answers(_widened(forest, rows), splits)


def _leaves_by_block(
    forest: Forest, rows: HostArray, weight: int = 1
) -> Iterator[tuple[slice, HostArray]]:
    """Blocks of rows, each with the (rows, trees) nodes at which they end."""
    router = _router(forest, rows.shape[1])
    step = max(1, min(BLOCK_PAIRS // (forest.n_trees * weight), BLOCK_VALUES // rows.shape[1]))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        yield block, router.leaves(_widened(forest, rows[block]))


def _widened(forest: Forest, rows: HostArray) -> HostArray:
    """`rows` as float64, with NaN for the value that means missing."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        values = rows.astype(np.float64, order="C")
    if forest.inputs.missing_range is not None:
        low, high = forest.inputs.missing_range
        values[(low <= values) & (values <= high)] = np.nan
    return values


def _router(forest: Forest, n_columns: int) -> "_Router":
    return forest._cached((_Router, n_columns), lambda: _Router(forest, n_columns))


class _Router:
    def __init__(self, forest: Forest, n_columns: int) -> None:
        nodes = self._nodes = forest.nodes
        self._roots = forest.tree_offsets[:-1]
        self._is_split = nodes.is_split
        self._column = columns_of(forest, np.maximum(nodes.feature, 0), n_columns).astype(np.intp)
        own_root = self._roots[forest._node_tree, None]
        self._children = (np.stack([nodes.right, nodes.left], axis=1) + own_root).ravel()
        self._any_zero_missing = bool(nodes.zero_missing.any())
        self._any_sets = bool((nodes.kind == Kind.SET).any())
        # Every (node, member) as one number. They rise, and end with a number above them all.
        self._categories = np.append(np.unique(nodes.members), np.nan)
        owner = np.repeat(np.arange(len(nodes) + 1), np.append(nodes.set_size, 1))
        self._listed = self._pair(owner, np.append(nodes.members, np.nan))[0]

    def leaves(self, values: HostArray) -> HostArray:
        any_missing = self._any_zero_missing or bool(np.isnan(values).any())
        ends = np.tile(self._roots, len(values))
        pair, node = np.arange(len(ends)), ends
        row_start = np.repeat(np.arange(0, values.size, values.shape[1]), len(self._roots))
        while True:
            at_split = self._is_split.take(node)
            if not at_split.all():
                ends[pair] = node
                going = np.flatnonzero(at_split)
                if not len(going):
                    return ends.reshape(len(values), -1)
                pair, node, row_start = pair.take(going), node.take(going), row_start.take(going)
            x = values.take(row_start + self._column.take(node))
            node = self._children.take(2 * node + self._goes_left(node, x, any_missing))

    def answers(self, values: HostArray, splits: HostArray) -> HostArray:
        x = values.T[self._column[splits]]
        return self._goes_left(splits.repeat(len(values)), x.ravel(), True).reshape(x.shape)

    def _goes_left(self, node: HostArray, x: HostArray, any_missing: bool) -> HostArray:
        nodes = self._nodes
        left: HostArray = x <= nodes.threshold.take(node)
        if self._any_sets:
            where = np.flatnonzero(nodes.kind.take(node) == Kind.SET)
            sets = node[where]
            pair, known = self._pair(sets, rounded(x[where], nodes.rounding[sets]))
            is_member = known & (self._listed[np.searchsorted(self._listed, pair)] == pair)
            left[where] = is_member == nodes.members_left[sets]
        if any_missing:
            missing = np.isnan(x)
            if self._any_zero_missing:
                missing |= nodes.zero_missing.take(node) & (np.abs(x) <= ZERO_BAND)
            where = np.flatnonzero(missing)
            left[where] = nodes.missing_left[node[where]]
        return left

    def _pair(self, node: HostArray, category: HostArray) -> tuple[HostArray, HostArray]:
        """One number for each node and category, and whether any set holds that category."""
        position = np.searchsorted(self._categories, category)
        return node * len(self._categories) + position, self._categories[position] == category
