"""What newer and older releases of the libraries save, and releases that do not exist yet."""

import json
import struct
import warnings

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo
from tests.forests.loaders.make_fixtures import FOLDER, NAMED, NAMED_COLUMNS
from tests.forests.loaders.stumps import lightgbm_text, xgboost_json
from warpwood.forests.loaders import sklearn, treelite
from warpwood.forests.loaders import xgboost as xgboost_loader

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.array([[0.0], [1.0]])


def xgboost_file(version, *, names=None, **options):
    """The stump. `names` are the categories of its feature, with their offsets counted in bytes."""
    document = json.loads(xgboost_json(**options)) | {"version": version}
    if names:
        offsets = np.cumsum([0, *(len(name.encode()) for name in names)]).tolist()
        encoding = {"offsets": offsets, "values": list("".join(names).encode())}
        document["learner"]["gradient_booster"]["model"]["cats"] = {"enc": [encoding]}
    return json.dumps(document).encode()


def treelite_file(major, minor):
    return (
        struct.pack("<ii", major, minor) + (FOLDER / "treelite_float32.checkpoint").read_bytes()[8:]
    )


@pytest.mark.parametrize(
    ("tested", "newer", "release"),
    [
        (xgboost_file([3, 5, 9]), xgboost_file([3, 10, 0]), "XGBoost 3.10"),
        (xgboost_file([2, 9, 0]), xgboost_file([4, 0, 0]), "XGBoost 4.0"),
        (lightgbm_text(), lightgbm_text().replace(b"=v4", b"=v5"), "LightGBM 5"),
        (treelite_file(4, 8), treelite_file(4, 9), "Treelite 4.9"),
        (treelite_file(4, 0), treelite_file(5, 0), "Treelite 5.0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_from_a_newer_release_loads_with_one_warning(tested, newer, release):
    expected = ww.load_forest(tested).fingerprint
    with pytest.warns(UserWarning, match=f"saved by {release}, and") as caught:
        assert ww.load_forest(newer).fingerprint == expected
    assert len(caught) == 1


@pytest.mark.parametrize(("version", "expected"), [([3, 3, 0], [5, 3]), ([3, 4, 0], [3, 5])])
def test_xgboost_sorts_quantiles_from_3_4(version, expected, engine):
    parameters = {"num_target": "2", "base_score": "[4,2]"}
    options = {"objective": "reg:quantileerror", "parameters": parameters}
    vectors = {"tree_param": {"num_nodes": "3", "size_leaf_vector": "2"}, "base_weights": [1] * 6}
    forest = ww.load_forest(xgboost_file(version, **options, **vectors))
    assert ww.predict(forest, ROWS[:1], raw=True, engine=engine).tolist() == [[5, 3]]
    assert ww.predict(forest, ROWS[:1], engine=engine).tolist() == [expected]


def test_xgboost_3_4_names_one_row_at_a_time(tmp_path):
    ww.load_forest(FOLDER / NAMED).save(tmp_path / "model")
    with np.load((FOLDER / NAMED).with_suffix(".npz")) as stored:
        expected = stored["predictions"]
    for forest in map(ww.load_forest, (FOLDER / NAMED, tmp_path / "model")):
        assert forest.inputs.categories == {0: ("Ö", "N", "S", "V"), 1: (1, 7, 40000, 65535)}
        rows = [{name: cells[i : i + 1] for name, cells in NAMED_COLUMNS.items()} for i in range(4)]
        zoo.assert_close(ww.predict(forest, rows), expected)


def test_xgboost_unsigned_categories_of_32_bits():
    xgboost, pd = pytest.importorskip("xgboost", "3.4"), pytest.importorskip("pandas")
    frame = pd.DataFrame({"id": pd.Categorical(np.uint32([5, 3 * 10**9, 2**32 - 1] * 9))})
    model = xgboost.XGBRegressor(n_estimators=2, enable_categorical=True).fit(frame, [0, 1, 5] * 9)
    zoo.assert_close(ww.predict(ww.load_forest(model), frame), model.predict(frame))


def test_names_that_an_older_xgboost_leaves_open_are_refused():
    """By characters these are ÖN, S and V, so S has another code."""
    forest = ww.load_forest(xgboost_file([3, 2, 0], names="ÖNSV", split_conditions=[1.5, 1, 2]))
    with pytest.raises(ww.InputError, match="'S' so that they can be read in two ways"):
        ww.predict(forest, {"wind": ["S"]})
    assert ww.predict(forest, {"wind": list("ÖNSV")}).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("model", "released"),
    [
        (FOLDER / "xgboost_3_4_quantiles.ubj", "c2ebd75e7ac3df54"),
        (FOLDER / "xgboost_1_7_dart.model", "9c7f71e721e6d3af"),
        (FOLDER / "lightgbm_categories.txt", "81a2cbbce37e5305"),
        (FOLDER / "treelite_float32.checkpoint", "452a592e2c25cba2"),
        (xgboost_file([3, 4, 1], names="ÖNSV"), "07aef3951db7df97"),
    ],
    ids=range(5),
)
def test_fingerprints_are_those_that_saved_counts_were_made_with(model, released):
    assert ww.load_forest(model).fingerprint[:16] == released


def assert_only_predictions_are_refused(forest, rows, margins, objective):
    assert ww.branch_counts(forest, rows).n_rows == len(rows)
    zoo.assert_close(ww.predict(forest, rows, raw=True), np.asarray(margins))
    with pytest.raises(ww.InputError, match=f"how '{objective}' turns.*raw=True"):
        ww.predict(forest, rows)


def test_an_unknown_objective_in_a_file(tmp_path):
    content = xgboost_file([3, 5, 0], objective="reg:novel")
    with pytest.raises(ww.InputError, match=r"'reg:novel'.*base_score.*verify=False"):
        ww.load_forest(content)
    forest = ww.load_forest(content, verify=False)
    ww.load_forest(lightgbm_text("objective=reg:novel sqrt")).save(tmp_path / "model")
    for loaded in (forest, ww.load_forest(tmp_path / "model")):
        assert_only_predictions_are_refused(loaded, ROWS, [1, 2], "reg:novel")


@pytest.mark.parametrize(
    ("name", "loader", "objective"),
    [
        ("xgboost count:poisson", xgboost_loader, "count:poisson"),
        ("xgboost parallel trees", xgboost_loader, "multi:softprob"),
        ("treelite sigmoid", treelite, "sigmoid"),
        ("sklearn boosted binary", sklearn, "LogitLink"),
    ],
)
def test_an_unknown_objective_in_a_live_model(name, loader, objective, monkeypatch):
    case, (X, _) = zoo.case(name), zoo.training_rows(nan=False)
    monkeypatch.delitem(loader._LINKS, objective)
    forest = ww.load_forest(case.model)
    X = np.ascontiguousarray(X[:, : forest.n_features])
    assert_only_predictions_are_refused(forest, X, case.margins(X), objective)
    if loader is xgboost_loader:
        assert ww.load_forest(case.model.save_raw(), verify=False).fingerprint == forest.fingerprint


def test_xgboost_3_5_keeps_names_under_another_key():
    content = xgboost_file([3, 5, 0], names="ÖNSV").replace(b'"values"', b'"utf8_bytes"')
    assert ww.load_forest(content).inputs.categories == {0: tuple("ÖNSV")}


@pytest.mark.parametrize("name", ["reg:normal", "reg:squaredlog1perror", "reg:squaredlogerror"])
def test_the_objectives_of_xgboost_3_5_with_categories(name):
    xgboost, pd = pytest.importorskip("xgboost", "3.5"), pytest.importorskip("pandas")
    cells = {"wind": list("ÖNS") * 20, "id": np.uint8([1, 200] * 30), "n": [-5, 2**40, 7, 7] * 15}
    frame = pd.DataFrame(cells).astype("category")
    model = xgboost.XGBRegressor(n_estimators=3, objective=name, n_jobs=1)
    with warnings.catch_warnings(action="ignore"):  # it has deprecated the last
        model.fit(frame, np.arange(60) % 12)
    for given in (model, *map(model.get_booster().save_raw, ("json", "ubj"))):
        zoo.assert_close(ww.predict(ww.load_forest(given), frame), model.predict(frame))


@pytest.mark.parametrize(
    ("objective", "released"),
    [("reg:normal", "90d4a99d8c31389e"), ("reg:squaredlog1perror", "36a93d7a74534cfe")],
)
def test_objectives_that_were_unknown_keep_their_fingerprints(objective, released):
    assert ww.load_forest(xgboost_file([3, 5, 0], objective=objective)).fingerprint[:16] == released
