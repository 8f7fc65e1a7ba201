"""Streams of batches: the choice of engine, running out of GPU memory, and the memory used."""

import tracemalloc
from itertools import count

import numpy as np
import pytest
from scipy import sparse

import warpwood as ww
from tests.forests.handmade import forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.traversal.checks import assert_same_leaves, walked
from warpwood import device
from warpwood.forests.rows import columns
from warpwood.forests.traversal import _cuda, count_leaves, dispatch
from warpwood.runtime import staging
from warpwood.support import progress

FOREST = random_forest(1)
ROWS = hurtful_rows(FOREST, 90)


@pytest.fixture
def fresh_auto(monkeypatch):
    """Make `auto` forget what it has loaded, and take these thresholds."""
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)

    def reset(**thresholds):
        operation = device.Operation(dispatch.TRAVERSAL.package, **thresholds)
        monkeypatch.setattr(dispatch, "TRAVERSAL", operation)

    return reset


def refilled(rows, size):
    buffer = np.empty((size, rows.shape[1]))
    for start in range(0, len(rows), size):
        buffer[:] = rows[start : start + size]
        yield buffer


def test_batches_of_every_kind(engine):
    batches = [ROWS[:20], ROWS[:0], sparse.csr_array(ROWS[20:50]), ROWS[50:].tolist()]
    assert_same_leaves(FOREST, iter(batches), ROWS, engine)
    visits, n_rows, _ = count_leaves(FOREST, batches, engine=engine)
    assert (visits.tolist(), n_rows) == (walked(FOREST, ROWS)[1].tolist(), 90)


@pytest.mark.parametrize("nothing", [[], iter([]), iter([ROWS[:0]])])
def test_no_batches(nothing):
    assert ww.apply(FOREST, nothing).shape == (0, FOREST.n_trees)


def test_a_wrong_batch_is_named():
    with pytest.raises(ww.InputError, match="batch 1 of X has 3 columns"):
        ww.apply(FOREST, iter([ROWS, ROWS[:, :3]]))


def test_a_producer_may_refill_its_buffer():
    assert_same_leaves(FOREST, refilled(ROWS, 10), ROWS, "auto")


def test_a_large_array_is_cut_into_views(monkeypatch):
    monkeypatch.setattr(columns, "VIEW_BYTES", 500)
    assert_same_leaves(FOREST, ROWS, ROWS)


def test_a_short_stream_is_small_work_and_a_long_one_is_not(fresh_auto, monkeypatch):
    pytest.importorskip("numba")
    fresh_auto(small=3, gpu_from=10**15)
    monkeypatch.setattr(dispatch, "LOOK_AHEAD_STEPS", 1000)
    assert count_leaves(FOREST, refilled(ROWS[:4], 2))[2] == "numpy"
    visits, _, engine = count_leaves(FOREST, refilled(ROWS, 2))
    assert (visits.tolist(), engine) == (walked(FOREST, ROWS)[1].tolist(), "numba")


def test_single_rows_do_not_stay_on_numpy_for_ever(fresh_auto, first_load, monkeypatch):
    pytest.importorskip("numba")
    fresh_auto(small=10**6, gpu_from=10**15)
    monkeypatch.setattr(device, "perf_counter", count(step=device.LOAD_SECONDS / 10).__next__)
    engines = [count_leaves(FOREST, ROWS[:1])[2] for _ in range(20)]
    assert (engines[5], engines[-1]) == ("numpy", "numba")


@pytest.fixture
def runs_out(cp, monkeypatch, fresh_auto):
    """GPU memory runs out halfway through the second batch of 30 rows."""
    fresh_auto(small=0, gpu_from=0)
    monkeypatch.setattr(staging, "CHUNK_BYTES", 15 * (ROWS[0].nbytes + 20))
    encode, seen = _cuda.encode, []

    def encode_or_fail(forest, rows, start, n_rows, keys):
        if sum(seen) > 30:
            raise cp.cuda.memory.OutOfMemoryError(1, 1, 1)
        seen.append(n_rows)
        encode(forest, rows, start, n_rows, keys)

    monkeypatch.setattr(_cuda, "encode", encode_or_fail)


def test_auto_counts_each_row_once_when_the_gpu_runs_out(runs_out):
    with pytest.warns(RuntimeWarning, match="ran out of memory") as caught:
        visits, n_rows, engine = count_leaves(FOREST, refilled(ROWS, 30))
    assert (visits.tolist(), n_rows, len(caught)) == (walked(FOREST, ROWS)[1].tolist(), 90, 1)
    assert engine != "cuda"


def test_auto_predicts_each_row_once_when_the_gpu_runs_out(runs_out):
    with pytest.warns(RuntimeWarning, match="ran out of memory"):
        margins = ww.predict(FOREST, ROWS, raw=True)
    np.testing.assert_array_equal(margins, walked(FOREST, ROWS)[2])


def test_a_named_engine_never_falls_back(runs_out):
    with pytest.raises(MemoryError):
        count_leaves(FOREST, refilled(ROWS, 30), engine="cuda")


def test_progress_goes_to_standard_error(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_EVERY_SECONDS", 0)
    np.save(tmp_path / "rows.npy", ROWS)
    (tmp_path / "rows.svm").write_text("1 0:1\n")
    (tmp_path / "rows.csv").write_text("1,2,3,4\n")
    for given in (ROWS, *tmp_path.iterdir()):
        count_leaves(FOREST, given)
        assert capsys.readouterr() == ("", "")
        count_leaves(FOREST, given, progress=True)
        shown = capsys.readouterr()
        assert (shown.out, "100%" in shown.err) == ("", True)


@pytest.mark.parametrize("host_engine", ["numpy", "numba"])
@pytest.mark.parametrize("dtype", ["=f4", ">f8", "i8"])
def test_memory_does_not_grow_with_the_rows(host_engine, dtype):
    pytest.importorskip(host_engine)
    forest = forest_of(split(3, 0, leaf(), leaf()), n_features=32)
    rows = np.broadcast_to(np.ones(32, dtype), (1_000_000, 32))
    count_leaves(forest, rows[:9], engine=host_engine)
    tracemalloc.start()
    visits, _, _ = count_leaves(forest, rows, engine=host_engine)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert visits.tolist() == [0, 0, 1_000_000]
    assert peak < 64 << 20  # a copy of the rows would take 128 MB or more
