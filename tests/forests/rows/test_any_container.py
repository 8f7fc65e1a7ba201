"""The library's own prediction, whatever holds the rows and whatever shares their batch."""

import dataclasses
import sqlite3
from contextlib import closing
from functools import cache
from itertools import count

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from pyarrow import dataset, feather, parquet

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from warpwood.forests.rows import Request, columns, read_batches

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")
pytestmark = pytest.mark.filterwarnings("error")

WORDS = ["job", "tier"]
_numbers = count()


@cache
def people():
    random = np.random.default_rng(0)
    cells = {
        "job": random.choice(np.array(["clerk", "cook", "vet", np.nan], object), 240),
        "tier": random.choice(np.array(["1", "2", "3"], object), 240),
        "rooms": random.choice([1, 2, 10], 240),
        "income": random.choice([-1.5, 0.0, 0.25, 7.0, np.nan], 240),
    }
    return pd.DataFrame(cells).astype(dict.fromkeys(WORDS, object))


def pipeline(words, numbers="passthrough", first="passthrough"):
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline

    branches = (make_pipeline(*words), [*WORDS, "rooms"]), (numbers, ["income"])
    columnwise = make_column_transformer(*branches, sparse_threshold=0)
    return make_pipeline(first, columnwise, RandomForestRegressor(2, random_state=0))


def with_rooms_as_text(frame):
    return frame.assign(rooms=frame["rooms"].astype(str))


@cache
def trained(kind):
    """A forest, and its library's predictions for the training rows."""
    from sklearn import ensemble, impute, preprocessing

    X, encoder = people(), preprocessing.OneHotEncoder(handle_unknown="ignore")
    filled = impute.SimpleImputer(strategy="constant")
    if kind in ("lightgbm", "xgboost", "histogram"):
        X = X.astype(dict.fromkeys(WORDS, "category"))
    if kind == "lightgbm":
        options = {"min_child_samples": 1, "min_data_per_group": 1, "verbose": -1, "n_jobs": 1}
        model = pytest.importorskip(kind).LGBMRegressor(n_estimators=3, **options)
    elif kind == "xgboost":
        options = {"enable_categorical": True, "n_jobs": 1}
        model = pytest.importorskip(kind).XGBRegressor(n_estimators=3, **options)
    elif kind == "histogram":
        model = ensemble.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=1)
    elif kind == "imputed":
        model = pipeline([filled, encoder], impute.SimpleImputer(add_indicator=True))
    elif kind == "passed on":
        model = pipeline([filled, encoder], first=preprocessing.FunctionTransformer())
    elif kind == "ordinal":
        model = pipeline([preprocessing.OrdinalEncoder()], preprocessing.StandardScaler())
    elif kind == "fitted on None":  # as pandas 2 reads Parquet
        X, model = X.assign(job=X["job"].where(X["job"].notna(), None)), pipeline([filled, encoder])
    else:
        own = preprocessing.FunctionTransformer(with_rooms_as_text)
        model = pipeline([filled, encoder], first=own)
    model.fit(X, np.random.default_rng(1).normal(size=len(X)))
    return ww.load_forest(model), model.predict(X)


def records(rows, blank=None):
    return [{k: blank if v != v else v for k, v in row.items()} for row in rows.to_dict("records")]


def arrow(rows):
    return pa.Table.from_pylist(records(rows))  # a column of None alone has no type


def saved(write):
    return lambda rows, path: write(rows, path) or path


def from_sqlite(rows, _):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("people", database)
        database.row_factory = sqlite3.Row
        return iter(database.execute("select * from people").fetchall())


def in_hive_folders(rows, path):
    for number, record in enumerate(records(rows)):
        keys = [(key, record.pop(key)) for key in ("job", "tier", "income")]
        names = (f"{key}={'__HIVE_DEFAULT_PARTITION__' if v is None else v}" for key, v in keys)
        (folder := path.joinpath(str(number), *names)).mkdir(parents=True)
        parquet.write_table(pa.Table.from_pylist([record]), folder / "part.parquet")
    return path


def needs(library):
    return pytest.importorskip(library)


CONTAINERS = {
    "pandas": lambda rows, _: rows,
    "pandas of records": lambda rows, _: pd.DataFrame(records(rows)),
    "pandas nullable": lambda rows, _: rows.convert_dtypes(),
    "pandas categories": lambda rows, _: rows.astype(dict.fromkeys(WORDS, "category")),
    "pandas from csv": lambda rows, path: rows.to_csv(path) or pd.read_csv(path),
    "polars": lambda rows, _: needs("polars").from_arrow(arrow(rows)),
    "polars lazy": lambda rows, _: needs("polars").from_arrow(arrow(rows)).lazy(),
    "arrow struct": lambda rows, _: arrow(rows).to_struct_array(),
    "arrow": lambda rows, _: arrow(rows),
    "arrow dataset": lambda rows, _: dataset.dataset(arrow(rows)),
    "duckdb": lambda rows, _: needs("duckdb").from_arrow(pa.table(rows)),
    "dask": lambda rows, _: needs("dask.dataframe").from_pandas(rows, npartitions=2),
    "columns": lambda rows, _: rows.to_dict("list"),
    "structured array": lambda rows, _: rows.to_records(),
    "records": lambda rows, _: records(rows),
    "records with NaN": lambda rows, _: iter(records(rows, np.nan)),
    "named tuples": lambda rows, _: list(rows.itertuples()),
    "series": lambda rows, _: [row for _, row in rows.iterrows()],
    "data classes": lambda rows, _: [
        dataclasses.make_dataclass("Person", rows.columns)(**row) for row in records(rows)
    ],
    "sqlite": from_sqlite,
    "csv": saved(lambda rows, path: rows.to_csv(path)),
    "parquet": saved(lambda rows, path: rows.to_parquet(path)),
    "feather": saved(lambda rows, path: feather.write_feather(arrow(rows), path)),
    "hive folders": in_hive_folders,
}
KINDS = ["lightgbm", "xgboost", "histogram", "imputed", "ordinal", "fitted on None", "own code"]
KINDS += ["passed on"]
# A user's own code gets a pandas frame as it is, where these have None, and numbers for the tiers.
AS_GIVEN = ("pandas of records", "pandas from csv")


@pytest.mark.parametrize("container", CONTAINERS)
@settings(
    max_examples=12,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    kind=st.sampled_from(KINDS),
    seed=st.integers(0, 2**16),
    n_rows=st.sampled_from([1, 2, 5]),
    rows_per_batch=st.sampled_from([1, 2, 100]),
)
def test_the_librarys_own_prediction(tmp_path, container, kind, seed, n_rows, rows_per_batch):
    assume(kind != "own code" or container not in AS_GIVEN)
    forest, expected = trained(kind)
    random = np.random.default_rng(seed)
    odds = 1 + 3 * people().isna().any(axis=1).to_numpy()
    chosen = random.choice(len(expected), n_rows, p=odds / odds.sum())
    rows = people().iloc[chosen, random.permutation(4)].reset_index(drop=True)
    X = CONTAINERS[container](rows, tmp_path / str(next(_numbers)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "BATCH_BYTES", 8 * forest.n_features * rows_per_batch)
        found = ww.Predictor(forest, engine="numpy")(X)
    np.testing.assert_allclose(found, expected[chosen], atol=1e-6)


def nameless():
    """It predicts 1 where the first column is the positive one."""
    return forest_of(split(0, 0, leaf(0), leaf(1)), split(1, 0, leaf(0), leaf(10)))


def test_records_for_a_model_without_names_keep_one_order():
    first, second = {"a": 2, "b": -2}, {"b": -2, "a": 2}
    predictor = ww.Predictor(nameless(), engine="numpy")
    with pytest.warns(RuntimeWarning, match="no feature names"):
        assert predictor([first, second]).tolist() == [1, 1]
    assert ww.predict(nameless(), iter([first, second])).tolist() == [1, 1]
    with pytest.raises(ww.InputError, match="an earlier one had them in another order"):
        predictor(second)
    with pytest.raises(ww.InputError, match="record 1: it has no column 'a'"):
        predictor([first, {"c": 2, "b": -2}])
    with pytest.raises(ww.InputError, match="All parts need the same columns"):
        ww.predict(nameless(), [pd.DataFrame([first]), pd.DataFrame([second])])


@pytest.mark.parametrize("name", ["x[{}]", "Column_{}"])
def test_our_own_names_match_by_name(tmp_path, name):
    record = {name.format(1): -2, "note": 5, name.format(0): 2}
    pd.DataFrame([record]).to_csv(tmp_path / "rows.csv")
    for rows in (record, pd.DataFrame([record]), tmp_path / "rows.csv"):
        assert ww.Predictor(nameless(), engine="numpy")(rows).tolist() == [1]
    with pytest.raises(ww.InputError, match="numbers are not their positions"):
        ww.predict(nameless(), {"f1": [-2], "f0": [2]})


def test_an_index_is_no_feature_and_postgresql_has_booleans(tmp_path):
    frame = pd.DataFrame({"id": [7, 8], "a": [True, False], "b": [False, True]}).set_index("id")
    frame.to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "rows.csv").write_text("a,b\nt,0\nf,1\n")
    for rows in (pa.table(frame), dataset.dataset(tmp_path / "rows.parquet"), *tmp_path.iterdir()):
        assert ww.predict(nameless(), rows).tolist() == [1, 10]


def test_a_labelled_matrix_matches_by_name():
    forest = forest_of(split(0, 0, leaf(0), leaf(1)), n_features=2, feature_names=("a", "b"))
    matrix = needs("xarray").DataArray([[-2.0, 2.0]], {"column": ["b", "a"]}, ("row", "column"))
    for rows in (matrix, matrix[0], matrix.to_dataset("column"), matrix.chunk()):
        assert ww.Predictor(forest, engine="numpy")(rows).tolist() == [1]


@pytest.mark.parametrize("kind", ["histogram", "imputed"])
@pytest.mark.parametrize("container", ["pandas", "records", "csv", "parquet"])
def test_a_batch_gives_the_users_own_columns(tmp_path, monkeypatch, kind, container):
    monkeypatch.setattr(columns, "BATCH_BYTES", 200)
    rows = people()[:12].assign(label=np.arange(12), day=list("ab" * 6))
    X = CONTAINERS[container](rows, tmp_path / "rows")
    request = Request(X, inputs=True, numbers=["label"], stored=["day"])
    batches = list(read_batches(trained(kind)[0], request, progress=False))
    assert len(batches) > 1
    assert all(len(b.values) == len(b.inputs) == len(b.extra["day"]) for b in batches)
    found = [
        row | {"label": label.as_py(), "day": day.as_py()}
        for batch in batches
        for row, label, day in zip(batch.inputs.to_pylist(), *batch.extra.values(), strict=True)
    ]
    assert records(pd.DataFrame(found)) == records(rows)


def test_code_that_looks_at_other_rows_cannot_run_by_batch(monkeypatch):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    X = np.arange(40.0).reshape(-1, 1)
    centred = FunctionTransformer(lambda rows: rows - rows.mean(axis=0))
    model = make_pipeline(centred, RandomForestRegressor(1)).fit(X, X[:, 0])
    forest = ww.load_forest(model)
    np.testing.assert_allclose(ww.predict(forest, X), model.predict(X))
    monkeypatch.setattr(columns, "BATCH_BYTES", 80)
    with pytest.raises(ww.InputError, match="other values beside other rows"):
        ww.predict(forest, X)


def test_a_csv_gives_the_users_code_the_types_that_it_was_written_for(tmp_path):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

    def fitted(X, code, *steps):
        model = make_pipeline(FunctionTransformer(code), *steps, RandomForestRegressor(1))
        X.to_csv(tmp_path / "rows.csv")
        return model.fit(X, np.arange(len(X)))

    for cells in ([1, 2, 3], [1.0, 2.0, 3.0], [True, False], ["01", "1", "2"], [" a", "?", "b"]):
        X = pd.DataFrame({"x": cells * 5})
        model = fitted(X, lambda rows: rows.astype(str), OneHotEncoder(handle_unknown="ignore"))
        found = ww.predict(ww.load_forest(model), tmp_path / "rows.csv")
        np.testing.assert_allclose(found, model.predict(X))
    model = fitted(pd.DataFrame({"x": [5, 50]}), lambda rows: rows.map(lambda x: len(str(x))))
    with pytest.raises(ww.InputError, match=r"integers and floats differently.*'x'"):
        ww.predict(ww.load_forest(model), tmp_path / "rows.csv")


def test_series_are_not_paired_by_position_against_their_indexes():
    with pytest.raises(ww.InputError, match="indexes differ"):
        ww.predict(nameless(), {"a": pd.Series([1, -1]), "b": pd.Series([1, -1], [1, 0])})


def test_own_code_that_refuses_pandas_na_gets_nan():
    forest, expected = trained("own code")
    np.testing.assert_allclose(ww.predict(forest, people().convert_dtypes()), expected, atol=1e-6)
