"""Spread rows over CPU threads. In a reduction, each thread has a private accumulator."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from warpwood.arrays import HostArray, frozen
from warpwood.runtime import cpu

TASKS_PER_WORKER = 2  # so that the others can take over from a thread that wakes late
MAX_TASK_ROWS = 1 << 18

# Kernels take this for "all rows". None would have another type, and be compiled separately.
NO_ROW_LIST = frozen(np.empty(0, np.int32))

Add = Callable[[int, int, HostArray], object]  # adds the rows from start to stop to an accumulator
Allocate = Callable[[], HostArray]


def plan(n_rows: int, rows_per_worker: int) -> tuple[int, int]:
    """The rows per task, and the workers. A thread is woken only for `rows_per_worker` rows."""
    workers = cpu.workers_for(n_rows // rows_per_worker)
    if workers == 1:
        return MAX_TASK_ROWS, 1
    return min(-(-n_rows // (workers * TASKS_PER_WORKER)), MAX_TASK_ROWS), workers


def pieces(sizes: Sequence[int], step: int) -> list[tuple[int, int, int]]:
    """(node, start, stop) for each run of up to `step` of each node's rows."""
    return [
        (node, start, min(start + step, size))
        for node, size in enumerate(sizes)
        for start in range(0, size, step)
    ]


def accumulate(
    add: Add, allocate: Allocate, n_rows: int, rows_per_worker: int, *, merge: np.ufunc = np.add
) -> HostArray:
    """Call `add(start, stop, accumulator)` over all rows, and merge the workers' accumulators."""
    return accumulate_each([add], allocate, [n_rows], *plan(n_rows, rows_per_worker), merge)[0]


def accumulate_each(
    adds: Sequence[Add],
    allocate: Allocate,
    sizes: Sequence[int],
    step: int,
    workers: int,
    merge: np.ufunc = np.add,
) -> list[HostArray]:
    """`accumulate` for many nodes, each with its own `add` and size. Threads are woken once."""
    tasks = pieces(sizes, step)
    private: list[dict[int, HostArray]] = [{} for _ in sizes]

    def task(index: int, worker: int) -> None:
        node, start, stop = tasks[index]
        if worker not in private[node]:
            private[node][worker] = allocate()  # by its own thread, so that it starts in that cache
        adds[node](start, stop, private[node][worker])

    cpu.run_tasks(task, len(tasks), workers)
    return [
        reduce(lambda total, part: merge(total, part, out=total), parts.values() or [allocate()])
        for parts in private
    ]
