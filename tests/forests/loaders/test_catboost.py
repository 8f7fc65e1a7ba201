"""CatBoost's models, against its own predictions, leaves and hashes."""

import json
import pickle
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import warpwood as ww
from warpwood import device
from warpwood.forests.category_statistics import LOOK_UP, warm_look_up
from warpwood.forests.city_hash import category_hash, name_with_hash
from warpwood.forests.lineage import sources_of
from warpwood.forests.loaders import catboost as loader

catboost, pd = pytest.importorskip("catboost"), pytest.importorskip("pandas")

QUIET = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
WORDS = ["town", "shop", "side", "flag"]


def table(n_rows, seed, towns="xyzÖ"):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "a": rng.normal(size=n_rows).round(1),
            "town": rng.choice([*towns, "NA", "nan"], n_rows),
            "b": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows).round(1)),
            "shop": rng.choice([1, -7, 300, 5, 10 + seed], n_rows),
            "side": rng.choice(["p", "q"], n_rows),
            "flag": rng.random(n_rows) < 0.5,
        }
    )


X, NEW = table(300, 0), table(200, 1, "xyzÖw")
SCORE = (
    3 * (X.b.isna() & (X.town == "x"))
    + 4 * ((X.town == "y") & (X.shop == -7))
    + 2 * ((X.side == "p") & (X.shop == 1))
    + 2 * (X.town == "nan")
    + X.flag
    + (X.a > 0)
).to_numpy(float)
CLASSES = SCORE.clip(0, 2).astype(int)
# In a model of few trees, CatBoost combines categories only if it is told to.
COMBINED = {"iterations": 40, "max_ctr_complexity": 3, "learning_rate": 0.3}
CTRS = ["Buckets:TargetBorderCount=2", "BinarizedTargetMeanValue", "Counter:Prior=0.5"]
TWO_TARGETS, LABELS = np.c_[SCORE > 1, X.a > 0] + 0, {"loss_function": "MultiLogloss"}
CASES = {
    "combinations": ("Classifier", SCORE > 1, COMBINED | {"nan_mode": "Max"}),
    "named classes": ("Classifier", np.array(["lo", "mid", "hi"])[CLASSES], {}),
    "absent classes": ("Classifier", 2 * CLASSES, {"classes_count": 6}),
    "one against all": ("Classifier", CLASSES, {"loss_function": "MultiClassOneVsAll"}),
    "labels": ("Classifier", TWO_TARGETS, LABELS | {"one_hot_max_size": 9}),
    "other statistics": ("Regressor", SCORE, COMBINED | {"simple_ctr": CTRS}),
    "several borders": ("Regressor", SCORE, {"ctr_target_border_count": 3}),
    "one-hot": ("Regressor", SCORE, {"one_hot_max_size": 9, "loss_function": "Poisson"}),
    "depth-wise": ("Regressor", SCORE, {"grow_policy": "Depthwise"}),
    "loss-guided": ("Classifier", CLASSES, {"grow_policy": "Lossguide", "depth": 5}),
    "uncertainty": ("Regressor", SCORE, {"loss_function": "RMSEWithUncertainty"}),
}


@cache
def fitted(name):
    kind, target, options = CASES[name]
    options = {"iterations": 12, "depth": 4, "cat_features": WORDS} | QUIET | options
    return getattr(catboost, f"CatBoost{kind}")(**options).fit(X, target)


def own_answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows, thread_count=1)


def assert_same(forest, rows, expected, engine="numpy"):
    np.testing.assert_allclose(ww.predict(forest, rows, engine=engine), expected, 1e-9, 1e-12)


@pytest.mark.parametrize("name", CASES)
def test_predictions_and_leaves_are_its_own_on_unseen_categories_and_missing_numbers(name):
    model = fitted(name)
    forest = ww.load_forest(model)
    assert_same(forest, NEW, own_answers(model, NEW))
    leaves = model.calc_leaf_indexes(NEW, thread_count=1)
    assert np.array_equal(ww.apply(forest, NEW, engine="numpy"), leaves)
    assert (forest.nodes.cover[forest.depth == 0] == len(X)).all()


def test_files_and_copies_give_the_same_forest(engine, tmp_path, monkeypatch):
    model = fitted("combinations")
    forest, expected = ww.load_forest(model), own_answers(model, NEW)
    kinds = {term.kind for terms in forest._statistics.tables for term in terms}
    assert kinds >= {"category", "is", "above or missing"}
    assert max(map(len, sources_of(forest))) > 1
    model.save_model(tmp_path / "cbm")
    model.save_model(tmp_path / "json", format="json")
    forest.save(tmp_path / "forest")
    ww.branch_counts(forest, X, engine=engine).save(tmp_path / "counts")
    copies = [ww.load_forest(tmp_path / "cbm"), pickle.loads(pickle.dumps(forest))]
    monkeypatch.setitem(sys.modules, "catboost", None)
    copies += [ww.load_forest(tmp_path / name) for name in ("json", "forest")]
    for copy in (*copies, ww.load_counts(tmp_path / "counts").forest):
        assert (copy.fingerprint, copy.input_names) == (forest.fingerprint, tuple(X))
        assert copy.outputs.classes == (False, True)
        assert_same(copy, NEW, expected, engine)
    with pytest.raises(ww.InputError, match=r"needs CatBoost.*format='json'"):
        ww.load_forest(tmp_path / "cbm")


def test_a_model_of_numbers_alone_takes_arrays_and_keeps_its_scale():
    rows = X[["a", "b"]].to_numpy()
    model = catboost.CatBoostRegressor(iterations=5, **QUIET).fit(rows, SCORE)
    model.set_scale_and_bias(0.5, [7])
    forest = ww.load_forest(model)
    assert (forest.preprocessing, forest.input_names) == (None, None)
    assert_same(forest, rows, own_answers(model, rows))


def test_a_pipeline_may_hand_it_an_array_of_objects():
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    trees = catboost.CatBoostRegressor(iterations=5, cat_features=[1, 3, 4, 5], **QUIET)
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), trees).fit(X, SCORE)
    assert_same(ww.load_forest(model), NEW, model.predict(NEW))


def test_a_sum_of_models_loads_only_where_it_can_be_checked(tmp_path):
    model = catboost.sum_models([fitted("several borders")] * 2, [0.2, 0.5])
    assert_same(ww.load_forest(model), NEW, own_answers(model, NEW))
    model.save_model(tmp_path / "model", format="json")
    with pytest.raises(ww.InputError, match="the JSON of a sum of CatBoost models"):
        ww.load_forest(tmp_path / "model")


def test_a_category_is_known_however_a_file_or_a_reader_spells_it(tmp_path):
    model, rows = fitted("combinations"), NEW[NEW.town != "NA"]
    forest, expected = ww.load_forest(model), own_answers(model, rows)
    as_read = rows.assign(town=rows.town.mask(rows.town == "nan"), shop=rows.shop.astype(float))
    text = as_read.assign(flag=np.where(rows.flag, "true", "FALSE")).to_csv(index=False)
    text = text.replace("Ö", "O\u0308").replace("-7.0", "\u22127.0")
    (tmp_path / "rows.csv").write_text(text, encoding="utf-8")
    for given in (as_read, as_read.to_numpy(), tmp_path / "rows.csv"):
        assert_same(forest, given, expected)
    assert_same(forest, rows.assign(town=None), own_answers(model, rows.assign(town="nan")))


def test_hashes_are_catboosts_for_names_of_every_length(tmp_path):
    names = ["".join(chr(97 + n * i % 26) for i in range(n)) for n in range(200)] + ["Zürich 東京"]
    pool = catboost.Pool([[name] for name in names * 2], np.arange(402) % 3, cat_features=[0])
    model = catboost.CatBoostRegressor(iterations=1, **QUIET).fit(pool)
    model.save_model(tmp_path / "model", format="json", pool=pool)
    listed = json.loads((tmp_path / "model").read_bytes())["features_info"]["cat_features_hash"]
    assert {each["value"] for each in listed} == set(names)
    for each in listed:
        ours = category_hash(each["value"].encode())
        assert ours % 2**32 == each["hash"] % 2**32
        assert category_hash(name_with_hash(ours)) == ours


def test_a_misread_statistic_is_noticed_as_the_model_loads(monkeypatch):
    def with_keys_moved(*arguments, read=loader._statistics):
        step = read(*arguments)
        return replace(step, keys=np.roll(step.keys, 1))

    monkeypatch.setattr(loader, "_statistics", with_keys_moved)
    with pytest.raises(ww.InputError, match="does not reproduce this CatBoostClassifier"):
        ww.load_forest(fitted("combinations"))


def test_what_cannot_be_followed_is_refused_by_name(tmp_path):
    vectors = pd.DataFrame({"a": X.a, "v": list(np.c_[SCORE, X.a])})
    model = catboost.CatBoostClassifier(iterations=2, embedding_features=["v"], **QUIET)
    with pytest.raises(ww.InputError, match="CatBoostClassifier is not fitted"):
        ww.load_forest(model)
    with pytest.raises(ww.InputError, match="CatBoost's embedding features"):
        ww.load_forest(model.fit(vectors, SCORE > 1))
    with pytest.raises(ww.InputError, match=r"'shop'.*text or whole numbers, not 0\.5"):
        ww.predict(ww.load_forest(fitted("one-hot")), X.assign(shop=0.5))
    with pytest.raises(ww.InputError, match="missing= is not supported"):
        ww.load_forest(fitted("one-hot"), missing=0)
    fitted("combinations").save_model(tmp_path / "model")
    for end in (900, -100, -1):
        with pytest.raises(ww.InputError, match="CatBoost cannot read it"):
            ww.load_forest((tmp_path / "model").read_bytes()[:end])


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (TWO_TARGETS, LABELS, "MultiLogloss has several targets"),
        (SCORE, {"simple_ctr": ["Borders", "Borders:TargetBorderCount=3"]}, "listed twice"),
    ],
)
def test_a_json_file_that_has_lost_statistics_is_refused(target, options, cause, tmp_path):
    model = catboost.CatBoost({"iterations": 12, "cat_features": WORDS} | QUIET | options)
    model.fit(X, target).save_model(tmp_path / "model", format="json")
    with pytest.raises(ww.InputError, match=cause):
        ww.load_forest(tmp_path / "model")


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("name", ["combinations", "other statistics"])
def test_either_engine_looks_up_the_statistics(monkeypatch, name, engine):
    if engine == "numba":
        pytest.importorskip("numba")
    monkeypatch.setenv("WARPWOOD_ENGINE", engine)
    model = fitted(name)
    np.testing.assert_allclose(
        ww.predict(ww.load_forest(model), NEW, raw=True),
        model.predict(NEW, prediction_type="RawFormulaVal"),
        1e-6,
    )


def test_other_covers_do_not_get_the_tables_kept_for_the_models_own():
    pytest.importorskip("numba")
    forest = ww.load_forest(fitted("combinations"))
    for background in (None, ww.branch_counts(forest, NEW), None):
        found, expected = (
            ww.shap_values(forest, NEW, background=background, engine=engine).values
            for engine in ("numba", "numpy")
        )
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_gpu_user_gets_the_look_up_warmed_and_few_rows_compile_nothing(monkeypatch):
    forest, asked = ww.load_forest(fitted("combinations")), []
    monkeypatch.setattr(device, "named_engine", lambda _: "cuda")
    monkeypatch.setattr(type(LOOK_UP), "run", lambda _, engine, *__: asked.append(engine))
    warm_look_up("cuda")
    for rows in (NEW[:3], NEW):
        forest.preprocessing.steps[-1].transform(rows)
    assert asked == [device.best_host_engine(), "numpy", "auto"]
