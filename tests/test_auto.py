"""Where `auto` sends work on an H100 and a T4. Nothing runs: each call stops at its choice."""

from unittest import mock

import numpy as np
import pytest

import warpwood as ww
from tests import emulator
from warpwood import device
from warpwood.forests.traversal import dispatch
from warpwood.graphs.primitives import placement
from warpwood.operations import Samples
from warpwood.runtime import costs, cuda, verdicts

pytestmark = pytest.mark.emulated

CARDS = {
    "H100": {"multiprocessors": 132},
    "T4": {"multiprocessors": 40, "capability": (7, 5), "shared_bytes": 65536},
}


class Chosen(BaseException):
    pass


@pytest.fixture(params=CARDS)
def choice(request, emulated, monkeypatch):
    """`choice(call)` is "gpu" or "cpu", for two threads and with everything loaded."""

    def stop(self, chosen, *_, **__):
        raise Chosen(chosen)

    def choice(call):
        with mock.patch.object(device.Operation, "run_on", stop), pytest.raises(Chosen) as caught:
            call()
        return "gpu" if caught.value.args == ("cuda",) else "cpu"

    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)
    monkeypatch.setattr(costs, "LOAD_SECONDS", 0)
    with emulator.card(**CARDS[request.param]), ww.threads(2):
        assert device.info().gpu_available
        yield choice


def roads(side):
    grid = ww.generators.grid(side, side).to_scipy().astype(float)
    grid.data = 1.0 + np.arange(grid.nnz) % 7
    return ww.Graph.from_scipy(grid)


def left_on_the_card(graph):
    graph._adjacency.kept("anything", list, device=True)
    return graph


SLOWER_ON_A_GPU = {
    "Leiden of a town": lambda: ww.leiden(left_on_the_card(roads(52))),
    "paths on a small grid": lambda: ww.shortest_paths(left_on_the_card(roads(110)), 0),
    "a route": lambda: ww.shortest_paths(left_on_the_card(roads(700)), 0, target=5),
    "a cutoff": lambda: ww.shortest_paths(left_on_the_card(roads(700)), 0, cutoff=9),
    "a few levels": lambda: ww.bfs(left_on_the_card(ww.generators.rmat(15)), 0, depth_limit=2),
    "two sources": lambda: ww.distance_matrix(left_on_the_card(roads(700)), [0, 1]),
    "cores of a path": lambda: ww.core_number(left_on_the_card(ww.generators.grid(1, 20_000))),
    "cores of a long path": lambda: ww.core_number(left_on_the_card(ww.generators.grid(1, 10**6))),
    "BFS of a long path": lambda: ww.bfs(left_on_the_card(ww.generators.grid(1, 10**6)), 0),
}


@pytest.mark.parametrize("work", SLOWER_ON_A_GPU)
def test_work_that_a_card_does_slower_stays_on_the_cpu(choice, work):
    assert choice(SLOWER_ON_A_GPU[work]) == "cpu"


def test_wide_work_goes_to_the_card(choice):
    graph = ww.generators.rmat(15)
    for function in (ww.pagerank, ww.triangles, ww.betweenness_centrality, ww.closeness_centrality):
        assert choice(lambda: function(graph)) == "gpu"  # noqa: B023


def test_one_search_does_not_pay_for_an_upload_but_many_do(choice, monkeypatch):
    monkeypatch.setattr(device, "LOAD_SECONDS", 0)
    graph = ww.generators.rmat(15, 64)
    with ww.threads(4):
        choices = [choice(lambda: ww.bfs(graph, 0)) for _ in range(30)]
    assert (choices[0], choices[-1]) == ("cpu", "gpu")


def test_a_check_and_its_compiling_must_be_earned(choice, monkeypatch):
    operation = device.Operation("somewhere", small=1000, cost=costs.Cost(1000, 1, modules=25))
    monkeypatch.setattr(verdicts, "are_settled", lambda names: False)
    monkeypatch.setattr(verdicts, "first_failure", lambda names: None)
    with ww.threads(1):  # each call takes the CPU a second, and the check is priced at seven
        on_gpu = [operation.choose(None, 10**6) == "cuda" for _ in range(8)]
    assert on_gpu[:6] == [False] * 6
    assert on_gpu[-1]


def test_cuda_starts_only_for_work_that_repays_it(emulated):
    operation = device.Operation("somewhere", small=1000, cost=costs.Cost(1000, 1))
    with emulator.card(), ww.threads(1):
        assert (operation.choose("auto", 10**5) == "cuda", cuda.session.probed) == (False, False)
        assert operation.choose("auto", 10**7) == "cuda"


def test_threads_and_the_float64_rate_count():
    cost, call = costs.Cost(cpu_ns=1.4, gpu_ns=0.01, float64_ops=34), costs.Call()
    t4 = cuda.Card("T4", 15 << 30, 40, 65536, 65536, (7, 5))
    saved = [
        costs.seconds_saved(cost, call, 5e10, card, n_threads) > 0
        for card, n_threads in ((t4, 2), (t4, 16), (costs.H100, 16))
    ]
    assert saved == [True, False, True]


@pytest.mark.parametrize("shape", [(1, 50_000), (300, 300), (20, 20), None])
def test_the_depth_of_a_search_is_guessed_within_a_factor_of_three(shape):
    graph = ww.generators.grid(*shape) if shape else ww.generators.barabasi_albert(20_000)
    depth = ww.bfs(graph, 0, engine="numpy").distances.max()
    assert 1 / 3 < placement.graph_call(graph._adjacency, 0, 1).rounds() / depth < 3


def test_a_stream_moves_to_the_card_once_it_has_paid_for_it(emulated, monkeypatch):
    pytest.importorskip("numba")
    samples = Samples(4)
    steps = len(samples.few_rows) * dispatch.steps_per_row(samples.forest)
    cost = costs.Cost(cpu_ns=0.3e9 / steps, gpu_ns=0, modules=0)  # 0.3 s for each batch
    operation = device.Operation(dispatch.TRAVERSAL.package, small=1, cost=cost)
    monkeypatch.setattr(dispatch, "TRAVERSAL", operation)
    monkeypatch.setattr(dispatch, "LOOK_AHEAD_STEPS", steps)
    with emulator.card(), ww.threads(1):
        stream = dispatch.Stream(samples.forest, iter([samples.few_rows] * 6), "auto", False)
        engines = [stream.run(lambda *_: stream.engine, batch) for batch in stream]
    assert (engines[0], engines[-1]) == ("numba", "cuda")
