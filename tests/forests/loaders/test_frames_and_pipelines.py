"""Models trained on data frames with named categories, alone and inside Pipelines."""

import functools
import pickle

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo

pd = pytest.importorskip("pandas")

LETTERS = ["a", "b", "c", "d"]
CITIES = ["Bern", "Genève", "Zürich", "大阪", "東京"]
LIBRARIES = ["xgboost", "lightgbm", "sklearn"]


def frame(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "unit price": rng.normal(size=n_rows),
            "letter": pd.Categorical(rng.choice(LETTERS, n_rows)),
            "size": pd.Categorical(rng.choice([10, 20, 30], n_rows)),
            "city": pd.Categorical(rng.choice(CITIES, n_rows)),
        }
    )
    return table.mask(rng.random(table.shape) < 0.05)


def target(table):
    odd = sum(table[name].cat.codes % 2 for name in ("letter", "size", "city"))
    return table["unit price"].fillna(2) + 2 * odd


def estimator(library):
    if library == "xgboost":
        xgboost = pytest.importorskip("xgboost")
        return xgboost.XGBRegressor(n_estimators=4, enable_categorical=True, n_jobs=1)
    if library == "lightgbm":
        options = {"min_child_samples": 3, "min_data_per_group": 3, "verbose": -1, "n_jobs": 1}
        return pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=4, **options)
    ensemble = pytest.importorskip("sklearn.ensemble")
    return ensemble.HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=3)


def case_of(library, model):
    if library == "xgboost":
        return zoo.xgboost_case(model.get_booster(), model=model)
    return zoo.lightgbm_case(model) if library == "lightgbm" else zoo.sklearn_case(model)


@functools.cache
def trained(library):
    return case_of(library, estimator(library).fit(frame(0), target(frame(0))))


@pytest.mark.parametrize("library", LIBRARIES)
def test_categories_are_recoded_by_value_and_columns_matched_by_name(library, engine):
    case, rows = trained(library), frame(1)
    forest = ww.load_forest(case.model)
    reordered = rows[rows.columns[::-1]].assign(
        letter=rows["letter"].cat.reorder_categories(LETTERS[::-1]),
        size=rows["size"].cat.reorder_categories([30, 10, 20]),
        city=rows["city"].cat.reorder_categories(CITIES[::-1]),
    )
    for given in (rows, reordered):
        np.testing.assert_array_equal(ww.apply(forest, given, engine=engine), case.leaf_ids(rows))
    zoo.assert_close(ww.predict(forest, reordered, engine=engine), case.predictions(rows))


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_unseen_name_is_missing_with_one_warning(library, engine):
    case, rows = trained(library), frame(1)
    unseen = rows.assign(letter=rows["letter"].cat.rename_categories({"b": "new"}))
    # XGBoost refuses the name; the others are asked about the very same rows.
    asked = rows.assign(letter=rows["letter"].mask(rows["letter"] == "b"))
    with pytest.warns(RuntimeWarning, match=str((rows["letter"] == "b").sum())) as caught:
        leaf_ids = ww.apply(ww.load_forest(case.model), unseen, engine=engine)
    assert len(caught) == 1
    np.testing.assert_array_equal(
        leaf_ids, case.leaf_ids(asked if library == "xgboost" else unseen)
    )


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_saved_forest_reads_names_from_a_file_of_rows(library, suffix, tmp_path):
    case, rows, path = trained(library), frame(1), tmp_path / f"rows{suffix}"
    getattr(rows, f"to_{suffix[1:]}")(path, index=False)
    ww.load_forest(case.model).save(tmp_path / "model")
    leaf_ids = ww.apply(ww.load_forest(tmp_path / "model"), path)
    np.testing.assert_array_equal(leaf_ids, case.leaf_ids(rows))


@pytest.mark.parametrize("library", ["xgboost", "sklearn"])
def test_a_model_trained_on_polars(library):
    pl = pytest.importorskip("polars")
    as_enums = {"letter": pl.Enum(LETTERS), "city": pl.Enum(CITIES)}
    train, rows = (pl.from_pandas(frame(s).drop(columns="size")).cast(as_enums) for s in (0, 1))
    case = case_of(library, estimator(library).fit(train, target(frame(0)).to_numpy()))
    np.testing.assert_array_equal(ww.apply(ww.load_forest(case.model), rows), case.leaf_ids(rows))


def test_lightgbm_ordered_categories_are_numbers_with_names():
    train, rows = (frame(s).assign(letter=lambda t: t["letter"].cat.as_ordered()) for s in (0, 1))
    case = zoo.lightgbm_case(estimator("lightgbm").fit(train, target(train)))
    rows["letter"] = rows["letter"].cat.reorder_categories(LETTERS[::-1])
    np.testing.assert_array_equal(ww.apply(ww.load_forest(case.model), rows), case.leaf_ids(rows))


def pipeline(model, *, sparse=False):
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (OneHotEncoder(), ["letter", "city"]),
        (StandardScaler(), ["unit price"]),
        sparse_threshold=float(sparse),
    )
    nested = make_pipeline(columns, "passthrough", make_pipeline(MaxAbsScaler(), model))
    return nested.fit(frame(0), target(frame(0)))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("library", "sparse"), [("xgboost", True), ("lightgbm", True), ("sklearn", False)]
)
def test_a_pipelines_transforms_run_on_each_batch(library, sparse, engine):
    model, rows = pipeline(estimator(library), sparse=sparse), frame(1)
    forest, expected = ww.load_forest(model), model.predict(rows)
    model.fit(frame(2), target(frame(2)))  # the forest keeps the steps as they were
    batches = iter([rows[:100], rows[100:]])
    zoo.assert_close(
        ww.predict(pickle.loads(pickle.dumps(forest)), batches, engine=engine), expected
    )


def test_a_search_gives_its_best_estimator():
    selection = pytest.importorskip("sklearn.model_selection")
    search = selection.GridSearchCV(estimator("sklearn"), {"max_iter": [1, 2]}, cv=2)
    assert ww.load_forest(search.fit(frame(0), target(frame(0)))).n_trees == 2


def test_a_pipeline_is_never_saved_without_its_transforms(tmp_path):
    forest = ww.load_forest(pipeline(estimator("sklearn")))
    with pytest.raises(ww.InputError, match="transforms cannot be saved"):
        forest.save(tmp_path / "model")
    embedded = ww.Forest._from_parts(*forest._to_parts())
    assert embedded.fingerprint == forest.fingerprint
    with pytest.raises(ww.InputError, match="came from a Pipeline"):
        ww.apply(embedded, np.zeros((1, forest.n_features)))


@pytest.mark.parametrize("other", ["fraction", "count", "declared", "lookalike"])
def test_lightgbm_categories_that_are_numbers_in_a_file(tmp_path, other):
    lightgbm, pd = pytest.importorskip("lightgbm"), pytest.importorskip("pandas")
    size, second = np.random.default_rng(0).integers(0, [[4], [9]], (2, 600))
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(10 * size + 10, ordered=True),
            "other": {"fraction": second / 7, "lookalike": second % 2}.get(other, second),
        }
    )
    model = lightgbm.LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1)
    model.fit(frame, size + second, categorical_feature=[1] if other == "declared" else "auto")
    forest, path = ww.load_forest(model), tmp_path / "rows.csv"
    frame.to_csv(path, index=False)
    expected = model.predict(frame, pred_leaf=True)
    np.testing.assert_array_equal(ww.apply(forest, frame), expected)
    if other == "lookalike":
        with pytest.raises(ww.InputError, match="LightGBM does not record which"):
            ww.apply(forest, path)
    else:
        np.testing.assert_array_equal(ww.apply(forest, path), expected)


def test_a_pipelines_features_have_the_names_that_it_gives_them(tmp_path):
    model = pipeline(estimator("sklearn"))
    forest, names = ww.load_forest(model), model[0].get_feature_names_out()
    assert forest.feature_names == tuple(names)
    assert "onehotencoder__city_Bern" in names

    ww.branch_counts(forest, frame(1)).save(tmp_path / "counts")
    assert ww.load_counts(tmp_path / "counts").forest.feature_names == forest.feature_names
    metadata, columns = forest._to_parts()
    del metadata["transformed_names"]  # as older counts have it
    older = ww.Forest._from_parts(metadata, columns)
    assert (older.feature_names, older.fingerprint) == (None, forest.fingerprint)


def test_steps_that_give_no_names_and_steps_that_take_none():
    text = pytest.importorskip("sklearn.feature_extraction.text")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.tree import DecisionTreeRegressor

    words, data = text.CountVectorizer(), (["red fox", "fox"], [0, 1])
    named = make_pipeline(words, DecisionTreeRegressor()).fit(*data)
    assert ww.load_forest(named).feature_names == ("fox", "red")
    unnamed = make_pipeline(words, FunctionTransformer(abs), DecisionTreeRegressor()).fit(*data)
    assert ww.load_forest(unnamed).feature_names is None
