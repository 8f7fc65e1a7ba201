"""Node covers: each library's own, kept through every copy, and never a reason to refuse."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo
from tests.forests.loaders.make_fixtures import FOLDER
from warpwood.forests.nodes import Kind


def mean_raw_output(forest):
    """The leaves' mean by cover, which is the base value of path-dependent SHAP values."""
    nodes = forest.nodes
    share = nodes.cover / nodes.cover[forest.tree_offsets[forest._node_tree]]
    total = (nodes.value[:, 0] * share)[nodes.is_leaf].sum()
    return forest.outputs.base[0] + total / forest.outputs.divisor[0]


@pytest.mark.parametrize("name", ["xgboost binary:logistic", "xgboost pruned", "xgboost dart"])
@pytest.mark.parametrize("form", ["json", "ubj"])
def test_xgboost_covers_are_those_of_its_dump(name, form):
    pytest.importorskip("pandas")
    booster = zoo.case(name).model
    forest, dump = ww.load_forest(booster.save_raw(form)), booster.trees_to_dataframe()
    places = forest.tree_offsets[dump["Tree"]] + dump["Node"].to_numpy()
    np.testing.assert_array_equal(forest.nodes.cover[places], dump["Cover"].to_numpy(np.float32))
    np.testing.assert_array_equal(np.isnan(forest.nodes.cover), forest.nodes.kind == Kind.ABSENT)
    assert forest.has_covers


def test_legacy_xgboost_covers_count_the_training_rows():
    """Under squared error every row's Hessian is 1."""
    forest = ww.load_forest(FOLDER / "xgboost_1_7_pruned.model")
    visits = ww.branch_counts(forest, zoo.training_rows()[0], engine="numpy").visits
    np.testing.assert_array_equal(np.nan_to_num(forest.nodes.cover), visits)


@pytest.mark.parametrize("name", ["lightgbm steep sigmoid", "lightgbm categories"])
def test_lightgbm_covers_give_its_base_value(name):
    booster = zoo.case(name).model
    expected = booster.predict(np.zeros((1, 5)), pred_contrib=True)[0, -1]
    assert mean_raw_output(ww.load_forest(booster)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["sklearn forest", "sklearn boosting", "sklearn histogram"])
def test_scikit_learn_covers_are_those_that_shap_reads(name):
    model = zoo.case(name).model
    trees = pytest.importorskip("shap").TreeExplainer(model).model.trees
    expected = np.concatenate([tree.node_sample_weight for tree in trees])
    np.testing.assert_array_equal(ww.load_forest(model).nodes.cover, expected)


@pytest.mark.parametrize(
    "name", ["xgboost binary:logistic", "lightgbm steep sigmoid", "sklearn forest"]
)
def test_treelite_covers_are_those_of_the_source_model(name):
    treelite = pytest.importorskip("treelite")
    library, model = name.split()[0], zoo.case(name).model
    convert = getattr(treelite.frontend, f"from_{library}", treelite.sklearn.import_model)
    imported, source = ww.load_forest(convert(model)), ww.load_forest(model)
    np.testing.assert_array_equal(imported.nodes.cover, source.nodes.cover)


def test_covers_survive_every_copy_and_stay_out_of_the_fingerprint(tmp_path):
    forest = ww.load_forest(FOLDER / "lightgbm_classes.txt")
    forest.save(tmp_path / "forest")
    ww.branch_counts(forest, np.zeros((1, 5)), engine="numpy").save(tmp_path / "counts")
    for copy in (
        ww.load_forest(tmp_path / "forest"),
        ww.load_counts(tmp_path / "counts").forest,
        pickle.loads(pickle.dumps(forest)),
    ):
        assert copy.has_covers
        np.testing.assert_array_equal(copy.nodes.cover, forest.nodes.cover)
    bare = replace(forest, nodes=replace(forest.nodes, cover=None))
    assert (bare.has_covers, bare.fingerprint) == (False, forest.fingerprint)


@pytest.mark.parametrize("name", ["version_1.forest", "treelite_float64.checkpoint"])
def test_files_without_covers_say_so(name):
    forest = ww.load_forest(FOLDER / name)
    assert not forest.has_covers
    assert np.isnan(forest.nodes.cover).all()


@pytest.mark.parametrize("odd", [0, -1, float("nan"), float("inf"), "many", None])
def test_odd_covers_change_nothing_else(odd):
    """None stands for an empty list."""
    document = json.loads((FOLDER / "xgboost_categories.json").read_text())
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    tree["sum_hessian"] = [] if odd is None else [odd, *tree["sum_hessian"][1:]]
    line = "internal_count=" + ("" if odd is None else rf"{odd}\1")
    text = re.sub(r"internal_count=\d+(.*)", line, (FOLDER / "lightgbm_no_nan.txt").read_text())
    for name, edited in (
        ("xgboost_categories.json", json.dumps(document)),
        ("lightgbm_no_nan.txt", text),
    ):
        forest = ww.load_forest(edited.encode())
        assert not forest.has_covers
        assert forest.fingerprint == ww.load_forest(FOLDER / name).fingerprint
