"""The `measure` fixture: check an answer, then time it with pytest-benchmark.

One test times one contender on one piece of work; parametrise over the contenders:

    @pytest.mark.parametrize("by", ["numba", "numpy", "SciPy"])
    def test_search(measure, size, by):
        graph = rmat(size(20, tiny=6))
        measure("BFS, R-MAT 20", by, search(by, graph), check=..., target={"SciPy": 10}.get(by))

The report gives each contender's time as a ratio to the work's subject: "cuda" in a test marked
`gpu`, else "numba", unless `against=` names another contender. List the subject first. Its `run`
is kept and takes turns with each later contender's, so that both meet the same noise; it must
therefore still work after its own test has ended. A missing peer skips through
`pytest.importorskip`. Cache inputs between contenders, with a module-scoped fixture for instance.
"""

import gc
import statistics
import time
from itertools import count

import pytest

from warpwood.runtime import cuda

OURS = ("numba", "cuda", "auto", "warpwood")
MOST_TURNS = 5
TURN_SECONDS = 0.04
SUBJECT_SECONDS = 1.5  # for all of the subject's turns beside one peer


def pytest_addoption(parser):
    parser.addoption(
        "--scale", choices=["full", "tiny"], default="full", help="tiny is a quick rehearsal"
    )


@pytest.fixture(scope="session")
def size(request):
    """`size(1_000_000, tiny=100)` is the second in a rehearsal, which may be on the emulator."""
    rehearsing = request.config.getoption("--scale") == "tiny"
    return lambda full, *, tiny: tiny if rehearsing else full


class Contender:
    def __init__(self, run, setup, on_gpu):
        self._run, self._setup, self._on_gpu = run, setup, on_gpu
        self.round_seconds = 0.0  # of the last call, set-up included

    def prepare(self):
        arguments = () if self._setup is None else (self._setup(),)
        if self._on_gpu:
            cuda.synchronize()
        return arguments, {}

    def run(self, *arguments):
        result = self._run(*arguments)
        if self._on_gpu:
            cuda.synchronize()
        return result

    def timed(self):
        began = time.perf_counter()
        arguments, _ = self.prepare()
        start = time.perf_counter()
        result = self.run(*arguments)
        end = time.perf_counter()
        self.round_seconds = end - began
        return result, end - start

    def take_turn(self):
        """The median of a short burst, since the first call finds the caches full of a peer."""
        calls = max(1, min(int(TURN_SECONDS / self.round_seconds), 40))
        return statistics.median(self.timed()[1] for _ in range(calls))


class Turns:
    """Put the subject's turns among a peer's rounds, and pair each with the rounds after it."""

    def __init__(self, subject, rounds):
        self._subject, self._rounds_done, self._seconds = subject, count(), []
        affordable = max(1, int(SUBJECT_SECONDS / subject.round_seconds))
        self._rounds_per_turn = -(-rounds // min(MOST_TURNS, affordable))

    def before_round(self):
        if next(self._rounds_done) % self._rounds_per_turn == 0:
            self._seconds.append(self._subject.take_turn())

    def ratio(self, peer_seconds):
        step = self._rounds_per_turn
        return statistics.median(
            statistics.median(peer_seconds[turn * step : (turn + 1) * step]) / ours
            for turn, ours in enumerate(self._seconds)
        )


@pytest.fixture(scope="module")
def subjects():
    """The subject of each work so far, with its calls per run; None if a peer came before it."""
    yield {}
    gc.unfreeze()


@pytest.fixture
def measure(benchmark, request, size, subjects):
    on_gpu = request.node.get_closest_marker("gpu") is not None
    seconds = 0.15 if on_gpu else 0.5  # to spend on each contender's rounds

    def measure(
        work, by, run, *, check, setup=None, against=None, target=None, slow=False, **figures
    ):
        """Time `run()`, or `run(setup())` with the set-up untimed, and return its result.

        `check(result)` asserts that the answer is right. `target` is the ratio that the subject
        should reach against this peer. A `slow` peer, which has nothing to warm up and takes many
        seconds, runs once. Other figures for the report: `target_ms`, `bytes_moved`
        (the least that must cross GPU memory), `rows` (gives nanoseconds per row), `node_steps`
        (gives their rate), `note`, `separate_run` (the figures of a peer that was timed apart), and
        `calls` (how many calls `run` makes; the report shows the time of one).
        """

        contender, calls = Contender(run, setup, on_gpu), figures.get("calls", 1)
        against = against or ("cuda" if on_gpu else "numba")
        gc.collect()
        gc.freeze()  # or each collection would walk the inputs, such as NetworkX's dictionaries
        rounds = 1
        if not slow:
            result, figures["first_seconds"] = contender.timed()
            check(result)
            if contender.round_seconds < seconds or by in OURS:  # these may just have compiled
                contender.timed()
            each = contender.round_seconds
            rounds = max(1 if each > 2 else 3 if each > 0.3 else 5, min(int(seconds / each), 200))
        rounds, turns = size(rounds, tiny=1), None
        if by == against:
            assert subjects.get((work, by), True), f"list {by} before its peers"
            subjects[work, by] = contender, calls
        elif subjects.setdefault((work, against), None):
            subject, subject_calls = subjects[work, against]
            turns = Turns(subject, rounds)

        def prepare():
            if turns:
                turns.before_round()
            return contender.prepare()

        benchmark.group = work
        benchmark.extra_info.update(by=by, against=against, gpu=on_gpu, target=target, **figures)
        began = time.perf_counter()
        result = benchmark.pedantic(contender.run, setup=prepare, rounds=rounds)
        contender.round_seconds = (time.perf_counter() - began) / rounds
        if turns and benchmark.enabled:
            ratio = turns.ratio(benchmark.stats.stats.data) * subject_calls / calls
            benchmark.extra_info["ratio"] = ratio
        if slow:
            check(result)
        return result

    return measure
