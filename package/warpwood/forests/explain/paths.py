"""What the path from the root to each node tests. Nodes are numbered as in the packed forest.

Each feature belongs to a *player*, which the engines know by its *column*. A row *passes* a node
if it meets all of the tests on the way there that belong to the same player as the last one. It
need not reach the node. Every row passes a root.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.rows.columns import used_features
from warpwood.forests.traversal.packing import packed_forest, packed_values
from warpwood.runtime import cuda

PREPARED_NODES = 1 << 18  # at one time, which bounds the temporaries


class Group(NamedTuple):
    """Consecutive trees."""

    trees: slice
    nodes: slice
    roots: HostArray  # int32
    depth: int

    @property
    def n_nodes(self) -> int:
        return int(self.nodes.stop - self.nodes.start)


class Paths:
    """int32 arrays with one entry per node, except where stated."""

    def __init__(self, forest: Forest, column_of_used: HostArray) -> None:
        """`column_of_used` holds the player of each of the used features."""
        packed = packed_forest(forest)
        origin = packed.forest_nodes
        #: The left child, which the right one follows. A leaf is its own.
        self.child = packed.child.view(np.int32)
        #: -1 at roots.
        self.parent = np.full(len(origin), -1, dtype=np.int32)
        #: The player whose feature the parent tests.
        self.column = np.zeros(len(origin), dtype=np.int32)
        #: The nearest node above whose parent tests that player too, else the root.
        self.earlier = np.repeat(packed.tree_start[:-1], np.diff(packed.tree_start))
        #: How many distinct players are tested on the way here.
        self.width = np.zeros(len(origin), dtype=np.int32)
        #: The greatest width of a leaf at or beneath the node.
        self.widest = np.zeros(len(origin), dtype=np.int32)
        #: float64 (n_nodes, values per leaf).
        self.value = packed_values(forest)
        #: One per tree: where it starts, followed by where the last ends; and its first output.
        self.tree_start, self.tree_output = packed.tree_start, forest.tree_output
        #: One per tree: whether all its nodes at each depth make the same test, as CatBoost's do.
        self.is_symmetric = _find_symmetric(forest)
        self.host_cache: dict[object, Any] = {}
        self.device_cache = cuda.DeviceCache()
        for group in groups_of(forest, PREPARED_NODES):
            splits = self.splits(group)
            children = self.children(splits)
            used = np.searchsorted(used_features(forest), forest.nodes.feature[origin[splits]])
            self.parent[children] = splits.repeat(2)
            self.column[children] = column_of_used[used].repeat(2)
            self._find_earlier(self.child[splits])
            self._measure_widths(group)

    def _find_earlier(self, lefts: HostArray) -> None:
        above = self.parent[lefts]
        while len(lefts):
            below_root = self.parent[above] >= 0
            found = below_root & (self.column[above] == self.column[lefts])
            self.earlier[lefts[found]] = self.earlier[lefts[found] + 1] = above[found]
            searching = below_root & ~found
            lefts, above = lefts[searching], self.parent[above[searching]]

    def _measure_widths(self, group: Group) -> None:
        levels = list(self.levels(group))
        for nodes in levels:
            is_new = self.parent[self.earlier[nodes]] < 0
            self.widest[nodes] = self.width[nodes] = self.width[self.parent[nodes]] + is_new
        for nodes in reversed(levels):
            self.widest[self.parent[nodes[::2]]] = self.widest[nodes].reshape(-1, 2).max(axis=1)

    def levels(self, group: Group) -> Iterator[HostArray]:
        """The nodes at each depth below the roots, with siblings side by side."""
        nodes = group.roots
        while len(nodes := self.children(nodes[self.child[nodes] != nodes])):
            yield nodes

    def children(self, splits: HostArray) -> HostArray:
        return (self.child[splits, None] + np.arange(2, dtype=np.int32)).ravel()

    def leaves(self, group: Group) -> HostArray:
        nodes = np.arange(group.nodes.start, group.nodes.stop)
        return np.asarray(nodes[self.child[group.nodes] == nodes])

    def splits(self, group: Group) -> HostArray:
        nodes = np.arange(group.nodes.start, group.nodes.stop)
        return np.asarray(nodes[self.child[group.nodes] != nodes])

    def with_ancestors(self, nodes: HostArray) -> Iterator[tuple[HostArray, HostArray]]:
        """Each of `nodes` beside each node above it that has another player, by distance."""
        above = self.parent[nodes]
        while (below_root := (above >= 0) & (self.parent[above] >= 0)).any():
            nodes, above = nodes[below_root], above[below_root]
            differ = self.column[nodes] != self.column[above]
            yield nodes[differ], above[differ]
            above = self.parent[above]

    def outputs(self, group: Group, nodes: HostArray) -> HostArray:
        """The first output that each node's tree adds to."""
        return self.tree_output[group.trees][np.searchsorted(group.roots, nodes, "right") - 1]


def groups_of(forest: Forest, max_nodes: int) -> list[Group]:
    """All the trees, in runs of at most `max_nodes` nodes or of one tree."""

    def cut() -> list[Group]:
        packed = packed_forest(forest)
        start, depth = packed.tree_start, packed.tree_depth
        return [
            Group(slice(a, b), slice(*start[[a, b]].tolist()), start[a:b], int(depth[a:b].max()))
            for a, b in pairwise(packed.groups(max_nodes).tolist())
        ]

    return forest._cached((Group, max_nodes), cut)


def _find_symmetric(forest: Forest) -> HostArray:
    packed = packed_forest(forest)
    full_size = (2 << np.minimum(packed.tree_depth, 40, dtype=np.int64)) - 1
    found = np.diff(packed.tree_start) == full_size
    if forest.library != "catboost" or not found.any():
        return np.zeros(forest.n_trees, dtype=bool)
    origin, nodes = packed.forest_nodes, forest.nodes
    tree, depth = forest._node_tree[origin], forest.depth[origin]
    leader = packed.tree_start[tree] + (1 << np.minimum(depth, 30)) - 1  # the first of its level
    leader = np.where(found[tree], leader, 0)
    has_set = nodes.set_size[origin]
    member = np.append(nodes.members, 0)[nodes.set_offsets[origin]] * has_set
    sides = nodes.members_left[origin], nodes.missing_left[origin]
    tests = (packed.slot, packed.threshold, member, has_set, *sides)
    differs = np.logical_or.reduce([has_set > 1, *(each != each[leader] for each in tests)])
    found[tree[differs]] = False
    return np.asarray(found)


def raw_output(forest: Forest, weights: HostArray) -> HostArray:
    """The raw prediction of a row that put this weight on each node, shaped as one row's."""
    roots, sums = packed_forest(forest).tree_start[:-1], np.zeros((1, forest.n_outputs))
    for offset, value in enumerate(packed_values(forest).T):
        np.add.at(sums[0], forest.tree_output + offset, np.add.reduceat(weights * value, roots))
    return np.asarray(forest.outputs.finish(sums, raw=True)[0])
