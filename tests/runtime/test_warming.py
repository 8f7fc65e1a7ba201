"""After `warm_up`, no ordinary call loads or compiles anything."""

import json

import pytest

import warpwood as ww
from tests.cli.running import run
from tests.workload import python
from warpwood import warming
from warpwood.operations import Entry

ORDINARY_CALLS = """
import itertools, sys
import numpy as np, pandas as pd, scipy.sparse
import warpwood as ww
from tests.forests.rows.shop import COLUMNS, ROWS, shop
from warpwood.runtime.kernel_cache import KernelCache

assert ww.warm_up(engine="numba") == ("numba",)

def late(cache, signature, context, load=KernelCache.load_overload):
    print(cache._dispatcher.__module__, cache._dispatcher.__name__, signature)
    return load(cache, signature, context)

KernelCache.load_overload = late
random = np.random.default_rng(1)
ends = random.integers(3000, size=(2, 40_000))
for weights, directed in itertools.product([None, random.random(40_000)], [True, False]):
    graph = ww.Graph.from_edges(*ends, weights, directed=directed, repeats="min")
    results = [ww.bfs(graph, 0), ww.pagerank(graph), ww.personalized_pagerank(graph, [0, 1])]
    results += ww.hits(graph)
    results.append(ww.connected_components(graph))
    plain = graph.to_undirected()
    results += [ww.core_number(plain), ww.clustering(plain), ww.leiden(plain), ww.louvain(plain)]
    results += [ww.shortest_paths(graph, 0), ww.betweenness_centrality(graph, k=2)]
    ww.distance_matrix(graph, [0, 1]), ww.modularity(plain, results[-3].groups)
    ww.leiden(graph), ww.triangles(plain), ww.edge_betweenness_centrality(plain, k=2)
    small = ww.Graph.from_edges(*ends % 70, weights, directed=directed, repeats="min")
    ww.closeness_centrality(small), ww.harmonic_centrality(small), ww.eccentricity(small)
    ww.diameter(small), ww.average_shortest_path_length(small)
    assert {result.engine for result in results} == {"numba"}
table = random.normal(size=(3000, 5))
for X in (table, table.astype("f4"), table[:, 1:], pd.DataFrame(table), (9 * table).astype(int)):
    y = pd.Series(table[:, 0])
    ww.boost(X, y > 0, loss="logistic", n_trees=2)
    forest = ww.boost(X, y, n_trees=2)
    ww.apply(forest, X), ww.predict(forest, X), ww.branch_counts(forest, X)
    ww.Predictor(forest)(X[:1])
    ww.shap_values(forest, X[:500]), ww.shap_values(forest, X[:5], background=X[:20])
    ww.Explainer(forest, ww.branch_counts(forest, X)).importance(X[:70])
    monitor = ww.Monitor(forest)
    monitor.record(X[:1000], "monday"), monitor.check(X[1000:], "tuesday")
    ww.boost(X, y, sample_weight=y.abs(), n_trees=2)
    for max_bins, hessians in itertools.product([255, 1000], [None, y.abs()]):
        binned = ww.fit_bins(X, max_bins=max_bins).transform(X)
        builder = ww.HistogramBuilder(binned, y, hessians, n_bins=max_bins + 1)
        builder.build(), builder.build(builder.partition(None, 0, 9)[0])
        ww.scatter_add(binned[:, 0], y, 1001)
for X in (ROWS, COLUMNS, scipy.sparse.csr_array(ROWS.astype("f4"))):
    ww.apply(shop(), X), ww.predict(shop(), X), ww.branch_counts(shop(), X)
    ww.shap_values(shop(), X, background=X), ww.Monitor(shop()).record(X, "monday")
ww.Predictor(shop())(ROWS[0])
wide = np.eye(30).repeat(20, axis=0)  # paths of too many features for tables
deep = ww.boost(wide, wide @ 2.0 ** np.arange(30), n_trees=1)
ww.shap_values(deep, wide[:3]), ww.shap_values(deep, wide[:3], background=wide[::20])
"""


def test_ordinary_calls_find_everything_loaded():
    pytest.importorskip("numba")
    pytest.importorskip("pandas")
    with python("-c", ORDINARY_CALLS, environment={"WARPWOOD_ENGINE": "auto"}) as process:
        printed = process.communicate()[0]  # with no time limit, since it may compile everything
    assert (printed, process.returncode) == ("", 0)


@pytest.fixture
def called(monkeypatch):
    """The engines that a new row of the table is called with."""
    engines = set()
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)
    monkeypatch.setattr(warming, "_samples", lambda: [None])
    monkeypatch.setattr(warming, "OPERATIONS", {"new": Entry(lambda _, each: engines.add(each))})
    monkeypatch.setattr(warming, "_other_options", lambda *_: [])
    monkeypatch.setattr(warming, "_explain_by_pairs", lambda _: None)
    return engines


@pytest.mark.launches_nothing
def test_auto_means_the_gpu_and_the_cpu(cp, called):
    assert ww.warm_up() == ("cuda", ww.device.best_host_engine())
    assert called == {"cuda", ww.device.best_host_engine()}


@pytest.mark.gpu
def test_the_whole_table_on_a_gpu(launched):
    assert ww.warm_up(engine="cuda") == ("cuda",)
    assert launched()["walk_trees"]


def test_the_command(capsys, called):
    assert run(capsys, "warm-up", "--engine", "numpy")[:2] == (
        0,
        "Every operation is ready on numpy.\n",
    )
    status, printed, _ = run(capsys, "warm-up", "--engine", "numpy", "--json")
    assert (status, json.loads(printed), called) == (0, {"engines": ["numpy"]}, {"numpy"})
