"""Calibrators, threshold classifiers and transformed targets, against their own predictions."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo
from warpwood.forests.lineage import sources_of

pd = pytest.importorskip("pandas")
xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
pytest.importorskip("sklearn")

from sklearn import ensemble, model_selection, preprocessing  # noqa: E402
from sklearn.calibration import CalibratedClassifierCV as Calibrated  # noqa: E402
from sklearn.compose import TransformedTargetRegressor, make_column_transformer  # noqa: E402
from sklearn.feature_extraction.text import CountVectorizer  # noqa: E402
from sklearn.frozen import FrozenEstimator  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402

X, SCORE = zoo.training_rows(nan=False, n_rows=240)
NEW = X[::-1] * [1.1, 1, 0.9, 1, 1.2]
LABELS = {2: (SCORE > 0).astype(int), 3: np.digitize(SCORE, [-1, 1])}
SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
CLASSIFIERS = {
    "xgboost": lambda: xgboost.XGBClassifier(**SMALL, n_jobs=1),
    "lightgbm": lambda: lightgbm.LGBMClassifier(**SMALL, n_jobs=1, verbose=-1),
    "forest": lambda: ensemble.RandomForestClassifier(**SMALL),
    "boosting": lambda: ensemble.GradientBoostingClassifier(**SMALL),
}


def assert_same(model, rows, **options):
    forest = ww.load_forest(model)
    own = getattr(model, "predict_proba", model.predict)(rows)
    zoo.assert_close(ww.predict(forest, rows, **{"engine": "numpy"} | options), own)
    return forest


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize(
    ("name", "n_classes"), [("xgboost", 2), ("forest", 3), ("lightgbm", 3), ("boosting", 2)]
)
def test_calibrated_members_are_averaged(name, method, n_classes):
    model = Calibrated(CLASSIFIERS[name](), method=method, cv=2).fit(X, LABELS[n_classes])
    forest = assert_same(model, NEW)
    members = [ww.load_forest(each.estimator) for each in model.calibrated_classifiers_]
    margins = [ww.predict(member, NEW, raw=True, engine="numpy") for member in members]
    zoo.assert_close(ww.predict(forest, NEW, raw=True, engine="numpy"), np.mean(margins, axis=0))


def members_of(forest):
    """Each calibrated member's trees, as a forest of their own."""
    stop = 0
    for n_trees, outputs in forest.outputs.members:
        start, stop = stop, stop + n_trees
        offsets = forest.tree_offsets[start : stop + 1]
        yield replace(
            forest,
            nodes=forest.nodes.between(offsets[0], offsets[-1]),
            tree_offsets=offsets - offsets[0],
            tree_output=forest.tree_output[start:stop],
            outputs=outputs,
        )


def test_a_calibrated_forest_and_its_counts_are_saved_whole(engine, tmp_path):
    model = Calibrated(CLASSIFIERS["xgboost"](), method="isotonic", cv=3).fit(X, LABELS[2])
    forest = assert_same(model, NEW, engine=engine)
    forest.save(tmp_path / "forest")
    ww.branch_counts(forest, X, engine=engine).save(tmp_path / "counts")
    for copy in (
        ww.load_forest(tmp_path / "forest"),
        ww.load_counts(tmp_path / "counts").forest,
        pickle.loads(pickle.dumps(forest)),
    ):
        assert (copy.fingerprint, copy.outputs) == (forest.fingerprint, forest.outputs)
        zoo.assert_close(ww.predict(copy, NEW, engine=engine), model.predict_proba(NEW))
    each = [ww.predict(member, NEW, engine=engine) for member in members_of(forest)]
    zoo.assert_close(np.mean(each, axis=0), model.predict_proba(NEW))


def test_rows_on_the_gpu_get_their_answers_there(cp):
    model = Calibrated(CLASSIFIERS["xgboost"](), method="isotonic", cv=2).fit(X, LABELS[3])
    found = ww.predict(ww.load_forest(model), cp.asarray(NEW))
    zoo.assert_close(found.get(), model.predict_proba(NEW))


def test_the_labels_are_the_wrappers():
    labels = np.array(["kept", "lost"])[LABELS[2]]
    model = Calibrated(CLASSIFIERS["forest"](), method="temperature", cv=2).fit(X, labels)
    assert assert_same(model, NEW).outputs.classes == ("kept", "lost")


def scaled(model):
    return make_pipeline(preprocessing.StandardScaler(), model)


def booster():
    return CLASSIFIERS["xgboost"]()


def fitted(model):
    return model.fit(X[::2], LABELS[2][::2])


Fixed, Tuned = model_selection.FixedThresholdClassifier, model_selection.TunedThresholdClassifierCV
NESTED = {
    "one member": lambda: Calibrated(scaled(booster()), cv=2, ensemble=False),
    "frozen": lambda: FrozenEstimator(fitted(booster())),
    "frozen, then calibrated": lambda: Calibrated(FrozenEstimator(fitted(scaled(booster())))),
    "at the end of a Pipeline": lambda: scaled(Calibrated(booster(), cv=2)),
    "Pipelines on both sides": lambda: scaled(Calibrated(scaled(booster()), cv=2)),
    "tuned threshold": lambda: Tuned(scaled(booster()), cv=2, thresholds=3),
    "threshold on calibration": lambda: Fixed(Calibrated(booster(), cv=2), threshold=0.2),
}


@pytest.mark.parametrize("build", NESTED.values(), ids=NESTED)
def test_wrappers_and_pipelines_nest(build):
    forest = assert_same(build().fit(X, LABELS[2]), NEW)
    assert set(sources_of(forest)) <= {(column,) for column in range(5)}


def test_a_threshold_classifier_may_hold_a_model_that_was_fitted_before():
    assert_same(Fixed(fitted(booster())), NEW)


def test_members_may_each_count_their_own_words():
    texts = [f"w{int(a)} v{int(b)}" for a, b in X[:, [1, 3]]]
    model = Calibrated(make_pipeline(CountVectorizer(), booster()), cv=2).fit(texts, LABELS[2])
    forest = ww.load_forest(model)
    zoo.assert_close(ww.predict(forest, {"text": texts}), model.predict_proba(texts))


@pytest.mark.filterwarnings("ignore:.*never seen")
@pytest.mark.parametrize("kind", ["encoded", "native categories"])
def test_members_that_saw_different_categories_of_the_hotel_bookings(kind, public_data, tmp_path):
    bookings = pd.read_parquet(public_data / "forests/hotels/bookings.parquet")[::20]
    rows = bookings[["country", "lead_time", "agent", "adr", "deposit_type"]]
    words = ["country", "agent", "deposit_type"]
    if kind == "encoded":
        encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
        steps = make_column_transformer((encoder, words), remainder=preprocessing.StandardScaler())
        inner = make_pipeline(steps, booster())
    else:
        inner = ensemble.HistGradientBoostingClassifier(max_iter=4, categorical_features=words)
    model = Calibrated(inner, cv=2).fit(rows[:1000], bookings.is_canceled[:1000])
    forest = assert_same(model, rows)
    assert forest.input_names == tuple(rows)
    for name, (source,) in zip(forest.feature_names, sources_of(forest), strict=True):
        assert forest.input_names[source] in name
    bookings.to_csv(tmp_path / "rows.csv", index=False)
    zoo.assert_close(ww.predict(forest, tmp_path / "rows.csv"), model.predict_proba(rows))


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({"func": np.log, "inverse_func": np.exp}, np.exp(SCORE / 4)),
        ({"transformer": preprocessing.PowerTransformer()}, SCORE[:, None]),
        ({"transformer": preprocessing.StandardScaler()}, np.c_[SCORE, X[:, 4]]),
    ],
    ids=["logarithm", "one column", "two targets"],
)
def test_a_transformed_target_is_turned_back(options, target, tmp_path):
    trees = scaled(xgboost.XGBRegressor(**SMALL, n_jobs=1))
    model = TransformedTargetRegressor(trees, **options).fit(X, target)
    forest = assert_same(model, NEW)
    assert ww.predict(forest, NEW[:0]).shape == (0, *target.shape[1:])
    model.regressor_ = model.regressor_[-1]
    forest = ww.load_forest(model)
    with pytest.raises(ww.InputError, match="TransformedTargetRegressor's transform cannot be"):
        forest.save(tmp_path / "forest")
    ww.branch_counts(forest, X, engine="numpy").save(tmp_path / "counts")
    kept = ww.load_counts(tmp_path / "counts").forest
    assert kept.fingerprint == forest.fingerprint
    with pytest.raises(ww.InputError, match="not saved with its counts"):
        ww.predict(kept, NEW, engine="numpy")


def test_a_wrapper_that_predicts_otherwise_is_refused():
    class Floored(Calibrated):
        def predict_proba(self, X):
            return super().predict_proba(X).clip(0.4)

    with pytest.raises(ww.InputError, match="does not reproduce this Floored of scikit-learn"):
        ww.load_forest(Floored(scaled(booster()), cv=2).fit(X, LABELS[2]))
    with pytest.raises(ww.InputError, match="CalibratedClassifierCV is not fitted"):
        ww.load_forest(Calibrated(booster()))
    with pytest.raises(ww.InputError, match="CalibratedClassifierCV inside another"):
        ww.load_forest(Calibrated(Calibrated(booster(), cv=2), cv=2).fit(X, LABELS[2]))
