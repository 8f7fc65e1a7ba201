"""PageRank on the CPU: one fused pass per step, pulling over the transpose.

Rows are cut into tasks by their edges alone, and the tasks' partial sums are added in order, so the
scores do not depend on the number of threads.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.pagerank.problem import Problem, hot_first_slots
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel

EDGES_PER_TASK = 1 << 17
_EDGES_PER_ROW_COST = 8  # what a row's update costs, in edges

_ONE, _TWO, _THREE, _FOUR = map(uint64, range(1, 5))


@dataclass(frozen=True)
class _Plan:
    indptr: HostArray
    source_slots: HostArray  # for each incoming edge, where its source's share is
    slots: HostArray
    task_starts: list[int]


def iterate(problem: Problem) -> tuple[HostArray, int, float]:
    graph = problem.graph
    plan = graph.kept("pagerank plan", lambda: _make_plan(graph))
    weights = graph.rows(incoming=True).weights if problem.weighted else None
    share_per_weight = problem.host_share_per_weight()
    teleport, dangling = map(problem.host_vector, (problem.teleport, problem.dangling))
    scores = problem.host_start()
    shares, next_shares = np.empty((2, graph.n_nodes))
    sunk = _first_shares(scores, share_per_weight, plan.slots, shares)
    partial_sums = [(0.0, 0.0)] * (len(plan.task_starts) - 1)

    def run_task(task: int, _worker: int) -> None:
        partial_sums[task] = _step(
            plan.indptr, plan.source_slots, weights, plan.slots, share_per_weight,
            teleport, dangling, problem.alpha, sunk, shares, next_shares, scores,
            plan.task_starts[task], plan.task_starts[task + 1],
        )  # fmt: skip

    steps, residual, workers = 0, math.inf, cpu.n_threads()
    while steps < problem.max_steps and residual >= problem.tol:
        cpu.run_tasks(run_task, len(partial_sums), workers)
        residual, sunk = map(sum, zip(*partial_sums, strict=True))
        shares, next_shares, steps = next_shares, shares, steps + 1
    return scores, steps, residual


def _make_plan(graph: Adjacency) -> _Plan:
    incoming = graph.rows(incoming=True)
    slots = hot_first_slots(graph.rows().degrees()).view(np.uint32)
    source_slots = np.empty(graph.n_entries, dtype=np.uint32)
    sources = incoming.indices.view(np.uint32)
    cpu.run_ranges(
        lambda start, stop, _: _take(slots, sources[start:stop], source_slots[start:stop]),
        graph.n_entries,
        8 * EDGES_PER_TASK,
    )
    cost = incoming.indptr + _EDGES_PER_ROW_COST * np.arange(graph.n_nodes + 1)
    cuts = np.linspace(0, cost[-1], 2 + cost[-1] // EDGES_PER_TASK).astype(np.int64)
    indptr = incoming.indptr.view(f"u{incoming.indptr.itemsize}")
    return _Plan(indptr, source_slots, slots, np.unique(np.searchsorted(cost, cuts)).tolist())


@kernel
def _take(table: HostArray, places: HostArray, taken: HostArray) -> None:
    for index in range(len(places)):
        taken[index] = table[places[index]]


@kernel
def _first_shares(
    scores: HostArray, share_per_weight: HostArray, slots: HostArray, shares: HostArray
) -> float:
    sunk = 0.0
    for node in range(len(scores)):
        shares[slots[node]] = scores[node] * share_per_weight[node]
        sunk += scores[node] if share_per_weight[node] == 0 else 0.0
    return sunk


@kernel
def _inflow(
    shares: HostArray, source_slots: HostArray, weights: HostArray | None, entry: uint64
) -> float:
    share: float = shares[source_slots[entry]]
    if weights is not None:  # settled at compile time
        share *= weights[entry]
    return share


@inlined
def _at(distribution: HostArray, node: uint64) -> float:
    value: float = distribution[node if len(distribution) > 1 else uint64(0)]
    return value


@kernel
def _step(
    indptr: HostArray,
    source_slots: HostArray,
    weights: HostArray | None,
    slots: HostArray,
    share_per_weight: HostArray,
    teleport: HostArray,
    dangling: HostArray,
    alpha: float,
    sunk: float,
    shares: HostArray,
    next_shares: HostArray,
    scores: HostArray,
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Update some rows. Returns their part of the residual, and of the next dangling mass."""
    residual = next_sunk = 0.0
    for row in range(start, stop):
        node = uint64(row)
        entry, end = uint64(indptr[node]), uint64(indptr[node + _ONE])
        a = b = c = d = 0.0  # four sums, so that one addition need not wait for the last
        while entry + _FOUR <= end:
            a += _inflow(shares, source_slots, weights, entry)
            b += _inflow(shares, source_slots, weights, entry + _ONE)
            c += _inflow(shares, source_slots, weights, entry + _TWO)
            d += _inflow(shares, source_slots, weights, entry + _THREE)
            entry += _FOUR
        while entry < end:
            a += _inflow(shares, source_slots, weights, entry)
            entry += _ONE
        jumps = alpha * sunk * _at(dangling, node) + (1 - alpha) * _at(teleport, node)
        score = alpha * ((a + b) + (c + d)) + jumps
        residual += abs(score - scores[node])
        scores[node] = score
        next_shares[slots[node]] = score * share_per_weight[node]
        next_sunk += score * (share_per_weight[node] == 0)
    return residual, next_sunk
