"""PageRank on the CPU: one fused pass per step, pulling over the transpose.

The chunks' partial sums are added in order, so the scores do not depend on the number of threads.
"""

import math

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.centrality.pagerank.problem import Problem, host_share_per_weight
from warpwood.graphs.primitives.spmv._numba import plan_of, row_sum
from warpwood.runtime.jit import inlined, kernel, uncounted_kernel


def iterate(problem: Problem) -> tuple[HostArray, int, float]:
    graph = problem.graph
    plan = plan_of(graph)
    weights = graph.predecessors().weights if problem.weighted else None
    share_per_weight = host_share_per_weight(graph, problem.weighted)
    teleport, dangling = map(problem.host_vector, (problem.teleport, problem.dangling))
    scores = updated = problem.host_start()
    shares, next_shares = np.empty((2, graph.n_nodes))
    dangling_mass = _first_shares(scores, share_per_weight, plan.slots, shares)
    partial_sums = np.empty((plan.n_chunks, 2))

    def run_task(start: int, stop: int, _worker: int) -> None:
        _step(
            *plan, weights, share_per_weight, teleport, dangling, problem.alpha, dangling_mass,
            shares, next_shares, scores, updated, start, stop, partial_sums,
        )  # fmt: skip

    steps, residual = 0, math.inf
    while steps < problem.max_steps and residual >= problem.tol:
        if problem.trail is not None:
            updated = np.empty_like(scores)
            problem.trail.append(updated)
        plan.run(run_task)
        residual, dangling_mass = np.add.reduce(partial_sums).tolist()
        scores, shares, next_shares, steps = updated, next_shares, shares, steps + 1
    return scores, steps, residual


@kernel
def _first_shares(
    scores: HostArray, share_per_weight: HostArray, slots: HostArray, shares: HostArray
) -> float:
    dangling_mass = 0.0
    for node in range(len(scores)):
        shares[slots[node]] = scores[node] * share_per_weight[node]
        dangling_mass += scores[node] if share_per_weight[node] == 0 else 0.0
    return dangling_mass


@inlined
def _at(distribution: HostArray, node: uint64) -> float:
    value: float = distribution[node if len(distribution) > 1 else uint64(0)]
    return value


@uncounted_kernel
def _step(
    indptr: HostArray,
    rows: HostArray,
    source_slots: HostArray,
    slots: HostArray,
    chunk_starts: HostArray,
    weights: HostArray | None,
    share_per_weight: HostArray,
    teleport: HostArray,
    dangling: HostArray,
    alpha: float,
    dangling_mass: float,
    shares: HostArray,
    next_shares: HostArray,
    scores: HostArray,
    updated: HostArray,
    start: int,
    stop: int,
    partial_sums: HostArray,
) -> None:
    """Update some chunks, noting each one's part of the residual and the next dangling mass."""
    for chunk in range(start, stop):
        residual = next_mass = 0.0
        entry = uint64(indptr[chunk_starts[chunk]])
        for place in range(chunk_starts[chunk], chunk_starts[chunk + 1]):
            node = uint64(rows[uint64(place)])
            inflow, entry = row_sum(indptr, source_slots, weights, shares, node, entry)
            jumps = alpha * dangling_mass * _at(dangling, node) + (1 - alpha) * _at(teleport, node)
            score = alpha * inflow + jumps
            residual += abs(score - scores[node])
            updated[node] = score
            next_shares[slots[node]] = score * share_per_weight[node]
            next_mass += score * (share_per_weight[node] == 0)
        partial_sums[chunk, 0], partial_sums[chunk, 1] = residual, next_mass
