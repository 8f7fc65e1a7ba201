"""A checked PageRank problem, as the engines take it."""

import math
from dataclasses import dataclass

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs import inputs
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.graph import Graph
from warpwood.graphs.primitives.iteration import MAX_ROUNDS, ROUND_STEPS


@dataclass(frozen=True)
class Problem:
    """Each distribution sums to 1 and lives where it was given; None is uniform."""

    graph: Adjacency
    weighted: bool
    alpha: float
    teleport: Array | None
    dangling: Array | None
    start: Array | None
    tol: float  # stop at the first residual below this
    max_steps: int
    #: If given, an engine appends each step's scores, as an array of their own.
    trail: list[Array] | None = None

    def host_vector(self, vector: Array | None) -> HostArray:
        """A distribution on the host; a uniform one has a single entry, which broadcasts."""
        return np.full(1, 1 / self.graph.n_nodes) if vector is None else arrays.to_host(vector)

    def host_start(self) -> HostArray:
        return np.broadcast_to(self.host_vector(self.start), self.graph.n_nodes).copy()


def check_weights(graph: Graph) -> None:
    inputs.check_weights_not_negative(graph, "PageRank")
    # Within these, a node's total weight and its score divided by that total are normal doubles.
    rule = "0 or from 1e-300 to 1e270"
    inputs.check_weights(graph, "PageRank", rule, lambda w: (w == 0) | (w >= 1e-300) & (w <= 1e270))


def steps_that_suffice(alpha: float, tol: float) -> int:
    if alpha == 1 or tol == 0:
        raise InputError("with alpha=1 or tol=0 no number of steps is sure to do; give max_iter")
    if alpha == 0:
        return 2
    # Step k moves the scores by at most 2 * alpha^(k-1) from any start. The rest is room for
    # rounding, and for the rounds before the last extrapolation.
    steps = max(0, math.ceil((math.log(tol) - math.log(2)) / math.log(alpha)))
    return steps + 10 + MAX_ROUNDS * ROUND_STEPS


def host_share_per_weight(graph: Adjacency, weighted: bool) -> HostArray:
    """One over each node's total outgoing weight; zero for a dangling node."""

    def build() -> HostArray:
        edges = graph.successors()
        totals: HostArray = edges.total_weights() if weighted else edges.degrees().astype(float)
        np.divide(1, totals, out=totals, where=totals > 0)
        return totals

    return graph.kept(("share per weight", weighted), build)
