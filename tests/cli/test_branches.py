import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import warpwood as ww
from tests.forests.counts.oracles import counts_from_ends
from tests.forests.handmade import forest_of, leaf, split
from tests.forests.monitor.shop import FOREST, in_part, orders
from warpwood.cli.app import main


def write_rows(name, rows, header="age,income"):
    np.savetxt(name, rows, delimiter=",", header=header, comments="")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = split(0, 0.0, split(1, 0.0, leaf(), leaf()), split(0, 50.0, leaf(), leaf()))
    forest_of(first, split(1, 0.5, leaf(), leaf()), feature_names=["age", "income"]).save("model")
    rng = np.random.default_rng(0)
    for name, shift in (("before.csv", 0), ("same.csv", 0), ("moved.csv", 1)):
        write_rows(name, rng.normal([0, shift], 1, size=(2000, 2)))


@pytest.fixture
def run(capsys):
    def branches(*arguments):
        status = main(["branches", *map(str, arguments)])
        return status, *capsys.readouterr()

    return branches


def test_california_housing_gives_the_counts_of_xgboosts_leaf_ids(run, engine, public_data):
    xgboost, pandas = pytest.importorskip("xgboost"), pytest.importorskip("pandas")
    path = public_data / "forests" / "california" / "housing.csv"
    X = pandas.read_csv(path, dtype={"ocean_proximity": "category"})
    y = X.pop("median_house_value")
    model = xgboost.XGBRegressor(n_estimators=6, enable_categorical=True, n_jobs=1).fit(X, y)
    model.save_model("model.json")

    status, out, _ = run("model.json", path, "--engine", engine, "--json", "--tl2cgen", "out.json")

    summary, ids = json.loads(out), model.apply(X).astype(int)
    assert (status, summary["engine"], summary["n_rows"]) == (0, engine, 20_640)
    trees = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]
    expected = [
        counts_from_ends(tree["left_children"], tree["right_children"], ids[:, t])
        for t, tree in enumerate(trees["trees"])
    ]
    assert json.loads(Path("out.json").read_text()) == expected


def test_the_summary(run):
    write_rows("few.csv", [[-1, -1], [-1, -1], [1, 1]])
    status, out, _ = run("model", "few.csv", "--top", 1, "--engine", "numpy")
    assert status == 0
    assert out.splitlines() == [
        "3 rows through 2 trees, on the numpy engine",
        "Leaves visited: 4 of 6 (66.7%)",
        "Branches never taken: 2, of which 0 are impossible for any row",
        "",
        "Hot paths",
        "tree  node  rows  share  rule",
        "   0     3     2  66.7%  age <= 0 and income <= 0",
        "",
        "Branches never taken",
        "tree  node  passed by  possible  rule",
        "   0     4          2  yes       age <= 0 and (income > 0 or missing)",
    ]


@pytest.mark.parametrize("reference", ["before.csv", "before.counts", "before.json"])
def test_fail_above_gives_a_nightly_job_its_exit_status(run, reference):
    assert run("model", "before.csv", "--save", "before.counts", "--tl2cgen", "before.json")[0] == 0
    assert run("model", "same.csv", "--reference", reference, "--fail-above", 0)[0] == 0
    assert run("model", "moved.csv", "--reference", reference, "--fail-above", 0.9)[0] == 0
    assert run("model", "moved.csv", "--reference", reference)[0] == 0
    status, out, err = run("model", "moved.csv", "--reference", reference, "--fail-above", 0.05)
    lines = out.splitlines()
    assert (status, err) == (1, "Drift is above 0.05\n")
    assert "Features that drifted from 2,000 reference rows: 1 of 2" in lines
    first = lines[lines.index("Features, by how far they moved") + 2].split()
    assert (first[0], first[-1]) == ("income", "drifted")


def test_files_and_json_are_written_even_when_the_job_fails(run, tmp_path):
    flags = ["--fail-above", 0.05, "--json", "--report", "report.html", "--output", "nodes.csv"]
    status, out, _ = run("model", "moved.csv", "--reference", "before.csv", *flags)
    now, before = (ww.branch_counts("model", name) for name in ("moved.csv", "before.csv"))
    drift, table = json.loads(out)["drift"], csv.read_csv("nodes.csv").to_pydict()
    assert (status, drift["failed"], drift["splits"][0]["name"]) == (1, True, "income")
    assert drift["features"][0]["effect"] == now.compare(before).features[0].effect
    assert table["visits"] == now.visits.tolist()
    assert table["reference_visits"] == before.visits.tolist()
    assert "Feature drift" in (tmp_path / "report.html").read_text("utf-8")


def test_table_flags_and_a_missing_value_reach_the_reader(run, tmp_path):
    (tmp_path / "odd.csv").write_text("Export\nincome;age\n0,25;-999\n0,75;-0,5\n")
    flags = ["--delimiter", ";", "--decimal", ",", "--skip-rows", 1, "--missing", -999]
    assert run("model", "odd.csv", "--save", "odd.counts", *flags)[0] == 0
    expected = ww.branch_counts("model", np.array([[np.nan, 0.25], [-0.5, 0.75]]))
    assert ww.load_counts("odd.counts") == expected


def test_names_reach_neither_the_terminal_nor_a_spreadsheet_as_commands(run):
    forest_of(split(0, 0.0, leaf(), leaf()), feature_names=["=[red]\x1b[2J"]).save("named")
    np.save("rows.npy", np.zeros((3, 1)))
    status, out, _ = run("named", "rows.npy", "--reference", "rows.npy", "--output", "nodes.csv")
    assert (status, "\x1b" in out, "=[red]\\x1b[2J <= 0" in out) == (0, False, True)
    assert csv.read_csv("nodes.csv")["feature"][0].as_py().startswith("'=")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model", "same.csv", "--fail-above", 0.1], "needs --reference"),
        (["model", "same.csv", "--reference", "same.csv", "--fail-above", 5], "from 0 to 1"),
        (["model", "same.csv", "--reference", "same.csv", "--fail-above", "nan"], "from 0 to 1"),
        (["model", "empty.csv", "--reference", "same.csv", "--fail-above", 0.1], "no rows"),
        (["model", "same.csv", "--reference", "empty.csv"], "no rows"),
        (["model", "same.csv", "--reference", "other.counts"], "models differ"),
        (["model", "same.csv", "--reference", "absent.csv"], "cannot read absent.csv"),
        (["model", "same.csv", "--report", "absent/report.html"], "no folder"),
        (["model", "renamed.csv"], "income"),
        (["same.csv", "model"], "same.csv"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(run, arguments, message):
    write_rows("empty.csv", np.empty((0, 2)))
    write_rows("renamed.csv", np.zeros((1, 2)), header="age,wage")
    ww.BranchCounts(forest_of(leaf()), [1], "numpy").save("other.counts")
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_reference_counts_may_be_replaced_by_todays(run):
    assert run("model", "same.csv", "--save", "last.counts")[0] == 0
    assert run("model", "same.csv", "--reference", "last.counts", "--save", "last.counts")[0] == 0


@pytest.mark.parametrize("flag", ["--output", "--save", "--report", "--tl2cgen"])
@pytest.mark.parametrize("rows", [["same.csv"], ["copy.csv", "--reference", "same.csv"]])
def test_an_input_is_never_overwritten(run, rows, flag):
    before = Path("same.csv").read_bytes()
    Path("copy.csv").write_bytes(before)
    status, _, error = run("model", *rows, flag, "./same.csv")
    assert (status, Path("same.csv").read_bytes()) == (2, before)
    assert "would be overwritten" in error


@pytest.mark.filterwarnings("default:.*never seen")
def test_the_shift_and_unseen_categories_are_in_the_text_and_the_json(run):
    FOREST.save("shop")
    rows = orders(0)
    csv.write_csv(pa.table(rows), "usual.csv")
    changes = {"city": in_part(rows["city"], 0.18, "Bern"), "price": rows["price"] * 100}
    csv.write_csv(pa.table(rows | changes), "today.csv")
    out = run("shop", "today.csv", "--reference", "usual.csv")[1]
    assert (
        "city holds a category that the model has never seen in 18.0% of rows, such as 'Bern'"
        in out
    )
    found = json.loads(run("shop", "today.csv", "--reference", "usual.csv", "--json")[1])
    shift = found["drift"]["shift"]
    assert f"The mean raw prediction moved by {shift['total']:+.2f}, from" in out
    assert (next(iter(shift["by_feature"])), found["unseen"][0]["rows"]) == ("price", 72)
