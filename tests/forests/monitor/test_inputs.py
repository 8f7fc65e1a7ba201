"""Pipelines, CatBoost and calibrated models are watched in the columns that the user supplies."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.cli.running import run
from tests.forests.monitor.shop import contents, date, in_part, orders
from warpwood.forests.monitor.period import Period
from warpwood.forests.monitor.profile import profile_of

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")


def frame(day, n_rows=300, **changes):
    rows = pd.DataFrame(orders(day, n_rows))[["price", "city", "items", "unused"]]
    return rows.assign(**changes)


def labels(rows):
    return (
        rows["price"] + 9 * (rows["city"] == "Oslo") + rows["items"] + 5 * rows["unused"] > 26
    ).to_numpy()


def fitted(kind):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    steps = make_column_transformer(
        (StandardScaler(), ["price", "items"]), (OneHotEncoder(handle_unknown="ignore"), ["city"])
    )
    model, rows = make_pipeline(steps, GradientBoostingClassifier(n_estimators=10)), frame(99, 900)
    if kind == "calibrated":
        model = CalibratedClassifierCV(model, cv=2)
    elif kind == "catboost":
        options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        model = pytest.importorskip("catboost").CatBoostClassifier(
            20, cat_features=["city"], **options
        )
    return model.fit(rows, labels(rows))


def learnt(model, history=None, n_days=12, **options):
    monitor = ww.Monitor(model, history, **options)
    for day in range(n_days):
        monitor.record(frame(day), date(day))
    return monitor


@pytest.mark.parametrize("kind", ["pipeline", "calibrated", "catboost"])
def test_faults_are_named_in_the_inputs_own_words(kind, tmp_path):
    from sklearn.metrics import log_loss

    model, rows = fitted(kind), frame(12)
    learnt(model, tmp_path)
    monitor = ww.Monitor(model, tmp_path)
    verdict = monitor.check(rows, date(12), labels(rows))
    assert (verdict.alarms, list(verdict.columns)[:3]) == ([], ["price", "city", "items"])
    assert set(verdict.shift.by_feature) == set(verdict.columns)
    assert sum(verdict.shift.by_feature.values()) == pytest.approx(verdict.shift.total)
    expected = log_loss(labels(rows), model.predict_proba(rows))
    assert verdict.performance["log_loss"] == pytest.approx(expected, rel=1e-6)

    broken = frame(
        12, city=rows["city"].replace("Oslo", "OSL"), price=in_part(rows["price"], 0.2, -1)
    )
    verdict = monitor.check(broken, date(12))
    alarms = {alarm.feature: alarm for alarm in verdict.alarms}
    stranger = "it never held before" if kind == "catboost" else "the model has never seen"
    assert alarms["city"].message.startswith(f"`city` holds names that {stranger}, such as 'OSL'")
    assert alarms["price"].message.startswith("`price` is -1 in 20% of rows")
    assert alarms["city"].rows(broken).tolist() == np.flatnonzero(rows["city"] == "Oslo").tolist()
    verdict.report(tmp_path / "report.html")
    assert "Rows by probability" in (tmp_path / "report.html").read_text("utf-8")


def test_ignore_names_the_inputs():
    model, broken = fitted("pipeline"), frame(12, price=lambda rows: rows["price"] * 100)
    assert learnt(model, ignore=["price"]).check(broken, date(12)).alarms == []
    with pytest.raises(ww.InputError, match="the model's columns are 'price', 'city'"):
        ww.Monitor(model, ignore=["standardscaler__price"])


def test_the_command_takes_a_trusted_pickle_and_keeps_what_python_would(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    model = fitted("pipeline")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    pd.concat(frame(day, day_=date(day)) for day in range(3)).to_csv("rows.csv", index=False)
    flags = ["--trust-pickle", "--history", "history", "--period-column", "day_", "--learn"]
    assert run(capsys, "monitor", "model.pkl", "rows.csv", *flags)[0] == 0
    learnt(model, "expected", n_days=3)
    assert contents(tmp_path / "history") == contents(tmp_path / "expected")


def test_the_features_that_format_1_kept_are_still_watched(tmp_path):
    forest = ww.load_forest(fitted("pipeline"))
    for day in range(12):
        profile = profile_of(forest, frame(day), None, False)
        as_then = {
            "columns": profile.features,
            "dependence": np.zeros(len(profile.features), np.float32),
        }
        period = replace(Period.of(forest, profile, str(date(day)), day), scores=None, **as_then)
        period.save(tmp_path / f"{date(day)}.period", forest)
    monitor = ww.Monitor(forest, tmp_path)
    assert [monitor.check(frame(day), date(day)).alarms for day in range(12, 15)] == [[]] * 3
    verdict = monitor.check(frame(12, price=lambda rows: rows["price"] * 2), date(12))
    assert verdict.alarms[0].message.startswith("`price` feeds `standardscaler__price`, which is")
    verdict.report(tmp_path / "report.html")
    assert monitor.outcomes(frame(3), labels(frame(3)), date(3)).performance["auc"] > 0.7


@pytest.mark.parametrize("n_blank", [1500, 2000])
def test_a_pipelines_numbers_stay_numbers_after_blank_cells(tmp_path, n_blank):
    pandas, tree = pytest.importorskip("pandas"), pytest.importorskip("sklearn.tree")
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    frame = pandas.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["a", "b"])
    model = make_pipeline(SimpleImputer(), tree.DecisionTreeRegressor(max_depth=3))
    model.fit(frame, frame.a + frame.b)
    frame.loc[: n_blank - 1, "b"] = np.nan
    frame.to_csv(tmp_path / "day.csv", index=False)
    for name, rows in (("frame", frame), ("file", tmp_path / "day.csv")):
        ww.Monitor(model, tmp_path / name).record(rows, "day")
        assert ww.Monitor(model, tmp_path / name).periods == {"day": True}
    assert contents(tmp_path / "file") == contents(tmp_path / "frame")


def test_a_column_of_text_that_is_wholly_null_leaves_the_history_readable(tmp_path):
    pandas, catboost = pytest.importorskip("pandas"), pytest.importorskip("catboost")
    frame = pandas.DataFrame({"a": np.arange(200.0), "c": ["x", "y"] * 100})
    options = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoostRegressor(iterations=3, cat_features=["c"], **options)
    model.fit(frame, frame.c.eq("x") + frame.a / 200)
    frame.assign(c=None).to_csv(tmp_path / "day.csv", index=False)
    ww.Monitor(model, tmp_path / "history").record(tmp_path / "day.csv", "day")
    assert ww.Monitor(model, tmp_path / "history").periods == {"day": True}


def test_the_shift_of_two_classes_shares_is_told_of_the_second():
    tree, X = pytest.importorskip("sklearn.tree"), np.arange(100.0).reshape(-1, 1)
    monitor = ww.Monitor(tree.DecisionTreeClassifier().fit(X, X[:, 0] >= 50))
    monitor.record(X, "day 1")
    assert "output 1 moved by +0.25" in monitor.check(X + 25, "day 2").shift_summary.sentence
