"""PageRank on the CPU: one fused pass per step, pulling over the transpose.

Rows are cut into chunks by their edges alone, and the chunks' partial sums are added in order, so
the scores do not depend on the number of threads. A chunk's rows are taken by rising length, so
that the processor can predict where each one ends.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank.problem import Problem, hot_first_slots
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch

EDGES_PER_CHUNK = 1 << 17
TASKS_PER_WORKER = 4  # more would have the threads queue for the GIL
MAX_CHUNKS_PER_TASK = 128  # more would keep Ctrl-C waiting
LOOK_AHEAD = 128  # edges between prefetching a share and adding it
CACHED_SHARES = 1 << 17  # up to this many need no prefetching, unless weights crowd them out
_LONG_ROW = 255  # beyond this, a mispredicted end is a small part of a row's cost
_CHUNKS_PER_LAYOUT_TASK = 8
_EDGES_PER_ROW_COST = 8  # what a row's update costs, in edges

_ONE, _TWO, _THREE, _FOUR = map(uint64, range(1, 5))


class _Plan(NamedTuple):
    indptr: HostArray
    rows: HostArray  # in the order in which they are taken
    source_slots: HostArray  # for each of their edges, where its source's share is; then padding
    slots: HostArray
    chunk_starts: HostArray


def iterate(problem: Problem) -> tuple[HostArray, int, float]:
    graph = problem.graph
    plan = graph.kept("pagerank plan", lambda: _make_plan(graph))
    weights = graph.predecessors().weights if problem.weighted else None
    share_per_weight = problem.host_share_per_weight()
    teleport, dangling = map(problem.host_vector, (problem.teleport, problem.dangling))
    scores = problem.host_start()
    shares, next_shares = np.empty((2, graph.n_nodes))
    sunk = _first_shares(scores, share_per_weight, plan.slots, shares)
    n_chunks = len(plan.chunk_starts) - 1
    workers = cpu.workers_for(n_chunks - 1)  # their number was rounded up
    chunks_per_task = min(-(-n_chunks // (workers * TASKS_PER_WORKER)), MAX_CHUNKS_PER_TASK)
    partial_sums = np.empty((n_chunks, 2))

    def run_task(start: int, stop: int, _worker: int) -> None:
        _step(
            *plan, weights, share_per_weight, teleport, dangling, problem.alpha, sunk,
            shares, next_shares, scores, start, stop, partial_sums,
        )  # fmt: skip

    steps, residual = 0, math.inf
    while steps < problem.max_steps and residual >= problem.tol:
        cpu.run_ranges(run_task, n_chunks, chunks_per_task, workers)
        residual, sunk = np.add.reduce(partial_sums).tolist()
        shares, next_shares, steps = next_shares, shares, steps + 1
    return scores, steps, residual


def _make_plan(graph: Adjacency) -> _Plan:
    incoming = graph.predecessors()
    cost = incoming.indptr + _EDGES_PER_ROW_COST * np.arange(graph.n_nodes + 1)
    cuts = np.linspace(0, cost[-1], 2 + cost[-1] // EDGES_PER_CHUNK).astype(np.int64)
    plan = _Plan(
        incoming.indptr.view(f"u{incoming.indptr.itemsize}"),
        np.empty(graph.n_nodes, dtype=np.uint32),
        np.zeros(graph.n_entries + LOOK_AHEAD, dtype=np.uint32),
        hot_first_slots(graph.successors().degrees()).view(np.uint32),
        np.unique(np.searchsorted(cost, cuts)),
    )
    sources = incoming.indices.view(np.uint32)
    # Weighted rows count as equally long: to reorder them would take a copy of the weights.
    long_row = _LONG_ROW if incoming.weights is None else 0
    cpu.run_ranges(
        lambda start, stop, _: _lay_out(*plan, sources, long_row, start, stop),
        len(plan.chunk_starts) - 1,
        _CHUNKS_PER_LAYOUT_TASK,
    )
    return plan


@kernel
def _lay_out(
    indptr: HostArray,
    rows: HostArray,
    source_slots: HostArray,
    slots: HostArray,
    chunk_starts: HostArray,
    sources: HostArray,
    long_row: int,
    start: int,
    stop: int,
) -> None:
    """Fill in `rows` and `source_slots` for some chunks, by a counting sort of each."""
    places = np.empty(long_row + 2, np.int64)
    for chunk in range(start, stop):
        first, last = chunk_starts[chunk], chunk_starts[chunk + 1]
        places[:] = 0
        places[0] = first
        for row in range(first, last):
            places[_length_class(indptr, row, long_row) + 1] += 1
        for length in range(long_row):
            places[length + 1] += places[length]
        for row in range(first, last):
            length = _length_class(indptr, row, long_row)
            rows[places[length]] = row
            places[length] += 1
        written = uint64(indptr[first])
        for row in rows[first:last]:
            for source in sources[indptr[row] : indptr[row + 1]]:
                source_slots[written] = slots[source]
                written += _ONE


@inlined
def _length_class(indptr: HostArray, row: int, long_row: int) -> int:
    return min(int(np.int64(indptr[row + 1] - indptr[row])), long_row)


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
    if weights is not None or len(shares) > CACHED_SHARES:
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
    rows: HostArray,
    source_slots: HostArray,
    slots: HostArray,
    chunk_starts: HostArray,
    weights: HostArray | None,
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
    partial_sums: HostArray,
) -> None:
    """Update some chunks, and note each one's part of the residual and of the next sunk mass."""
    for chunk in range(start, stop):
        residual = next_sunk = 0.0
        entry = uint64(indptr[chunk_starts[chunk]])
        for place in range(chunk_starts[chunk], chunk_starts[chunk + 1]):
            node = uint64(rows[uint64(place)])
            end = entry + uint64(indptr[node + _ONE] - indptr[node])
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
