"""A Pipeline's transforms run on each batch, whatever form the rows have."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import warpwood as ww
from warpwood.forests.rows import columns

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(columns, "BATCH_BYTES", 4000)


def fitted(X, *steps):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(*steps, RandomForestRegressor(3, random_state=0))
    model.fit(X, np.random.default_rng(1).normal(size=X.shape[0]))
    return ww.load_forest(model), model[-1].apply(model[:-1].transform(X))


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_named_columns_with_text(tmp_path, output):
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "city": rng.choice(["a", "b", "c"], 200)})
    frame.loc[::7, "city"] = np.nan
    steps = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["city"]), (StandardScaler(), ["x"])
    )
    forest, expected = fitted(frame, steps.set_output(transform=output))
    shuffled = frame[["city", "x"]].assign(extra=1)
    shuffled.to_csv(tmp_path / "rows.csv", index=False, na_rep="NA")
    shuffled.to_parquet(tmp_path / "rows.parquet")
    for given in (shuffled, tmp_path / "rows.csv", tmp_path / "rows.parquet"):
        np.testing.assert_array_equal(ww.apply(forest, given), expected)
    with pytest.raises(ww.InputError, match="no column 'city'"):
        ww.apply(forest, frame[["x"]])


@pytest.fixture
def scaled():
    from sklearn.preprocessing import MaxAbsScaler

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 5)).round(3) * (rng.random((200, 5)) < 0.6)
    steps = MaxAbsScaler()
    forest, expected = fitted(rows, steps)
    steps.copy = False
    return rows, forest, expected


def test_unnamed_columns(tmp_path, scaled):
    from sklearn.datasets import dump_svmlight_file

    rows, forest, expected = scaled
    np.save(tmp_path / "rows.npy", rows)
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",")
    dump_svmlight_file(rows, np.zeros(200), str(tmp_path / "rows.svm"))
    forms = [rows, sparse.csr_array(rows), sparse.csc_array(rows), pd.DataFrame(rows)]
    for given in [*forms, *forms, *tmp_path.iterdir()]:  # twice: scaling in place would show
        np.testing.assert_array_equal(ww.apply(forest, given), expected)
    assert ww.apply(forest, rows[:0]).shape == (0, 3)
    with pytest.raises(ww.InputError, match="4 columns, but the model takes 5"):
        ww.apply(forest, rows[:, :4])


def test_device_rows_come_back_on_the_device(cp, scaled):
    rows, forest, expected = scaled
    np.testing.assert_array_equal(ww.apply(forest, cp.asarray(rows)).get(), expected)
    assert ww.apply(forest, cp.asarray(rows[:0])).get().shape == (0, 3)


def saved_forms(frame, folder):
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_parquet(folder / "rows.parquet")
    return frame, folder / "rows.csv", folder / "rows.parquet"


@pytest.mark.parametrize(
    ("names", "dtype"),
    [
        (["01234", "1234", "7"], object),
        (["None", "NA", "pro"], object),
        (["a", None, "b"], object),
        ([True, None, False], "boolean"),
    ],
)
@pytest.mark.parametrize("imputed", [False, True])
def test_an_encoder_says_how_its_columns_are_read(tmp_path, names, dtype, imputed):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    frame = pd.DataFrame({"x": np.arange(90.0), "code": pd.Series(names * 30, dtype=dtype)})
    encoder = OneHotEncoder(handle_unknown="ignore")
    if imputed and None not in names:
        encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    steps = make_column_transformer((encoder, ["code"]), remainder="passthrough")
    forest, expected = fitted(frame, steps)
    for given in saved_forms(frame, tmp_path):
        np.testing.assert_array_equal(ww.apply(forest, given), expected)


def test_dropped_columns_need_not_be_there(tmp_path):
    from sklearn.compose import make_column_transformer

    frame = pd.DataFrame({"label": 1, "x": np.arange(90.0), "y": np.arange(90.0) % 7})
    forest, expected = fitted(frame, make_column_transformer(("passthrough", [2, 1])))
    for given in saved_forms(frame[["y", "x"]], tmp_path):
        np.testing.assert_array_equal(ww.apply(forest, given), expected)


def test_frames_and_parquet_keep_their_types(tmp_path):
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

    frame = pd.DataFrame({"n": np.arange(90) % 5, "x": np.float32(0.1) * (np.arange(90) % 3)})
    spelled = FunctionTransformer(lambda rows: rows.astype(str))
    forest, expected = fitted(frame, spelled, OneHotEncoder(handle_unknown="ignore"))
    for given in saved_forms(frame, tmp_path)[::2]:
        np.testing.assert_array_equal(ww.apply(forest, given), expected)


def test_intervals_are_known_by_their_text(tmp_path):
    from sklearn.preprocessing import OneHotEncoder

    frame = pd.DataFrame({"band": pd.cut(np.arange(90), 4)})
    forest, expected = fitted(frame, OneHotEncoder(handle_unknown="ignore"))
    np.testing.assert_array_equal(ww.apply(forest, frame), expected)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    np.testing.assert_array_equal(ww.apply(forest, tmp_path / "rows.csv"), expected)
    np.testing.assert_array_equal(ww.apply(forest, pa.table(frame)), expected)


def test_a_text_vectorizer_takes_a_table_of_one_column():
    from sklearn.feature_extraction.text import TfidfVectorizer

    reviews = pd.Series(["good film", "bad film", "dull plot"] * 30)
    forest, expected = fitted(reviews, TfidfVectorizer())
    np.testing.assert_array_equal(ww.apply(forest, reviews.to_frame()), expected)


@pytest.mark.parametrize("fitted_on_polars", [False, True])
def test_polars_nulls_go_where_missing_values_went_in_training(fitted_on_polars):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    rows = pytest.importorskip("polars").DataFrame({"code": ["a", None, "b"] * 30})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), RandomForestRegressor(3))
    model.fit(training := rows if fitted_on_polars else rows.to_pandas(), [0, 9, 1] * 30)
    np.testing.assert_allclose(ww.predict(ww.load_forest(model), rows), model.predict(training))


def steps_before_an_encoder(kind):
    from sklearn.compose import make_column_transformer as branches
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    kept = ["zip", "paid", "rate"]
    filled = branches((SimpleImputer(), ["x"]), remainder="passthrough")
    if kind == "renamed":
        return filled.set_output(transform="pandas"), branches((encoder, [1, 2, 3]))
    imputer = SimpleImputer(strategy="most_frequent", add_indicator=True)
    return {
        "none": (branches((encoder, kept)),),
        "identity": (FunctionTransformer(), branches((encoder, kept))),
        "selected": (branches(("passthrough", kept)), encoder),
        "by position": (filled, branches((encoder, [1, 2, 3]))),
        "imputed": (branches((imputer, ["zip"]), ("passthrough", kept[1:])), encoder),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["none", "identity", "selected", "by position", "renamed", "imputed"]
)
def test_categories_are_followed_through_steps_that_only_move_them(tmp_path, kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "zip": rng.choice(np.array(["01", "02", np.nan], dtype=object), 90),
            "paid": rng.choice(np.array([True, False, np.nan], dtype=object), 90),
            "x": rng.normal(size=90),
            "rate": rng.choice(np.float32([0.1, 0.2]), 90),
        }
    )
    forest, expected = fitted(frame, *steps_before_an_encoder(kind))
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    records = pa.table(frame).to_pylist()
    for given in (path, pd.read_csv(path), records, frame.astype({"zip": "string"})):
        np.testing.assert_array_equal(ww.apply(forest, given), expected)
    for record, leaves in zip(records[:9], expected, strict=False):
        np.testing.assert_array_equal(ww.apply(forest, [record]), [leaves])


@pytest.mark.parametrize(
    "keys",
    [
        pd.to_datetime(["2024-01-01 10:00", "2024-01-02 00:00"], utc=True),
        np.float32([0.1, 0.2]),
        np.array([True, False, np.nan], dtype=object),
        np.array(["NULL", "x", np.nan], dtype=object),
    ],
    ids=["time zone", "float32", "flags", "the name NULL"],
)
def test_a_folders_keys_find_their_categories(tmp_path, keys):
    from sklearn.preprocessing import OneHotEncoder

    frame = pd.DataFrame({"key": keys.repeat(20)})
    forest, expected = fitted(frame, OneHotEncoder(handle_unknown="ignore"))
    frame.assign(other=1).to_parquet(tmp_path, partition_cols=["key"])
    assert sorted(ww.apply(forest, tmp_path).tolist()) == sorted(expected.tolist())


@pytest.mark.parametrize("kind", ["histogram", "pipeline", "lightgbm"])
def test_float32_categories_as_text_spells_them(tmp_path, kind):
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.pipeline import make_pipeline

    codes = np.repeat(np.arange(3), 40)
    frame = pd.DataFrame({"x": np.arange(120) % 2, "k": np.float32([0.1, 0.2, 0.3])[codes]})
    model = HistGradientBoostingRegressor(max_iter=3, categorical_features=[1])
    X = frame
    if kind == "pipeline":
        model = make_pipeline(make_column_transformer(("passthrough", ["x", "k"])), model)
    elif kind == "lightgbm":
        options = {"n_estimators": 3, "min_data_per_group": 1, "verbose": -1, "n_jobs": 1}
        model = pytest.importorskip("lightgbm").LGBMRegressor(**options)
        X = frame.astype({"k": "category"})
    expected = model.fit(X, 2 * codes + X["x"]).predict(X)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for code, key in enumerate(["0.1", "0.2", "0.3"]):
        (folder := tmp_path / "parts" / f"k={key}").mkdir(parents=True)
        frame.loc[codes == code, ["x"]].to_parquet(folder / "part.parquet", index=False)
    forest = ww.load_forest(model)
    for rows in (X, tmp_path / "rows.csv", tmp_path / "parts"):
        np.testing.assert_allclose(ww.predict(forest, rows), expected, rtol=1e-6)


def test_own_code_that_gives_text_beside_whole_numbers(tmp_path):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    def trained(step):
        trees = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)
        return make_pipeline(FunctionTransformer(step), trees).fit(X, X["stops"])

    X = pd.DataFrame({"carrier": ["AA", "UA"] * 60, "stops": np.arange(120) % 3})
    X.to_csv(path := tmp_path / "rows.csv", index=False)
    model = trained(lambda x: x.astype({"carrier": "category"}))
    np.testing.assert_allclose(ww.predict(ww.load_forest(model), path), model.predict(X), rtol=1e-6)
    spelling = trained(lambda x: x.astype(str).astype("category"))
    with pytest.raises(ww.InputError, match="integers and floats differently"):
        ww.predict(ww.load_forest(spelling), path)


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_vectorizer_gets_digits_as_text(tmp_path, is_alone):
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import CountVectorizer

    X = pd.DataFrame({"note": ["007", "07", "1234", "99"] * 10})
    step = CountVectorizer() if is_alone else make_column_transformer((CountVectorizer(), "note"))
    forest, expected = fitted(X["note"] if is_alone else X, step)
    X.to_csv(tmp_path / "rows.csv", index=False)
    np.testing.assert_array_equal(ww.apply(forest, tmp_path / "rows.csv"), expected)


@pytest.mark.parametrize("name", ["DictVectorizer", "FeatureHasher"])
def test_a_first_step_that_takes_dicts_is_refused_by_name(name):
    from sklearn import feature_extraction
    from sklearn.pipeline import make_union

    records = np.array([{"city": city, "x": x} for x, city in enumerate("abab")])
    step = getattr(feature_extraction, name)(**({"n_features": 8} if "Hash" in name else {}))
    for first in (step, make_union(step)):
        with pytest.raises(ww.InputError, match=f"starts with {name}"):
            fitted(records, first)
