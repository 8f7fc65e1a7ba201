"""Kinds of rows, what an explanation offers, and the bound on memory."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import sparse

import warpwood as ww
from tests.forests.explain.samples import assert_close, force, with_covers
from tests.forests.handmade import forest_of, leaf, random_forest, split
from warpwood.forests.explain import background as backgrounds
from warpwood.forests.explain import engines, running
from warpwood.forests.nodes import ZERO_BAND

NAMES = ("age", "unused", "base_value", "rent")
ROWS = np.random.default_rng(0).choice([0, 0, 1.0, 2, 3], size=(30, 4))


def small_forest():
    first = split(0, 1.5, split(3, 0.5, leaf(1.0), leaf(-2.0)), split(2, 2.5, leaf(4.0), leaf(9.0)))
    return with_covers(forest_of(first, split(3, 1.5, leaf(0.5), leaf(0.0)), feature_names=NAMES))


def as_file(rows, folder):
    pa.parquet.write_table(pa.table(list(rows.T), names=NAMES), folder / "rows.parquet")
    return folder / "rows.parquet"


def refilled(rows, _):
    buffer = np.empty((10, rows.shape[1]))
    for start in range(0, len(rows), 10):
        buffer[:] = rows[start : start + 10]
        yield buffer


KINDS = {
    "lists": lambda rows, _: rows.tolist(),
    "integers by column": lambda rows, _: np.asfortranarray(rows.astype(np.int64)),
    "sparse": lambda rows, _: sparse.csc_array(rows),
    "table": lambda rows, _: pa.table(list(rows.T[::-1]), names=NAMES[::-1]),
    "file": as_file,
    "mixed batches": lambda rows, _: [rows[:0], sparse.csr_array(rows[:7]), np.float32(rows[7:])],
    "one buffer": refilled,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["kept", "paired"])
def test_every_kind_of_rows(kind, method, tmp_path, monkeypatch):
    wanted = ww.shap_values(small_forest(), ROWS, background=ROWS)
    force(method, monkeypatch)
    X, background = (KINDS[kind](ROWS, tmp_path) for _ in range(2))
    found = ww.shap_values(small_forest(), X, background=background)
    assert_close(found.values, wanted.values)
    assert_close(found.base_values, wanted.base_values)
    assert not found.values[:, 1].any()


def test_sparse_rows_keep_lightgbms_sparse_thresholds(engine, monkeypatch):
    force("paired", monkeypatch)
    stump = split(
        0, np.nextafter(-ZERO_BAND, -1), leaf(1.0), leaf(3.0), stated_threshold=-ZERO_BAND
    )
    forest, dense = replace(forest_of(stump), library="lightgbm"), np.array([[-ZERO_BAND]])
    stored = sparse.csr_array(dense)
    assert ww.shap_values(forest, dense, background=stored, engine=engine).values.item() == 2
    assert ww.shap_values(forest, stored, background=dense, engine=engine).values.item() == -2


@pytest.mark.parametrize("X", [ROWS[:0], []], ids=["array", "stream"])
def test_no_rows_give_no_values(X):
    found = ww.shap_values(small_forest(), X if len(np.shape(X)) == 2 else iter(X))
    assert (found.values.shape, found.base_values.shape) == ((0, 4), (0,))
    assert found.to_arrow().num_rows == 0


def test_importance_and_batches_stream_the_same_values(monkeypatch):
    explainer = ww.Explainer(small_forest())
    values = explainer(ROWS).values
    monkeypatch.setattr(engines, "PIECE_VALUES", 32)
    batches = list(explainer.batches(ROWS))
    assert [len(batch) for batch in batches] == [8, 8, 8, 6]
    assert_close(np.concatenate([batch.values for batch in batches]), values)
    importance = explainer.importance(iter([ROWS[:11], ROWS[11:]]))
    assert importance == pytest.approx(dict(zip(NAMES, np.abs(values).mean(axis=0), strict=True)))
    assert list(importance.values()) == sorted(importance.values(), reverse=True)


@pytest.mark.parametrize("method", ["kept", "paired"])
def test_an_explainer_owns_its_background_and_pickles(method, monkeypatch):
    force(method, monkeypatch)
    background = ROWS.copy()
    explainer = ww.Explainer(small_forest(), background)
    before = explainer(ROWS).values
    background[:] = 0
    assert_close(pickle.loads(pickle.dumps(explainer))(ROWS).values, before)


def test_explainers_pickled_by_the_first_release_work(monkeypatch):
    """Of `small_forest()`: by its covers, by counts, and by ROWS in tables and in pairs."""
    held = pickle.loads(Path(__file__).with_name("explainers_0_1_0.pickle").read_bytes())
    assert_close(held.pop("explanation")[3].values, ww.shap_values(small_forest(), ROWS).values[3])
    for method, explainer in held.items():
        force(method.replace("counts", "covers"), monkeypatch)
        forest = small_forest()
        against = {"covers": None, "counts": ww.branch_counts(forest, ROWS)}.get(method, ROWS)
        fresh = ww.Explainer(forest, against)
        assert_close(explainer(ROWS).values, fresh(ROWS).values)
        assert_close(explainer.interactions(ROWS).values, fresh.interactions(ROWS).values)


def test_top_lists_the_largest_in_size():
    forest = forest_of(*(split(f, 0, leaf(0.0), leaf(v)) for f, v in enumerate([1.0, -3.0, 2.0])))
    found = ww.shap_values(forest, [[0, 0, 0], [1, 1, 1]], background=[[0, 0, 0]])
    assert found.top(-1, 2) == [("x[1]", -3), ("x[2]", 2)]


def test_several_outputs():
    forest = with_covers(random_forest(2, n_outputs=3))
    found = ww.shap_values(forest, ROWS)
    likeliest = int(ww.predict(forest, ROWS[:1], raw=True).argmax())
    assert found.top(0) == found.top(0, output=likeliest) != found.top(0, output=likeliest - 1 & 1)
    table = found.to_arrow()
    assert table.column_names == ["output", "x[0]", "x[1]", "x[2]", "x[3]", "base_value"]
    assert table["output"].to_pylist()[:4] == [0, 1, 2, 0]
    assert table["x[2]"][5].as_py() == found.values[1, 2, 2]


def test_a_feature_keeps_its_name_in_a_table():
    found = ww.shap_values(small_forest(), ROWS)
    assert found.to_arrow().column_names == [*NAMES, "base_value_"]
    assert np.array_equal(found.to_arrow()["base_value"], found.values[:, 2])


def test_shaps_explanation_has_the_rows(tmp_path):
    pytest.importorskip("shap")
    found = ww.shap_values(small_forest(), ROWS).to_shap()
    assert np.array_equal(found.data, ROWS)
    assert found[3].base_values == found.base_values[0]
    assert found.feature_names == list(NAMES)
    table = pa.table(list(ROWS.T), names=NAMES)
    assert np.array_equal(ww.shap_values(small_forest(), table)[5:].to_shap().data, ROWS[5:])
    from_file = ww.shap_values(small_forest(), as_file(ROWS, tmp_path))
    assert np.array_equal(from_file.to_shap().data[:, 3], ROWS[:, 3])
    assert np.array_equal(from_file[4].to_shap(ROWS).data, ROWS[4])


@pytest.mark.parametrize("method", ["covers", "kept", "mixed"])
def test_progress_counts_up_to_all_the_rows(method, monkeypatch):
    force(method, monkeypatch)
    done = []
    monkeypatch.setattr(running._Meter, "add", lambda _, n_rows: done.append(n_rows))
    forest = with_covers(random_forest(1, n_features=4, max_depth=7))
    ww.shap_values(forest, ROWS, background=None if method == "covers" else ROWS, progress=True)
    assert sum(done) == pytest.approx(len(ROWS))


def test_a_slow_background_is_used_whole_and_a_sample_is_suggested(monkeypatch):
    wanted = ww.shap_values(small_forest(), ROWS, background=ROWS).values
    force("rebuilt", monkeypatch)
    monkeypatch.setattr(backgrounds, "SLOW_NANOSECONDS", 0)
    with pytest.warns(RuntimeWarning, match="all 30,000 background rows .* sample of 1,000"):
        found = ww.shap_values(small_forest(), ROWS, background=np.tile(ROWS, (1000, 1)))
    assert_close(found.values, wanted)
