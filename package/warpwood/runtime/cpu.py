"""One thread pool for all CPU kernels, and how many threads they may use.

Numba's `parallel=True` is not used: it kills the process when two Python threads enter it
(workqueue layer) and in a forked child (GNU OpenMP). Kernels release the GIL instead.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath
from queue import SimpleQueue
from typing import TypeVar

from warpwood.errors import InputError
from warpwood.scalars import integer

MAX_THREADS = 1024
# Library calls over fewer items than this end within a fraction of a second.
PATIENCE = 1 << 21
WAKES_PER_SHARE = 2  # how many threads can be woken in the time of one share of work
# joblib and Dask hold a worker's libraries to its share of the CPUs through these.
THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")

_Result = TypeVar("_Result")

_override: ContextVar[int | None] = ContextVar("warpwood_threads", default=None)


def n_threads() -> int:
    """How many threads a CPU kernel called from here may use."""
    override = _override.get()
    if override is not None:
        return override
    setting = os.environ.get("WARPWOOD_NUM_THREADS")
    if setting:
        if not (setting.isdecimal() and 1 <= int(setting) <= MAX_THREADS):
            raise InputError(
                f"WARPWOOD_NUM_THREADS must be an integer from 1 to {MAX_THREADS}, not {setting!r}"
            )
        return int(setting)
    return _usable_cpus()


def _usable_cpus() -> int:
    """The least of the CPUs that we may run on, a container's quota and a worker's share."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP takes a list, of which the first is for the outermost loop.
    settings = (os.environ.get(name, "").partition(",")[0].strip() for name in THREAD_LIMITS)
    shares = [int(setting) for setting in settings if setting.isdecimal()]
    return min(filter(None, [allowed or 1, *shares, *_quotas()]))


@cache
def _quotas() -> list[int]:
    """The CPUs granted to our control group and to each one above it, where there is a limit."""
    quotas = []
    for folder in _cgroup_folders():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _cgroup_folders() -> list[Path]:
    """A container may see its own group mounted as the root, so some of these do not exist."""
    folders = []
    with suppress(OSError, ValueError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers == "" or "cpu" in controllers.split(","):
                mount, group = CGROUPS / ("cpu" if controllers else ""), PurePosixPath(path[1:])
                folders += [mount / each for each in (group, *group.parents)]
    return folders


def workers_for(shares: int) -> int:
    """The threads worth waking for `shares` pieces of work, each a tenth of a millisecond or so.

    Threads start and stop in turn, through the GIL. That cost rises with their number while each
    one's work falls, so the best number goes with the square root of the work.
    """
    worth_waking = min(shares, math.isqrt(WAKES_PER_SHARE * shares))
    return min(worth_waking, n_threads()) if worth_waking > 1 else 1


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Use `n` CPU threads for the calls that this thread makes inside the block.

    Parameters
    ----------
    n : int
        From 1 to 1024. It is an upper limit, since small work wakes fewer threads, and it
        overrides `WARPWOOD_NUM_THREADS` and the number of CPUs that the process may use.

    Returns
    -------
    context manager
        For a `with` statement.

    Examples
    --------
    >>> with ww.threads(1):
    ...     ww.bfs(ww.generators.grid(2, 2), 0).to_dict()
    {0: 0, 1: 1, 2: 1, 3: 2}
    """
    token = _override.set(integer(n, "the number of threads", low=1, high=MAX_THREADS))
    try:
        yield
    finally:
        _override.reset(token)


class _Job:
    """Tasks that the caller and any free pool threads draw from one counter."""

    def __init__(self, task: Callable[[int, int], object], n_tasks: int, workers: int) -> None:
        self.task: Callable[[int, int], object] | None = task
        self.n_tasks = n_tasks
        self.tickets = count()
        self.seats = [threading.Lock() for _ in range(workers)]
        self.error: BaseException | None = None

    def work(self, worker: int) -> None:
        while (task := self.task) is not None and (index := next(self.tickets)) < self.n_tasks:
            task(index, worker)

    def assist(self, worker: int) -> None:
        seat = self.seats[worker]
        if not seat.acquire(blocking=False):
            return  # the caller finished first
        try:
            self.work(worker)
        except BaseException as error:
            self.error, self.task = error, None
        finally:
            seat.release()

    def close(self) -> None:
        """Hand out no more tasks, and wait for those that are running."""
        self.n_tasks = 0
        for seat in self.seats[1:]:
            seat.acquire()
        self.task = None  # an idle pool thread must not keep the caller's arrays alive


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._calls: SimpleQueue[tuple[_Job, int]] = SimpleQueue()
        self._size = 0
        self._growing = threading.Lock()

    def invite(self, job: _Job) -> None:
        with self._growing:
            while self._size < len(job.seats) - 1:
                threading.Thread(target=self._serve, name="warpwood", daemon=True).start()
                self._size += 1
        for worker in range(1, len(job.seats)):
            self._calls.put((job, worker))

    def _serve(self) -> None:
        while True:
            job, worker = self._calls.get()
            job.assist(worker)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)  # a child inherits no threads


def run_tasks(task: Callable[[int, int], object], n_tasks: int, workers: int | None = None) -> None:
    """Call `task(index, worker)` for each index below `n_tasks`, on up to `workers` threads.

    No two running tasks share a `worker`, which is below `workers` (default `n_threads()`), so it
    can index private buffers. Which worker gets which task is not repeatable, and tasks must not
    wait for each other. The caller works too, and sees Ctrl-C between tasks: keep each one short.
    """
    workers = min(n_threads() if workers is None else workers, n_tasks)
    if workers <= 1:
        for index in range(n_tasks):
            task(index, 0)
        return
    job = _Job(task, n_tasks, workers)
    try:
        _pool.invite(job)
        job.work(0)
    finally:
        job.close()
    if job.error is not None:
        raise job.error


def run_ranges(
    task: Callable[[int, int, int], object], size: int, step: int, workers: int | None = None
) -> None:
    """Call `task(start, stop, worker)` over 0..size in pieces of `step`, as `run_tasks` does."""
    run_tasks(
        lambda index, worker: task(index * step, min((index + 1) * step, size), worker),
        -(-size // step),
        workers,
    )


def interruptibly(call: Callable[[], _Result], n_items: int) -> _Result:
    """Make one long library call that releases the GIL, without being deaf to Ctrl-C.

    After Ctrl-C the call runs on to its end unseen, so it must write only to its own buffers.
    """
    if n_items < PATIENCE:
        return call()
    outcome: Future[_Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="warpwood", daemon=True).start()
    while not wait([outcome], timeout=0.1).done:  # Windows interrupts no endless wait
        pass
    return outcome.result()
