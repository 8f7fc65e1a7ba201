"""What is damaged or unsupported raises `InputError`, quickly, and says why."""

import gzip
import io
import json
import pickle
import re
import struct
import tracemalloc
import zlib

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo
from tests.forests.loaders.make_fixtures import BY_VERSION, CURRENT, FOLDER
from tests.forests.loaders.stumps import lightgbm_text, xgboost_json
from warpwood.forests.loaders.parsing import parse_ubjson

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FILES = [*CURRENT, *BY_VERSION]
THREE_LEAVES = {"num_leaves": 3, "leaf_value": "1 2 3", "split_feature": "0 0"}
THREE_LEAVES |= {"threshold": "0 1", "decision_type": "2 2"}
ONE_SET = {"decision_type": 1, "threshold": 0, "num_cat": 1, "cat_threshold": 5}
XGBOOST_SET = {"split_type": [1, 0, 0], "categories_nodes": [0], "categories_segments": [0]}
HUGE = 2**31 - 1
REFUSALS = [
    (xgboost_json(left_children=[3, -1, -1]), "tree 0, node 0: its child is 3"),
    (xgboost_json(left_children=[0, -1, -1]), "its child is 0"),
    (xgboost_json(left_children=[2**32 + 1, -1, -1]), "must fit int32"),
    (xgboost_json(left_children=[2, -1, -1]), "2 branches lead to it"),
    (xgboost_json(left_children=[1.5, -1, -1]), "left_children must be a list of whole numbers"),
    (xgboost_json(left_children=[1, -1]), "left_children has 2 entries, but needs 3"),
    (xgboost_json(split_indices=[1, 0, 0]), "its feature is 1, but the model has 1"),
    (xgboost_json(split_indices=[0, HUGE, 0]), "marked as pruned"),
    (xgboost_json(split_conditions=[np.nan, 1, 2]), "its threshold is NaN"),
    (xgboost_json(split_type=[2, 0, 0]), "split_type must be 0 or 1"),
    (xgboost_json(tree_param={"num_nodes": str(HUGE)}), "needs 2,147,483,647"),
    (xgboost_json(parameters={"num_class": str(HUGE)}), "num_class must be an integer from"),
    (xgboost_json(parameters={"base_score": "[1,2]"}), "base_score has 2 entries"),
    (xgboost_json(parameters={"base_score": "half"}), "base_score must hold numbers"),
    (xgboost_json(**XGBOOST_SET, categories=[1], categories_sizes=[HUGE]), "lists of categories"),
    (xgboost_json(**XGBOOST_SET, categories=[-1], categories_sizes=[1]), "categories must lie in"),
    (xgboost_json(parameters={"num_class": "9"}), "9 outputs, but has only 1 trees"),
    (xgboost_json("reg:logistic", {"base_score": "2"}), "base_score must be a probability"),
    (xgboost_json(id=1), "ids must be 0, 1, 2"),
    (xgboost_json().replace(b'"gbtree"', b'"gblinear"'), "'gblinear' booster is not supported"),
    (xgboost_json()[:-9], "JSON is cut short"),
    (lightgbm_text(left_child=-3), "neither one of its splits nor a leaf"),
    (lightgbm_text(left_child=1), "neither one of its splits nor a leaf"),
    (lightgbm_text(**THREE_LEAVES, left_child="-1 1", right_child="-2 -3"), "cycle"),
    (lightgbm_text(num_leaves=10**9), "leaf_value has 2 entries, but needs 1,000,000,000"),
    (lightgbm_text(threshold="0,4"), "threshold line"),
    (lightgbm_text(decision_type=12), "unknown decision_type"),
    (lightgbm_text(decision_type=1), "names a set that is not there"),
    (lightgbm_text(**ONE_SET, cat_boundaries=f"0 {HUGE}"), "cat_threshold has 1 entries"),
    (lightgbm_text(**ONE_SET, cat_boundaries="2 1"), "cat_boundaries must rise"),
    (lightgbm_text(is_linear=1), "linear trees"),
    (lightgbm_text(threshold=None).replace(b"=v4", b"=v5"), "needs 1 (it was saved by LightGBM 5"),
    (lightgbm_text("max_feature_idx=5"), "6 features, but 1 feature_names"),
    (lightgbm_text("num_tree_per_iteration=2"), "1 trees, but 2 for each iteration"),
    (lightgbm_text().replace(b"Tree=0", b"Tree=1"), "tree 0 is missing"),
    (lightgbm_text()[:-14], "'end of trees' is missing"),
    (lightgbm_text() + b"parameters:\n[boos", "'end of parameters' is missing"),
    (lightgbm_text() + b'pandas_categorical:[["a", ', "pandas_categorical line"),
    (lightgbm_text() + b"pandas_categorical:" + b"[" * 10**6, "pandas_categorical line"),
    (b'{"learner":' + b"[" * 10**6, "nested"),
    (b"{i\x01a" + b"[" * 10**6, "nested more than 64 deep"),
    (b"{i\x01a[$Z#L" + struct.pack(">q", 2**60), "a type with content"),
    (b"{i\x01a[$d#L" + struct.pack(">q", 2**60), "cut short or damaged"),
    (b"{i\x01a[#L" + struct.pack(">q", 2**60), "cut short or damaged"),
    (struct.pack("<3i2B", 3, 9, 0, 3, 3), "Treelite 3.9 are not supported"),
    (struct.pack("<3i2B", 5, 0, 0, 3, 3), "it was saved by Treelite 5.0"),
    (b'{"name": "tree", "tree_info": []}', "LightGBM's JSON dump"),
    (b'[{"nodeid": 0, "leaf": 1}]', "dump_model"),
    (b"booster[0]:\n0:leaf=1", "dump_model"),
    (b"CBM1\0\0", "CatBoost"),
    (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    (gzip.compress(bytes(10**7)), "it is compressed"),
    (b"price,size\n1,2\n", "none of these formats"),
    (b"\n", "it is empty"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_a_refusal_names_the_file_and_the_fault_and_takes_little_memory(content, message, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(content)
    load = ww.load_forest
    tracemalloc.start()
    try:
        with pytest.raises(ww.InputError, match=re.escape(message)) as caught:
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()
    assert str(path) in str(caught.value)


class _Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).touch, (self.path,)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("pack", [bytes, zlib.compress, gzip.compress])
def test_a_pickle_is_opened_only_if_trusted(protocol, pack, tmp_path):
    pytest.importorskip("joblib")
    path = tmp_path / "model.json"
    path.write_bytes(pack(pickle.dumps(_Touches(tmp_path / "opened"), protocol)))
    with pytest.raises(ww.InputError, match=r"can run any code.*trust_pickle=True.*--trust-pickle"):
        ww.load_forest(path)
    assert not (tmp_path / "opened").exists()
    with pytest.raises(ww.InputError, match="NoneType is not a supported model"):
        ww.load_forest(path, trust_pickle=True)
    assert (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "NoneType is not a supported model"),
        (np.zeros(3), "ndarray is not a supported model"),
        (io.BytesIO(), "BytesIO is not a supported model"),
        ("no/such/model.json", "cannot read no/such/model.json"),
        (FOLDER, "cannot read"),
        ("a\0b", "must be the name of a file"),
        (lightgbm_text().decode(), "text, not a path"),
    ],
    ids=range(7),
)
def test_other_arguments_are_refused(given, message):
    with pytest.raises(ww.InputError, match=message):
        ww.load_forest(given)


@pytest.mark.parametrize("missing", ["NA", True, [0], 1e300, 10**400], ids=range(5))
def test_missing_must_be_a_number_that_float32_holds(missing):
    with pytest.raises(ww.InputError, match="missing must be"):
        ww.load_forest(xgboost_json(), missing=missing)


@pytest.mark.parametrize(
    "name",
    [
        "xgboost.XGBRegressor",
        "xgboost.Booster",
        "lightgbm.LGBMClassifier",
        "sklearn.tree.DecisionTreeRegressor",
        "sklearn.ensemble.IsolationForest",
        "sklearn.ensemble.HistGradientBoostingClassifier",
    ],
)
def test_an_unfitted_model_is_refused(name):
    module, _, kind = name.rpartition(".")
    with pytest.raises(ww.InputError, match=r"not fitted|is it trained"):
        ww.load_forest(getattr(pytest.importorskip(module), kind)())


def test_other_estimators_are_refused_by_name():
    ensemble = pytest.importorskip("sklearn.ensemble")
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    refused = {
        "AdaBoostRegressor": ensemble.AdaBoostRegressor(n_estimators=1),
        "BaggingRegressor of Ridge": ensemble.BaggingRegressor(Ridge(), n_estimators=1),
        "init=Ridge": ensemble.GradientBoostingRegressor(init=Ridge(), n_estimators=1),
        "Ridge is not": make_pipeline(Ridge()),
    }
    for message, model in refused.items():
        with pytest.raises(ww.InputError, match=message):
            ww.load_forest(model.fit(*zoo.training_rows(nan=False)))


def test_the_refusal_of_a_wrapper_shows_where_its_trees_are():
    ensemble = pytest.importorskip("sklearn.ensemble")
    from sklearn import multiclass
    from sklearn.linear_model import Ridge

    X, score = zoo.training_rows(nan=False, n_rows=60)
    labels, values = (
        kind(n_estimators=2)
        for kind in (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
    )
    wrappers = {
        "estimators_[0]": multiclass.OneVsRestClassifier(labels),
        "estimators_[1]": ensemble.VotingRegressor([("line", Ridge()), ("trees", values)]),
    }
    for path, model in wrappers.items():
        with pytest.raises(ww.InputError, match=re.escape(f"load_forest(model.{path}) reads")):
            ww.load_forest(model.fit(X, score > 0))


def test_verify_must_be_a_boolean():
    with pytest.raises(ww.InputError, match="verify must be True or False"):
        ww.load_forest(xgboost_json(), verify="no")


def test_ubjson_in_the_forms_that_xgboost_does_not_write():
    content = b"{#i\x03i\x01a[ZTFCxI\x01\x00]U\x01b{$i#i\x01i\x01c\xffi\x01d[$S#i\x01i\x02hi"
    assert parse_ubjson(content) == {
        "a": [None, True, False, "x", 256],
        "b": {"c": -1},
        "d": ["hi"],
    }


def loads_or_refuses(content):
    """Whether it loaded. What loads must also run, on an engine that checks its bounds."""
    try:
        forest = ww.load_forest(content)
    except ww.InputError:
        return False
    if forest.n_features < 1000:
        X = np.resize([0.0, np.nan, 1.0, -3.0, 40.0, 2.5, 1e9], (7, forest.n_features))
        assert ww.apply(forest, X, engine="numpy").min() >= 0
    return True


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_refused_unless_all_of_the_model_is_there(name):
    content = (FOLDER / name).read_bytes()
    whole = ww.load_forest(content).fingerprint
    for size in np.linspace(0, len(content) - 1, 60, dtype=int):
        if loads_or_refuses(content[:size]):
            assert ww.load_forest(content[:size]).fingerprint == whole


_ODD_NUMBERS = [0, 1, -1, -2, 7, 255, 2**24, HUGE, -HUGE - 1, 2**32, 2**63 - 1, -(2**63), 10**30]
_ODD_VALUES = [*_ODD_NUMBERS, 0.5, np.nan, np.inf, None, True, "", "-1", "x", [], [[]], {}, [{}]]


def _with_other_bytes(content, rng):
    at, n_bytes = rng.integers(len(content)), rng.choice([1, 1, 4, 8])
    number = _ODD_NUMBERS[rng.integers(len(_ODD_NUMBERS))] % 256 ** int(n_bytes)
    choices = [rng.bytes(n_bytes), number.to_bytes(n_bytes, rng.choice(["big", "little"])), b""]
    return content[:at] + choices[rng.choice(3, p=[0.4, 0.5, 0.1])] + content[at + n_bytes :]


def _with_another_number(content, rng):
    numbers = list(re.finditer(rb"-?[\d.]+", content.partition(b"end of trees")[0]))
    start, stop = numbers[rng.integers(len(numbers))].span()
    return (
        content[:start] + str(_ODD_VALUES[rng.integers(len(_ODD_VALUES))]).encode() + content[stop:]
    )


def _with_another_value(content, rng):
    document = inner = json.loads(content)
    while True:
        keys = list(inner) if isinstance(inner, dict) else range(len(inner))
        # Large parts are chosen more often, or the trees would seldom be reached.
        weights = np.sqrt([len(str(inner[key])) for key in keys])
        key = keys[rng.choice(len(keys), p=weights / weights.sum())]
        if rng.random() < 0.1 or not (isinstance(inner[key], dict | list) and inner[key]):
            break
        inner = inner[key]
    inner[key] = _ODD_VALUES[rng.integers(len(_ODD_VALUES))]
    if rng.random() < 0.1:
        del inner[key]
    return json.dumps(document).encode()


def fuzz(name, n_mutants, seed=0):
    content, rng = (FOLDER / name).read_bytes(), np.random.default_rng(seed)
    aware = {"txt": _with_another_number, "json": _with_another_value}.get(name.split(".")[1])
    mutations = [aware, aware, _with_other_bytes] if aware else [_with_other_bytes]
    return [loads_or_refuses(mutations[i % len(mutations)](content, rng)) for i in range(n_mutants)]


@pytest.mark.filterwarnings("ignore::UserWarning")  # of a newer release, or an unknown objective
@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_loads_or_is_refused(name):
    assert set(fuzz(name, 150)) == {True, False}
