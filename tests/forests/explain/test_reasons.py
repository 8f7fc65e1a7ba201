"""`reasons`, and the explanations of single rows."""

import numpy as np
import pyarrow as pa
import pytest

import warpwood as ww
from tests.forests.explain.samples import with_covers
from tests.forests.handmade import among, forest_of, leaf, random_forest, split
from warpwood.forests.explain import engines, result, running

STUMPS = [split(f, 0.5, leaf(0.0), leaf(value)) for f, value in enumerate([1.0, -3.0, 2.0])]
FOREST = forest_of(
    *STUMPS,
    among(3, [1], leaf(5.0), leaf(0.0)),
    feature_names=("age", "debt", "rent", "city"),
    categories={3: ("Oslo", "Rome")},
)
ROWS = np.array([[41, 1, 0.7, 1], [0, 9, 0, 0], [np.nan, 0, 0, 0]], dtype=np.float32)
EXPLAINER = ww.Explainer(FOREST, np.zeros((3, 4)), engine="numpy")


def lines(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def test_reasons_are_of_one_sign_and_the_largest_come_first():
    found = EXPLAINER(ROWS)
    assert found.reasons().column_names == ["row", "rank", "feature", "value", "contribution"]
    assert lines(found.reasons(2)) == [
        (0, 1, "city", "Rome", 5),
        (0, 2, "rent", "0.7", 2),
        (2, 1, "age", None, 1),
    ]
    assert lines(found.reasons(sign=-1)) == [(0, 1, "debt", "1", -3), (1, 1, "debt", "9", -3)]
    assert found[[]].reasons().schema == found.reasons(0).schema == found.reasons().schema


def test_rounding_is_no_reason():
    forest = random_forest(0, plain=True)
    rows = np.random.default_rng(0).normal(2, 3, size=(30, 4))
    rows[:, 1] = 2.0
    assert (
        "x[1]" not in ww.shap_values(forest, rows, background=rows).reasons()["feature"].to_pylist()
    )


def test_rows_keep_their_numbers_in_batches_and_selections(monkeypatch):
    whole = EXPLAINER(ROWS).reasons()
    monkeypatch.setattr(engines, "PIECE_VALUES", 4)
    monkeypatch.setattr(result, "PIECE_VALUES", 4)
    assert EXPLAINER(ROWS).reasons() == whole
    assert pa.concat_tables(each.reasons() for each in EXPLAINER.batches(ROWS)) == whole
    assert pa.concat_tables(each.reasons() for each in EXPLAINER(ROWS)) == whole
    assert lines(EXPLAINER(ROWS)[[False, True, True]][-1].reasons()) == lines(whole)[-1:]


@pytest.mark.parametrize("n_outputs", [2, 3])
def test_the_output_is_the_second_of_two_or_else_the_highest(n_outputs):
    forest, rows = (
        with_covers(random_forest(2, n_outputs=n_outputs)),
        np.arange(40.0).reshape(10, 4) % 7,
    )
    found, highest = ww.shap_values(forest, rows), ww.predict(forest, rows).argmax(axis=1)
    for each in found.reasons(1).to_pylist():
        output = each.get("output", 1)
        assert n_outputs == 2 or output == highest[each["row"]]
        assert each["contribution"] == found.values[each["row"], :, output].max()
    assert found.reasons(output=0)["contribution"][0].as_py() in found.values[:, :, 0]


def test_one_rows_explanation():
    one = EXPLAINER(ROWS)[-3]
    assert (one.values.tolist(), one.base_values, one.top(k=1)) == ([1, -3, 2, 5], 0, [("city", 5)])
    assert one.to_arrow().num_rows == 1
    with pytest.raises(TypeError, match="one row's"):
        one[0]
    with pytest.raises(TypeError, match="by rows alone"):
        EXPLAINER(ROWS)[:, "age"]
    pytest.importorskip("shap")
    assert one.to_shap().data.tolist() == [41, 1, np.float32(0.7), "Rome"]


def test_rows_that_change_are_never_shown(monkeypatch):
    rows = ROWS.copy()
    copied = EXPLAINER(rows)
    monkeypatch.setattr(running, "KEPT_ROW_BYTES", 10)
    referring, streamed = EXPLAINER(rows), EXPLAINER(iter([rows]))
    assert referring.reasons() == streamed.reasons(X=rows) == copied.reasons()
    rows[0] = 0
    assert copied.reasons() == EXPLAINER(ROWS).reasons()
    with pytest.raises(ww.InputError, match="have changed"):
        referring.reasons()
    with pytest.raises(ww.InputError, match="Give them again"):
        streamed.reasons()
