"""The state of several personalised walks, side by side."""

from collections.abc import Callable
from typing import NamedTuple

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.graphs.adjacency import Adjacency


class Seed(NamedTuple):
    nodes: HostArray  # distinct positions
    weights: HostArray  # which sum to 1


class Walks:
    """Arrays of (nodes, lanes) in one engine's memory. `slots` gives each node's row of shares."""

    def __init__(
        self,
        graph: Adjacency,
        weighted: bool,
        share_per_weight: Array,
        slots: Array,
        new_zeros: Callable[[], Array],
    ) -> None:
        self.graph, self.weighted = graph, weighted
        self.share_per_weight, self.slots = share_per_weight, slots
        self.scores, self.restarts, self.shares, self.next_shares = (new_zeros() for _ in range(4))
        self.n_lanes: int = self.scores.shape[1]
        self._seeded: dict[int, Array] = {}

    def start(self, lane: int, seed: Seed) -> float:
        """Put all of a lane's score on `seed`, and return how much of it is dangling."""
        nodes, weights = (arrays.placed(part, device=arrays.on_device(self.slots)) for part in seed)
        if lane in self._seeded:
            self.restarts[self._seeded[lane], lane] = 0
        self._seeded[lane] = nodes
        self.scores[:, lane] = self.shares[:, lane] = 0
        self.scores[nodes, lane] = self.restarts[nodes, lane] = weights
        per_weight = self.share_per_weight[nodes]
        self.shares[self.slots[nodes], lane] = weights * per_weight
        return float((weights * (per_weight == 0)).sum())

    def swap_shares(self) -> None:
        self.shares, self.next_shares = self.next_shares, self.shares
