"""The `measure` fixture: check an answer, then time it with pytest-benchmark.

One test times one contender on one piece of work; parametrise over the contenders:

    @pytest.mark.parametrize("by", ["numba", "numpy", "SciPy"])
    def test_search(measure, size, by):
        graph = rmat(size(20, tiny=6))
        measure("BFS, R-MAT 20", by, search(by, graph), check=..., target={"SciPy": 10}.get(by))

The report gives each contender's time as a ratio to the work's subject: "cuda" in a test marked
`gpu`, else "numba", unless `against=` names another contender. A missing peer skips through
`pytest.importorskip`. Cache inputs between contenders, with a module-scoped fixture for instance.
"""

import gc
import time

import pytest

from warpwood.runtime import cuda


def pytest_addoption(parser):
    parser.addoption(
        "--scale", choices=["full", "tiny"], default="full", help="tiny is a quick rehearsal"
    )


@pytest.fixture(scope="session")
def size(request):
    """`size(1_000_000, tiny=100)` is the second in a rehearsal, which may be on the emulator."""
    rehearsing = request.config.getoption("--scale") == "tiny"
    return lambda full, *, tiny: tiny if rehearsing else full


@pytest.fixture
def measure(benchmark, request, size):
    on_gpu = request.node.get_closest_marker("gpu") is not None
    seconds = 0.15 if on_gpu else 0.5  # to spend on each contender's rounds

    def measure(
        work, by, run, *, check, setup=None, against=None, target=None, slow=False, **figures
    ):
        """Time `run()`, or `run(setup())` with the set-up untimed, and return its result.

        `check(result)` asserts that the answer is right. `target` is the ratio that the subject
        should reach against this peer. A `slow` peer, which has nothing to warm up and takes many
        seconds, runs once. Other figures for the report: `target_ms`, `bytes_moved`
        (the least that must cross GPU memory), `rows` (gives nanoseconds per row), `note`, and
        `calls` (how many calls `run` makes; the report shows the time of one).
        """

        def prepare():
            arguments = () if setup is None else (setup(),)
            if on_gpu:
                cuda.synchronize()
            return arguments, {}

        def finished(*arguments):
            result = run(*arguments)
            if on_gpu:
                cuda.synchronize()
            return result

        def timed():
            began = time.perf_counter()
            arguments, _ = prepare()
            start = time.perf_counter()
            result = finished(*arguments)
            end = time.perf_counter()
            return result, end - start, end - began

        gc.collect()
        rounds = 1
        if not slow:
            result, figures["first_seconds"], round_seconds = timed()
            check(result)
            if round_seconds < seconds or by in ("numba", "cuda"):  # these may just have compiled
                round_seconds = timed()[2]
            fewest = 1 if round_seconds > 2 else 3 if round_seconds > 0.3 else 5
            rounds = max(fewest, min(int(seconds / round_seconds), 200))
        benchmark.group = work
        benchmark.extra_info.update(
            by=by,
            against=against or ("cuda" if on_gpu else "numba"),
            gpu=on_gpu,
            target=target,
            **figures,
        )
        result = benchmark.pedantic(finished, setup=prepare, rounds=size(rounds, tiny=1))
        if slow:
            check(result)
        return result

    return measure
