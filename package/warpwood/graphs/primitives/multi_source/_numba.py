"""Many searches on the CPU: a group of close sources to each pass, and a pass to each thread."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TypeVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr
from warpwood.graphs.primitives._numba_csr import TwoWayRows, WeightedRows
from warpwood.graphs.primitives._numba_lanes import LANES, load, spread, store
from warpwood.graphs.primitives.multi_source import GREATEST, REACHED, RECIPROCALS, SUM, Searches
from warpwood.graphs.primitives.multi_source import _numba_bits as bits
from warpwood.graphs.primitives.multi_source import _numba_dijkstra as dijkstra
from warpwood.graphs.primitives.multi_source._numba_bits import Answers
from warpwood.runtime import cpu, simd
from warpwood.runtime.jit import kernel
from warpwood.runtime.simd import select

TASKS_PER_WORKER = 16  # in a round
SPLIT_FROM_GROUPS = 4  # fewer would not pay for telling the sides apart
EDGES_PER_COMPANION = 64  # how far to look for a group's members
# A task has groups enough to pass over this many nodes and edges, if that leaves enough tasks.
WORK_PER_TASK, FEWEST_TASKS = 1 << 20, 64
# A task's sums cost a pass over all nodes, however few it reached, so their number has a limit.
MOST_TASKS = 256
QUICK_SECONDS = 0.01  # after a call this quick, a task passes twice as many groups to the next

_Scratch = TypeVar("_Scratch")


def totals(searches: Searches) -> HostArray:
    return _search(searches, np.empty(0, dtype=np.int32), np.empty((0, 0)))


def fill_matrix(searches: Searches, targets: HostArray, matrix: HostArray) -> None:
    _search(searches, targets, matrix)


def _search(searches: Searches, targets: HostArray, matrix: HostArray) -> HostArray:
    """Give the totals, and fill the matrix if it has cells."""
    graph, weighted, sources, _, reverse = searches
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

    def by_weight(task: HostArray, scratch: dijkstra.DijkstraScratch, _slot: int) -> None:
        assert edges.weights is not None
        answers = Answers(found, matrix, row_of[task], column_of)
        _weighted((*edges.unsigned(), edges.weights), task, scratch, answers)

    def by_level(task: HostArray, scratch: bits.BitSearchScratch, _slot: int) -> None:
        for start in range(0, len(task), bits.SOURCES_PER_PASS):
            group = task[start : start + bits.SOURCES_PER_PASS]
            answers = Answers(np.zeros((4, len(group))), matrix, row_of[group], column_of)
            bits.search(two_way, group, scratch, answers)
            found[:, answers.rows] = answers.totals

    if weighted:
        sum(in_rounds(searches, LANES, dijkstra.new_scratch, by_weight))
    else:
        incoming = graph.predecessors(reverse=reverse)
        two_way = TwoWayRows(edges.unsigned(), incoming.unsigned(), bits.PULL_RATIO)
        sum(in_rounds(searches, bits.SOURCES_PER_PASS, bits.new_scratch, by_level))
    return found


def in_rounds(
    searches: Searches,
    size: int,
    new_scratch: Callable[[int], _Scratch],
    search: Callable[[HostArray, _Scratch, int], object],
    tasks_per_worker: int = TASKS_PER_WORKER,
) -> Iterator[int]:
    """Call `search(sources, scratch, slot)` on groups of `size`; yield each round's slots used.

    Scratch is per thread. The tasks do not depend on the threads, and each round's are numbered
    from slot 0, so adding up the slots in order gives the same bits on any number of threads.
    A task may take several calls, which go through its groups in order.
    """
    graph, weighted, all_sources, advance, reverse = searches
    rows = graph.successors(reverse=reverse)
    grouped = _in_groups(rows, all_sources, size, by_level=not weighted)
    advance(len(all_sources) - len(grouped))
    work = rows.n_nodes + rows.n_entries
    n_groups = -(-len(grouped) // size)
    per_call = size * max(1, min(WORK_PER_TASK // max(work, 1), n_groups // FEWEST_TASKS))
    step = max(per_call, size * -(-n_groups // MOST_TASKS))
    workers = cpu.workers_for(work * n_groups >> 14)
    scratch_of = cache(lambda worker: new_scratch(rows.n_nodes))
    abandoned, reporting = threading.Event(), threading.Lock()

    def run(sources: HostArray) -> None:
        def task(start: int, stop: int, worker: int) -> None:
            slot, count = start // step, per_call
            while start < stop and not abandoned.is_set():
                began, some = time.perf_counter(), sources[start : min(start + count, stop)]
                search(some, scratch_of(worker), slot)
                with reporting:
                    advance(len(some))
                start += count
                count = 2 * count if time.perf_counter() - began < QUICK_SECONDS else per_call

        cpu.run_ranges(task, len(sources), step, workers)

    per_round = step * workers * tasks_per_worker
    for start in range(0, len(grouped), per_round):
        sources = grouped[start : start + per_round]
        try:
            cpu.interruptibly(partial(run, sources), work * size // 8)
        except KeyboardInterrupt:
            abandoned.set()  # or the round would run on unseen
            raise
        yield -(-len(sources) // step)


def _in_groups(rows: Csr, sources: HostArray, size: int, *, by_level: bool) -> HostArray:
    """The distinct `sources` that have an edge, so ordered that each run of `size` is close.

    Searches from close sources reach a node at about the same time, and so share their work. In a
    bipartite graph such as a grid, searches `by_level` from opposite sides never reach a node
    together, so each side gets groups of its own.
    """
    busy = sources[rows.indptr[sources + 1] > rows.indptr[sources]].astype(np.uint32)
    is_split = by_level and len(busy) >= SPLIT_FROM_GROUPS * size
    side = _sides(*rows.unsigned(), busy if is_split else busy[:0])[busy]
    parts = [busy[side], busy[~side]] if side.any() else [busy]
    return np.concatenate([_grow_groups(*rows.unsigned(), part, size) for part in parts])


@kernel
def _sides(indptr: HostArray, indices: HostArray, roots: HostArray) -> HostArray:
    """Colour what `roots` reach so that each edge joins True and False, or else all False."""
    side, is_seen = np.zeros(len(indptr) - 1, np.bool_), np.zeros(len(indptr) - 1, np.bool_)
    queue, head, tail = np.empty(len(side), dtype=np.uint32), 0, 0
    for root in roots:
        if not is_seen[root]:
            queue[tail], is_seen[root] = root, True
            tail += 1
        while head < tail:
            node = queue[head]
            head += 1
            for other in indices[indptr[node] : indptr[node + 1]]:
                if not is_seen[other]:
                    queue[tail], is_seen[other], side[other] = other, True, not side[node]
                    tail += 1
                elif side[other] == side[node]:
                    side[:] = False
                    return side
    return side


@kernel
def _grow_groups(indptr: HostArray, indices: HostArray, sources: HostArray, size: int) -> HostArray:
    """Fill each group by a short breadth-first search from the first source that has none."""
    waiting = np.zeros(len(indptr) - 1, dtype=np.bool_)
    for source in sources:
        waiting[source] = True
    last_group = np.full(len(waiting), -1, dtype=np.int32)
    queue, grouped = np.empty(len(waiting), dtype=np.uint32), np.empty_like(sources)
    n_grouped = first_waiting = 0
    for group in range(-(-len(sources) // size)):
        head, tail, budget = 0, 0, size * EDGES_PER_COMPANION
        while n_grouped < min((group + 1) * size, len(sources)):
            if head == tail:
                while not waiting[sources[first_waiting]]:
                    first_waiting += 1
                queue[tail], last_group[sources[first_waiting]] = sources[first_waiting], group
                tail += 1
            node = queue[head]
            head += 1
            if waiting[node]:
                waiting[node], grouped[n_grouped] = False, node
                n_grouped += 1
            neighbours = indices[indptr[node] : indptr[node + 1]][:budget]
            budget -= len(neighbours)
            for neighbour in neighbours:
                if last_group[neighbour] != group:
                    queue[tail], last_group[neighbour] = neighbour, group
                    tail += 1
    return grouped


@kernel
def _weighted(
    edges: WeightedRows, sources: HostArray, scratch: dijkstra.DijkstraScratch, answers: Answers
) -> None:
    found, matrix, rows, column_of = answers
    zero, one, far = spread(0.0), spread(1.0), spread(np.inf)
    distance, group_totals = scratch.distance, np.empty((4, LANES))
    for first in range(0, len(sources), LANES):
        group = sources[first : first + LANES]
        n_reached, _ = dijkstra.search(edges, group, scratch, False)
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
