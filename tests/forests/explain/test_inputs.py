"""Whole Pipelines and calibrated models, explained in the user's columns."""

import re
from functools import cache

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain.brute_force import shapley
from tests.forests.explain.samples import assert_close
from tests.workload import ROOT

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from sklearn.calibration import CalibratedClassifierCV  # noqa: E402
from sklearn.compose import make_column_transformer  # noqa: E402
from sklearn.decomposition import PCA  # noqa: E402
from sklearn.ensemble import GradientBoostingClassifier  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler  # noqa: E402

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "price": RNG.integers(50, 200, 300) + 0.5,
        "city": RNG.choice(["Oslo", "Rome", "Lima", "Pune"], 300),
        "lat": RNG.normal(size=300),
        "agent": RNG.choice([7, 9, 240], 300),
        "lon": RNG.normal(size=300),
    }
)
SCORE = (
    FRAME.price / 50 * FRAME.city.isin(["Oslo", "Lima"])
    + 2 * (FRAME.agent == 7)
    + FRAME.lat * FRAME.lon
    + RNG.normal(size=300)
)
ROWS, BACKGROUND = FRAME[:3], FRAME[10:14]


def pipeline(place):
    columns = make_column_transformer(
        (StandardScaler(), ["price"]),
        (OneHotEncoder(handle_unknown="ignore"), ["city", "agent"]),
        (place, ["lat", "lon"]),
    )
    return make_pipeline(
        columns, GradientBoostingClassifier(n_estimators=6, max_depth=4, random_state=0)
    )


@cache
def fitted(mixed=False):
    return pipeline(PCA() if mixed else "passthrough").fit(FRAME, SCORE > 2)


def whole_model(score, teams, background=BACKGROUND, pairs=False):
    """Brute force over the model's own function, with columns taken from the background."""
    subsets = [[t for t in range(len(teams)) if bits >> t & 1] for bits in range(1 << len(teams))]
    hybrids = [
        background.assign(**{name: row[name] for team in subset for name in teams[team]})
        for _, row in ROWS.iterrows()
        for subset in subsets
    ]
    worth = score(pd.concat(hybrids)).reshape(len(ROWS), len(subsets), -1).mean(axis=2)
    return np.array(
        [shapley(len(teams), lambda s, w=w: w[sum(1 << t for t in s)], pairs) for w in worth]
    )


@pytest.mark.parametrize(
    ("mixed", "by", "teams"),
    [
        (False, "input", {name: [name] for name in FRAME}),
        (
            False,
            {"place": ["lon", "lat"]},
            {"price": 0, "city": 0, "place": ["lat", "lon"], "agent": 0},
        ),
        (True, "input", {"price": 0, "city": 0, "lat + lon": ["lat", "lon"], "agent": 0}),
        (True, {"g": ["city", "lon"]}, {"price": 0, "g + lat": ["city", "lat", "lon"], "agent": 0}),
    ],
)
def test_values_are_those_of_the_whole_pipeline(mixed, by, teams):
    model, members = fitted(mixed), [each or [name] for name, each in teams.items()]
    found = ww.shap_interactions(model, ROWS, background=BACKGROUND, by=by)
    assert found.feature_names == tuple(teams)
    wanted = whole_model(model.decision_function, members, pairs=True)
    assert_close(found.values, wanted)
    assert_close(
        ww.shap_values(model, ROWS, background=BACKGROUND, by=by).values, wanted.sum(axis=2)
    )


def test_a_step_that_cannot_be_traced_is_named():
    model = pipeline(FunctionTransformer(lambda x: x.to_numpy()[:, ::-1])).fit(FRAME, SCORE > 2)
    with pytest.raises(ww.InputError, match="FunctionTransformer"):
        ww.shap_values(model, ROWS, by="input")


@pytest.mark.parametrize("source", ["frame", "csv", "stream"])
def test_reasons_and_plots_show_what_the_user_wrote(source, tmp_path):
    rows = FRAME[:20].assign(city=["Kyiv", *FRAME.city[1:20]])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    X = {"frame": rows, "csv": tmp_path / "rows.csv", "stream": iter([rows[:7], rows[7:]])}[source]
    found = ww.shap_values(fitted(), X, by={"place": ["lat", "lon"]})
    reasons = [*found.reasons(9).to_pylist(), *found.reasons(9, sign=-1).to_pylist()]
    assert len(reasons) == 20 * 4
    for each in reasons:
        row = rows.iloc[each["row"]]
        place = f"lat={row.lat}, lon={row.lon}"
        assert each["value"] == str(row.get(each["feature"], place))
    pytest.importorskip("shap")
    assert found[0].to_shap().data[[0, 1, 3]].tolist() == [rows.price[0], "Kyiv", rows.agent[0]]


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibrated_probabilities_rescale_each_member(method):
    model = CalibratedClassifierCV(pipeline("passthrough"), method=method, cv=2).fit(
        FRAME, SCORE > 2
    )
    other, wanted = BACKGROUND[:1], 0
    for member in model.calibrated_classifiers_:
        raw = member.estimator.decision_function
        rise = member.predict_proba(ROWS) - member.predict_proba(other)
        slopes = rise / (raw(ROWS) - raw(other))[:, None]
        wanted += (
            whole_model(raw, [[name] for name in FRAME], other)[:, :, None] * slopes[:, None] / 2
        )
    found = ww.shap_values(model, ROWS, background=other, output="probability")
    assert found.feature_names == tuple(FRAME)
    assert_close(found.values, wanted, 1e-9)


def test_calibrated_classes_add_up_to_the_models_probabilities():
    X, y = FRAME[["price", "lat", "lon"]], np.digitize(SCORE, [1, 3])
    model = CalibratedClassifierCV(GradientBoostingClassifier(n_estimators=3), cv=2).fit(X, y)
    found = ww.shap_values(model, X[:20], background=X[:70], output="probability")
    assert_close(found.base_values + found.values.sum(axis=1), model.predict_proba(X[:20]), 1e-9)


def test_the_manuals_hotel_bookings(public_data, monkeypatch):
    pytest.importorskip("xgboost")
    manual, names = (ROOT / "docs/explain.md").read_text("utf-8"), {"ww": ww, "np": np}
    monkeypatch.chdir(public_data / "forests/hotels")
    exec("".join(re.findall(r"^```py\n(.*?)^```", manual, re.S | re.M)), names)
    assert (names["e"].values.shape, ww.load_forest(names["model"]).n_features) == ((100, 25), 457)
    assert names["rooms"].values.shape == (100, 24)
    for each in names["table"].to_pylist():
        held = names["today"][each["feature"]].iloc[each["row"]]
        assert held == (each["value"] if isinstance(held, str) else float(each["value"]))


def test_the_hotel_bookings_against_shaps_probabilities(public_data):
    shap = pytest.importorskip("shap")
    bookings = pd.read_parquet(public_data / "forests/hotels/bookings.parquet")[::20]
    X = bookings.drop(columns="is_canceled").select_dtypes("number").fillna(0)
    model = GradientBoostingClassifier(n_estimators=10).fit(X, bookings.is_canceled)
    theirs = shap.TreeExplainer(model, X[-100:], model_output="probability").shap_values(X[:40])
    ours = ww.shap_values(model, X[:40], background=X[-100:], output="probability")
    assert_close(ours.values[:, :, 1], theirs, 1e-6)
