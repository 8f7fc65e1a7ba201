"""The paths that most rows take, and the branches that none does."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import ancestry_of, climb, locate
from warpwood.forests.branches.conditions import Condition, can_be_taken
from warpwood.forests.branches.listing import Listing
from warpwood.forests.forest import Forest


@dataclass(frozen=True)
class Route:
    """The way from the root of a tree to one of its nodes."""

    tree: int
    node: int
    #: What a row must meet, as one line, and as one condition per feature.
    rule: str
    conditions: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class HotPath(Route):
    """A leaf, and the rows that end in it.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> counts = ww.branch_counts(forest, X)
    >>> path = counts.hot_paths(1)[0]
    >>> path.rule, path.share
    ('x[0] <= 49.5', 0.5)
    """

    #: What `apply` calls this leaf.
    leaf: int
    rows: int
    #: Of all rows.
    share: float
    value: tuple[float, ...]


@dataclass(frozen=True)
class UnvisitedBranch(Route):
    """A node that no row reached, though some reached its parent.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> branch = ww.branch_counts(forest, X[:10]).unvisited()[0]
    >>> branch.rule, branch.possible
    ('x[0] > 49.5 or missing', True)
    """

    #: False if the rule contradicts itself, so that no row could ever get here.
    possible: bool
    parent_rows: int
    #: The leaves that it cuts off.
    n_leaves: int


def route_to(forest: Forest, node: int) -> tuple[int, int, str, tuple[str, ...]]:
    """The fields of a `Route`. Its conditions go from the root down."""
    by_feature: dict[int, list[int]] = {}
    for branch in climb(forest.parent, node)[1:]:
        by_feature.setdefault(forest.nodes.feature.item(forest.parent[branch]), []).append(branch)
    conditions = tuple(str(Condition(forest, branches)) for branches in by_feature.values())
    parts = [f"({text})" if " or " in text and len(conditions) > 1 else text for text in conditions]
    return *locate(forest, node), " and ".join(parts) or "always", conditions


def hot_paths(forest: Forest, visits: HostArray, k: int) -> list[HotPath]:
    leaves = np.flatnonzero(forest.nodes.is_leaf & (forest.parent >= 0) & (visits > 0))
    return [
        HotPath(
            *route_to(forest, leaf),
            leaf=int(forest.nodes.leaf_id[leaf]),
            rows=int(visits[leaf]),
            share=float(visits[leaf] / visits[0]),
            value=tuple(forest.nodes.value[leaf].tolist()),
        )
        for leaf in leaves[np.argsort(-visits[leaves], kind="stable")[:k]].tolist()
    ]


class Coverage:
    """How much of a forest the rows reached."""

    def __init__(self, forest: Forest, visits: HostArray) -> None:
        self._forest = forest
        is_leaf, is_root = forest.nodes.is_leaf, forest.depth == 0
        self.n_leaves = int(is_leaf.sum())
        self.leaves_visited = int(np.count_nonzero(visits[is_leaf]))
        above = np.where(forest.parent >= 0, visits[forest.parent], 0)
        dead = np.flatnonzero((visits == 0) & ((above > 0) | is_root))
        self._dead = dead[np.argsort(-above[dead], kind="stable")]
        self._parent_rows = above[self._dead]
        self._possible = can_be_taken(forest, self._dead)
        self.n_unvisited = len(dead)
        self.n_impossible = int(np.count_nonzero(~self._possible))

    def __repr__(self) -> str:
        return (
            f"<Coverage: {self.leaves_visited:,} of {self.n_leaves:,} leaves visited, "
            f"{self.n_unvisited:,} branches unvisited, {self.n_impossible:,} of them impossible>"
        )

    def branches(self, possible: bool | None) -> Sequence[UnvisitedBranch]:
        """The unvisited branches: all of them, or those of one kind."""
        if possible is None:
            return Listing(np.arange(self.n_unvisited), self._describe)
        return Listing(np.flatnonzero(self._possible == possible), self._describe)

    def _describe(self, rank: int) -> UnvisitedBranch:
        node = int(self._dead[rank])
        return UnvisitedBranch(
            *route_to(self._forest, node),
            possible=bool(self._possible[rank]),
            parent_rows=int(self._parent_rows[rank]),
            n_leaves=int(ancestry_of(self._forest).n_leaves[node]),
        )
