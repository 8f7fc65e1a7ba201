"""Loading a large model, beside the library's own reader and Treelite's."""

import functools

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
