"""Threads, forked and spawned workers, Ctrl-C and installs that cannot be written to."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpwood as ww
from tests.workload import ROOT, assert_same, output_of, python, run_all
from warpwood import device
from warpwood.operations import Samples


@pytest.fixture(params=["numpy", "numba", pytest.param("cuda", marks=pytest.mark.gpu)])
def real_engine(request):
    if reason := device.why_unavailable(request.param):
        pytest.skip(reason)
    return request.param


# Large enough to wake the pool, which NumPy's engine hardly uses.
SCALES = {"numpy": 10, "numba": 12, "cuda": 12}


@cache
def alone(engine):
    with ww.threads(1):
        return run_all(Samples(SCALES[engine]), engine)


def _run_on(n_threads, samples, engine):
    with ww.threads(n_threads):
        return run_all(samples, engine)


def test_eight_threads_share_fresh_objects(real_engine):
    samples, gate = Samples(SCALES[real_engine]), threading.Barrier(8)

    def run(n_threads):
        gate.wait()
        return [_run_on(n_threads, samples, real_engine) for _ in range(2)]

    with ThreadPoolExecutor(8) as pool:
        for answers in pool.map(run, [1, 2, 3, 4] * 2, timeout=300):
            assert_same(answers[0], alone(real_engine))
            assert_same(answers[1], alone(real_engine))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("name", ["numpy", "numba"])
def test_workers_started_after_the_parent_has_computed(method, name):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    if reason := device.why_unavailable(name):
        pytest.skip(reason)
    arguments = (3, Samples(SCALES[name]), name)
    assert_same(_run_on(*arguments), alone(name))
    with multiprocessing.get_context(method).Pool(2) as pool:
        for answers in pool.starmap_async(_run_on, [arguments] * 2).get(timeout=300):
            assert_same(answers, alone(name))


def test_objects_survive_pickling(engine):
    samples = Samples(4)
    counts = ww.branch_counts(samples.forest, samples.rows, engine=engine)
    histogram, answers = samples.builder(engine).build(), run_all(samples, engine)
    twin, twin_counts, twin_histogram = pickle.loads(pickle.dumps((samples, counts, histogram)))
    assert_same(run_all(twin, engine), answers)
    assert_array_equal((twin_counts + counts)[0], 2 * counts[0])
    assert not np.any((twin_histogram - histogram).sum_gradients)


ENDLESS = {
    "pagerank": "ww.pagerank(w.directed, iterations=10**12, engine=engine)",
    "katz": "ww.katz_centrality(ww.generators.grid(1, 2), alpha=1 - 1e-9, max_iter=10**12)",
    "boost": "ww.boost(w.rows, w.target, n_trees=10**6, engine=engine)",
    "branch_counts": "ww.branch_counts(w.forest, itertools.repeat(w.rows), engine=engine)",
    "shap_values": "ww.Explainer(w.forest, engine=engine).importance(itertools.repeat(w.rows))",
    "a background": "ww.Explainer(w.forest, itertools.repeat(w.rows), engine=engine)",
    "a library call": "cpu.interruptibly(threading.Event().wait, cpu.PATIENCE)",
}
INTERRUPTED = """
import itertools, signal, threading
import warpwood as ww
from tests.workload import assert_same, run_all
from warpwood.operations import Samples
from warpwood.runtime import cpu

signal.signal(signal.SIGINT, signal.default_int_handler)
w, engine = Samples(10), {engine!r}
before = run_all(w, engine)
for call in {calls!r}:
    try:
        threading.Timer(0.2, print, ["working"], dict(flush=True)).start()
        eval(call)
    except KeyboardInterrupt:
        assert_same(run_all(w, engine), before)
        print("stopped", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows sends no SIGINT to one process")
def test_ctrl_c_stops_endless_work_and_leaves_all_usable(real_engine):
    script = INTERRUPTED.format(engine=real_engine, calls=list(ENDLESS.values()))
    with python("-c", script) as process:
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        try:
            for name in ENDLESS:
                assert process.stdout.readline() == "working\n", name
                process.send_signal(signal.SIGINT)
                assert process.stdout.readline() == "stopped\n", name
        finally:
            watchdog.cancel()
            process.kill()


def test_an_install_with_no_writable_cache(tmp_path):
    pytest.importorskip("numba")
    package = tmp_path / "site" / "warpwood"
    shutil.copytree(ROOT / "package/warpwood", package, ignore=lambda *_: ["__pycache__"])
    # A file where each cache folder would go stops the superuser too, which permissions do not.
    for folder, _, _ in os.walk(package):
        (package / folder / "__pycache__").touch()
    blocked = tmp_path / "blocked"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "home"))
    script = (
        "import warpwood as ww; print(ww.__file__);"
        "print(ww.bfs(ww.generators.grid(2, 2), 0, engine='numba').to_dict())"
    )
    output = output_of(python("-c", script, environment=homes, package=package.parent))
    assert output.splitlines() == [str(package / "__init__.py"), "{0: 0, 1: 1, 2: 1, 3: 2}"]
    assert not list(tmp_path.rglob("*.nbc"))
