import os
import threading
import time
import weakref

import numpy as np
import pytest

import warpwood
from warpwood.errors import InputError
from warpwood.runtime import cpu

PATIENCE = 30  # seconds before a hang is called one


def meet(n_threads):
    """Run tasks that can finish only if `n_threads` threads hold one each at the same time."""
    barrier, workers = threading.Barrier(n_threads, timeout=PATIENCE), []
    cpu.run_tasks(lambda _, worker: (barrier.wait(), workers.append(worker)), n_threads, n_threads)
    return sorted(workers)


def test_the_block_overrides_the_environment_for_this_thread_only(monkeypatch):
    monkeypatch.setenv("WARPWOOD_NUM_THREADS", "7")
    elsewhere = []
    with warpwood.threads(3):
        with warpwood.threads(5):
            assert cpu.n_threads() == 5
        thread = threading.Thread(target=lambda: elsewhere.append(cpu.n_threads()))
        thread.start()
        thread.join()
        assert cpu.n_threads() == 3
    assert [cpu.n_threads(), *elsewhere] == [7, 7]


def test_the_default_is_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.delenv("WARPWOOD_NUM_THREADS", raising=False)
    monkeypatch.setattr(cpu, "THREAD_LIMITS", ())
    monkeypatch.setattr(cpu, "_quotas", list)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 4, 9}, raising=False)
    assert cpu.n_threads() == 3
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: None)
    assert cpu.n_threads() == 1


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5", "1025"])
def test_a_bad_setting_is_refused(monkeypatch, setting):
    monkeypatch.setenv("WARPWOOD_NUM_THREADS", setting)
    with pytest.raises(InputError, match="WARPWOOD_NUM_THREADS"):
        cpu.n_threads()


@pytest.mark.parametrize("count", [0, 1025, 2.0, True, "2", None])
def test_a_bad_count_is_refused(count):
    with pytest.raises(InputError, match="number of threads"), warpwood.threads(count):
        pass


@pytest.mark.parametrize("workers", [1, 2, 5])
@pytest.mark.parametrize("size", [0, 1, 7, 8, 1000])
def test_ranges_cover_everything_once_and_no_two_share_a_worker(size, workers):
    visits, seats = np.zeros(size, int), [threading.Lock() for _ in range(workers)]

    def task(start, stop, worker):
        assert 0 < stop - start <= 7
        assert seats[worker].acquire(blocking=False)
        visits[start:stop] += 1
        time.sleep(0)
        seats[worker].release()

    cpu.run_ranges(task, size, 7, workers)
    assert (visits == 1).all()


def test_tasks_really_run_at_once():
    assert meet(4) == [0, 1, 2, 3]


@pytest.mark.parametrize("failing", [0, 1], ids=["in the caller", "in the pool"])
def test_an_error_stops_the_job_and_reaches_the_caller_after_running_tasks_end(failing):
    barrier, started, ended = threading.Barrier(2, timeout=PATIENCE), [], []

    def task(index, worker):
        started.append(index)
        if index < 2:
            barrier.wait()
        if worker == failing:
            raise KeyboardInterrupt
        time.sleep(0.02)
        ended.append(index)

    with pytest.raises(KeyboardInterrupt):
        cpu.run_tasks(task, 1000, 2)
    assert len(ended) == len(started) - 1 < 999


def test_tasks_may_start_jobs_of_their_own():
    cells = []
    cpu.run_tasks(lambda a, _: cpu.run_tasks(lambda b, _: cells.append((a, b)), 9, 3), 9, 3)
    assert sorted(cells) == list(np.ndindex(9, 9))


def test_an_idle_pool_keeps_no_array_alive():
    array = np.zeros(4)
    reference = weakref.ref(array)
    cpu.run_tasks(lambda index, _, array=array: array[index], 4, 4)
    del array
    assert reference() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_pool_of_its_own():
    meet(3)
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if meet(3) == [0, 1, 2] else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_the_threads_woken_grow_with_the_root_of_the_work():
    with cpu.threads(16):
        woken = [cpu.workers_for(shares) for shares in (0, 1, 2, 8, 32, 128, 10**9)]
    assert woken == [1, 1, 2, 4, 8, 16, 16]
