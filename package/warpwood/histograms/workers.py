"""Spread a reduction over CPU threads, each with a private accumulator."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from warpwood.arrays import HostArray, frozen
from warpwood.runtime import cpu

TASKS_PER_WORKER = 2  # so that the others can take over from a thread that wakes late
MAX_TASK_ROWS = 1 << 18

# Kernels take this for "all rows". None would have another type, and be compiled separately.
NO_ROW_LIST = frozen(np.empty(0, np.int32))


def plan(n_rows: int, rows_per_worker: int) -> tuple[int, int]:
    """The rows per task, and the workers. A thread is woken only for `rows_per_worker` rows."""
    workers = cpu.workers_for(n_rows // rows_per_worker)
    if workers == 1:
        return MAX_TASK_ROWS, 1
    return min(-(-n_rows // (workers * TASKS_PER_WORKER)), MAX_TASK_ROWS), workers


def accumulate(
    add: Callable[[int, int, HostArray], object],
    allocate: Callable[[], HostArray],
    n_rows: int,
    rows_per_worker: int,
    *,
    merge: np.ufunc = np.add,
    max_task_rows: int = MAX_TASK_ROWS,
) -> HostArray:
    """Call `add(start, stop, accumulator)` over all rows, and merge the workers' accumulators."""
    step, workers = plan(n_rows, rows_per_worker)
    private = {0: allocate()}

    def task(start: int, stop: int, worker: int) -> None:
        if worker not in private:
            private[worker] = allocate()  # by its own thread, so that it starts in that cache
        add(start, stop, private[worker])

    cpu.run_ranges(task, n_rows, min(step, max_task_rows), workers)
    return reduce(lambda total, part: merge(total, part, out=total), private.values())
