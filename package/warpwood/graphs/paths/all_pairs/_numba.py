"""Many searches on the CPU: a group of close sources to each pass, and a pass to each thread."""

from functools import partial

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.primitives._numba_lanes import LANES, load, spread, store
from warpwood.graphs.primitives.multi_source import GREATEST, REACHED, RECIPROCALS, SUM, Advance
from warpwood.graphs.primitives.multi_source import _numba_bits as bits
from warpwood.graphs.primitives.multi_source import _numba_dijkstra as dijkstra
from warpwood.graphs.primitives.multi_source._numba_batches import in_groups, in_rounds
from warpwood.runtime import simd
from warpwood.runtime.jit import kernel
from warpwood.runtime.simd import select

TASKS_PER_WORKER = 16  # in a round


def totals(
    graph: Adjacency, weighted: bool, sources: HostArray, reverse: bool, advance: Advance
) -> HostArray:
    no_targets = np.empty(0, dtype=np.int32)
    return _search(graph, weighted, sources, reverse, no_targets, np.empty((0, 0)), advance)


def fill_matrix(
    graph: Adjacency,
    weighted: bool,
    sources: HostArray,
    targets: HostArray,
    matrix: HostArray,
    advance: Advance,
) -> None:
    _search(graph, weighted, sources, False, targets, matrix, advance)


def _search(
    graph: Adjacency,
    weighted: bool,
    sources: HostArray,
    reverse: bool,
    targets: HostArray,
    matrix: HostArray,
    advance: Advance,
) -> HostArray:
    """Give the totals, and fill the matrix if it has cells."""
    edges = graph.successors(reverse=reverse)
    row_of, column_of = np.full((2, graph.n_nodes), -1, dtype=np.int32)
    row_of[sources], column_of[targets] = np.arange(len(sources)), np.arange(len(targets))
    found = np.zeros((4, len(sources)))
    found[REACHED] = 1  # a source with no edges is never searched from
    if matrix.size:
        step = max(1, (1 << 24) // len(targets))  # between looks at Ctrl-C
        for start in range(0, len(sources), step):
            matrix[start : start + step] = np.inf
        both = sources[column_of[sources] >= 0]
        matrix[row_of[both], column_of[both]] = 0

    def by_weight(group: HostArray, scratch: dijkstra.DijkstraScratch, _slot: int) -> None:
        assert edges.weights is not None
        rows = row_of[group]
        _weighted(*edges.unsigned(), edges.weights, group, scratch, found, matrix, rows, column_of)

    def by_level(task: HostArray, scratch: bits.BitSearchScratch, _slot: int) -> None:
        for start in range(0, len(task), size):
            group = task[start : start + size]
            rows, part = row_of[group], np.zeros((4, len(group)))
            bits.search(
                edges.unsigned(), incoming, group, scratch, bits.PULL_RATIO,
                part, matrix, rows, column_of,
            )  # fmt: skip
            found[:, rows] = part

    size = LANES if weighted else bits.SOURCES_PER_PASS
    grouped = in_groups(edges, sources, size, by_level=not weighted)
    advance(len(sources) - len(grouped))
    run = partial(
        in_rounds, edges, grouped, size, tasks_per_worker=TASKS_PER_WORKER, advance=advance
    )
    if weighted:
        sum(run(partial(dijkstra.new_scratch, graph.n_nodes), by_weight))
    else:
        incoming = graph.predecessors(reverse=reverse).unsigned()
        sum(run(partial(bits.new_scratch, graph.n_nodes), by_level))
    return found


@kernel
def _weighted(
    indptr: HostArray,
    indices: HostArray,
    weights: HostArray,
    sources: HostArray,
    scratch: dijkstra.DijkstraScratch,
    found: HostArray,
    matrix: HostArray,
    rows: HostArray,
    column_of: HostArray,
) -> None:
    zero, one, far = spread(0.0), spread(1.0), spread(np.inf)
    distance, group_totals = scratch.distance, np.empty((4, LANES))
    for first in range(0, len(sources), LANES):
        group = sources[first : first + LANES]
        n_reached, _ = dijkstra.search(indptr, indices, weights, group, scratch, False)
        count = total = reciprocals = greatest = zero
        for node in scratch.reached[:n_reached]:
            if matrix.size and column_of[node] >= 0:
                for lane in range(len(group)):
                    matrix[rows[first + lane], column_of[node]] = distance[node, lane]
            is_reached = simd.less(load(distance, node), far)
            length = select(is_reached, load(distance, node), zero)
            store(distance, node, far)
            count, total = count + select(is_reached, one, zero), total + length
            inverse = select(simd.less(zero, length), one / length, zero)
            reciprocals = reciprocals + inverse
            greatest = select(simd.less(greatest, length), length, greatest)
        store(group_totals, REACHED, count)
        store(group_totals, SUM, total)
        store(group_totals, RECIPROCALS, reciprocals)
        store(group_totals, GREATEST, greatest)
        for kind in range(4):
            for lane in range(len(group)):
                found[kind, rows[first + lane]] = group_totals[kind, lane]
