"""A stream gives the batch's rows, however it is fed, saved or shared."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import warpwood as ww
from tests.graphs.features.definition import (
    COLUMNS,
    OPTIONS,
    assert_features,
    rows_of,
    sample,
)
from warpwood.graphs.features.stream import ledger

FINITE = OPTIONS | {"windows": [4, 9]}


def record(events, row):
    return {name: column[row] for name, column in events.items()}


def in_batch(events, options, rows=slice(None), engine="numpy"):
    return rows_of(ww.event_features(events, *COLUMNS, **options, engine=engine).to_dict(), rows)


def test_one_record_at_a_time_equals_the_batch(engine):
    events = sample(70)
    stream, rows = ww.EventStream(*COLUMNS, **FINITE), {}
    for row in np.argsort(events["t"]).tolist():
        rows[row] = stream.features(record(events, row)).to_dict()
        stream.add(record(events, row))
    found = {name: [rows[row][name] for row in range(70)] for name in stream.feature_names}
    assert_features(found, in_batch(events, FINITE, engine=engine))


@pytest.mark.parametrize("seed", range(6))
def test_any_pieces_in_any_allowed_order_equal_the_batch(seed, monkeypatch, tmp_path):
    """Events come late, labels come later still, and questions jump back and forth."""
    monkeypatch.setattr(ledger, "SHORT", seed % 3)
    random, options = np.random.default_rng(seed), OPTIONS if seed == 5 else FINITE
    events = sample(240, seed, nodes=4 + 3 * (seed % 2), span=60)
    events["t"] = events["t"] / (4 if seed == 4 else 1)
    events = rows_of(events, np.argsort(events["t"] + 3 * random.random(240)))
    stream = ww.EventStream(*COLUMNS, **options, lateness=3)
    known = events | {"y": np.full(240, np.nan)}
    stops = [*np.unique(random.integers(1, 240, 10)).tolist(), 240]
    for start, stop in zip([0, *stops], stops, strict=False):
        stream.add(rows_of(known, slice(start, stop)))
        told = np.flatnonzero((random.random(stop) < 0.5) & np.isnan(known["y"][:stop]))
        stream.reveal(rows_of(events, told))
        known["y"][told] = events["y"][told]
        if random.random() < 0.15:
            stream.save(tmp_path / "saved")
            stream = ww.load_stream(tmp_path / "saved")
        asked = rows_of(known, slice(stop, stop + 1))
        for _ in range(2 if stop < 240 else 0):
            asked["t"] = events["t"][:stop].max() + random.integers(-3, 8, 1)
            together = {name: np.append(known[name][:stop], asked[name]) for name in known}
            assert_features(stream.features(asked).to_dict(), in_batch(together, options, [stop]))


def test_a_huge_value_leaves_no_trace():
    stream = ww.EventStream(*COLUMNS, values="x", windows=100, dtype="float64")
    for time in range(300):
        row = stream.features({"a": 0, "b": 1, "t": time}).to_dict()
        stream.add({"a": 0, "b": 1, "t": time, "x": 1e15 if time == 150 else 0.1})
    assert [row[f"pair_x_{stat}_100"] for stat in ("sum", "std", "max")] == [10, 0, 0.1]


def test_memory_follows_the_window():
    stream = ww.EventStream(*COLUMNS, values="x", windows=20, stats=["distinct", "max"])
    sizes = []
    for time in range(1000):
        stream.features({"a": 0, "b": time, "t": time})
        stream.add({"a": time % 2 * time, "b": time, "t": time, "x": time})
        if time in (499, 999):
            sizes.append(len(pickle.dumps(stream._ledger)))
    assert sizes[1] < 1.1 * sizes[0] < 20_000


@pytest.mark.parametrize(
    "time",
    [
        "2030-01-02",
        "2030-01-02T02:00:00+02:00",
        "2 January 2030",
        "1 Jan 2030 7:00:00 PM -0500",
        date(2030, 1, 2),
        datetime(2030, 1, 2, tzinfo=UTC),
        np.datetime64("2030-01-02"),
        pd.Timestamp("2030-01-02 09:00", tz="Asia/Tokyo"),
    ],
)
def test_a_request_may_spell_its_time_in_any_way(time):
    stream = ww.EventStream(*COLUMNS, windows="1d", dtype="float64")
    is_zoned = pd.Timestamp(time).tz is not None
    stream.add(
        pd.DataFrame({"a": [1], "b": [2], "t": pd.to_datetime(["2030-01-01"], utc=is_zoned)})
    )
    with pytest.raises(ww.InputError, match="a zone, but the times that this stream has"):
        stream.features({"a": 1, "b": 2, "t": "2030-01-02T00:00" + "Z" * (not is_zoned)})
    row = stream.features({"a": np.int32(1), "b": 2.0, "t": time}).to_dict()
    assert (row["pair_count_1d"], row["pair_since"]) == (1, 86_400)


def test_threads_share_a_stream():
    events = sample(200)
    stream = ww.EventStream(*COLUMNS, **OPTIONS, lateness=40)

    def serve(row):
        stream.features(record(events, row))
        stream.add(record(events, row))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(200)))
    assert_features(stream.features(events).to_dict(), in_batch(events, OPTIONS))


def test_format_1_and_pickles_still_open():
    """The file holds `sample(70)`, added to a stream of these options."""
    events, stream = sample(70), ww.load_stream(Path(__file__).with_name("version1.stream"))
    latest = events["t"] >= events["t"].max() - 3
    found = stream.features(rows_of(events, latest))
    assert_features(found.to_dict(), in_batch(events, FINITE, latest))
    assert_array_equal(pickle.loads(pickle.dumps(stream)).features(rows_of(events, latest)), found)
