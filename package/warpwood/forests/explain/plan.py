"""Which leaves get kept tables, which get tables for each batch, and which are walked in pairs.

The costs are nanoseconds of one core, estimated from the Numba kernels' instructions. They choose
between methods that give the same values, so only their rough ratios matter.
"""

from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.explain.engines import GROUP_NODES
from warpwood.forests.explain.paths import PREPARED_NODES, groups_of
from warpwood.forests.explain.players import Players
from warpwood.forests.explain.tables import MAX_WIDTH, table_groups

KEPT_BYTES = 96 << 20
BRANCH_BYTES = (
    16  # what a table group holds for each branch, with its share of what it holds per leaf
)

TABULATE_COST = 2.0  # for each branch and pattern
COUNT_COST = 0.15  # for each branch and background row
LOOK_UP_COST = 0.6  # for each branch and row
PAIR_COST = 15.0  # for each leaf that a pair reaches
FORKING = 1.4  # how the leaves that a pair reaches multiply with each player on the way


class Estimate(NamedTuple):
    #: Wider leaves than these are walked in pairs.
    rebuilt_widths: range
    rebuilt_entries: float
    #: Spent on kept tables, on rebuilt tables and on pairs.
    nanoseconds: HostArray


class TablePlan:
    def __init__(self, players: Players) -> None:
        forest, paths = players.forest, players.paths
        widths = np.arange(paths.widest.max() + 1)
        #: By width: the number of leaves, and how many of them one pair is likely to reach.
        self._leaves, self._reached = np.zeros((2, len(widths)))
        for group in groups_of(forest, PREPARED_NODES):
            leaves = paths.leaves(group)
            width, tree = paths.width[leaves], np.searchsorted(group.roots, leaves, "right")
            chance = FORKING ** np.minimum(width, 100) / np.bincount(tree)[tree]
            self._leaves += np.bincount(width, minlength=len(widths))
            self._reached += np.bincount(width, np.minimum(chance, 1), minlength=len(widths))
        tabled = widths[: MAX_WIDTH + 1]
        self._entries = self._leaves[tabled] * 2.0**tabled
        self._branches = self._leaves[tabled] * tabled
        sizes = 8 * self._entries + BRANCH_BYTES * self._branches
        self._first_unkept = 1 + int(np.count_nonzero(sizes[1:].cumsum() <= KEPT_BYTES))
        self.needs_rows = self._first_unkept < len(widths)
        #: Every group, with the table groups whose tables are kept.
        self.kept = [
            (group, list(table_groups(paths, group, range(1, self._first_unkept))))
            for group in groups_of(forest, GROUP_NODES)
        ]

    def estimate(self, n_rows: int, n_background: int) -> Estimate:
        """The cheapest way to explain `n_rows` at one time."""
        first = self._first_unkept
        looking_up = self._branches * n_rows * LOOK_UP_COST
        tabulating = self._entries * np.arange(len(self._entries)) * TABULATE_COST
        rebuilding = looking_up + tabulating + self._branches * n_background * COUNT_COST
        pairing = self._reached * n_rows * n_background * PAIR_COST
        saved = pairing[first : len(rebuilding)] - rebuilding[first:]
        stop = first + int(np.append(0, saved.cumsum()).argmax())
        costs = [looking_up[:first].sum(), rebuilding[first:stop].sum(), pairing[stop:].sum()]
        return Estimate(range(first, stop), self._entries[first:stop].sum(), np.array(costs))


def plan_of(players: Players) -> TablePlan:
    return players.cached(TablePlan)
