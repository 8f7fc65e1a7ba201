"""Whole models of the hotel bookings: loading, serving, SHAP values and the monitor."""

import numpy as np
import pytest

import warpwood as ww
from tests.cli.running import run
from tests.forests.loaders import zoo

pd, catboost = pytest.importorskip("pandas"), pytest.importorskip("catboost")
xgboost, joblib = pytest.importorskip("xgboost"), pytest.importorskip("joblib")
pytest.importorskip("sklearn")

from sklearn.calibration import CalibratedClassifierCV as Calibrated  # noqa: E402
from sklearn.compose import make_column_transformer  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import OneHotEncoder, StandardScaler  # noqa: E402

WORDS = ("hotel", "country", "agent", "company", "deposit_type", "parking_spaces")
NUMBERS = ("lead_time", "adr", "total_of_special_requests")


def cat_model():
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    options = {"iterations": 20, "depth": 4, "max_ctr_complexity": 3, "cat_features": WORDS}
    return catboost.CatBoostClassifier(**options, **quiet)


def encoded():
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((encoder, list(WORDS)), remainder=StandardScaler())
    return make_pipeline(steps, xgboost.XGBClassifier(n_estimators=5, max_depth=4, n_jobs=1))


def scaled_for_catboost():
    options = {"remainder": "passthrough", "verbose_feature_names_out": False}
    steps = make_column_transformer((StandardScaler(), list(NUMBERS)), **options)
    return make_pipeline(steps.set_output(transform="pandas"), cat_model())


MODELS = {
    "CatBoost": cat_model,
    "CatBoost in a Pipeline": scaled_for_catboost,
    "calibrated CatBoost": lambda: Calibrated(cat_model(), cv=2),
    "calibrated Pipeline": lambda: Calibrated(encoded(), cv=2),
}


@pytest.fixture(scope="module", params=MODELS)
def case(request, public_data):
    bookings = pd.read_parquet(public_data / "forests/hotels/bookings.parquet")
    rows, early = bookings[[*WORDS, *NUMBERS]], bookings.date < "2016-10-01"
    model = MODELS[request.param]().fit(rows[early][::15], bookings.is_canceled[early][::15])
    later = rows[~early][::60].reset_index(drop=True)
    later.loc[::7, "adr"] = np.nan
    later.loc[::11, "country"] = "Atlantis"
    return model, ww.load_forest(model), later


def test_rows_in_any_form_get_the_models_own_probabilities(case, tmp_path):
    model, forest, rows = case
    expected, reordered = model.predict_proba(rows), rows[rows.columns[::-1]]
    reordered.to_csv(tmp_path / "rows.csv", index=False)
    reordered.to_parquet(tmp_path / "rows.parquet")
    for given in (rows, reordered, tmp_path / "rows.csv", tmp_path / "rows.parquet"):
        zoo.assert_close(ww.predict(forest, given), expected)
    predictor, records = ww.Predictor(forest), reordered.to_dict("records")
    zoo.assert_close(predictor(records), expected)
    zoo.assert_close(predictor(records[0] | {"adr": None}), expected[:1])


def test_counts_and_shap_values_add_up(case):
    _, forest, rows = case
    assert ww.branch_counts(forest, rows).n_rows == len(rows)
    explanation = ww.shap_values(forest, rows[:40], by="input")
    assert explanation.feature_names == tuple(rows)
    margins = ww.predict(forest, rows[:40], raw=True)
    zoo.assert_close(explanation.values.sum(axis=1) + explanation.base_values, margins)


def test_the_monitor_names_the_input_that_broke(case, tmp_path):
    _, forest, rows = case
    monitor = ww.Monitor(forest, tmp_path / "history")
    for day in range(1, 9):
        monitor.record(rows.sample(400, replace=True, random_state=day), f"2030-01-0{day}")
    today = rows.sample(400, replace=True, random_state=0)
    assert monitor.check(today, "2030-01-09").alarms == []
    verdict = monitor.check(today.assign(country="Utopia"), "2030-01-09")
    assert verdict.alarms[0].feature == "country"


def test_the_command_line_opens_a_pickle_only_when_told_to(case, tmp_path, capsys):
    model, forest, rows = case
    joblib.dump(model, tmp_path / "model.joblib", compress=1)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["branches", tmp_path / "model.joblib", tmp_path / "rows.csv"]
    assert "--trust-pickle" in run(capsys, *arguments)[2]
    assert run(capsys, *arguments, "--trust-pickle", "--save", tmp_path / "counts")[0] == 0
    assert ww.load_counts(tmp_path / "counts") == ww.branch_counts(forest, rows)
