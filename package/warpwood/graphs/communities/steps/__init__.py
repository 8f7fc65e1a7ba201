"""The steps that each engine takes for Leiden, Louvain and modularity.

In a sweep the nodes take numbered turns. All those of one turn choose from the same frozen state,
and then move together, so the outcome does not depend on the order in which an engine works.

- A node chooses the highest scoring of its own group, taken without itself, and the groups that
  it has weight to. A tie goes to its own, and else to the lowest number. If even that score is
  negative and the group with the node's own number is empty, it chooses to be alone there.
- When refining, each node starts alone in the group with its own number. It chooses only if it is
  still alone, and sees no edge that crosses a wall. It stays put if the node that it chose to
  join chose to leave in the same turn, except that of two that chose each other the later
  one moves. Every group is therefore connected.
"""

from typing import Protocol

from warpwood.arrays import Array
from warpwood.device import Operation
from warpwood.graphs.communities.levels import Level, Partition, new_level
from warpwood.runtime.costs import Cost


class Engines(Protocol):
    def sweep(self, level: Level, partition: Partition, turns: Array) -> Array:
        """Move nodes in their uint8 `turns`, which count from 1; 0 is none.

        Unless refining, a node that moves wakes itself and its neighbours outside its new group.
        Returns for each node the number of the turn after the one that last woke it, or else 0.
        """

    def totals(self, strengths: Array, groups: Array, n_groups: int) -> Array:
        """The sums of the rows of `strengths`, by group."""

    def edges_between(self, level: Level, groups: Array, n_groups: int) -> tuple[Array, ...]:
        """The offsets, neighbours and weights of the graph of groups, with no self-loops."""


# Work is nodes plus edges, times the passes over them.
OPERATION: Operation[Engines] = Operation(
    __name__,
    small=10_000,
    cost=Cost(cpu_ns=12, gpu_ns=0.4, launches=5000, waits=400, modules=20),
    checks=["leiden", "louvain", "modularity"],
)


def contracted(engines: Engines, level: Level, groups: Array, n_groups: int) -> Level:
    """The level with a node for each group. No number below `n_groups` may be unused."""
    indptr, indices, weights = engines.edges_between(level, groups, n_groups)
    return new_level(indptr, indices, weights, engines.totals(level.strengths, groups, n_groups))
