"""Results on Dask equal one machine's bit for bit, for any chunking, on a real local cluster."""

import os

import numpy as np
import pytest

import warpwood as ww

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pd = pytest.importorskip("pandas")
ensemble = pytest.importorskip("sklearn.ensemble")
chunks = pytest.importorskip("warpwood.support.dask_chunks")
on_dask = ww.integrations.dask

N_ROWS = 600
CHUNKINGS = [-1, (7, -1), (250, 2), ((0, 1, 0, 599), (1, 4))]
NAMES = list("abcde")


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def client(in_this_process, tmp_path):
    with (
        # A worker that asks a dead one for data keeps trying for this long.
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health page, on any port
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster, timeout=60) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return np.where(rng.random((N_ROWS, 5)) < 0.05, np.nan, rng.normal(size=(N_ROWS, 5)))


@pytest.fixture(scope="module")
def model(X):
    regressor = ensemble.RandomForestRegressor(5, max_depth=5, random_state=0)
    return regressor.fit(X, np.nansum(X, axis=1))


@pytest.fixture(scope="module")
def columns():
    """Magnitudes rise with the row, so that each chunk alone would choose another scale."""
    rng = np.random.default_rng(1)
    binned = rng.integers(0, 256, (N_ROWS, 5), dtype=np.uint8)
    return binned, rng.normal(size=N_ROWS) * np.logspace(-10, 10, N_ROWS), rng.random(N_ROWS)


def assert_counts(counts, model, X):
    assert counts == ww.branch_counts(model, X, engine="numpy")
    for t, tree in enumerate(model.estimators_):
        np.testing.assert_array_equal(counts[t], tree.decision_path(X).toarray().sum(axis=0))


def assert_histogram(histogram, *columns, **options):
    expected = ww.HistogramBuilder(*columns, **options, engine="numpy").build()
    assert (histogram.scale, histogram.error_bound) == (expected.scale, expected.error_bound)
    for name in ("sum_gradients", "sum_hessians", "count"):
        np.testing.assert_array_equal(getattr(histogram, name), getattr(expected, name))
    assert not (histogram - expected).sum_gradients.any()  # bits too low for a float64 to show


@pytest.mark.parametrize("chunks", CHUNKINGS, ids=str)
def test_any_chunking(model, X, columns, chunks):
    assert_counts(on_dask.branch_counts(model, da.from_array(X, chunks)), model, X)
    binned, gradients, hessians = columns
    spread = da.from_array(binned, chunks), da.from_array(gradients, 91), da.from_array(hessians)
    assert_histogram(on_dask.histogram(*spread), *columns)
    assert_histogram(on_dask.histogram(*spread[:2]), binned, gradients)


def test_every_engine(engine, model, X, columns):
    counts = on_dask.branch_counts(model, da.from_array(X, (400, 5)), engine=engine)
    assert_counts(counts, model, X)
    histogram = on_dask.histogram(da.from_array(columns[0], (400, 5)), *columns[1:], engine=engine)
    assert_histogram(histogram, *columns)
    assert counts.engine == histogram.engine == engine


def test_frames_and_chunks_of_unknown_length(model, X, columns):
    frame = pd.DataFrame(columns[0], columns=NAMES).assign(g=columns[1], h=columns[2])
    spread = dd.from_pandas(frame, npartitions=6)
    kept, here = spread[spread.g.abs() > 1e-4], frame[frame.g.abs() > 1e-4]  # one partition empties
    histogram = on_dask.histogram(kept[NAMES], kept.g.repartition(npartitions=2), kept.h)
    assert_histogram(histogram, here[NAMES], here.g, here.h)

    rows = da.from_array(X, (100, 2))
    assert_counts(on_dask.branch_counts(model, rows[rows[:, 0] > 0]), model, X[X[:, 0] > 0])


def test_partitions_are_matched_by_column_name_and_category():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.random(300), "kind": np.repeat(list("pqr"), 100)})
    training = frame.astype({"kind": "category"})
    model = ensemble.HistGradientBoostingRegressor(max_iter=3)
    model.fit(training, frame.x + (frame.kind == "q"))
    # Each partition knows only its own category, so all have the code 0.
    spread = dd.from_pandas(frame[["kind", "x"]], npartitions=3).astype({"kind": "category"})
    assert on_dask.branch_counts(model, spread) == ww.branch_counts(model, training)


def test_bins_per_feature_and_no_rows(model, columns):
    binned, n_bins = columns[0].astype(np.uint16) * np.uint16(2), [512, 600, 511, 511, 1000]
    histogram = on_dask.histogram(da.from_array(binned, 200), columns[1], n_bins=n_bins)
    assert_histogram(histogram, binned, columns[1], n_bins=n_bins)
    nothing = np.zeros((0, 5), np.uint8), np.zeros(0)
    assert_histogram(on_dask.histogram(*map(da.from_array, nothing)), *nothing)
    assert on_dask.branch_counts(model, da.zeros((0, 5))).n_rows == 0


def test_bad_input_is_refused(model, X, columns):
    binned, gradients = da.from_array(columns[0], (100, 5)), columns[1]
    spoiled = np.where(np.arange(N_ROWS) == 203, np.nan, gradients)
    for call, message in [
        (lambda: on_dask.branch_counts(model, X), "Dask array or data frame, not ndarray"),
        (lambda: on_dask.branch_counts(model, da.zeros(5)), "X must be 2-dimensional"),
        (lambda: on_dask.branch_counts(model, da.zeros((9, 4))), "in chunk 0"),
        (lambda: on_dask.branch_counts(model, da.zeros((9, 5)), engine="fast"), "engine"),
        (lambda: on_dask.histogram(binned, gradients[1:]), "gradients has 599 entries"),
        (lambda: on_dask.histogram(binned, gradients, binned), "hessians must be 1-dimensional"),
        (lambda: on_dask.histogram(binned, spoiled), r"chunk 2 .* gradients\[3\] is nan"),
        (lambda: on_dask.histogram(binned, gradients, n_bins=16), "n_bins allows only"),
        (lambda: on_dask.histogram(binned / 2, gradients), "binned must hold integers"),
    ]:
        with pytest.raises(ww.InputError, match=message):
            call()


def test_partial_sums_are_added_as_a_tree(model, X, monkeypatch):
    widths, add = [], chunks._add
    monkeypatch.setattr(chunks, "_add", lambda *parts: widths.append(len(parts)) or add(*parts))
    monkeypatch.setattr(chunks, "FAN_IN", 4)
    assert_counts(on_dask.branch_counts(model, da.from_array(X, (38, 5))), model, X)
    assert widths == [4] * 5


def test_workers_fetch_the_model_once_and_choose_their_own_engines(client, model, X):
    if reason := ww.device.why_unavailable("numba"):
        pytest.skip(reason)

    def prepare(engine):
        os.environ["WARPWOOD_ENGINE"] = engine
        ww.Forest.arrivals, check = [], ww.Forest.__post_init__
        ww.Forest.__post_init__ = lambda self: (ww.Forest.arrivals.append(1), check(self))[1]

    client.amm.stop()  # on a slow machine it drops an idle worker's copy, which is fetched again
    for worker, engine in zip(client.nthreads(), ["numba", "numpy"], strict=True):
        client.run(prepare, engine, workers=[worker])
    counts = on_dask.branch_counts(model, dd.from_pandas(pd.DataFrame(X), npartitions=40))
    assert_counts(counts, model, X)
    assert counts.engine == "numba+numpy"
    assert list(client.run(lambda: len(ww.Forest.arrivals)).values()) == [1, 1]


def test_shap_values_on_workers(client, model, X):
    forest, rows = ww.load_forest(model), da.from_array(X, (250, 2))
    frame = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    for lazy, background, local in ((rows, None, None), (rows, X, X), (frame, frame, X)):
        found = on_dask.shap_values(model, lazy, background=background).compute()
        expected = ww.shap_values(forest, X, background=local).values
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("operation", ["branch_counts", "histogram"])
def test_a_worker_killed_midway_changes_nothing(client, model, X, columns, tmp_path, operation):
    grave = tmp_path / "killed"

    def die_once(block, block_id):
        if block_id[0] == 10 and not grave.exists():
            grave.write_text(str(os.getpid()))
            os._exit(1)
        return block

    def fragile(array):
        return da.from_array(array, (30, 5)).map_blocks(die_once, meta=array[:0])

    workers = set(client.run(os.getpid).values())
    if operation == "histogram":
        assert_histogram(on_dask.histogram(fragile(columns[0]), *columns[1:]), *columns)
    else:
        assert_counts(on_dask.branch_counts(model, fragile(X)), model, X)
    assert int(grave.read_text()) in workers
