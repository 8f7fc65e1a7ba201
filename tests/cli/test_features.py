"""`warpwood features` and `warpwood similar`."""

import json

import pandas as pd
import pytest

import warpwood as ww
from tests.cli.running import run
from tests.graphs.features.definition import COLUMNS, OPTIONS, sample
from warpwood.graphs.features import events

ENDS = ("--source", "a", "--target", "b", "--time", "t")


@pytest.fixture
def path(tmp_path):
    pd.DataFrame(sample(50)).to_csv(tmp_path / "events.csv", index=False)
    return tmp_path / "events.csv"


def test_an_answer_too_large_for_memory_is_written_in_pieces(path, capsys, monkeypatch):
    monkeypatch.setattr(events, "memory_limit", lambda: 200_000)  # room for 20 rows
    flags = ["--value=x", "--value=y", "--window=7", "--window=all", "--delay=y=5"]
    out = path.with_name("out.parquet")
    status, _, remarks = run(capsys, "features", path, *ENDS, *flags, "--dtype=float64", "-o", out)
    assert status == 0, remarks
    expected = ww.event_features(sample(50), *COLUMNS, **OPTIONS).to_pandas()
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--delay", "y"], "COLUMN=DURATION"),
        (["--window", "7d"], "holds plain numbers"),
        (["--value", "z"], "no column 'z'"),
    ],
)
def test_bad_flags_write_nothing(path, capsys, flags, message):
    status, _, remarks = run(capsys, "features", path, *ENDS, *flags, "-o", path.with_name("o.csv"))
    assert (status, message in remarks, path.with_name("o.csv").exists()) == (2, True, False)


def test_the_output_is_required_and_never_the_input(path, capsys):
    assert "Missing option" in run(capsys, "features", path, *ENDS)[2]
    assert "is the input file" in run(capsys, "features", path, *ENDS, "-o", path)[2]


def test_similar_nodes(tmp_path, capsys):
    graph, out = tmp_path / "likes.csv", tmp_path / "out.csv"
    graph.write_text("source,target\nann,tea\nann,jam\nbo,tea\n")
    assert run(capsys, "similar", graph, "--node", "ann")[1].split()[3:] == ["ann", "bo", "0.5"]
    shown = run(capsys, "similar", graph, "--measure=common", "--top=1", "--json", "-o", out)[1]
    assert json.loads(shown)["pairs"] == pd.read_csv(out).to_dict("records")
    assert pd.read_csv(out)["other"].tolist() == ["bo", "ann", "tea", "jam"]
