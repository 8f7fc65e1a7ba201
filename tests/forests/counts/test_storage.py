import json
from pathlib import Path

import numpy as np
import pytest

import warpwood as ww
from tests.forests.counts.oracles import as_lists
from tests.forests.handmade import among, forest_of, hurtful_rows, leaf, random_forest, split
from warpwood.io.archive import load_archive, save_archive

SAMPLE = Path(__file__).with_name("version1.counts")
STUMPS = forest_of(split(0, 0.0, leaf(), leaf()), leaf())


@pytest.fixture
def counts():
    forest = random_forest(5, feature_names=list("abcd"), categories={1: ["x", "y"]})
    return ww.branch_counts(forest, hurtful_rows(forest, 200), engine="numpy")


def test_saved_counts_carry_their_forest(counts, tmp_path):
    counts.save(tmp_path / "counts")
    loaded = ww.load_counts(tmp_path / "counts")
    assert (loaded, loaded.engine, loaded.hot_paths(5)) == (counts, "numpy", counts.hot_paths(5))
    assert (loaded + counts).n_rows == 400
    assert ww.load_counts(tmp_path / "counts", counts.forest).forest is counts.forest
    with pytest.raises(ww.InputError, match="models differ"):
        ww.load_counts(tmp_path / "counts", STUMPS)


def test_the_sample_of_version_1_still_loads():
    counts = ww.load_counts(SAMPLE)
    assert as_lists(counts) == [[4, 3, 1, 2, 1], [4]]
    assert counts.hot_paths(1)[0].rule == "age <= 30 and city = Oslo"
    tree = split(0, 30.0, among(1, [1], leaf(1.0), leaf(2.0)), leaf(3.0))
    names = {"feature_names": ["age", "city"], "categories": {1: ["Lima", "Oslo"]}}
    rows = np.array([[20.0, 1], [25, 1], [30, 0], [40, 1]])
    assert counts == ww.branch_counts(forest_of(tree, leaf(0.5), **names), rows)


def test_counts_through_a_pipeline_are_saved_and_still_compare(tmp_path):
    pytest.importorskip("sklearn")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeRegressor

    X = np.random.default_rng(0).normal(5, 3, size=(500, 2))
    model = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=3)).fit(X, X[:, 1])
    ww.branch_counts(model, X).save(tmp_path / "counts")
    drift = ww.branch_counts(model, X + 3).compare(ww.load_counts(tmp_path / "counts"))
    assert (drift.features[0].feature, drift.exceeds()) == (1, True)


def test_a_newer_version_is_refused(tmp_path):
    sample = load_archive(SAMPLE, "counts", 1)
    save_archive(tmp_path / "new", "counts", 3, sample.metadata, sample.arrays)
    with pytest.raises(ww.InputError, match="newer warpwood"):
        ww.load_counts(tmp_path / "new")


@pytest.mark.parametrize(
    ("metadata", "columns", "message"),
    [
        ({}, {"visits": np.array([4, 3, 1, 2, 2, 4])}, "tree 0, node 1 has 3 visits"),
        ({}, {"visits": np.array([4, 3, 1, 2, 1, 5])}, "tree 1, node 0 has 5 visits"),
        ({}, {"visits": np.array([4, 3, 1, 4, -1, 4])}, "negative"),
        ({}, {"visits": np.array([4])}, "needs 6"),
        ({}, {"visits": np.zeros(6)}, "dtype float64"),
        ({}, {"left": np.full(6, 9, np.int32)}, "child"),
        ({"forest": 3}, {}, "lacks its forest"),
        ({"engine": "\x1b[2J"}, {}, "its engine"),
    ],
)
def test_inconsistent_counts_are_refused(tmp_path, metadata, columns, message):
    sample = load_archive(SAMPLE, "counts", 1)
    save_archive(tmp_path / "bad", "counts", 1, sample.metadata | metadata, sample.arrays | columns)
    with pytest.raises(ww.InputError, match=f"bad is damaged.*{message}"):
        ww.load_counts(tmp_path / "bad")


def test_a_saved_forest_is_not_counts(tmp_path):
    STUMPS.save(tmp_path / "forest")
    with pytest.raises(ww.InputError, match="holds a saved forest"):
        ww.load_counts(tmp_path / "forest")


def test_an_annotation_file_reads_back_given_its_forest(counts, tmp_path):
    path = tmp_path / "annotation.json"
    counts.to_tl2cgen(path)
    assert json.loads(path.read_text()) == as_lists(counts)
    assert ww.load_counts(path, counts.forest) == counts
    with pytest.raises(ww.InputError, match="forest="):
        ww.load_counts(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not readable JSON"),
        ("[[3,2,1],[3]", "not readable JSON"),
        pytest.param("[" * 500_000, "not readable JSON", id="nested"),
        pytest.param(" " * 2_000_000, "far too large", id="huge"),
        ('{"learner": 1}', "one list of counts per tree"),
        ("[[3,2,1]]", "1 trees, but the model has 2"),
        ("[[3,2],[3]]", "tree 0 has 2 nodes"),
        ("[[3,2,true],[3]]", "must be integers"),
        ("[[3,2,1.0],[3]]", "must be integers"),
        ("[[3,4,-1],[3]]", "must be integers"),
        (f"[[{2**63},{2**63},0],[{2**63}]]", "must be integers"),
        ("[[3,2,2],[3]]", "another total"),
        ("[[3,2,1],[4]]", "tree 0 has 3 rows"),
    ],
)
def test_a_wrong_annotation_file_is_refused(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ww.InputError, match=rf"a\.json is neither.*{message}"):
        ww.load_counts(tmp_path / "a.json", STUMPS)


def _xgboost(treelite, X, y, **settings):
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(n_estimators=4, n_jobs=1, **settings).fit(X, y)
    return model, treelite.frontend.from_xgboost(model.get_booster())


def _lightgbm(treelite, X, y, **settings):
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1).fit(X, y, **settings)
    return model, treelite.frontend.from_lightgbm(model.booster_)


def _sklearn(treelite, X, y, kind, **settings):
    ensemble = pytest.importorskip("sklearn.ensemble")
    model = getattr(ensemble, kind)(random_state=0, **settings).fit(np.nan_to_num(X), y)
    return model, treelite.sklearn.import_model(model)


@pytest.mark.parametrize(
    ("train", "settings"),
    [
        (_xgboost, {}),
        (_xgboost, {"tree_method": "exact", "gamma": 3}),  # leaves pruned nodes in the arrays
        (_xgboost, {"enable_categorical": True, "feature_types": ["q", "q", "q", "c"]}),
        (_lightgbm, {}),
        (_lightgbm, {"categorical_feature": [3]}),
        (_sklearn, {"kind": "RandomForestClassifier", "n_estimators": 3}),
        (_sklearn, {"kind": "GradientBoostingClassifier", "n_estimators": 3}),
        (_sklearn, {"kind": "HistGradientBoostingClassifier", "max_iter": 3}),
        (_sklearn, {"kind": "IsolationForest", "n_estimators": 3}),
    ],
)
def test_annotations_equal_tl2cgens_own(tmp_path, train, settings):
    treelite, tl2cgen = pytest.importorskip("treelite"), pytest.importorskip("tl2cgen")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 4)).astype(np.float32)
    X[:, 3] = rng.integers(8, size=len(X))
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 3, [0.5, 1.5])
    X[:, :2][rng.random((len(X), 2)) < 0.1] = np.nan
    if settings.get("kind") == "GradientBoostingClassifier":
        X = np.nan_to_num(X)  # here Treelite sends NaN another way than scikit-learn's `apply`
    model, converted = train(treelite, X[:800], y[:800], **settings)
    ours, theirs = tmp_path / "ours.json", tmp_path / "theirs.json"
    tl2cgen.annotate_branch(converted, tl2cgen.DMatrix(X), theirs, nthread=1)
    counts = ww.branch_counts(model, X)
    counts.to_tl2cgen(ours)
    assert json.loads(ours.read_text()) == json.loads(theirs.read_text())
    assert ww.load_counts(theirs, model) == counts
