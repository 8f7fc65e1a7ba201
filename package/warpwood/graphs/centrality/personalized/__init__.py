"""Personalised PageRank from many seeds.

Several walks run side by side, one to a lane, so that an edge reads one cache line for all of
them. A lane takes the next seed as soon as its own has converged, so no seed waits for another
and none's scores depend on its company.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank.problem import check_weights, steps_that_suffice
from warpwood.graphs.centrality.personalized.result import PersonalizedPageRank
from warpwood.graphs.graph import Graph
from warpwood.graphs.inputs import as_flow_graph, refuse_empty
from warpwood.graphs.labels import as_list
from warpwood.graphs.primitives.iteration import not_converged
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.graphs.primitives.spmv import TYPICAL_STEPS
from warpwood.graphs.primitives.vectors import entries_by_label, summing_to_one
from warpwood.graphs.results.node_scores import highest
from warpwood.runtime.costs import Cost
from warpwood.support.memory import check_fits
from warpwood.support.progress import progress_bar

__all__ = ["PersonalizedPageRank", "personalized_pagerank"]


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


class Engines(Protocol):
    def new_walks(self, graph: Adjacency, weighted: bool) -> Walks: ...

    def step(self, walks: Walks, alpha: float, jumps: HostArray) -> HostArray:
        """Move each lane one step, in which `jumps` of its score returns to its seed.

        Gives each lane's residual and dangling mass, shaped (2, lanes).
        """


OPERATION: Operation[Engines] = Operation(
    __name__,
    small=400_000,
    cost=Cost(cpu_ns=0.3, gpu_ns=0.005, launches=200, waits=40, modules=40),
    checks=["personalized_pagerank"],
    same_bits=False,
)


def personalized_pagerank(
    g: Any,
    seeds: Iterable[Any],
    *,
    alpha: float = 0.85,
    weighted: bool | None = None,
    tol: float = 1e-6,
    top_k: int | None = None,
    engine: str | None = None,
    progress: bool = False,
) -> PersonalizedPageRank:
    """Run `pagerank` once for each seed, several times faster than a loop.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    seeds : collection
        Each is where one surfer restarts: a label, or a mapping from labels to weights.
    alpha : float
        The chance of following an edge rather than restarting. It must be below 1.
    weighted : bool, optional
        Follow edges in proportion to their weights.
        By default, weights count if the graph has any.
    tol : float
        Stop a seed at the first step that moves its scores by less than this in L1.
    top_k : int, optional
        Keep only this many of each seed's highest scores, so that memory does not grow by a whole
        vector for each seed.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    PersonalizedPageRank

    Examples
    --------
    >>> ranks = ww.personalized_pagerank(ww.generators.grid(1, 9), [0, {7: 1, 8: 3}], top_k=2)
    >>> [list(each.to_dict()) for each in ranks]
    [[1, 0], [7, 8]]
    """
    graph, weighted = as_flow_graph(g, weighted)
    refuse_empty(graph, "PageRank")
    alpha, tol = scalars.real(alpha, "alpha", low=0, high=1), scalars.real(tol, "tol", low=0)
    if alpha == 1 or tol == 0:
        raise InputError("alpha must be below 1 and tol above 0, or the steps may never end")
    if weighted:
        check_weights(graph)
    starts = _read_seeds(graph, seeds)
    kept = graph.n_nodes if top_k is None else min(scalars.integer(top_k, "top_k"), graph.n_nodes)
    if top_k is None and not graph.on_device:
        size = f"{len(starts):,} seeds by {kept:,} nodes"
        check_fits(8 * len(starts) * kept, f"without top_k, the answer has {size}")
    bar = progress_bar("PageRank", len(starts), enabled=scalars.flag(progress, "progress"))

    def compute(chosen: Engine) -> PersonalizedPageRank:
        shape, xp = (len(starts), kept), arrays.namespace(graph.indptr)
        scores = (xp if top_k is None else np).empty(shape, dtype=np.float64)
        nodes = None if top_k is None else np.empty(shape, dtype=np.int32)
        module = OPERATION.module(chosen)
        walks = module.new_walks(graph._adjacency, weighted)
        for lanes, numbers in _converged(module, walks, starts, alpha, tol):
            if nodes is None:
                walks.finish(lanes, scores, numbers)
            else:
                found = arrays.namespace(walks.scores).empty((len(lanes), graph.n_nodes))
                walks.finish(lanes, found, list(range(len(lanes))))
                for number, row in zip(numbers, found, strict=True):
                    nodes[number], scores[number] = _top(row, kept)
            advance(len(lanes))
        scores = arrays.placed(scores, device=graph.on_device)
        return PersonalizedPageRank(chosen, scores, nodes, graph._labels)

    passes = TYPICAL_STEPS * len(starts)
    call = graph_call(graph._adjacency, 8 * len(starts) if top_k is None else 0)
    with bar as advance:
        return run_on_graph(OPERATION, graph._adjacency, engine, compute, call, passes)


def _top(scores: Array, k: int) -> tuple[HostArray, HostArray]:
    """The positions and values of the `k` highest scores. Only these leave the GPU."""
    if arrays.on_device(scores):
        best = arrays.namespace(scores).argsort(-scores, kind="stable")[:k]
    else:
        best = highest(scores, k)
    return arrays.to_host(best), arrays.to_host(scores[best])


def _read_seeds(graph: Graph, seeds: Iterable[Any]) -> list[Seed]:
    if hasattr(seeds, "items") and not hasattr(seeds, "dtype"):  # a Series is a column of labels
        raise InputError("seeds must be a collection of seeds; put one mapping in a list")
    listed = as_list(seeds, "seeds")
    return [_read_seed(graph, seed, f"seeds[{i}]") for i, seed in enumerate(listed)]


def _read_seed(graph: Graph, seed: Any, name: str) -> Seed:
    if not hasattr(seed, "items"):
        return Seed(graph._labels.positions([seed], name), np.ones(1))
    nodes, weights = entries_by_label(graph, seed, name)
    return Seed(nodes, summing_to_one(weights, name))


def _converged(
    module: Engines, walks: Walks, seeds: list[Seed], alpha: float, tol: float
) -> Iterator[tuple[list[int], list[int]]]:
    """The lanes that converge at one step, for the caller to finish, and their seeds' numbers."""
    max_steps = steps_that_suffice(alpha, tol)
    waiting = iter(enumerate(seeds))
    running: dict[int, int] = {}  # each busy lane's seed
    steps, dangling_mass = np.zeros(walks.n_lanes, dtype=np.int64), np.zeros(walks.n_lanes)
    while True:
        idle = [lane for lane in range(walks.n_lanes) if lane not in running]
        for lane, (number, seed) in zip(idle, waiting, strict=False):
            running[lane], steps[lane], dangling_mass[lane] = number, 0, walks.start(lane, seed)
        if not running:
            return
        residuals, dangling_mass = module.step(walks, alpha, alpha * dangling_mass + (1 - alpha))
        steps += 1
        if done := [lane for lane in running if residuals[lane] < tol]:
            yield done, [running.pop(lane) for lane in done]
        for lane in running:
            if steps[lane] == max_steps:
                raise not_converged("PageRank", residuals[lane], max_steps, tol)
