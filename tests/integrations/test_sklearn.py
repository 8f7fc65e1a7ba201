"""HistGradientBoosting on our histograms, against HistGradientBoosting on its own."""

import gc
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpwood as ww

ensemble = pytest.importorskip("sklearn.ensemble")
grower = pytest.importorskip("sklearn.ensemble._hist_gradient_boosting.grower")
integration = ww.integrations.sklearn
accelerate = integration.accelerate

Regressor = ensemble.HistGradientBoostingRegressor
Classifier = ensemble.HistGradientBoostingClassifier
ORIGINAL = grower.HistogramBuilder

# The estimator, its options, how many classes to cut the target into, and whether rows weigh in.
TASKS = {
    "regression": (Regressor, {}, None, False),
    "two classes": (Classifier, {}, 2, False),
    "three classes": (Classifier, {}, 3, False),
    "weighted regression": (Regressor, {}, None, True),
    "weighted classes": (Classifier, {}, 2, True),
    "interactions": (Regressor, {"interaction_cst": [[0, 1], [1, 2, 3]]}, None, False),
    "pairwise classes": (Classifier, {"interaction_cst": "pairwise"}, 2, True),
    "few bins": (Regressor, {"max_bins": 15, "monotonic_cst": [0] * 7 + [1]}, None, False),
    "poisson": (Regressor, {"loss": "poisson", "max_features": 0.5}, None, False),
}


def predictions(task, X, y, **more):
    estimator, options, n_classes, weighted = TASKS[task]
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y)) if weighted else None
    model = estimator(random_state=0, **options, **more).fit(X, y, sample_weight=weights)
    return model.predict_proba(X) if n_classes else model.predict(X)


def assert_agrees(engine, task, X, y, **options):
    with accelerate(engine) as run:
        found = predictions(task, X, y, **options)
    assert run.engine == engine
    np.testing.assert_allclose(found, predictions(task, X, y, **options), rtol=1e-6, atol=0)


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    y = np.exp(X[:, 0] * X[:, 1] / 4) + X[:, 7] ** 2
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


@pytest.fixture(scope="module")
def california(public_data):
    path = public_data / "forests" / "california" / "housing.csv"
    table = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=range(9))
    return table[:, :8], table[:, 8] / 1e5


@pytest.mark.parametrize("task", ["regression", "pairwise classes"])
def test_every_engine(engine, task, small):
    assert_agrees(engine, task, *small, max_iter=2, max_leaf_nodes=4)


@pytest.mark.parametrize("task", TASKS)
def test_every_kind_of_fit(task, small):
    assert_agrees("numpy", task, *small, max_iter=5)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "engine", ["numba", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
def test_california_housing(engine, task, california):
    assert_agrees(engine, task, *california, max_iter=20)


def test_each_fit_uploads_its_bins_once_and_lets_them_go(small, monkeypatch):
    uploads = []

    class Recording(ww.HistogramBuilder):
        def __init__(self, binned, *args, **kwargs):
            uploads.append(binned.shape)
            super().__init__(binned, *args, **kwargs)

    X, y = small
    with accelerate("numpy") as run:
        monkeypatch.setattr(integration, "HistogramBuilder", Recording)
        predictions("three classes", X, y, max_iter=3)
        predictions("regression", X[:300], y[:300], max_iter=3)
        gc.collect()
        assert not run._fits
    assert uploads == [(400, 8), (300, 8)]


def test_a_model_is_scikit_learn_s_own_and_can_be_warm_started(small):
    with accelerate():
        model = Regressor(max_iter=2, warm_start=True, random_state=0).fit(*small)
        model.set_params(max_iter=4).fit(*small)
    assert b"warpwood" not in pickle.dumps(model)
    expected = predictions("regression", *small, max_iter=4)
    np.testing.assert_allclose(model.predict(small[0]), expected, rtol=1e-6)


def test_threads_fit_side_by_side(small):
    def fit(task):
        return predictions(task, *small, max_iter=3, max_leaf_nodes=6)

    tasks = list(TASKS)[:4]
    with accelerate("numpy"), ThreadPoolExecutor(4) as pool:
        found = list(pool.map(fit, tasks))
    for task, each in zip(tasks, found, strict=True):
        np.testing.assert_allclose(each, fit(task), rtol=1e-6)


def test_scikit_learn_is_restored_after_an_error():
    with pytest.raises(ZeroDivisionError), accelerate():
        _ = 1 / 0
    assert grower.HistogramBuilder is ORIGINAL


def test_blocks_may_overlap_and_end_in_any_order(small):
    first, second = accelerate("numpy"), accelerate("numpy")
    first_run, second_run = first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    predictions("regression", *small, max_iter=1)
    second.__exit__(None, None, None)
    assert (first_run.engine, second_run.engine) == (None, "numpy")
    assert grower.HistogramBuilder is ORIGINAL


def test_a_wrong_engine_is_refused_on_entry():
    with pytest.raises(ww.InputError, match="engine"), accelerate("fast"):
        pass


@pytest.mark.parametrize(
    ("old", "new", "evidence"),
    [
        (
            "hessians_are_constant, n_threads\n",
            "hessians_are_constant, n_threads, 0\n",
            "TypeError",
        ),
        ("= HistogramBuilder(", "= Renamed(", "no longer uses"),
        ("self.histogram_builder.hessians[0]", "self.histogram_builder.gradients[0] ** 0", "Attri"),
        (
            "self._initialize_root()",
            "gradients *= 2; self._initialize_root()",
            "predicts differently",
        ),
    ],
)
def test_a_changed_private_interface_is_refused(monkeypatch, old, new, evidence):
    source = inspect.getsource(grower.TreeGrower)
    assert old in source

    def original(*args):
        return ORIGINAL(*args[:6])

    monkeypatch.setattr(grower, "HistogramBuilder", original)
    monkeypatch.setattr(grower, "Renamed", original, raising=False)
    edited = {}
    exec(source.replace(old, new), vars(grower), edited)
    fitting = "sklearn.ensemble._hist_gradient_boosting.gradient_boosting.TreeGrower"
    monkeypatch.setattr(fitting, edited["TreeGrower"])
    with pytest.raises(ww.WarpwoodError, match=f"scikit-learn .*{evidence}"), accelerate():
        pass
    assert grower.HistogramBuilder is original
