"""boost against HistGradientBoosting, and against its own forest."""

import numpy as np
import pytest

import warpwood as ww
from tests.histograms.samples import california
from warpwood import boosting


def table(n_rows, loss, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + rng.normal(scale=0.1, size=n_rows)
    X[rng.random(n_rows) < 0.2, 1] = np.nan
    X[y > 1, 3] = np.nan  # only whether it is missing says anything
    X[:2, 3] = -np.inf, np.inf
    return X, y if loss == "squared" else y + rng.normal(size=n_rows) > 0


@pytest.fixture
def grown(monkeypatch):
    """The trees that `boost` grows during the test."""
    trees, grow_tree = [], boosting.grow_tree

    def recording(*arguments):
        tree, leaves = grow_tree(*arguments)
        trees.append(tree)
        return tree, leaves

    monkeypatch.setattr(boosting, "grow_tree", recording)
    return trees


def assert_recounts(forest, X, trees):
    counts = ww.branch_counts(forest, X, engine="numpy")
    for t, tree in enumerate(trees):
        assert counts[t].tolist() == [node.n_rows for node in tree]
        assert counts[t].tolist() == forest.nodes.cover[forest.span(t)].tolist()


@pytest.mark.sanitize
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_every_engine_grows_the_same_forest(engine, grown, loss):
    X, y = table(600, loss)
    options = {"loss": loss, "n_trees": 4, "max_leaves": 7, "max_bins": 40, "learning_rate": 0.5}
    forest = ww.boost(X, y, engine=engine, **options)
    assert [len(tree) for tree in grown] == [13] * 4
    assert min(node.n_rows for tree in grown for node in tree) >= 20
    assert_recounts(forest, X, grown)
    assert forest.fingerprint == ww.boost(X, y, engine="numpy", **options).fingerprint


def test_any_number_of_threads_grows_the_same_forest(monkeypatch):
    pytest.importorskip("numba")
    for module in ("boosting.losses", "histograms.partition", "histograms.fixed_point"):
        monkeypatch.setattr(f"warpwood.{module}._numba.ROWS_PER_WORKER", 100)
    X, y = table(3000, "logistic")
    specified = ww.boost(X, y, loss="logistic", n_trees=5, engine="numpy")
    with ww.threads(3):
        forest = ww.boost(X, y, loss="logistic", n_trees=5, engine="numba")
    assert forest.fingerprint == specified.fingerprint


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_predicts_its_training_rows_as_scikit_learn_does(loss):
    ensemble = pytest.importorskip("sklearn.ensemble")
    X, y = table(3000, loss)
    X[:2, 3] = 0
    forest = ww.boost(X, y, loss=loss, n_trees=10, max_leaves=12, engine="numpy")
    options = {"max_iter": 10, "max_leaf_nodes": 12, "early_stopping": False}
    if loss == "squared":
        expected = ensemble.HistGradientBoostingRegressor(**options).fit(X, y).predict(X)
    else:
        model = ensemble.HistGradientBoostingClassifier(**options).fit(X, y)
        expected = model.predict_proba(X)[:, 1]
    # scikit-learn rounds its gradients to float32.
    np.testing.assert_allclose(ww.predict(forest, X), expected, atol=1e-6)


def test_california_error_is_within_two_percent_of_scikit_learn(public_data, grown):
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
    assert len(grown) == forest.n_trees == 100
    assert_recounts(forest, X[training], grown)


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
    forest = ww.boost(cp.asarray(X), cp.asarray(y), n_trees=2, max_leaves=3)
    assert forest.fingerprint == ww.boost(X, y, n_trees=2, max_leaves=3, engine="numpy").fingerprint


def test_a_frame_gives_its_column_names():
    pd = pytest.importorskip("pandas")
    X, y = table(200, "squared")
    frame = pd.DataFrame(X, columns=list("abcde"))
    forest = ww.boost(frame, pd.Series(y), n_trees=2)
    assert forest.feature_names == tuple("abcde")
    np.testing.assert_array_equal(ww.predict(forest, frame[list("edcba")]), ww.predict(forest, X))
