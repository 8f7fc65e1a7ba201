"""PageRank on the CPU: one fused pass per step, pulling over the transpose.

Rows are cut into chunks by their edges alone, and the chunks' partial sums are added in order, so
the scores do not depend on the number of threads.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.pagerank.problem import Problem, hot_first_slots
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch

EDGES_PER_CHUNK = 1 << 17
TASKS_PER_WORKER = 4  # more would have the threads queue for the GIL
MAX_CHUNKS_PER_TASK = 128  # more would keep Ctrl-C waiting
LOOK_AHEAD = 128  # edges between prefetching a share and adding it
_EDGES_PER_ROW_COST = 8  # what a row's update costs, in edges

_ONE, _TWO, _THREE, _FOUR = map(uint64, range(1, 5))


@dataclass(frozen=True)
class _Plan:
    indptr: HostArray
    source_slots: HostArray  # for each incoming edge, where its source's share is; then padding
    slots: HostArray
    chunk_starts: HostArray


def iterate(problem: Problem) -> tuple[HostArray, int, float]:
    graph = problem.graph
    plan = graph.kept("pagerank plan", lambda: _make_plan(graph))
    weights = graph.rows(incoming=True).weights if problem.weighted else None
    share_per_weight = problem.host_share_per_weight()
    teleport, dangling = map(problem.host_vector, (problem.teleport, problem.dangling))
    scores = problem.host_start()
    shares, next_shares = np.empty((2, graph.n_nodes))
    sunk = _first_shares(scores, share_per_weight, plan.slots, shares)
    n_chunks = len(plan.chunk_starts) - 1
    workers = cpu.workers_for(n_chunks - 1)  # the first chunk may be all but empty
    chunks_per_task = min(-(-n_chunks // (workers * TASKS_PER_WORKER)), MAX_CHUNKS_PER_TASK)
    partial_sums = np.empty((n_chunks, 2))

    def run_task(start: int, stop: int, _worker: int) -> None:
        _step(
            plan.indptr, plan.source_slots, weights, plan.slots, share_per_weight,
            teleport, dangling, problem.alpha, sunk, shares, next_shares, scores,
            plan.chunk_starts, start, stop, partial_sums,
        )  # fmt: skip

    steps, residual = 0, math.inf
    while steps < problem.max_steps and residual >= problem.tol:
        cpu.run_ranges(run_task, n_chunks, chunks_per_task, workers)
        residual, sunk = np.add.reduce(partial_sums).tolist()
        shares, next_shares, steps = next_shares, shares, steps + 1
    return scores, steps, residual


def _make_plan(graph: Adjacency) -> _Plan:
    incoming = graph.rows(incoming=True)
    slots = hot_first_slots(graph.rows().degrees()).view(np.uint32)
    source_slots = np.zeros(graph.n_entries + LOOK_AHEAD, dtype=np.uint32)
    sources = incoming.indices.view(np.uint32)
    cpu.run_ranges(
        lambda start, stop, _: _take(slots, sources[start:stop], source_slots[start:stop]),
        graph.n_entries,
        8 * EDGES_PER_CHUNK,
    )
    cost = incoming.indptr + _EDGES_PER_ROW_COST * np.arange(graph.n_nodes + 1)
    cuts = np.linspace(0, cost[-1], 2 + cost[-1] // EDGES_PER_CHUNK).astype(np.int64)
    indptr = incoming.indptr.view(f"u{incoming.indptr.itemsize}")
    return _Plan(indptr, source_slots, slots, np.unique(np.searchsorted(cost, cuts)))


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
    prefetch(shares, np.int64(source_slots[entry + uint64(LOOK_AHEAD)]))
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
    chunk_starts: HostArray,
    start: int,
    stop: int,
    partial_sums: HostArray,
) -> None:
    """Update some chunks, and note each one's part of the residual and of the next sunk mass."""
    for chunk in range(start, stop):
        residual = next_sunk = 0.0
        for row in range(chunk_starts[chunk], chunk_starts[chunk + 1]):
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
        partial_sums[chunk, 0], partial_sums[chunk, 1] = residual, next_sunk
