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
        self._seeds: dict[int, Array] = {}

    def start(self, lane: int, seed: Seed) -> float:
        """Put all of an empty lane's score on `seed`, and return how much of it is dangling."""
        nodes, weights = (arrays.placed(part, device=arrays.on_device(self.slots)) for part in seed)
        self._seeds[lane] = nodes
        self.scores[nodes, lane] = self.restarts[nodes, lane] = weights
        per_weight = self.share_per_weight[nodes]
        self.shares[self.slots[nodes], lane] = weights * per_weight
        return float((weights * (per_weight == 0)).sum())

    def finish(self, lanes: list[int], out: Array, rows: list[int]) -> None:
        """Move the scores of `lanes` to those `rows` of `out`, which leaves the lanes empty."""
        for lane in lanes:
            self.restarts[self._seeds.pop(lane), lane] = 0
        self._move_out(lanes, out, rows)

    def _move_out(self, lanes: list[int], out: Array, rows: list[int]) -> None:
        for lane, row in zip(lanes, rows, strict=True):
            out[row] = arrays.placed(self.scores[:, lane], device=arrays.on_device(out))
            self.scores[:, lane] = self.shares[:, lane] = 0

    def swap_shares(self) -> None:
        self.shares, self.next_shares = self.next_shares, self.shares
