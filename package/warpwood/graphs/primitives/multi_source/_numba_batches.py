"""Group sources that lie close together, and run the groups on the pool."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TypeVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr
from warpwood.graphs.primitives.multi_source import Advance
from warpwood.runtime import cpu
from warpwood.runtime.jit import kernel

SPLIT_FROM_GROUPS = 4  # fewer would not pay for telling the sides apart
EDGES_PER_COMPANION = 64  # how far to look for a group's members
# A task has groups enough to pass over this many nodes and edges, if that leaves enough tasks.
WORK_PER_TASK, FEWEST_TASKS = 1 << 20, 64
# A task's sums cost a pass over all nodes, however few it reached, so their number has a limit.
MOST_TASKS = 256
QUICK_SECONDS = 0.01  # after a call this quick, a task passes twice as many groups to the next

_Scratch = TypeVar("_Scratch")


def in_groups(rows: Csr, sources: HostArray, size: int, *, by_level: bool) -> HostArray:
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


def in_rounds(
    rows: Csr,
    grouped: HostArray,
    size: int,
    new_scratch: Callable[[], _Scratch],
    search: Callable[[HostArray, _Scratch, int], object],
    tasks_per_worker: int,
    advance: Advance,
) -> Iterator[int]:
    """Call `search(sources, scratch, slot)` on whole groups; yield each round's number of slots.

    Scratch is per thread. The tasks do not depend on the threads, and each round's are numbered
    from slot 0, so adding up the slots in order gives the same bits on any number of threads.
    A task may take several calls, which go through its groups in order.
    """
    work = rows.n_nodes + rows.n_entries
    n_groups = -(-len(grouped) // size)
    per_call = size * max(1, min(WORK_PER_TASK // max(work, 1), n_groups // FEWEST_TASKS))
    step = max(per_call, size * -(-n_groups // MOST_TASKS))
    workers = cpu.workers_for(work * n_groups >> 14)
    scratch_of = cache(lambda worker: new_scratch())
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
