"""Models from files: our fixtures, the public ones, and both as other systems save them."""

import subprocess
import sys

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import hurtful_rows
from tests.forests.loaders import zoo
from tests.forests.loaders.make_fixtures import BY_VERSION, CURRENT, FOLDER, SAVED, STAND_INS, load
from warpwood.forests.nodes import Kind, Rounding

FIXTURES = [*CURRENT, *BY_VERSION, *SAVED]


@pytest.mark.parametrize("name", [*FIXTURES, *STAND_INS])
def test_fixtures_give_their_librarys_answers(name, engine):
    forest = load(name)
    with np.load((FOLDER / name).with_suffix(".npz")) as stored:
        X, leaf_ids, predictions = stored["X"], stored["leaf_ids"], stored["predictions"]
    np.testing.assert_array_equal(ww.apply(forest, X, engine=engine), leaf_ids)
    zoo.assert_close(ww.predict(forest, X, engine=engine), predictions)


def test_fixtures_hold_every_kind_of_split():
    every = [ww.load_forest(FOLDER / name).nodes for name in FIXTURES]
    assert {kind for nodes in every for kind in nodes.kind} == set(Kind)
    assert {r for nodes in every for r in nodes.rounding[nodes.kind == Kind.SET]} == set(Rounding)
    assert any(nodes.zero_missing.any() for nodes in every)


def test_files_load_without_their_libraries():
    script = (
        "import sys, warpwood\n"
        "sys.modules.update(dict.fromkeys(['xgboost', 'lightgbm', 'treelite', 'sklearn']))\n"
        "print(sum(warpwood.load_forest(path).n_trees for path in sys.argv[1:]))"
    )
    paths = [FOLDER / name for name in FIXTURES]
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, check=True)
    assert int(done.stdout) == sum(ww.load_forest(path).n_trees for path in paths)


@pytest.mark.parametrize("name", ["xgboost categories", "xgboost dart", "xgboost vector leaves"])
def test_an_object_its_json_and_its_ubjson_are_one_model(name):
    booster = zoo.case(name).model
    forms = [booster, booster.save_raw("json"), booster.save_raw("ubj")]
    assert len({ww.load_forest(form).fingerprint for form in forms}) == 1


@pytest.mark.parametrize("name", ["xgboost_categories.json", "lightgbm_categories.txt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r", " \n", "\n\n"])
def test_text_as_other_systems_save_it(name, encoding, newline, tmp_path):
    if encoding == "utf-16":
        pytest.importorskip("chardet")
    text = "\n" + (FOLDER / name).read_text().replace(',"', ',\n"')
    path = tmp_path / "the extension does not matter.bin"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert ww.load_forest(path).fingerprint == ww.load_forest(FOLDER / name).fingerprint


@pytest.mark.parametrize(
    ("model", "rows", "answers"),
    [
        ("toy_categorical/toy_categorical_model.txt", "toy_categorical.test", ".pred"),
        ("xgb_toy_categorical/xgb_toy_categorical_model.json", "xgb_toy_categorical.test", ".pred"),
        ("mushroom/mushroom.model", "agaricus.test", ".prob"),
    ],
)
def test_public_models_reproduce_their_expected_output(model, rows, answers, engine, public_data):
    datasets = pytest.importorskip("sklearn.datasets")
    path = public_data / "forests" / model
    forest = ww.load_forest(path)
    X, _ = datasets.load_svmlight_file(
        path.with_name(rows), n_features=forest.n_features, zero_based=True
    )
    zoo.assert_close(
        ww.predict(forest, X, engine=engine), np.loadtxt(path.with_name(rows + answers))
    )


def _lightgbm_file(path):
    lightgbm = pytest.importorskip("lightgbm")
    # LightGBM itself trusts tree_sizes, and crashes where that line is wrong.
    lines = [line for line in path.read_text().split("\n") if not line.startswith("tree_sizes=")]
    return zoo.lightgbm_case(lightgbm.Booster(model_str="\n".join(lines)))


def _xgboost_file(path):
    return zoo.xgboost_case(pytest.importorskip("xgboost").Booster(model_file=path))


def _legacy_file(path):
    treelite = pytest.importorskip("treelite")
    return zoo.treelite_case(treelite.frontend.load_xgboost_model_legacy_binary(path))


@pytest.mark.filterwarnings("ignore::UserWarning")  # XGBoost's, about an old file
@pytest.mark.parametrize(
    ("model", "oracle"),
    [
        ("nyc_taxi/model.txt", _lightgbm_file),
        ("lightgbm_constant_tree/model_with_constant_tree.txt", _lightgbm_file),
        ("toy_categorical/toy_categorical_model.txt", _lightgbm_file),
        ("xgb_toy_categorical/xgb_toy_categorical_model.json", _xgboost_file),
        ("mushroom/mushroom.model", _legacy_file),
    ],
)
def test_public_models_on_hurtful_rows(model, oracle, engine, public_data):
    path = public_data / "forests" / model
    case, forest = oracle(path), ww.load_forest(path)
    X = hurtful_rows(forest, 500, infinite=False)
    np.testing.assert_array_equal(ww.apply(forest, X, engine=engine), case.leaf_ids(X))
    zoo.assert_close(ww.predict(forest, X, engine=engine), case.predictions(X))


@pytest.mark.parametrize("name", ["lightgbm categories", "lightgbm dart", "lightgbm one leaf"])
def test_lightgbm_nodes_carry_treelites_numbers(name):
    treelite = pytest.importorskip("treelite")
    booster = zoo.case(name).model
    forest, theirs = ww.load_forest(booster), treelite.frontend.from_lightgbm(booster)
    assert forest.n_trees == theirs.num_tree
    for t in range(forest.n_trees):
        tree, fields = forest.tree(t), theirs.get_tree_accessor(t)
        np.testing.assert_array_equal(tree.left, fields.get_field("cleft"))
        np.testing.assert_array_equal(tree.right, fields.get_field("cright"))
