import json

import numpy as np
import pytest
from pyarrow import parquet

from tests.cli.running import run
from tests.io.saving import saved

ROWS = "size;city;Grad;hess\n1;Oslo;0,5;1\n1;Rome;1,5;2\n3;Oslo;-1;4\nNA;Rome;8;8\n"


def test_sums_by_bin(capsys, tmp_path, engine):
    flags = ("--gradient", "grad", "--hessian", 3, "--engine", engine, "-o", tmp_path / "h.csv")
    status, out, err = run(capsys, "histogram", saved(tmp_path, ROWS), *flags)
    assert (status, out.splitlines()) == (
        0,
        [
            f"4 rows, on the {engine} engine",
            "",
            "size: 2 bins",
            "bins  values     rows  gradients  hessians  mean gradient",
            "   0  -inf to 2     2          2         3              1",
            "   1  2 to inf      1         -1         4             -1",
            " 255  missing       1          8         8              8",
        ],
    )
    assert "ignored text in 'city'" in err
    assert (tmp_path / "h.csv").read_text().splitlines() == [
        "feature,bin,lower,upper,missing,count,sum_gradients,sum_hessians",
        '"size",0,-inf,2,false,2,2,3',
        '"size",1,2,inf,false,1,-1,4',
        '"size",255,,,true,1,8,8',
    ]


def test_chosen_features_as_json(capsys, tmp_path):
    flags = ("--gradient", "Grad", "--feature", "hess", "--max-bins", 2, "--json")
    (feature,) = json.loads(run(capsys, "histogram", saved(tmp_path, ROWS), *flags)[1])["features"]
    summary = [(b["lower"], b["upper"], b["sum_gradients"]) for b in feature["bins"]]
    assert (feature["name"], summary) == ("hess", [(None, 3, 2), (3, None, 7)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "no column 'g'. Its columns are 'x', 'y'"),
        ("x,g\n1,2\n2,\n", "line 3: column 'g' is missing or infinite"),
        ("x,g\n1,2\n2,3\noops,4\n", "line 4: column 'x' holds 'oops'"),
        ("x,g\na,2\n", "no numeric column to bin"),
        ("x,g\n", "holds no rows"),
        ("", "holds no rows"),
    ],
)
def test_bad_rows(capsys, tmp_path, text, message):
    status, _, err = run(capsys, "histogram", saved(tmp_path, text), "--gradient", "g")
    assert (status, message in err) == (2, True), err


def test_california_housing_sums_match_a_plain_count(capsys, tmp_path, public_data):
    path = public_data / "forests/california/housing.csv"
    frame = np.genfromtxt(path, delimiter=",", names=True, usecols=range(9))
    run(capsys, "histogram", path, "--gradient", "median_house_value", "-o", tmp_path / "h.parquet")
    records = parquet.read_table(tmp_path / "h.parquet").to_pylist()
    assert sum(record["count"] for record in records) == 8 * len(frame)
    for record in records:
        x = frame[record["feature"]]
        inside = (
            np.isnan(x) if record["missing"] else (record["lower"] < x) & (x <= record["upper"])
        )
        assert record["count"] == inside.sum()
        assert record["sum_gradients"] == frame["median_house_value"][inside].sum()
