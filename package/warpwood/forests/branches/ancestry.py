"""What lies above and below each node, for all nodes at once and with no recursion.

A *branch* is the way into a node from its parent, and is named by that node. Nodes are numbered
by their place in `Forest.nodes`.
"""

from functools import cached_property

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import offsets_of


def accumulate(link: HostArray, values: HostArray, combine: np.ufunc) -> HostArray:
    """Combine each value with all those up its chain of links, which ends at -1.

    By pointer doubling, so a chain of n links takes log n passes.
    """
    link, values = link.copy(), values.copy()
    climbing = np.flatnonzero(link >= 0)
    while len(climbing):
        above = link[climbing]
        values[climbing] = combine(values[climbing], values[above])
        link[climbing] = link[above]
        climbing = climbing[link[climbing] >= 0]
    return values


class Ancestry:
    """Lists all leaves from left to right, so that those below any node are one range."""

    def __init__(self, forest: Forest) -> None:
        nodes, roots = forest.nodes, forest.tree_offsets[:-1]
        self._nodes, self._parent, self._depth = nodes, forest.parent, forest.depth
        #: The splits, and the two children of each.
        self.splits = np.flatnonzero(nodes.is_split)
        self.left = roots[forest._node_tree[self.splits]] + nodes.left[self.splits]
        self.right = roots[forest._node_tree[self.splits]] + nodes.right[self.splits]
        #: Per node.
        self.is_left = np.zeros(forest.n_nodes, dtype=bool)
        self.is_left[self.left] = True
        self.n_leaves = forest._sum_upwards(nodes.is_leaf.astype(np.int64))

        skipped = np.zeros(forest.n_nodes, dtype=np.int64)
        skipped[roots] = offsets_of(self.n_leaves[roots])[:-1]
        skipped[self.right] = self.n_leaves[self.left]
        self.first_leaf = accumulate(forest.parent, skipped, np.add)
        self._end_leaf = self.first_leaf + self.n_leaves
        leaves = np.flatnonzero(nodes.is_leaf)
        self._leaves = np.empty_like(leaves)
        self._leaves[self.first_leaf[leaves]] = leaves

    def sum_upwards(self, at_leaves: HostArray) -> HostArray:
        """The total of the leaves below each node, in a time that does not depend on depth."""
        running = offsets_of(at_leaves[self._leaves])
        return np.asarray(running[self._end_leaf] - running[self.first_leaf])

    @cached_property
    def earlier(self) -> HostArray:
        """For each branch, the nearest one above it that tests the same feature, or -1."""
        branches = np.concatenate([self.left, self.right])
        # Give each feature its own copy of the row of leaves. Its branches are then nested ranges.
        feature = self._nodes.feature[self._parent[branches]].astype(np.int64)
        starts = feature * len(self._leaves) + self.first_leaf[branches]
        order = np.lexsort((self._depth[branches], starts))
        branches, starts = branches[order], starts[order]
        rank = np.arange(len(branches))
        closed = np.searchsorted(np.sort(starts + self.n_leaves[branches]), starts, side="right")
        nesting = rank - closed
        # The range around one is the last to have opened, one level of nesting further out.
        keys = nesting * len(branches) + rank
        by_key = np.argsort(keys)
        around = by_key[np.searchsorted(keys[by_key], keys - len(branches)) - 1]
        earlier = np.full(len(self._parent), -1, dtype=np.int64)
        earlier[branches] = np.where(nesting > 0, branches[around], -1)
        return earlier


def ancestry_of(forest: Forest) -> Ancestry:
    return forest._cached(Ancestry, lambda: Ancestry(forest))


def climb(link: HostArray, node: int) -> list[int]:
    """`node` and all those up its chain of links, from the top down."""
    chain = []
    while node >= 0:
        chain.append(node)
        node = link.item(node)
    return chain[::-1]


def locate(forest: Forest, node: int) -> tuple[int, int]:
    """A node's tree, and its number there."""
    tree = int(forest._node_tree[node])
    return tree, node - int(forest.tree_offsets[tree])
