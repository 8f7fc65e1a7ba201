"""Event features against their definition and DuckDB, on every engine and from every holder."""

from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests.graphs.features.definition import (
    COLUMNS,
    OPTIONS,
    assert_features,
    by_definition,
    rows_of,
    sample,
)


@pytest.fixture
def small_tasks(monkeypatch):
    sizes = {"numpy": 30, "numba": 7, "cuda": 60}
    monkeypatch.setattr("warpwood.graphs.features.events.QUESTIONS_PER_TASK", sizes)


@cache
def expected(bipartite):
    return by_definition(sample(90), **OPTIONS, bipartite=bipartite)


@pytest.mark.sanitize
@pytest.mark.parametrize("bipartite", [False, True])
def test_the_definition(engine, bipartite, small_tasks):
    found = ww.event_features(sample(90), *COLUMNS, **OPTIONS, bipartite=bipartite, engine=engine)
    assert found.engine == engine
    assert_features(found.to_dict(), expected(bipartite))


@pytest.mark.parametrize(
    ("times", "window", "delay"),
    [
        (lambda t: t / 10 - 1, 0.7, 0.3),
        (lambda t: t, 2.5, 1.5),
        (lambda t: t + 2**62, 3, 1),
        (lambda t: np.where(t < 20, t - 2**62 - 2**62, t + (2**63 - 40)), 9, 4),
    ],
    ids=["floats", "fractions of whole times", "nanoseconds", "the ends of int64"],
)
def test_kinds_of_time(engine, times, window, delay):
    events = sample(40, seed=1)
    events["t"] = times(events["t"])
    options = {"values": ["x"], "windows": [window], "delays": {"x": delay}, "bipartite": True}
    found = ww.event_features(events, *COLUMNS, **options, dtype="float64", engine=engine)
    wanted = {name: np.array(x, float) for name, x in by_definition(events, **options).items()}
    assert_features(found.to_dict(), wanted)


@pytest.mark.parametrize("seed", range(2))
def test_later_events_never_change_an_earlier_row(engine, seed, small_tasks):
    events, future = sample(60, seed), sample(50, seed + 10, nodes=9)
    future["t"] += 25
    past = rows_of(events, events["t"] < 25)
    changed = {name: np.concatenate([future[name], past[name]]) for name in past}
    options = {"values": ["x"], "windows": [9], "dtype": "float64", "engine": engine}
    before = ww.event_features(events, *COLUMNS, **options).values[events["t"] < 25]
    assert_array_equal(ww.event_features(changed, *COLUMNS, **options).values[50:], before)


def test_a_huge_value_leaves_no_trace_and_a_constant_has_no_spread(engine):
    x = np.full(300, 0.1)
    x[3] = 1e15
    events = {"a": np.zeros(300, int), "b": np.arange(300), "t": np.arange(300), "x": x}
    options = {"values": "x", "windows": 20, "stats": ["sum", "mean", "std"], "dtype": "float64"}
    found = ww.event_features(events, *COLUMNS, **options, bipartite=True, engine=engine)
    assert np.unique(found.values[24:, :3], axis=0).tolist() == [[2.0, 0.1, 0.0]]


def test_threads_change_no_bit(small_tasks):
    def run(n_threads):
        with ww.threads(n_threads):
            return ww.event_features(sample(300), *COLUMNS, **OPTIONS, engine=engine).values

    engine = ww.device.best_host_engine()
    assert_array_equal(run(1), run(4))


def test_columns_on_the_gpu_stay_there(cp):
    events = sample(50)
    events["a"], events["x"] = events["a"] << 40, events["x"].astype(np.float32)
    options = {"values": ["x"], "windows": [7], "stats": ["distinct", "max", "since"]}
    found = ww.event_features({k: cp.asarray(x) for k, x in events.items()}, *COLUMNS, **options)
    on_host = ww.event_features(events, *COLUMNS, **options, engine="numpy")
    assert_array_equal(found.values.get(), on_host.values)


def test_against_duckdb_on_bitcoin_ratings(public_data):
    duckdb = pytest.importorskip("duckdb")
    ratings = pd.read_csv(public_data / "events" / "bitcoin-otc.csv.gz", nrows=4000)
    calls = {"count": "count(*)", "distinct": "count(DISTINCT Source)"} | {
        f"Weight_{stat}": f"{function}(Weight)"
        for stat, function in [("mean", "avg"), ("std", "stddev_pop"), ("min", "min")]
    }
    columns = ", ".join(f"{call} OVER w AS target_in_{name}_7d" for name, call in calls.items())
    query = f"""SELECT {columns} FROM numbered WINDOW w AS (PARTITION BY Target ORDER BY Timestamp
        RANGE BETWEEN {7 * 86400} PRECEDING AND 1 PRECEDING) ORDER BY "index" """
    database = duckdb.connect(config={"threads": 1})
    wanted = database.register("numbered", ratings.reset_index()).sql(query).df()
    found = ww.event_features(
        ratings, "Source", "Target", "Timestamp", values=["Weight"], windows=["7d"],
        date_format="epoch-s", dtype="float64",
    )  # fmt: skip
    assert_allclose(found.to_pandas()[wanted.columns], wanted.astype(float), atol=1e-12)


@pytest.fixture(scope="module")
def payments():
    frame = pd.DataFrame(sample(60), index=np.arange(60)[::-1])
    frame["t"] = pd.Timestamp("2030-01-10") + frame["t"] * pd.Timedelta("6h")
    frame["y"] = frame["y"].astype("boolean")
    return frame.assign(a="n" + frame["a"].astype(str), b="n" + frame["b"].astype(str))


def _written(write, name):
    def holder(frame, folder):
        write(frame, folder / name)
        return folder / name

    return holder


def _parts(frame, folder):
    for number in range(3):
        frame[20 * number : 20 * number + 20].to_parquet(folder / f"part{number}.parquet")
    return folder


HOLDERS = {
    "pandas": lambda f, _: f,
    "categories": lambda f, _: f.astype({"a": "category", "b": "category"}),
    "zoned": lambda f, _: f.assign(t=f["t"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "text dates": lambda f, _: f.assign(t=f["t"].dt.strftime("%d %b %Y %I:%M %p")),
    "durations": lambda f, _: f.assign(t=f["t"] - f["t"].min()),
    "hours": lambda f, _: dict(f) | {"t": f["t"].to_numpy().astype("datetime64[h]")},
    "arrow": lambda f, _: pa.table(f),
    "polars": lambda f, _: pytest.importorskip("polars").from_arrow(pa.table(f)).lazy(),
    "records": lambda f, _: pa.table(f).to_pylist(),
    "csv": _written(lambda f, path: f.to_csv(path), "events.csv"),
    "european csv": _written(
        lambda f, path: f.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"), "e.csv"
    ),
    "parquet": _written(lambda f, path: pq.write_table(pa.table(f), path), "events.parquet"),
    "folder": _parts,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_one_answer_whatever_holds_the_events(payments, holder, tmp_path):
    numbered = ww.event_features(sample(60), *COLUMNS, **OPTIONS, engine="numpy")
    options = OPTIONS | {"windows": [timedelta(hours=42), None], "delays": {"y": "1.25d"}}
    events = HOLDERS[holder](payments, tmp_path)
    found = ww.event_features(events, *COLUMNS, **options, engine="numpy")
    assert found.feature_names == [name.replace("_7", "_42h") for name in numbered.feature_names]
    seconds = np.where(np.char.endswith(found.feature_names, "since"), 6 * 3600, 1)
    assert_array_equal(found, numbered.values * seconds)


@pytest.mark.parametrize(
    ("text", "since"),
    [
        ("a,b,t\n1,2,1700000000000000001\n2,1,1700000000000000004\n", 3),
        ("Payments\n\nA,B,T\n1,2,1\n,,\n2,1,5\n", 4),
        ("a;b;t\n1;2;0,25\n2;1;1\n", 0.75),
        ("a,b,t\n1,2.0,1\n2,1.0,3\n", 2),
        ("a,b,t\n-1,2.00,1\n2,-1.0,3\n", 2),
        ("a,b,t\n1,2,1\n2,1,3\n007,x,4\n", 2),
    ],
)
def test_ids_and_times_of_a_text_file(text, since, tmp_path):
    (tmp_path / "events.csv").write_text(text)
    found = ww.event_features(tmp_path / "events.csv", *COLUMNS, engine="numpy").to_dict()
    assert found["reverse_since"][1] == since


@pytest.mark.parametrize("rounded", ["4.11111E+15", "1E+11", "4.111111111111111e+18"])
def test_an_id_that_has_lost_digits_is_refused(rounded, tmp_path):
    (tmp_path / "events.csv").write_text(f"a,b,t\n1,2,1\n2,{rounded},3\n")
    with pytest.raises(ww.InputError, match=r"line 3: column 'b' .* lost its last digits"):
        ww.event_features(tmp_path / "events.csv", *COLUMNS)


def test_features_are_chosen_by_name(payments):
    found, names = ww.event_features(payments, *COLUMNS), ["pair_since", "source_in_count_all"]
    for key in (names, pd.Index(names), np.array(names)):
        assert found[key].to_pandas().equals(found.to_pandas()[names])
    assert "pair_since" in found
    assert "pair" not in found
    with pytest.raises(KeyError, match="no feature 'pair'; they are 'source_out_count_all'"):
        found["pair"]
    with pytest.raises(TypeError, match="`values` takes both axes"):
        found[:, 0]


def test_the_result_is_a_table_that_a_model_takes(payments):
    found = ww.event_features(payments, *COLUMNS, values="x", stats=["max", "count"])
    assert found.feature_names[:2] == ["source_out_count_all", "source_out_x_max_all"]
    assert found.values.dtype == np.float32
    assert found.to_pandas().index.equals(payments.index)
    late = payments["t"] > "2030-01-15"
    assert found[late].to_pandas().equals(found.to_pandas()[late])
    assert found[-1].to_dict()["pair_count_all"] == found["pair_count_all"][-1]
    assert pa.table(found).column_names == found.feature_names
    forest = ww.boost(found, found.values[:, 0], n_trees=2, min_leaf_rows=2, engine="numpy")
    assert list(forest.feature_names) == found.feature_names
    assert_array_equal(ww.predict(forest, found), ww.predict(forest, found.values))
    assert ww.event_features(payments[:0], *COLUMNS, windows="1h").shape == (0, 16)
