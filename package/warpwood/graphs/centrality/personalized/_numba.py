"""Personalised PageRank on the CPU: one fused pass per step, with a vector add for each edge."""

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank.problem import host_share_per_weight
from warpwood.graphs.centrality.personalized.walks import Walks
from warpwood.graphs.primitives._numba_lanes import (
    LANES,
    absolute,
    add,
    aligned_zeros,
    load,
    multiply,
    spread,
    store,
    subtract,
)
from warpwood.graphs.primitives.spmv._numba import plan_of
from warpwood.graphs.primitives.spmv._numba_lanes import row_sums
from warpwood.runtime.jit import prefetch, uncounted_kernel

_ROWS_AHEAD = 8


def new_walks(graph: Adjacency, weighted: bool) -> Walks:
    per_weight, slots = host_share_per_weight(graph, weighted), plan_of(graph).slots
    return Walks(graph, weighted, per_weight, slots, lambda: aligned_zeros(graph.n_nodes))


def step(walks: Walks, alpha: float, jumps: HostArray) -> HostArray:
    plan = plan_of(walks.graph)
    weights = walks.graph.predecessors().weights if walks.weighted else None
    partial_sums = np.empty((plan.n_chunks, 2, LANES))
    plan.run(
        lambda start, stop, _: _step(
            *plan, weights, walks.share_per_weight, walks.restarts, alpha, jumps, walks.shares,
            walks.next_shares, walks.scores, start, stop, partial_sums,
        ),
        width=2,
    )  # fmt: skip
    walks.swap_shares()
    totals: HostArray = partial_sums.sum(axis=0)
    return totals


@uncounted_kernel
def _step(
    indptr: HostArray,
    rows: HostArray,
    source_slots: HostArray,
    slots: HostArray,
    chunk_starts: HostArray,
    weights: HostArray | None,
    share_per_weight: HostArray,
    restarts: HostArray,
    alpha: float,
    jumps: HostArray,
    shares: HostArray,
    next_shares: HostArray,
    scores: HostArray,
    start: int,
    stop: int,
    partial_sums: HostArray,
) -> None:
    jump = load(jumps, 0)
    for chunk in range(start, stop):
        residual = dangling_mass = spread(0.0)
        entry = uint64(indptr[chunk_starts[chunk]])
        for place in range(chunk_starts[chunk], chunk_starts[chunk + 1]):
            ahead = rows[min(place + _ROWS_AHEAD, len(rows) - 1)]
            prefetch(scores, ahead * LANES)
            prefetch(restarts, ahead * LANES)
            prefetch(next_shares, slots[ahead] * LANES)
            node = uint64(rows[place])
            inflow, entry = row_sums(indptr, source_slots, weights, shares, node, entry)
            score = add(multiply(spread(alpha), inflow), multiply(jump, load(restarts, node)))
            residual = add(residual, absolute(subtract(score, load(scores, node))))
            store(scores, node, score)
            per_weight = share_per_weight[node]
            store(next_shares, slots[node], multiply(score, spread(per_weight)))
            dangling_mass = add(dangling_mass, multiply(score, spread(1.0 * (per_weight == 0))))
        store(partial_sums, 2 * chunk, residual)
        store(partial_sums, 2 * chunk + 1, dangling_mass)
