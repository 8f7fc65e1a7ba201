"""Bad input to SHAP values gets an error that names the cause."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

import warpwood as ww
from tests.forests.explain.samples import assert_adds_up, assert_close, force, with_covers
from tests.forests.handmade import forest_of, hurtful_rows, leaf, random_forest, split
from warpwood.forests.explain import running

FOREST = with_covers(random_forest(0))
ROWS = hurtful_rows(FOREST, 70)


def linked(link):
    return replace(FOREST, outputs=replace(FOREST.outputs, link=link))


@pytest.mark.parametrize(
    ("background", "message"),
    [
        (ROWS[:0], "background holds no rows"),
        (iter(()), "background holds no rows"),
        (ww.branch_counts(FOREST, ROWS[:0]), "counts hold no rows"),
        (ww.branch_counts(random_forest(1), ROWS), "counts cannot be the background"),
        (ROWS[:, :3], "in the background: X has 3 columns, but the model takes 4"),
        (100, "in the background: .* not int"),
    ],
)
def test_a_bad_background(background, message):
    with pytest.raises(ww.InputError, match=message):
        ww.Explainer(FOREST, background)


def test_a_forest_saved_without_covers_asks_for_a_background():
    folder = Path(__file__).parents[1] / "loaders" / "fixtures"
    forest = ww.load_forest(folder / "version_1.forest")
    rows = hurtful_rows(forest, 20)
    with pytest.raises(ww.InputError, match="needs a background"):
        ww.shap_values(forest, rows)
    for background in (rows, ww.branch_counts(forest, rows)):
        assert_adds_up(ww.shap_values(forest, rows, background=background), forest, rows)


def test_an_answer_too_large_for_memory_points_to_streaming(monkeypatch, tmp_path):
    forest = with_covers(forest_of(split(0, 0.5, leaf(0.0), leaf(1.0)), n_features=1 << 20))
    rows = sparse.csr_array((1 << 20, 1 << 20))
    with pytest.raises(ww.InputError, match=r"8,388,608 MB.*importance.*--output"):
        ww.shap_values(forest, rows)
    parquet.write_table(pa.table({"never read": [0, 0]}), tmp_path / "rows.parquet")
    for X in (rows[:2], tmp_path / "rows.parquet"):
        with pytest.raises(ww.InputError, match=r"interactions of 2 rows.*interaction_importance"):
            ww.shap_interactions(forest, X, background="never opened.csv")
    monkeypatch.setattr(running, "memory_limit", lambda: 30 << 20)
    with pytest.raises(ww.InputError, match="more than fits"):
        ww.shap_values(forest, (rows[:2] for _ in range(9)))
    assert next(iter(ww.Explainer(forest).importance(rows[:10]))) == "x[0]"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ww.shap_values(FOREST, ROWS[0]), "for a single row"),
        (lambda: ww.shap_values(FOREST, ROWS[:, :2]), "2 columns"),
        (lambda: ww.Explainer(FOREST, engine="gpu"), "engine must be"),
        (lambda: ww.Explainer(FOREST).importance(ROWS[:0]), "no rows"),
        (lambda: ww.shap_values(FOREST, ROWS).top(70), "row must be"),
        (lambda: ww.shap_values(FOREST, ROWS).top(0, -1), "k must be"),
        (lambda: ww.shap_values(FOREST, ROWS).top(0, output=1), "output must be"),
        (lambda: ww.shap_values(FOREST, ROWS[:0]).top(0), "no rows"),
        (lambda: ww.shap_values(FOREST, ROWS).reasons(sign=0), "sign must be"),
        (lambda: ww.shap_interactions(FOREST, ROWS[:0]).top_pairs(), "no rows"),
        (lambda: ww.Explainer(FOREST, by="column"), "by must be"),
        (lambda: ww.Explainer(FOREST, by=["x[0]"]), "by must be"),
        (lambda: ww.Explainer(FOREST, by={"a": []}), "'a' has no columns"),
        (lambda: ww.Explainer(FOREST, by={"a": ["size"]}), r"'size', which is not.*'x\[0\]'"),
        (lambda: ww.Explainer(FOREST, by={"a": [0, 1], "b": [1]}), "two groups: 'a', 'b'"),
        (lambda: ww.Explainer(FOREST, by={"x[0]": [1]}), "name of a column that is not in it"),
        (lambda: ww.Explainer(FOREST, ROWS, output="margin"), "output must be"),
        (lambda: ww.Explainer(FOREST, output="probability"), "need rows"),
        (lambda: ww.Explainer(linked("step"), ROWS, output="probability"), "predicts labels"),
        (lambda: ww.Explainer(linked("exp"), ROWS[:0], output="probability"), "holds no rows"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ww.InputError, match=message):
        call()


def test_other_rows_cannot_label_a_plot():
    pytest.importorskip("shap")
    with pytest.raises(ww.InputError, match="70 rows, but 5 were explained"):
        ww.shap_values(FOREST, ROWS[:5]).to_shap(ROWS)


@pytest.mark.parametrize("method", ["covers", "mixed", "probability"])
def test_hurtful_rows_stay_in_bounds(method, monkeypatch):
    pytest.importorskip("numba")
    force(method, monkeypatch)
    forest = with_covers(random_forest(0, max_depth=7))
    background = None if method == "covers" else ROWS
    forest = replace(forest, outputs=replace(forest.outputs, link="sigmoid"))
    output = method if method == "probability" else "raw"
    explainer = ww.Explainer(forest, background, output=output, engine="numba")
    found = explainer(ROWS)
    total = found.base_values + found.values.sum(axis=1)
    assert_close(total, ww.predict(forest, ROWS, raw=output == "raw"))
    if output == "raw":
        assert_close(explainer.interactions(ROWS[:17]).values.sum(axis=2), found.values[:17])
