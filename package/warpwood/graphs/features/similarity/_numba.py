"""Pairs by searching the longer row; the best of a node by walking two hops into one array."""

from collections.abc import Callable

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr
from warpwood.graphs.features.similarity.measures import COSINE, JACCARD, TIE_BITS, Query, blocks
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, uncounted_kernel

PAIRS_PER_TASK = 1 << 12
PATHS_PER_TASK = 1 << 20
_SEARCH_FROM = 8  # how many times as long one row must be for a search to beat a merge
_BELOW_ANY_TIE = 1 - 2.0 ** (TIE_BITS - 50)
_ONE = uint64(1)

Rows = tuple[HostArray, HostArray]  # from `Csr.unsigned`
# The rows, and each node's term, size and loop.
Nodes = tuple[Rows, HostArray, HostArray, HostArray]
# A worker's sums and touched nodes, and each source's best nodes and their ratios.
Buffers = tuple[HostArray, HostArray, HostArray, HostArray]


def shared_sums(rows: Csr, terms: HostArray, sources: HostArray, targets: HostArray) -> HostArray:
    sums, csr = np.empty(len(sources)), rows.unsigned()
    cpu.run_ranges(
        lambda a, b, _: _shared_sums(csr, terms, sources[a:b], targets[a:b], sums[a:b]),
        len(sources),
        PAIRS_PER_TASK,
    )
    return sums


def best(
    query: Query, sources: HostArray, advance: Callable[[int], None]
) -> tuple[HostArray, HostArray]:
    graph, terms, kind, k, linked = query
    rows = graph.rows
    degrees = rows.degrees().astype(np.int64)
    # Taking each neighbour to have the degree that an edge's end has on average.
    paths = degrees[sources] * (1 + degrees @ degrees // max(rows.n_entries, 1))
    parts = blocks(paths, PATHS_PER_TASK)
    workers = cpu.workers_for(len(parts))
    sums = np.zeros((workers, rows.n_nodes))
    touched = np.empty((workers, rows.n_nodes + 1), np.uint32)
    others, found = np.zeros((len(sources), k), np.int32), np.zeros((len(sources), k))
    nodes = rows.unsigned(), terms, graph.sizes, graph.loops

    def task(index: int, worker: int) -> None:
        part = parts[index]
        buffers = sums[worker], touched[worker], others[part], found[part]
        _best(nodes, kind, linked, sources[part], buffers)
        advance(part.stop - part.start)

    cpu.run_tasks(task, len(parts), workers)
    return others, found


@uncounted_kernel
def _shared_sums(
    rows: Rows, terms: HostArray, sources: HostArray, targets: HostArray, sums: HostArray
) -> None:
    indptr, indices = rows
    for pair in range(len(sources)):
        short, short_end = uint64(indptr[sources[pair]]), uint64(indptr[sources[pair] + 1])
        long, long_end = uint64(indptr[targets[pair]]), uint64(indptr[targets[pair] + 1])
        if short_end - short > long_end - long:
            short, short_end, long, long_end = long, long_end, short, short_end
        searching = long_end - long > (short_end - short) * uint64(_SEARCH_FROM)
        total = 0.0
        while short < short_end and long < long_end:
            node, size = indices[short], long_end - long
            while searching and size > _ONE:
                long += (size >> _ONE) * uint64(indices[long + (size >> _ONE)] <= node)
                size -= size >> _ONE
            other = indices[long]
            if other == node:
                total += terms[node]
            short += uint64(searching or node <= other)
            long += uint64(other <= node)
        sums[pair] = total


@uncounted_kernel
def _best(nodes: Nodes, kind: int, linked: bool, sources: HostArray, buffers: Buffers) -> None:
    (indptr, indices), terms, sizes, loops = nodes
    sums, touched, others, found = buffers
    for slot in range(len(sources)):
        node, n_touched, paths = sources[slot], uint64(0), 0.0
        for entry in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            paths += sizes[indices[entry]]
        reaches_most = 2 * paths > len(sums)  # then reading all sums beats listing those touched
        for entry in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            middle = uint64(indices[entry])
            term, start, stop = terms[middle], uint64(indptr[middle]), uint64(indptr[middle + _ONE])
            if reaches_most:
                for further in range(start, stop):
                    sums[indices[further]] += term
                continue
            for further in range(start, stop):
                other = indices[further]
                before = sums[other]
                touched[n_touched], sums[other] = other, before + term
                n_touched += uint64(before == 0)
        sums[node], size, bar = 0, sizes[node], 0.0
        best_nodes, best_ratios = others[slot], found[slot]
        for entry in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            other = indices[entry]
            if linked and sums[other] > 0:
                both_sizes = size + sizes[other] - loops[node] - loops[other]
                above, below = _fraction(kind, sums[other], both_sizes, size * sizes[other])
                bar = _offer(best_nodes, best_ratios, np.int64(other), above / below)
            sums[other] = 0
        for place in range(uint64(len(sums)) if reaches_most else n_touched):
            other = place if reaches_most else uint64(touched[place])
            total, sums[other] = sums[other], 0
            above, below = _fraction(kind, total, size + sizes[other], size * sizes[other])
            if above > bar * below:
                bar = _offer(best_nodes, best_ratios, np.int64(other), above / below)


@inlined
def _fraction(kind: int, total: float, both_sizes: float, product: float) -> tuple[float, float]:
    if kind == JACCARD:
        return total, both_sizes - total
    return (total * total, product) if kind == COSINE else (total, 1.0)


@uncounted_kernel
def _offer(nodes: HostArray, ratios: HostArray, node: np.int64, ratio: float) -> float:
    """Keep the best in a heap with the worst on top. Gives a ratio too low to enter it."""
    place, child = 0, 1
    if _is_worse(ratios[0], nodes[0], ratio, node):
        while child < len(nodes):
            last = min(child + 1, len(nodes) - 1)
            child += _is_worse(ratios[last], nodes[last], ratios[child], nodes[child])
            if not _is_worse(ratios[child], nodes[child], ratio, node):
                break
            nodes[place], ratios[place] = nodes[child], ratios[child]
            place, child = child, 2 * child + 1
        nodes[place], ratios[place] = node, ratio
    return float(ratios[0] * _BELOW_ANY_TIE)


@inlined
def _is_worse(ratio: float, node: np.int64, other_ratio: float, other: np.int64) -> bool:
    key = (np.float64(ratio).view(np.int64) + (1 << TIE_BITS - 1)) >> TIE_BITS
    other_key = (np.float64(other_ratio).view(np.int64) + (1 << TIE_BITS - 1)) >> TIE_BITS
    return bool(key < other_key or (key == other_key and node > other))
