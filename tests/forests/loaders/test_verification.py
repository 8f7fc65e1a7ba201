"""`load_forest` notices when it has misread a live model, and never when it has not."""

import importlib
from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo
from warpwood.forests import loaders
from warpwood.forests.nodes import Kind

FAULTS = {
    "strict comparison": lambda nodes: {"threshold": np.nextafter(nodes.threshold, -np.inf)},
    "side of NaN": lambda nodes: {"missing_left": ~nodes.missing_left},
    "side of a set": lambda nodes: {"members_left": ~nodes.members_left},
    "sets as thresholds": lambda nodes: {
        "kind": np.where(nodes.kind == Kind.SET, Kind.THRESHOLD, nodes.kind),
        "set_size": None,
        "members": [],
    },
    "leaf values": lambda nodes: {"value": nodes.value * 1.01},
}
WITH_SETS = [
    "xgboost categories",
    "lightgbm categories",
    "sklearn histogram categories",
    "treelite from lightgbm categories",
]


def misread(monkeypatch, damage):
    reader_of = loaders._reader_of
    monkeypatch.setattr(loaders, "_reader_of", lambda m: lambda part: damage(reader_of(m)(part)))


def estimator(path, **parameters):
    module, _, kind = path.rpartition(".")
    return getattr(pytest.importorskip(module), kind)(**parameters)


@pytest.mark.parametrize("name", WITH_SETS)
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_misread_model_is_refused_with_its_librarys_version(name, fault, monkeypatch):
    model, version = zoo.case(name).model, importlib.import_module(name.split()[0]).__version__
    misread(monkeypatch, lambda f: replace(f, nodes=replace(f.nodes, **fault(f.nodes))))
    with pytest.raises(ww.InputError, match=f"does not reproduce .* {version}: .*verify=False"):
        ww.load_forest(model)
    assert ww.load_forest(model, verify=False).n_trees


@pytest.mark.parametrize(
    "name", ["xgboost count:poisson", "lightgbm steep sigmoid", "sklearn boosted classes"]
)
def test_a_misread_link_is_refused(name, monkeypatch):
    misread(monkeypatch, lambda f: replace(f, outputs=replace(f.outputs, link_scale=1.1)))
    with pytest.raises(ww.InputError, match="its prediction is"):
        ww.load_forest(zoo.case(name).model)


@pytest.mark.parametrize(
    "path",
    ["xgboost.XGBRegressor", "lightgbm.LGBMRegressor", "sklearn.ensemble.RandomForestRegressor"],
)
def test_a_subclass_that_predicts_otherwise_is_refused_in_a_pipeline_too(path):
    class Clipped(type(estimator(path))):
        def predict(self, X):
            return super().predict(X).clip(0)

    pipeline = pytest.importorskip("sklearn.pipeline").make_pipeline
    model = pipeline("passthrough", Clipped(n_estimators=20, max_depth=2))
    with pytest.raises(ww.InputError, match="does not reproduce this Clipped"):
        ww.load_forest(model.fit(*zoo.training_rows()))


def test_a_model_that_cannot_predict_is_refused_unless_the_check_is_declined(monkeypatch):
    model = zoo.case("sklearn tree").model
    monkeypatch.setattr(type(model), "predict", lambda self, X: 1 / 0)
    with pytest.raises(ww.InputError, match=r"could not check.*division by zero.*verify=False"):
        ww.load_forest(model)
    assert ww.load_forest(model, verify=False).n_trees == 1


def test_lightgbms_early_stopping_of_predictions_is_refused_by_name():
    X, score = zoo.training_rows()
    options = {"n_estimators": 2, "verbose": -1, "n_jobs": 1, "pred_early_stop": True}
    model = estimator("lightgbm.LGBMClassifier", **options).fit(X, score > 0)
    with pytest.raises(ww.InputError, match="has pred_early_stop=True"):
        ww.load_forest(model)
    assert ww.load_forest(model.set_params(pred_early_stop=False)).n_trees == 2
    assert ww.load_forest(estimator("lightgbm.LGBMRegressor", **options).fit(X, score)).n_trees == 2


_FEW = {"n_estimators": 40, "max_depth": 2}
_QUIET = _FEW | {"verbose": -1}
ESTIMATORS = [
    ("xgboost.XGBClassifier", "binary", _FEW),
    ("xgboost.XGBClassifier", "binary", _FEW | {"objective": "binary:logitraw"}),
    ("xgboost.XGBClassifier", "binary", _FEW | {"objective": "multi:softprob", "num_class": 2}),
    ("xgboost.XGBClassifier", "classes", _FEW | {"objective": "multi:softmax"}),
    ("xgboost.XGBClassifier", "two labels", _FEW),
    ("xgboost.XGBRFClassifier", "classes", _FEW | {"missing": 0}),
    ("xgboost.XGBRegressor", "real", _FEW | {"base_score": 1e9}),
    ("lightgbm.LGBMClassifier", "binary", _QUIET),
    ("lightgbm.LGBMClassifier", "binary", _QUIET | {"objective": "multiclass", "num_class": 2}),
    ("lightgbm.LGBMClassifier", "classes", _QUIET),
    ("sklearn.ensemble.RandomForestClassifier", "two labels", _FEW | {"verbose": 1, "n_jobs": 2}),
    ("sklearn.ensemble.RandomForestRegressor", "real", _FEW | {"monotonic_cst": [1, 0, 0, 0, 0]}),
    ("sklearn.ensemble.RandomTreesEmbedding", "real", _FEW),
    ("sklearn.ensemble.GradientBoostingClassifier", "classes", _FEW),
    ("sklearn.ensemble.HistGradientBoostingClassifier", "classes", {"max_iter": 20}),
    ("sklearn.ensemble.IsolationForest", "real", {"n_estimators": 40, "max_features": 3}),
    ("sklearn.ensemble.BaggingClassifier", "classes", {"n_estimators": 40, "max_samples": 20}),
]


@pytest.mark.parametrize(("path", "target", "parameters"), ESTIMATORS)
def test_sound_models_pass_quietly_and_unchanged(path, target, parameters, capfd, monkeypatch):
    X, score = zoo.training_rows(nan=False, n_rows=100)
    model = estimator(path, **parameters).fit(X, zoo.TARGETS[target](score))
    before, sizes = dict(vars(model)), []
    capfd.readouterr()
    misread(monkeypatch, lambda forest: sizes.append(forest.n_trees) or forest)
    ww.load_forest(model)
    assert capfd.readouterr() == ("", "")
    assert all(value is before[name] for name, value in vars(model).items())
    assert path.startswith("sklearn") == (sizes[-1] < sizes[0])  # which checks only some trees


def test_a_wide_model_is_checked_on_fewer_rows(monkeypatch):
    X = np.zeros((4, 100_000), np.float32)
    X[:2, -1] = 1
    model = estimator("sklearn.tree.DecisionTreeRegressor").fit(X, X[:, -1])
    shapes, predict = [], type(model).predict
    monkeypatch.setattr(
        type(model), "predict", lambda m, X: shapes.append(X.shape) or predict(m, X)
    )
    ww.load_forest(model)
    assert shapes == [(1, 100_000)]
