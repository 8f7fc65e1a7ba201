"""Interventional values of one leaf, tabulated for every pattern that a row can have there.

A leaf of width d has d *branches*: for each feature on its path, the last node that tests it.
A row's *pattern* has bit k set if it passes branch k. Let f(S) be the share of the background that
passes all the branches in the set S. Fixing the features in S at the row's values and taking the
others from the background reaches the leaf with probability f(not S), if S lies within the row's
pattern c. Collecting that game's Shapley weights gives one number for each pattern,

    T(c) = the sum over S within c of f(not S) (|S| - 1)! (d - 1 - |S|)! / (d - 1)!

with the factor 1 / d for the empty set. For a leaf of value 1, branch k's feature gets

    (the sum over j of T(c without j) + [c is full]) / d - T(empty) - T(c without k).

Counting patterns, then summing over supersets and subsets, is the idea of Nadel and Wettenstein's
Woodelf. In this form a leaf takes d 2^d steps and 2^d numbers.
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
SHELF_ENTRIES = 1 << MAX_WIDTH


@dataclass(frozen=True, eq=False)
class Shelf:
    """Leaves of one width in one group, whose tables are built and read together."""

    #: int32 (n_leaves, width): each leaf's branches, numbered from the group's first node.
    branches: HostArray
    #: int32, like `branches`: their features' columns.
    columns: HostArray
    #: int32 (n_leaves,): the first output that each adds to.
    outputs: HostArray
    #: float64 (n_leaves, values per leaf).
    values: HostArray
    device_cache: cuda.DeviceCache = field(default_factory=cuda.DeviceCache)

    @property
    def table_shape(self) -> tuple[int, int]:
        return len(self.branches), 1 << self.branches.shape[1]


def shelves_of(paths: Paths, group: Group, widths: range) -> Iterator[Shelf]:
    """The group's leaves that have one of these widths."""
    if not widths:
        return
    leaves, branches = _branches(paths, group, widths[-1])
    for width in widths:
        chosen = np.flatnonzero(paths.width[leaves] == width)
        step = max(1, SHELF_ENTRIES >> width)
        for start in range(0, len(chosen), step):
            part = chosen[start : start + step]
            own, ends = branches[part, :width], leaves[part]
            outputs = paths.outputs(group, ends)
            yield Shelf(own - group.nodes.start, paths.column[own], outputs, paths.value[ends])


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
    n_leaves, size = counts.shape
    width = size.bit_length() - 1
    # Reversed, an index names the branches that were failed, so both sums are over subsets.
    # With the leaves innermost, every step of those sums is a long contiguous loop.
    table = counts[:, ::-1].T.astype(np.float64, order="C")
    _sum_over_subsets(table, width)
    table *= arrays.namespace(counts).asarray(_weights(width)[:, None] / n_rows)
    _sum_over_subsets(table, width)
    return table.T.copy(order="C").reshape(n_leaves, size)


def _sum_over_subsets(table: Array, width: int) -> None:
    for bit in range(width):
        halves = table.reshape(1 << bit, 2, -1)
        with_bit = halves[:, 1]
        with_bit += halves[:, 0]


@cache
def _weights(width: int) -> HostArray:
    """Each set's factor in T. The full set's entry of T is never read."""
    inner = [1 / (size * comb(width - 1, size)) for size in range(1, width)]
    sizes = np.zeros(1, dtype=np.uint8)
    for _ in range(width):
        sizes = np.concatenate([sizes, sizes + 1])
    return np.array([1 / width, *inner, 0.0])[sizes]
