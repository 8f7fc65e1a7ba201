"""Bad input is refused with its cause, and leaves a stream as it was."""

import numpy as np
import pandas as pd
import pytest

import warpwood as ww
from warpwood.io.archive import load_archive, save_archive
from warpwood.support import memory

EVENTS = {"a": [1, 2, 3], "b": [2, 3, 1], "t": [10, 20, 30], "x": [1.0, 2.0, 3.0]}
DAYS = ["2030-01-01", "2030-01-02", "2030-01-03"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": [1, None, 3]}, {}, "row 1: column 'a' holds nothing"),
        ({"b": np.array([1, 2, np.nan])}, {}, "row 2: column 'b' holds nothing"),
        ({"a": ["x", "", "y"]}, {}, "row 1: column 'a' holds nothing"),
        ({"a": [1, 2.5, 3]}, {}, "row 1: column 'a' holds 2.5, but an id"),
        ({"a": [1, 2, "3"]}, {}, "row 2: column 'a' holds '3', unlike"),
        ({"b": list("231")}, {}, "'a' holds integers, such as 1, but column 'b' holds text"),
        ({"t": pd.to_datetime([DAYS[0], None, None])}, {}, "row 1: column 't' holds nothing"),
        ({"t": [1, np.inf, 2]}, {}, "row 1: column 't' holds inf"),
        ({"t": [*DAYS[:2], "soon"]}, {}, "column 't' holds 'soon'"),
        ({"t": [pd.Timestamp(0, tz=tz) for tz in (None, "UTC", None)]}, {}, "row 1.* with a zone"),
        ({"t": ["01/02/2030"] * 3}, {}, "date_format="),
        ({"x": [1, "lots", 3]}, {}, "row 1: column 'x' holds 'lots'"),
        ({"x": ["1", "2", "lots"]}, {}, "row 2: column 'x' holds 'lots'"),
        ({"x": [1, -np.inf, 3]}, {}, "row 1: column 'x' holds -inf"),
        ({"x": [1, 2]}, {}, "differ in length"),
        ({}, {"windows": ["7d"]}, "'t' holds plain numbers, so the duration '7d'"),
        ({"t": DAYS}, {"delays": {"x": 60}}, "'t' holds dates, so the duration 60 needs a unit"),
        ({}, {"windows": ["1m"]}, "a window must be"),
        ({}, {"windows": [-1]}, "a window must be"),
        ({}, {"windows": [0]}, "holds no events"),
        ({}, {"windows": [5, 5]}, "two features would be called"),
        ({}, {"delays": {"fraud": 5}}, "must be among values"),
        ({}, {"values": ["amount"]}, "no column 'amount'"),
        ({}, {"stats": ["median"]}, "not 'median'"),
        ({}, {"values": [], "stats": ["sum"]}, "no feature"),
        ({}, {"dtype": "int8"}, "dtype must be"),
    ],
)
def test_events(columns, options, message):
    options = {"values": ["x"]} | options
    with pytest.raises(ww.InputError, match=message):
        ww.event_features(EVENTS | columns, "a", "b", "t", **options)
    with pytest.raises(ww.InputError, match=message):
        ww.EventStream("a", "b", "t", **options).add(EVENTS | columns)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("4,,40,1", "line 5: column 'b' holds nothing"),
        ("NA,1,40,1", "line 5: column 'a' holds nothing"),
        ("4,1,,1", "line 5: column 't' holds nothing"),
        ("4,1,soon,1", "line 5: column 't' holds 'soon'"),
        ("4,1,40,lots", "line 5: column 'x' holds 'lots'"),
    ],
)
def test_a_file_names_the_line(tmp_path, line, message):
    (tmp_path / "e.csv").write_text(pd.DataFrame(EVENTS).to_csv(index=False) + line + "\n")
    with pytest.raises(ww.InputError, match=message):
        ww.event_features(tmp_path / "e.csv", "a", "b", "t", values=["x"])


def test_an_answer_that_cannot_fit(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 100)
    with pytest.raises(ww.InputError, match=r"streams to a file.* 3 rows and 16 columns"):
        ww.event_features(EVENTS, "a", "b", "t")


@pytest.mark.parametrize(
    ("method", "events", "message"),
    [
        ("add", EVENTS | {"t": [40, 24, 50]}, "row 1: column 't' holds 24.*lateness is 5"),
        ("features", {"a": 1, "b": 2, "t": 24}, "lateness is 5"),
        ("add", {"a": 1, "b": 2, "t": 40}, "no column 'x'"),
        ("add", {"a": 1, "b": 2, "t": 40, "x": "lots"}, "column 'x' holds 'lots'"),
        ("add", {"a": 1, "b": 2, "t": float("nan"), "x": 1}, "column 't' holds nothing"),
        ("features", {"a": None, "b": 2, "t": 40}, "column 'a' holds nothing"),
        ("features", {"a": "1", "b": "2", "t": 40}, "holds text, but the ids .* are integers"),
        ("features", {"a": 1, "b": 2, "t": DAYS[0]}, "holds dates"),
        ("reveal", EVENTS | {"y": [1, 1, 1], "t": [10, 20, 31]}, "at 31 was never added"),
        ("reveal", EVENTS | {"y": [1, 1, 0]}, "from 3 to 1 at 30 has another 'y'"),
        ("reveal", EVENTS, "no column 'y'"),
    ],
)
def test_a_refusal_leaves_the_stream_as_it_was(tmp_path, method, events, message):
    stream = ww.EventStream("a", "b", "t", values=["x", "y"], delays={"y": 2}, lateness=5)
    stream.add(EVENTS | {"y": [None, None, 1]})
    stream.save(tmp_path / "before")
    with pytest.raises(ww.InputError, match=message):
        getattr(stream, method)(events)
    stream.save(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_a_damaged_stream(tmp_path):
    stream, path = ww.EventStream("a", "b", "t"), tmp_path / "saved"
    stream.add(EVENTS)
    stream.save(path)
    whole, archive = path.read_bytes(), load_archive(path, "stream", 1)
    for damaged in (whole[:-30], whole.replace(b'"nodes": [1', b'"nodes": [7')):
        path.write_bytes(damaged)
        with pytest.raises(ww.InputError, match="damaged"):
            ww.load_stream(path)
    save_archive(path, "stream", 1, archive.metadata | {"nodes": []}, archive.arrays)
    with pytest.raises(ww.InputError, match="damaged"):
        ww.load_stream(path)


PATH = ww.Graph.from_edges(["a", "b"], ["b", "c"], [1, -1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ww.neighbor_features(PATH, [1, 2]), "one per node"),
        (lambda: ww.neighbor_features(PATH, [1, np.inf, 2]), "node 'b': column 'x0' is infinite"),
        (lambda: ww.neighbor_features(PATH, pd.DataFrame({"x": [1, 2, 3]})), "0 rows for 'a'"),
        (lambda: ww.neighbor_features(PATH, {"x": list("12z")}), "row 2: column 'x' holds 'z'"),
        (lambda: ww.neighbor_features(PATH, [1, 2, 3], stats=["std"]), "stats must be"),
        (lambda: ww.neighbor_features(PATH, [1, 2, 3], direction="up"), "direction must be"),
        (lambda: ww.neighbor_features(PATH, [1, 2, 3], weighted=True), "has weight -1"),
        (lambda: ww.similarity(PATH, ["a"], ["z"]), "'z' is not a node"),
        (lambda: ww.similarity(PATH, ["a"], ["b", "c"]), "one per source"),
        (lambda: ww.most_similar(PATH, measure="dice"), "measure must be one of"),
        (lambda: ww.most_similar(PATH, 0), "k must be"),
    ],
)
def test_nodes(call, message):
    with pytest.raises(ww.InputError, match=message):
        call()
