"""Binning against scikit-learn's bin mapper, and against the definition of a bin."""

import pickle

import numpy as np
import pytest

import warpwood as ww
from tests import emulator
from tests.histograms.samples import california
from warpwood.histograms import binning
from warpwood.runtime import cpu


def columns(n_rows, dtype=np.float64):
    rng = np.random.default_rng(0)
    smooth = rng.normal(size=n_rows)
    return np.column_stack(
        [
            smooth,
            rng.integers(0, 5, n_rows),
            np.full(n_rows, 3.0),
            np.where(rng.random(n_rows) < 0.3, np.nan, smooth),
            np.maximum(smooth, 0),  # many quantiles coincide
            np.arange(n_rows) % 255,
            np.arange(n_rows) % 256,
        ]
    ).astype(dtype)


def assert_like_scikit_learn(X, engine, max_bins=255, sample_size=200_000, seed=0):
    theirs = pytest.importorskip("sklearn.ensemble._hist_gradient_boosting.binning")
    mapper = theirs._BinMapper(max_bins + 1, sample_size, random_state=seed).fit(X)
    bins = ww.fit_bins(X, max_bins=max_bins, sample_size=sample_size, seed=seed)
    assert (bins.n_bins, bins.missing_bin) == (mapper.n_bins, mapper.missing_values_bin_idx_)
    for found, expected in zip(bins.thresholds, mapper.bin_thresholds_, strict=True):
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(
        bins.transform(X, engine=engine), mapper.transform(X), strict=True
    )


@pytest.mark.parametrize(("dtype", "order"), [(np.float64, "C"), (np.float32, "F")])
@pytest.mark.parametrize(
    ("max_bins", "sample_size"), [(255, None), (2, 500), (17, 340), (255, 510)]
)
def test_matches_scikit_learn(engine, dtype, order, max_bins, sample_size):
    X = np.asarray(columns(1021, dtype), order=order)
    assert_like_scikit_learn(X, engine, max_bins, sample_size, seed=3)


def test_california_matches_scikit_learn(engine, public_data):
    assert_like_scikit_learn(california(public_data)[0], engine)


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_bins", [3, 256])
def test_each_value_lies_within_its_bin(engine, dtype, max_bins):
    tiny, largest = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    extremes = [
        -np.inf,
        -largest,
        -largest * 0.9,
        -tiny,
        -0.0,
        0,
        2 * tiny,
        largest,
        np.inf,
        np.nan,
    ]
    X = np.column_stack(
        [
            np.resize(extremes, 300),
            np.resize([-np.inf, np.inf], 300),
            np.r_[np.full(100, -np.inf), np.arange(100), np.full(100, np.inf)],
            np.full(300, np.nan),
            np.arange(300),
        ]
    ).astype(dtype)
    bins = ww.fit_bins(X, max_bins=max_bins)
    binned = bins.transform(X, engine=engine)
    assert binned.dtype == (np.uint8 if max_bins < 256 else np.uint16)
    for values, found, cuts in zip(X.T.tolist(), binned.T, bins.thresholds, strict=True):
        assert len(cuts) < max_bins
        assert np.all(cuts[1:] > cuts[:-1])
        below = [sum(t < x for t in cuts.tolist()) if x == x else max_bins for x in values]
        assert found.tolist() == below
    assert binned[:2, 1].tolist() == [0, 1]
    assert len(bins.thresholds[3]) == 0


@pytest.mark.sanitize
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_table_of_many_tiles(engine, order):
    X = np.asarray(np.random.default_rng(0).normal(size=(300, 70)), order=order)
    bins = ww.fit_bins(X, max_bins=20)
    expected = [
        np.digitize(x, cuts, right=True) for x, cuts in zip(X.T, bins.thresholds, strict=True)
    ]
    np.testing.assert_array_equal(bins.transform(X, engine=engine).T, expected)


def test_constant_columns_alone(engine):
    bins = ww.fit_bins([[1, np.nan], [1, np.nan]])
    assert bins.transform([[0, 5], [np.nan, -1]], engine=engine).tolist() == [[0, 0], [255, 0]]


def test_in_pieces_and_from_a_pickle(engine, monkeypatch):
    if engine != "numpy":
        numba_piece = "histograms.binning._numba.VALUES_PER_WORKER"
        piece = "runtime.staging.CHUNK_BYTES" if engine == "cuda" else numba_piece
        monkeypatch.setattr(f"warpwood.{piece}", 1000)
    X = columns(2001)[::2]
    bins = ww.fit_bins(X)
    with ww.threads(3):
        found = pickle.loads(pickle.dumps(bins)).transform(X, engine=engine)
    np.testing.assert_array_equal(found, bins.transform(X, engine="numpy"))


@pytest.mark.parametrize("order", ["C", "F"])
def test_device_input(cp, order):
    X = np.asarray(columns(400, np.float32), order=order)
    specified = ww.fit_bins(X, sample_size=300).transform(X, engine="numpy")
    bins = ww.fit_bins(cp.asarray(X), sample_size=300)
    assert isinstance(bins.transform(cp.asarray(X)), cp.ndarray)
    np.testing.assert_array_equal(bins.transform(cp.asarray(X)).get(), specified)
    np.testing.assert_array_equal(bins.transform(cp.asarray(X)[::3]).get(), specified[::3])


@pytest.mark.launches_nothing
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("max_bins", "sample_size"), [(255, None), (2, 500), (17, 340), (9, 1)])
def test_the_card_fits_the_same_bits(cp, monkeypatch, dtype, max_bins, sample_size):
    monkeypatch.setattr(binning, "VALUES_PER_DEVICE_SORT", 2100)
    X, tiny = columns(1020, dtype), np.finfo(dtype).smallest_subnormal
    odd = [
        np.resize([-np.inf, -tiny, -0.0, 0, 2 * tiny, np.inf, np.nan, -np.nan], len(X)),
        np.full(len(X), np.nan),
        np.where(np.abs(X[:, 0]) < 0.5, X[:, 0] * 0, X[:, 0]),  # zeros of both signs
        X[:, 5] * tiny,
    ]
    X = np.column_stack([X, *odd]).astype(dtype)
    found, specified = (
        ww.fit_bins(rows, max_bins=max_bins, sample_size=sample_size).thresholds
        for rows in (cp.asarray(X), X)
    )
    assert [cuts.tobytes() for cuts in found] == [cuts.tobytes() for cuts in specified]


@pytest.mark.emulated
def test_fitting_on_the_card_fetches_only_the_values_around_each_cut(emulated):
    rows = emulated.asarray(np.random.default_rng(0).normal(size=(5000, 10)))
    with emulator.traffic() as traffic:
        ww.fit_bins(rows, max_bins=8)
    assert traffic.bytes_to_host == 10 * (3 + 2 * 7) * 8  # and three counts for each feature
    assert traffic.synchronisations <= 5  # three copies, the list of cuts, and the sort


def test_data_frames():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [True, False, True]})
    bins = ww.fit_bins(frame)
    assert bins.transform(frame).tolist() == [[0, 1], [255, 0], [1, 1]]
    with pytest.raises(
        ww.InputError, match="column 0 of X is 'b', but the bins were fitted on 'a'"
    ):
        bins.transform(frame[["b", "a"]])
    with pytest.raises(ww.InputError, match="column 'c' of X must hold numbers"):
        ww.fit_bins(frame.assign(c="text"))


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_nulls_in_arrow_and_polars_tables_are_missing(library):
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    table = make({"n": [3, None, 1], "flag": [True, False, None]})
    assert ww.fit_bins(table).transform(table).tolist() == [[1, 1], [255, 0], [0, 255]]
    with pytest.raises(ww.InputError, match="column 'city' of X must hold numbers"):
        ww.fit_bins(make({"n": [1], "city": ["Lima"]}))


def test_long_columns_are_sorted_aside_so_that_ctrl_c_is_heard(monkeypatch):
    X = columns(3000)
    expected = ww.fit_bins(X, sample_size=2000).thresholds
    monkeypatch.setattr(cpu, "PATIENCE", 2000)
    waits, wait = [], cpu.wait
    monkeypatch.setattr(cpu, "wait", lambda *a, **k: waits.append(1) or wait(*a, **k))
    assert all(map(np.array_equal, ww.fit_bins(X, sample_size=2000).thresholds, expected))
    assert len(waits) > X.shape[1]
