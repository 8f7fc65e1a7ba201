"""`warpwood explain`."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import warpwood as ww
from tests.cli.running import run
from tests.forests.explain.samples import with_covers
from tests.forests.handmade import among, forest_of, leaf, random_forest, split
from warpwood.forests.explain import engines
from warpwood.forests.outputs import Outputs

NAMES = ["size, m2", "city"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trees = split(0, 50, leaf(0.0), leaf(8.0)), among(1, [1], leaf(-2.0), leaf(0.0))
    forest = forest_of(*trees, feature_names=NAMES, categories={1: ("Oslo", "Rome")})
    with_covers(forest).save("model.forest")
    csv.write_csv(pa.table([[30, 70, 90, None], ["Oslo", "Rome"] * 2], names=NAMES), "rows.csv")
    csv.write_csv(pa.table([[10], ["Oslo"]], names=NAMES), "plain.csv")


def explain(capsys, *arguments):
    return run(capsys, "explain", "model.forest", "rows.csv", *arguments)


def words(text):
    return [line.split() for line in text.splitlines()]


def test_importance(capsys):
    status, out, _ = explain(capsys, "--background", "plain.csv")
    assert status == 0
    assert out.startswith("4 rows explained")
    assert words(out)[3:] == [["size,", "m2", "6", "85.7%"], ["city", "1", "14.3%"]]


def test_one_rows_reasons(capsys, monkeypatch):
    monkeypatch.setattr(engines, "PIECE_VALUES", 4)
    _, out, _ = explain(capsys, "--background", "plain.csv", "--row", 3)
    assert out.startswith("Row 3 has a raw prediction of 6, from a base value of 0")
    assert words(out)[3:] == [["size,", "m2", "missing", "8"], ["city", "Rome", "-2"]]
    _, out, _ = explain(capsys, "--background", "plain.csv", "--row", 1, "--top", 1, "-o", "1.json")
    assert words(out)[3:] == [["size,", "m2", "70", "8"], ["1", "other", "-2"]]
    assert json.loads(Path("1.json").read_text()) == [{"size, m2": 8, "city": -2, "base_value": 0}]


@pytest.mark.parametrize(("name", "read"), [("csv", csv.read_csv), ("parquet", parquet.read_table)])
def test_output_holds_every_piece(capsys, monkeypatch, name, read):
    expected = ww.shap_values("model.forest", "rows.csv").to_arrow()
    monkeypatch.setattr(engines, "PIECE_VALUES", 2)
    assert explain(capsys, "--output", f"values.{name}")[0] == 0
    written = read(f"values.{name}")
    assert written.column_names == [*NAMES, "base_value"]
    assert np.allclose(written.columns, expected.columns, rtol=1e-13)


def test_reasons_are_printed_and_written(capsys, monkeypatch):
    monkeypatch.setattr(engines, "PIECE_VALUES", 4)
    _, out, error = explain(capsys, "--background", "plain.csv", "--reasons", 2, "--top", 2)
    assert words(out)[-2:] == [
        ["row", "rank", "feature", "value", "contribution"],
        ["1", "1", "size,", "m2", "70", "8"],
    ]
    assert "first 2 rows" in error
    explain(capsys, "--background", "plain.csv", "--reasons", 2, "--lowering", "-o", "why.json")
    written = json.loads(Path("why.json").read_text())
    assert [(each["row"], each["value"]) for each in written] == [(1, "Rome"), (3, "Rome")]


def test_probabilities_groups_and_interactions(capsys):
    tree = split(0, 50, leaf(0.0), among(1, [1], leaf(4.0), leaf(0.0)))
    inputs = {"feature_names": ["size", "city"], "categories": {1: ("Oslo", "Rome")}}
    forest_of(tree, outputs=Outputs(link="sigmoid"), **inputs).save("model.forest")
    Path("rows.csv").write_text("size,city\n70,Rome\n10,Oslo\n")
    Path("plain.csv").write_text("size,city\n10,Oslo\n")

    def found(*flags):
        return json.loads(explain(capsys, "--background", "plain.csv", "--json", *flags)[1])

    assert found("--interactions")["interactions"] == [{"features": ["size", "city"], "size": 1}]
    assert found("--interactions", "--row", 0)["interactions"][0]["size"] == 2
    row = found("--probability", "--by", "flat=size, city", "--row", 0)
    rise = pytest.approx(1 / (1 + np.exp(-4)) - 0.5)
    assert row["prediction"] - row["base_value"] == rise
    assert row["reasons"] == [{"feature": "flat", "input": "size=70, city=Rome", "value": rise}]


def test_saved_counts_as_the_background(capsys):
    counts = ww.branch_counts("model.forest", "rows.csv")
    counts.save("rows.counts")
    found = json.loads(explain(capsys, "--background", "rows.counts", "--json")[1])
    assert found["importance"] == pytest.approx({"size, m2": 3, "city": 1})
    assert (found["n_rows"], found["base_value"]) == (4, pytest.approx(5))


def test_a_row_of_several_classes_is_explained_in_its_likeliest(capsys):
    forest, rows = with_covers(random_forest(2, n_outputs=3)), np.ones((1, 4))
    forest.save("classes.forest")
    np.save("rows.npy", rows)
    found = json.loads(run(capsys, "explain", "classes.forest", "rows.npy", "--row=0", "--json")[1])
    raw = ww.predict(forest, rows, raw=True)
    assert (found["output"], found["raw_prediction"]) == (raw.argmax(), pytest.approx(raw.max()))


def save_stump(*high):
    """A forest with an output for each of `high`, which the size of row 1 reaches."""
    tree = split(0, 50, leaf(np.zeros(len(high))), leaf(np.array(high)))
    outputs = Outputs(base=np.zeros(len(high)))
    inputs = {"feature_names": NAMES, "categories": {1: ("Oslo", "Rome")}, "n_features": 2}
    with_covers(forest_of(tree, outputs=outputs, **inputs)).save("model.forest")


def test_printed_reasons_say_which_class_they_are_for(capsys):
    save_stump(1.0, 2.0, 8.0)
    _, out, _ = explain(capsys, "--background", "plain.csv", "--reasons", 1, "--row", 1)
    assert [line[-2:] for line in words(out)[-2:]] == [["contribution", "output"], ["8", "2"]]
    _, out, _ = explain(capsys, "--background", "plain.csv", "--reasons", 1, "--row", 0)
    assert out.endswith("There are no reasons to list\n")


@pytest.mark.parametrize(
    ("flags", "output"), [((), 0), (("--reasons", 1), 1), (("--report", "why.html"), 1)]
)
def test_of_two_outputs_a_row_is_shown_in_the_one_that_the_rest_is_about(capsys, flags, output):
    save_stump(0.75, 0.25)
    assert json.loads(explain(capsys, "--row=1", "--json", *flags)[1])["output"] == output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rows.csv", "--row", 4], "there is no row 4"),
        (["rows.csv", "--background", "empty.csv"], "background holds no rows"),
        (["rows.csv", "--background", "plain.csv", "--report", "plain.csv"], "overwritten"),
        (["rows.csv", "--report", "plain.csv", "-o", "plain.csv"], "the same file"),
        (["rows.csv", "--row", 4, "--report", "plain.csv"], "there is no row 4"),
        (["rows.csv", "--probability"], "needs --background"),
        (["rows.csv", "--lowering"], "needs --reasons"),
        (["rows.csv", "--by", "column"], "--by takes"),
        (["empty.csv", "-o", "plain.csv"], "holds no rows"),
        (["rows.csv", "--background", "plain.csv", "-o", "plain.csv"], "would be overwritten"),
    ],
)
def test_bad_input_loses_nothing(capsys, tmp_path, arguments, message):
    (tmp_path / "empty.csv").write_text('"size, m2",city\n')
    before = (tmp_path / "plain.csv").read_bytes()
    status, _, error = run(capsys, "explain", "model.forest", *arguments)
    assert status == 2
    assert message in error
    assert (tmp_path / "plain.csv").read_bytes() == before
