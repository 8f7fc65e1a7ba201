"""Personalised PageRank on the CPU: one fused pass per step, with a vector add for each edge."""

from typing import Any, cast

import numpy as np
from numpy import uint64

from warpwood.arrays import Array, HostArray, on_device
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank.problem import host_share_per_weight
from warpwood.graphs.centrality.personalized import Seed, Walks
from warpwood.graphs.primitives._numba_csr import Rows
from warpwood.graphs.primitives._numba_lanes import LANES, aligned_zeros, load, spread, store
from warpwood.graphs.primitives.spmv._numba import plan_of
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch, prefetch_far, uncounted_kernel
from warpwood.runtime.simd import absolute

NODES_PER_TASK = 1 << 14
LOOK_AHEAD = 96  # edges between prefetching a line and adding it; within the plan's padding

_ONE, _TWO = uint64(1), uint64(2)
_ROWS_AHEAD = 16


class _Walks(Walks):
    """Few nodes are seeds, so a step reads a byte for each node in place of its restarts."""

    def __init__(self, graph: Adjacency, weighted: bool) -> None:
        per_weight, slots = host_share_per_weight(graph, weighted), plan_of(graph).slots
        super().__init__(graph, weighted, per_weight, slots, lambda: aligned_zeros(graph.n_nodes))
        self.was_seed = np.zeros(graph.n_nodes, np.bool_)

    def start(self, lane: int, seed: Seed) -> float:
        self.was_seed[seed.nodes] = True
        return super().start(lane, seed)

    def _move_out(self, lanes: list[int], out: Array, rows: list[int]) -> None:
        if on_device(out):
            super()._move_out(lanes, out, rows)
            return
        moves, n_nodes = np.array([lanes, rows]), self.graph.n_nodes
        cpu.run_ranges(
            lambda start, stop, _: _move_out(self.scores, self.shares, moves, out, start, stop),
            n_nodes,
            NODES_PER_TASK,
            cpu.workers_for(n_nodes // NODES_PER_TASK),
        )


def new_walks(graph: Adjacency, weighted: bool) -> Walks:
    return _Walks(graph, weighted)


def step(walks: Walks, alpha: float, jumps: HostArray) -> HostArray:
    plan, was_seed = plan_of(walks.graph), cast(_Walks, walks).was_seed
    weights = walks.graph.predecessors().weights if walks.weighted else None
    partial_sums = np.empty((plan.n_chunks, 2, LANES))
    plan.run(
        lambda start, stop, _: _step(
            *plan, weights, walks.share_per_weight, was_seed, walks.restarts, alpha, jumps,
            walks.shares, walks.next_shares, walks.scores, start, stop, partial_sums,
        ),
        width=2,
    )  # fmt: skip
    walks.swap_shares()
    totals: HostArray = partial_sums.sum(axis=0)
    return totals


@kernel
def _terms(
    vectors: HostArray, source_slots: HostArray, weights: HostArray | None, entry: uint64
) -> Any:
    prefetch_far(vectors, source_slots[entry + uint64(LOOK_AHEAD)] * LANES)
    terms = load(vectors, source_slots[entry])
    if weights is not None:  # settled at compile time
        terms = terms * spread(weights[entry])
    return terms


@inlined
def _row_sums(
    edges: Rows, weights: HostArray | None, vectors: HostArray, node: uint64, first: uint64
) -> tuple[Any, uint64]:
    """SpMV's `row_sum` for every lane at once."""
    indptr, source_slots = edges
    entry, end = first, first + uint64(indptr[node + _ONE] - indptr[node])
    even = odd = spread(0.0)
    while entry + _TWO <= end:
        even = even + _terms(vectors, source_slots, weights, entry)
        odd = odd + _terms(vectors, source_slots, weights, entry + _ONE)
        entry += _TWO
    if entry < end:
        even = even + _terms(vectors, source_slots, weights, entry)
    return even + odd, end


@uncounted_kernel
def _step(
    indptr: HostArray,
    rows: HostArray,
    source_slots: HostArray,
    slots: HostArray,
    chunk_starts: HostArray,
    weights: HostArray | None,
    share_per_weight: HostArray,
    was_seed: HostArray,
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
            node = uint64(rows[place])
            if indptr[node] == indptr[node + _ONE] and not was_seed[node]:
                continue  # no score has ever reached it
            ahead = rows[min(place + _ROWS_AHEAD, len(rows) - 1)]
            prefetch(scores, ahead * LANES)
            prefetch(next_shares, slots[ahead] * LANES)
            inflow, entry = _row_sums((indptr, source_slots), weights, shares, node, entry)
            score = spread(alpha) * inflow
            if was_seed[node]:
                score = score + jump * load(restarts, node)
            residual = residual + absolute(score - load(scores, node))
            store(scores, node, score)
            per_weight = share_per_weight[node]
            store(next_shares, slots[node], score * spread(per_weight))
            dangling_mass = dangling_mass + score * spread(1.0 * (per_weight == 0))
        store(partial_sums, 2 * chunk, residual)
        store(partial_sums, 2 * chunk + 1, dangling_mass)


@uncounted_kernel
def _move_out(
    scores: HostArray, shares: HostArray, moves: HostArray, out: HostArray, start: int, stop: int
) -> None:
    for node in range(start, stop):
        for move in range(moves.shape[1]):
            lane, row = uint64(moves[0, move]), uint64(moves[1, move])
            out[row, uint64(node)] = scores[uint64(node), lane]
            scores[uint64(node), lane] = shares[uint64(node), lane] = 0
