"""Every kind of model, against its own library and against shap."""

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain import brute_force
from tests.forests.explain.samples import assert_adds_up, assert_close
from tests.forests.loaders import zoo

OWN_VALUES = [
    *(f"xgboost {name}" for name in ("regression", "categories", "one-hot categories", "pruned")),
    *(f"xgboost {name}" for name in ("dart", "parallel trees", "two targets", "binary:logistic")),
    *(f"lightgbm {name}" for name in ("regression", "zero as missing", "categories", "dart")),
    *(f"lightgbm {name}" for name in ("one against all", "one leaf", "poisson")),
]
KNOWN_TO_SHAP = [
    *(f"sklearn {name}" for name in ("tree", "forest", "forest of two targets", "extra trees")),
    *(f"sklearn {name}" for name in ("boosting", "boosted binary", "histogram poisson")),
]


@pytest.mark.parametrize("name", OWN_VALUES)
def test_values_match_the_librarys_own(name):
    model, (rows, _) = zoo.case(name).model, zoo.training_rows(n_rows=100)
    if name.startswith("xgboost"):
        matrix = pytest.importorskip("xgboost").DMatrix(rows)
        theirs, tolerance = model.predict(matrix, pred_contribs=True), 1e-5
    else:
        theirs, tolerance = model.predict(rows, pred_contrib=True), 1e-12
    theirs = theirs.reshape(len(rows), -1, rows.shape[1] + 1).swapaxes(1, 2)
    ours = ww.shap_values(model, rows)
    joined = np.concatenate([ours.values, ours.base_values[:, None]], axis=1)
    assert_close(joined.reshape(theirs.shape), theirs, tolerance)


@pytest.mark.parametrize("name", KNOWN_TO_SHAP)
@pytest.mark.parametrize("against_rows", [False, True])
def test_values_match_shaps(name, against_rows):
    shap = pytest.importorskip("shap")
    model, (rows, _) = zoo.case(name).model, zoo.training_rows(nan=False, n_rows=60)
    rows += 1e-3  # off the thresholds, which shap narrows to float32 when it has a background
    background = rows[20:] if against_rows else None
    theirs = shap.TreeExplainer(model, background).shap_values(rows[:20])
    ours = ww.shap_values(model, rows[:20], background=background)
    assert_close(ours.values, theirs, 1e-6 if against_rows else 1e-12)


@pytest.mark.parametrize("name", ["xgboost categories", "xgboost two targets", "sklearn forest"])
def test_interactions_match_xgboosts_and_shaps(name):
    model, (rows, _) = zoo.case(name).model, zoo.training_rows(nan="xgboost" in name, n_rows=30)
    ours = ww.shap_interactions(model, rows)
    if name.startswith("xgboost"):
        theirs = model.predict(pytest.importorskip("xgboost").DMatrix(rows), pred_interactions=True)
        theirs = np.moveaxis(theirs, 1, -1) if theirs.ndim == 4 else theirs
        assert_close(ours.values, theirs[:, :-1, :-1], 1e-5)
    else:
        theirs = pytest.importorskip("shap").TreeExplainer(model).shap_interaction_values(rows)
        assert_close(ours.values, theirs)
    means = abs(ours.values).reshape(*ours.values.shape[:3], -1).mean(axis=(0, 3))
    streamed = ww.Explainer(model).interaction_importance(iter([rows[:9], rows[9:]]))
    assert streamed == pytest.approx({(a, b): size for a, b, size in ours.top_pairs(999)})
    assert ours.top_pairs(1)[0][2] == pytest.approx(np.triu(means, 1).max())


@pytest.mark.parametrize("name", zoo.MAKERS)
def test_every_model_adds_up(name):
    forest = ww.load_forest(zoo.case(name).model)
    rows = zoo.training_rows(n_rows=30)[0][:, : forest.n_features]
    for background in [rows[10:], *([None] if forest.has_covers else [])]:
        assert_adds_up(ww.shap_values(forest, rows[:10], background=background), forest, rows[:10])


@pytest.mark.parametrize("name", ["combinations", "named classes", "one-hot", "depth-wise"])
def test_catboost_is_explained_by_input_as_it_explains_itself(name):
    catboost = pytest.importorskip("catboost")
    from tests.forests.loaders.test_catboost import NEW, WORDS, fitted

    model, rows = fitted(name), NEW[:70]
    pool = catboost.Pool(rows, rows.flag if name == "combinations" else None, cat_features=WORDS)
    theirs = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    ours = ww.Explainer(model)(rows)  # by Numba where there is one, from a table of each leaf
    assert ours.feature_names == tuple(rows)
    joined = np.concatenate([ours.values, ours.base_values[:, None]], axis=1)
    assert_close(joined, np.moveaxis(theirs, -1, 1), 1e-9)
    pairs = ww.shap_interactions(model, rows)
    assert_close(pairs.values.sum(axis=2), ours.values)
    if name == "combinations":
        theirs = model.get_feature_importance(pool, type="ShapInteractionValues", thread_count=1)
        apart = ~np.eye(rows.shape[1], dtype=bool)  # its diagonal does not complete its ShapValues
        assert_close(pairs.values[:, apart], theirs[:, :-1, :-1][:, apart], 1e-9)
        against = catboost.Pool(NEW[-20:], NEW.flag[-20:], cat_features=WORDS)
        theirs = model.get_feature_importance(
            pool, "ShapValues", reference_data=against, thread_count=1
        )
        assert_close(ww.shap_values(model, rows, background=NEW[-20:]).values, theirs[:, :-1], 1e-9)


@pytest.mark.parametrize("name", ["combinations", "one-hot"])
def test_catboosts_features_show_the_rows_own_categories(name):
    pytest.importorskip("catboost")
    pytest.importorskip("shap")
    from tests.forests.loaders.test_catboost import NEW, fitted

    rows = NEW[:20]
    by_feature, by_input = (
        ww.shap_values(fitted(name), rows, by=by) for by in ("feature", "input")
    )
    shown, given = by_feature.to_shap().data, by_input.to_shap().data
    assert shown[:, : rows.shape[1]].astype(str).tolist() == given.astype(str).tolist()
    of_town = [at for at, each in enumerate(by_feature.feature_names) if "(town;" in each]
    assert of_town or name == "one-hot"
    for at in of_town:
        assert shown[:, at].tolist() == rows["town"].tolist()


def test_catboosts_uneven_trees_follow_the_definition():
    """CatBoost 1.2's own values for this model do not add up to its prediction."""
    catboost = pytest.importorskip("catboost")
    from tests.forests.loaders.test_catboost import QUIET

    rows = np.random.default_rng(0).normal(size=(300, 4))
    model = catboost.CatBoostClassifier(iterations=6, depth=4, grow_policy="Lossguide", **QUIET)
    forest = ww.load_forest(model.fit(rows, rows[:, 0] > 0))
    expected, _ = brute_force.by_covers(forest, rows[:3], forest.nodes.cover)
    found = ww.shap_values(forest, rows[:3])
    assert_close(found.values, expected.reshape(3, 4))
    assert_close(found.base_values + found.values.sum(1), model.predict(rows[:3], "RawFormulaVal"))


def test_a_fully_grown_forest(engine):
    ensemble = pytest.importorskip("sklearn.ensemble")
    rows = np.random.default_rng(0).normal(size=(60 if engine == "cuda" else 1500, 30))
    model = ensemble.RandomForestRegressor(2, max_features=3, random_state=0)
    forest = ww.load_forest(model.fit(rows, np.exp(rows.sum(axis=1) / 3)))
    for background in (None, rows[-20:]):
        found = ww.shap_values(forest, rows[:10], background=background, engine=engine)
        assert_adds_up(found, forest, rows[:10])


def test_boosts_covers_are_its_training_counts():
    rows, score = zoo.training_rows()
    forest = ww.boost(rows, score, n_trees=4)
    by_counts = ww.shap_values(forest, rows, background=ww.branch_counts(forest, rows))
    assert_close(ww.shap_values(forest, rows).values, by_counts.values)


def test_a_pipeline_is_explained_in_its_transformed_columns():
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("sklearn")
    from sklearn import compose, pipeline, preprocessing, tree

    frame = pandas.DataFrame({"size": np.arange(40.0), "city": ["Oslo", "Rome"] * 20})
    encode = compose.ColumnTransformer(
        [("code", preprocessing.OneHotEncoder(), ["city"])], remainder="passthrough"
    )
    model = pipeline.make_pipeline(encode, tree.DecisionTreeRegressor(max_depth=3))
    model.fit(frame, frame["size"] + 30 * (frame["city"] == "Rome"))
    found, transformed = ww.shap_values(model, frame, background=frame), encode.transform(frame)
    assert found.feature_names == ("code__city_Oslo", "code__city_Rome", "remainder__size")
    assert_close(
        found.values, ww.shap_values(model[-1], transformed, background=transformed).values
    )
