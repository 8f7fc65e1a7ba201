"""Searches from many sources, on all threads, whose results are added up in NetworkX's order."""

from functools import partial
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.integrations.networkx.edges import Edges
from warpwood.runtime import cpu
from warpwood.runtime.loading import load

# NetworkX takes about a minute over so many sources times edges, and the replay half a second.
# Beyond that the engines, which are several times quicker, answer within 1e-9.
MOST_WORK = 10**8
LEAST_TASK_WORK, TASK_WORK = 1 << 16, 1 << 20  # sources times nodes and entries
TASKS_PER_WORKER = 4  # whose results are held until they can be added in order


def dependency_totals(
    edges: Edges,
    lengths: HostArray | None,
    sources: HostArray,
    *,
    targets: HostArray | None = None,
    edge_of: HostArray | None = None,
    endpoints: bool = False,
) -> HostArray:
    """Each node's total or, given the number of each entry's edge, each edge's."""
    kernels, n_nodes = _kernels(), len(edges.indptr) - 1
    is_target = np.full(n_nodes, targets is None, dtype=np.float64)
    if targets is not None:
        is_target[targets] = 1
    if edge_of is None:
        counting, edge_of = kernels.ENDPOINTS if endpoints else kernels.NODES, np.empty(0, np.int32)
        totals = np.zeros(n_nodes)
    else:
        counting = kernels.EDGES if targets is None else kernels.EDGES_OF_SUBSET
        totals = np.zeros(edge_of.max(initial=-1) + 1)
    graph = _graph(edges.unsigned, lengths)
    blocks, window = _blocks(graph, sources), TASKS_PER_WORKER * cpu.n_threads()

    def shares_of(block: HostArray) -> Any:
        return kernels.dependencies(graph, block, is_target, edge_of, counting)

    for first in range(0, len(blocks), window):
        for owners, shares in _map(shares_of, blocks[first : first + window]):
            kernels.add_in_order(totals, owners, shares)
    return totals


def distance_sums(
    edges: Edges, lengths: HostArray, targets: HostArray, *, directed: bool, compensated: bool
) -> HostArray:
    """Two rows: how many nodes reach each target, and the sum of their distances."""
    if directed:
        indptr, indices, entries = edges.transpose
        edges, lengths = Edges(indptr, indices), lengths[entries]
    graph = _graph(edges.unsigned, lengths)
    sums_of = partial(_kernels().distance_sums, graph, compensated=compensated)
    return np.concatenate(_map(sums_of, _blocks(graph, targets)), axis=1)


def _kernels() -> Any:
    return load(f"{__package__}._numba_brandes")


def _graph(rows: tuple[HostArray, ...], lengths: HostArray | None) -> tuple[HostArray, ...]:
    indptr, indices, room = rows
    return indptr, indices, np.empty(0) if lengths is None else lengths, room


def _blocks(graph: tuple[HostArray, ...], sources: HostArray) -> list[HostArray]:
    work = len(graph[0]) + len(graph[1])
    even = -(-len(sources) // (TASKS_PER_WORKER * cpu.n_threads()))
    step = max(1, min(TASK_WORK // work, max(even, LEAST_TASK_WORK // work)))
    sources = sources.astype(np.int64)
    return [sources[first : first + step] for first in range(0, len(sources), step)]


def _map(function: Any, blocks: list[HostArray]) -> list[Any]:
    results: list[Any] = [None] * len(blocks)

    def task(index: int, worker: int) -> None:
        results[index] = function(blocks[index])

    cpu.run_tasks(task, len(blocks))
    return results
