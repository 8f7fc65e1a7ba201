"""Loading a large model, beside the library's own reader and Treelite's; checking a live one."""

import functools
import statistics
import timeit

import numpy as np
import pytest

import warpwood as ww


@functools.cache
def trained(library, n_trees):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 16)), rng.normal(size=2000)
    module = pytest.importorskip(library)
    if library == "xgboost":
        return module.train({"max_depth": 8, "eta": 0.01}, module.DMatrix(X, y), n_trees)
    parameters = {"num_leaves": 63, "learning_rate": 0.01, "verbose": -1}
    return module.train(parameters, module.Dataset(X, y), n_trees)


@pytest.mark.parametrize("by", ["warpwood", "its library", "Treelite"])
@pytest.mark.parametrize("file", ["xgboost.json", "xgboost.ubj", "lightgbm.txt"])
def test_load(measure, size, tmp_path, file, by):
    library, n_trees, path = file.partition(".")[0], size(1000, tiny=3), tmp_path / file
    trained(library, n_trees).save_model(path)
    if by == "warpwood":
        load, count = functools.partial(ww.load_forest, path), lambda forest: forest.n_trees
    elif by == "Treelite":
        read = getattr(pytest.importorskip("treelite").frontend, f"load_{library}_model")
        load, count = functools.partial(read, path), lambda model: model.num_tree
    else:
        booster = pytest.importorskip(library).Booster
        rounds = booster.num_boosted_rounds if library == "xgboost" else booster.num_trees
        load, count = functools.partial(booster, model_file=path), rounds

    def check(model):
        assert count(model) == n_trees

    measure(f"Load 1,000 trees, {file}", by, load, check=check, against="warpwood")


LIVE = {
    "XGBoost, 10 trees": ("xgboost.XGBClassifier", {"n_estimators": 10}),
    "XGBoost, 1,000 trees": ("xgboost.XGBRegressor", {"n_estimators": 1000, "learning_rate": 0.01}),
    "LightGBM, 1,000 trees": ("lightgbm.LGBMRegressor", {"n_estimators": 1000, "verbose": -1}),
    "random forest, 100 deep trees": ("sklearn.ensemble.RandomForestRegressor", {}),
    "random forest, 1,000 stumps": (
        "sklearn.ensemble.RandomForestClassifier",
        {"n_estimators": 1000, "max_depth": 1},
    ),
    "16 bagged trees": ("sklearn.ensemble.BaggingClassifier", {"n_estimators": 16}),
    "HistGradientBoosting, 1,000 trees": (
        "sklearn.ensemble.HistGradientBoostingRegressor",
        {"max_iter": 1000},
    ),
}


@pytest.fixture(scope="module", params=LIVE)
def live_model(request, size):
    path, parameters = LIVE[request.param]
    module, _, kind = path.rpartition(".")
    parameters = {key: size(value, tiny=min(value, 3)) for key, value in parameters.items()}
    rng, n_rows = np.random.default_rng(0), size(2000, tiny=50)
    X, y = rng.normal(size=(n_rows, 16)), rng.integers(2, size=n_rows)
    return request.param, getattr(pytest.importorskip(module), kind)(**parameters).fit(X, y)


@pytest.mark.parametrize("by", ["warpwood", "verify=False"])
def test_verification(measure, live_model, by):
    """The check may add 20% to the load, or 20 ms where that is more."""
    name, model = live_model
    load = functools.partial(ww.load_forest, model, verify=by == "warpwood")
    expected, target = ww.load_forest(model, verify=False).fingerprint, None
    if by == "verify=False":
        seconds = statistics.median(timeit.repeat(load, number=1, repeat=3))
        target = seconds / (seconds + max(0.2 * seconds, 0.02))

    def check(forest):
        assert forest.fingerprint == expected

    measure(f"Load a live model: {name}", by, load, check=check, against="warpwood", target=target)
