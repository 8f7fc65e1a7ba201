"""boost against HistGradientBoosting, and against its own forest."""

import zlib

import numpy as np
import pytest

import warpwood as ww
from tests.boosting.tables import exact_table, table
from tests.histograms.samples import california

# Rows, what becomes of y, options, and what version 0.1.0 grew in three trees.
RELEASED = {
    "squared": (500, lambda y: y, {"max_leaves": 6}, "16b9a278b5e5 d53c3dba"),
    "logistic": (
        500,
        lambda y: y > 3,
        {"max_leaves": 6, "loss": "logistic"},
        "374d56950800 39f1e7e1",
    ),
    "wide bins": (400, lambda y: y, {"max_leaves": 4, "max_bins": 300}, "339f4f284744 489532a4"),
    "ties": (
        48,
        lambda y: y // 3,
        {"max_leaves": 99, "min_leaf_rows": 1, "max_bins": 9},
        "5bc7d583ab9d 7a3c98ba",
    ),
    "gains underflow": (
        300,
        lambda y: y * 2.0**-600,
        {"max_leaves": 5, "max_bins": 9},
        "0ade5f598407 30b96e5c",
    ),
}


def digest(forest):
    """The fingerprint rounds leaf values to float32, so their own bits are added."""
    return f"{forest.fingerprint[:12]} {zlib.crc32(forest.nodes.value.astype('<f8')):08x}"


def assert_covers_are_counts(forest, X):
    counts = ww.branch_counts(forest, X, engine="numpy")
    np.testing.assert_array_equal(forest.nodes.cover, counts.visits)


@pytest.mark.parametrize("case", RELEASED)
def test_grows_the_released_forests(engine, case):
    n_rows, target, options, expected = RELEASED[case]
    X, y = exact_table(n_rows)
    forest = ww.boost(X, target(y), n_trees=3, engine=engine, **options)
    assert digest(forest) == expected
    assert_covers_are_counts(forest, X)


@pytest.mark.sanitize
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_engine_grows_the_same_forest(engine, loss, weighted):
    X, y = table(600, loss)
    options = {"loss": loss, "n_trees": 2, "max_leaves": 7, "max_bins": 40, "learning_rate": 0.5}
    if weighted:
        options |= {"sample_weight": np.arange(600) % 7 / 3, "l2": 2.5}
    forest, specified = (ww.boost(X, y, engine=name, **options) for name in (engine, "numpy"))
    assert np.diff(forest.tree_offsets).tolist() == [13, 13]
    assert ww.branch_counts(forest, X, engine="numpy").visits.min() >= 20
    assert digest(forest) == digest(specified)
    np.testing.assert_array_equal(forest.nodes.cover, specified.nodes.cover)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_any_threads_and_shards_grow_the_same_forest(monkeypatch, loss, n_threads):
    pytest.importorskip("numba")
    for name, value in {
        "boosting.losses._numba.ROWS_PER_WORKER": 100,
        "boosting.growth._numba.SPLITS_PER_CALL": 7,
        "histograms.fixed_point._numba.ROWS_PER_WORKER": 100,
        "histograms.builder._numba.UPDATES_PER_WORKER": 400,
        "histograms.builder._numba.UPDATES_PER_MERGED_CELL": 0,
        "histograms.builder._numba.UPDATES_PER_TASK": 4000,
    }.items():
        monkeypatch.setattr(f"warpwood.{name}", value)
    X, y = table(3000, loss)
    order = X[:, 0].argsort()  # so that many leaves have no rows in some shard
    X, y, options = X[order], y[order], {"loss": loss, "n_trees": 3, "max_leaves": 60}
    with ww.threads(n_threads):
        forest = ww.boost(X, y, engine="numba", **options)
    assert digest(forest) == digest(ww.boost(X, y, engine="numpy", **options))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("weighted", "l2"), [(False, 0), (False, 7.5), (True, 0), (True, 7.5)])
def test_predicts_its_training_rows_as_scikit_learn_does(loss, weighted, l2):
    ensemble = pytest.importorskip("sklearn.ensemble")
    X, y = table(3000, loss)
    X[:2, 3] = 0
    weights = None
    if weighted:  # scikit-learn weighs its quantiles, so there must be none
        X, weights = X.round(1), np.random.default_rng(1).integers(1, 9, 3000) / 4
    forest = ww.boost(
        X, y, sample_weight=weights, loss=loss, n_trees=10, max_leaves=12, l2=l2, engine="numpy"
    )
    kind = "Regressor" if loss == "squared" else "Classifier"
    model = getattr(ensemble, f"HistGradientBoosting{kind}")(
        max_iter=10, max_leaf_nodes=12, l2_regularization=l2, early_stopping=False
    ).fit(X, y, sample_weight=weights)
    expected = model.predict(X) if loss == "squared" else model.predict_proba(X)[:, 1]
    # scikit-learn rounds its gradients to float32.
    np.testing.assert_allclose(ww.predict(forest, X), expected, atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_whole_weights_act_as_repeated_rows(loss):
    X, y = exact_table(200)
    y, repeats = y if loss == "squared" else y > 3, np.arange(200) % 3 + 1
    options = {"loss": loss, "n_trees": 3, "max_leaves": 5, "min_leaf_rows": 1, "l2": 1}
    weighted = ww.boost(X, y, sample_weight=repeats, **options)
    repeated = ww.boost(X.repeat(repeats, axis=0), y.repeat(repeats), **options)
    np.testing.assert_allclose(ww.predict(weighted, X), ww.predict(repeated, X), rtol=1e-12)
    np.testing.assert_array_equal(weighted.nodes.cover, repeated.nodes.cover)


def test_a_row_of_no_weight_teaches_nothing():
    X, y = table(500, "squared")
    weights = np.arange(500) % 2
    plain, spoiled = (
        ww.boost(X, targets, sample_weight=weights, n_trees=3)
        for targets in (y, np.where(weights, y, 1e9))
    )
    assert digest(plain) == digest(spoiled)
    assert plain.has_covers


@pytest.mark.parametrize("weight", [1, 2.0**-100, 2.0**100])
def test_the_size_of_the_weights_does_not_matter(weight):
    X, y = table(500, "logistic")
    plain = ww.boost(X, y, loss="logistic", n_trees=3)
    weighted = ww.boost(X, y, loss="logistic", n_trees=3, sample_weight=np.full(500, weight))
    assert digest(weighted) == digest(plain)
    np.testing.assert_array_equal(weighted.nodes.cover, plain.nodes.cover * weight)


def test_california_error_is_within_two_percent_of_scikit_learn(public_data):
    ensemble = pytest.importorskip("sklearn.ensemble")
    X, y = california(public_data)
    held_out, training = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    forest = ww.boost(X[training], y[training])
    model = ensemble.HistGradientBoostingRegressor(early_stopping=False)
    predictions = (
        ww.predict(forest, X[held_out]),
        model.fit(X[training], y[training]).predict(X[held_out]),
    )
    ours, theirs = (np.mean((found - y[held_out]) ** 2) for found in predictions)
    assert ours == pytest.approx(theirs, rel=0.02)
    assert forest.n_trees == 100
    assert_covers_are_counts(forest, X[training])


def test_saves_and_loads(tmp_path):
    X, y = table(500, "logistic")
    forest = ww.boost(X, y, loss="logistic", n_trees=3, max_bins=1000)
    forest.save(tmp_path / "model.warpwood")
    loaded = ww.load_forest(tmp_path / "model.warpwood")
    np.testing.assert_array_equal(ww.predict(loaded, X), ww.predict(forest, X))


@pytest.mark.parametrize(
    ("X", "y", "loss", "expected"),
    [
        ([[1.0]], [3.0], "squared", 3),
        (np.full((50, 2), np.nan), np.arange(50), "squared", 24.5),
        (np.arange(50)[:, None], np.full(50, 0.1), "squared", 0.1),
        (np.arange(50)[:, None], np.ones(50), "logistic", 1),
        (np.arange(50)[:, None], np.zeros(50), "logistic", 0),
    ],
)
def test_with_nothing_to_learn_every_tree_is_a_leaf(engine, X, y, loss, expected):
    forest = ww.boost(X, y, loss=loss, n_trees=2, engine=engine)
    assert forest.n_nodes == 2
    assert ww.predict(forest, X, engine="numpy") == pytest.approx(expected)


@pytest.mark.parametrize("power", [-200, 400])
def test_the_size_of_y_does_not_matter(power):
    X, y = table(500, "squared")
    plain, scaled = (ww.predict(ww.boost(X, y * k, n_trees=3), X) for k in (1, 2.0**power))
    np.testing.assert_array_equal(scaled, plain * 2.0**power)


def test_device_input(cp):
    X, y = table(200, "squared")
    weights, options = np.arange(200) % 3, {"n_trees": 2, "max_leaves": 3}
    forest = ww.boost(cp.asarray(X), cp.asarray(y), sample_weight=cp.asarray(weights), **options)
    assert digest(forest) == digest(ww.boost(X, y, sample_weight=weights, **options))


def test_a_frame_gives_its_column_names():
    pd = pytest.importorskip("pandas")
    X, y = table(200, "squared")
    frame = pd.DataFrame(X, columns=list("abcde"))
    forest = ww.boost(frame, pd.Series(y), n_trees=2)
    assert forest.feature_names == tuple("abcde")
    np.testing.assert_array_equal(ww.predict(forest, frame[list("edcba")]), ww.predict(forest, X))
