"""Brandes's algorithm from LANES close sources at once, a task of such groups to each thread."""

from functools import partial
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.betweenness import _numba_levels as levels
from warpwood.graphs.centrality.betweenness import _numba_weighted as weighted
from warpwood.graphs.centrality.betweenness.problem import Counting, weight_vanishes
from warpwood.graphs.primitives._numba_lanes import LANES
from warpwood.graphs.primitives.multi_source import Advance
from warpwood.graphs.primitives.multi_source._numba_batches import in_groups, in_rounds
from warpwood.runtime.jit import kernel

TASKS_PER_WORKER = 4  # in a round, each with a score for every node; one if edges are scored


def dependencies(
    graph: Adjacency, sources: HostArray, counting: Counting, advance: Advance
) -> tuple[HostArray, HostArray]:
    rows, n_edges = graph.successors(), counting.n_edges or 0
    outgoing, endpoints = rows.unsigned(), float(counting.endpoints)
    incoming = outgoing if counting.weighted else graph.predecessors().unsigned()
    lengths = rows.weights if counting.weighted else None
    numbers = _edge_numbers(*outgoing, graph.symmetric) if n_edges else None
    totals = np.zeros(graph.n_nodes), np.zeros(n_edges)
    slots: dict[int, tuple[HostArray, HostArray]] = {}

    def search(task: HostArray, scratch: Any, slot: int) -> None:
        if slot not in slots:
            slots[slot] = np.zeros(graph.n_nodes), np.zeros(n_edges)
        if lengths is None:
            levels.add_sources(
                outgoing,
                incoming,
                task,
                scratch,
                levels.PULL_RATIO,
                endpoints,
                numbers,
                *slots[slot],
            )
        elif not weighted.add_sources(
            *outgoing, lengths, task, scratch, endpoints, numbers, *slots[slot]
        ):
            raise weight_vanishes()

    grouped = in_groups(rows, sources, LANES, by_level=not counting.weighted)
    advance(len(sources) - len(grouped))
    new_scratch = partial((weighted if counting.weighted else levels).new_scratch, graph.n_nodes)
    per_worker = 1 if n_edges else TASKS_PER_WORKER
    for n_slots in in_rounds(rows, grouped, LANES, new_scratch, search, per_worker, advance):
        for slot in range(n_slots):
            for total, part in zip(totals, slots[slot], strict=True):
                total += part
                part[:] = 0
    return totals


@kernel
def _edge_numbers(indptr: HostArray, indices: HostArray, symmetric: bool) -> HostArray:
    """As `problem.edge_numbers`, with no temporary array the size of the edges."""
    numbers, next_mirror, n_edges = np.empty(len(indices), indptr.dtype), indptr.copy(), 0
    for node in range(len(indptr) - 1):
        for entry in range(np.int64(indptr[node]), np.int64(indptr[node + 1])):
            other = indices[entry]
            if symmetric and other > node:
                numbers[next_mirror[other]] = n_edges
                next_mirror[other] += 1
            if other >= node or not symmetric:
                numbers[entry] = n_edges
                n_edges += 1
    return numbers
