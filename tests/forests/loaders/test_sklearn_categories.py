"""Categories of any type that scikit-learn's own encoder takes."""

from decimal import Decimal

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error", "ignore:X does not have valid feature names")

CODES = np.arange(240) % 4
HOLES = np.arange(240) % 11 == 0
COLUMNS = {
    "text": pd.Series(np.array(["Ö", "N", "S", "V"])[CODES]).mask(HOLES),
    "text and None": pd.Series(np.where(HOLES, None, np.array(list("abcd"))[CODES]), dtype=object),
    "cut": pd.Series(pd.cut(CODES * 10 + 5, [0, 10, 20, 30, 40])),
    "cut with holes": pd.Series(pd.cut(CODES * 10 + 5, [0, 10, 20, 30, 40])).mask(HOLES),
    "quantile cut": pd.Series(pd.qcut(CODES / 7 + np.arange(240) / 1e4, 4)),
    "intervals": pd.Series(pd.interval_range(0, 4)[CODES]),
    "near 2^60": pd.Series(2**60 + CODES),
    "near 2^60, categorical": pd.Series(2**60 + CODES, dtype="category"),
    "dates": pd.Series(pd.date_range("2024-01-01", periods=4, unit="ns")[CODES], dtype="category"),
    "months": pd.Series(pd.period_range("2024-01", periods=4, freq="M")[CODES], dtype="category"),
    "durations": pd.Series(pd.to_timedelta(CODES, unit="D").as_unit("ns"), dtype="category"),
    "decimals": pd.Series([Decimal(int(code)) / 10 for code in CODES]),
    "booleans": pd.Series(CODES % 2 == 1),
}
MODELS = {
    "HistGradientBoostingRegressor": (None, {"max_iter": 3}),
    "RandomForestRegressor": ("1.10", {"n_estimators": 3}),
    "ExtraTreesRegressor": ("1.10", {"n_estimators": 3}),
}


def fitted(kind, rows):
    since, parameters = MODELS[kind]
    pytest.importorskip("sklearn", since)
    model = getattr(pytest.importorskip("sklearn.ensemble"), kind)
    target = np.array([3, 0, 7, 1])[CODES] + 5 * HOLES
    return model(categorical_features=[1], random_state=0, **parameters).fit(rows, target)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_a_frame_gives_the_models_own_predictions(kind, column, tmp_path):
    rows = pd.DataFrame({"x": np.arange(240.0) % 7, "kind": column})
    model = fitted(kind, rows)
    ww.load_forest(model).save(tmp_path / "model")
    forest, expected = ww.load_forest(tmp_path / "model"), model.predict(rows)
    zoo.assert_close(ww.predict(forest, rows), expected)
    zoo.assert_close(ww.predict(forest, [rows[1:2], rows[2:3]]), expected[1:3])


@pytest.mark.parametrize("name", ["cut", "cut with holes", "quantile cut", "near 2^60", "months"])
def test_a_csv_gives_them_too(name, tmp_path):
    rows = pd.DataFrame({"x": np.arange(240.0) % 7, "kind": COLUMNS[name]})
    model = fitted("HistGradientBoostingRegressor", rows)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    zoo.assert_close(ww.predict(ww.load_forest(model), tmp_path / "rows.csv"), model.predict(rows))


def test_one_tree_of_a_forest_takes_codes():
    rows = np.c_[np.arange(240.0) % 7, CODES].astype(np.float32)
    tree = fitted("RandomForestRegressor", rows).estimators_[0]
    expected = tree.predict(rows, check_input=False)
    zoo.assert_close(ww.predict(ww.load_forest(tree, verify=False), rows), expected)


@pytest.mark.parametrize("kind", MODELS)
def test_an_array_may_hold_the_categories_themselves(kind):
    huge = np.c_[np.arange(240) % 7, 2**60 + CODES]
    text = np.c_[huge[:, :1].astype(object), COLUMNS["text"].to_numpy(object)]
    for rows in (text, huge):
        model = fitted(kind, rows)
        zoo.assert_close(ww.predict(ww.load_forest(model), rows), model.predict(rows))
    with pytest.raises(ww.InputError, match="floats, which cannot tell"):
        ww.predict(ww.load_forest(model), huge.astype(float))


def test_a_pipeline_may_pass_text_on_to_the_trees():
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    rows = pd.DataFrame({"x": np.arange(240.0) % 7, "kind": COLUMNS["text"]})
    imputer = SimpleImputer(strategy="most_frequent").fit(rows)
    model = make_pipeline(imputer, fitted("HistGradientBoostingRegressor", imputer.transform(rows)))
    zoo.assert_close(ww.predict(ww.load_forest(model), rows), model.predict(rows))
