"""boost against the boosting libraries, and where one tree's time goes."""

import time
from collections import Counter
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import warpwood as ww
from benchmarks.forests import xgboost_with_cuda
from warpwood import arrays
from warpwood.boosting import growth, losses
from warpwood.runtime import cpu, cuda

ENGINES = ["numba", pytest.param("cuda", marks=pytest.mark.gpu)]
XGBOOST_ON_GPU = pytest.param("XGBoost on the GPU", marks=pytest.mark.gpu)
# Rows, features and leaves. The first is the training part of California housing in size.
SHAPES = {"16,512 x 8": (16_512, 8, 201), "1M x 32": (1_000_000, 32, 201)}


@pytest.fixture(scope="module")
def table(size):
    @cache
    def table(shape):
        n_rows, n_features, _ = SHAPES[shape]
        rng = np.random.default_rng(0)
        X = rng.standard_normal((size(n_rows, tiny=400), n_features), np.float32)
        y = X @ np.linspace(1, 0, n_features) + X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2])
        return X, y + rng.standard_normal(len(X))

    return table


def trainer(by, X, y, n_trees):
    """A function that fits with the same settings as the rest, and returns a `predict`."""
    shared = {"n_estimators": n_trees, "learning_rate": 0.1, "n_jobs": cpu.n_threads()}
    if by == "HistGradientBoosting":
        ensemble = pytest.importorskip("sklearn.ensemble")
        threadpoolctl = pytest.importorskip("threadpoolctl")
        model = ensemble.HistGradientBoostingRegressor(max_iter=n_trees, early_stopping=False)
        limit = threadpoolctl.threadpool_limits.wrap(cpu.n_threads(), "openmp")
        return limit(lambda: model.fit(X, y).predict)
    if by == "LightGBM":
        model = pytest.importorskip("lightgbm").LGBMRegressor(**shared, verbose=-1)
        return lambda: model.fit(X, y).booster_.predict
    if by.startswith("XGBoost"):
        on_gpu = by == "XGBoost on the GPU"
        xgboost = xgboost_with_cuda() if on_gpu else pytest.importorskip("xgboost")
        leaf_wise = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0}
        model = xgboost.XGBRegressor(**shared, **leaf_wise, min_child_weight=20, reg_lambda=0)
        device = "cuda" if on_gpu else "cpu"
        return lambda: model.set_params(device=device).fit(X, y).set_params(device="cpu").predict

    def fit():
        forest = ww.boost(X, y, n_trees=n_trees, engine=by)
        return lambda rows: ww.predict(forest, rows)

    return fit


@pytest.mark.parametrize(
    "by", [*ENGINES, "HistGradientBoosting", "LightGBM", "XGBoost", XGBOOST_ON_GPU]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_boost(measure, size, table, shape, by):
    X, y = table(shape)

    def check(predict):
        unexplained = np.mean((predict(X[:20_000]) - y[:20_000]) ** 2) / y.var()
        assert unexplained < size(0.27, tiny=0.98)

    trainer(by, X[:100], y[:100], 2)()  # compiles, so that the first round counts
    measure(
        f"boost, {shape}, 100 trees",
        by,
        trainer(by, X, y, size(100, tiny=2)),
        check=check,
        slow=len(X) > 100_000,
        target=1 if (shape, by) == ("1M x 32", "HistGradientBoosting") else None,
    )


class Round:
    """The state of logistic boosting between two trees, resident on one engine."""

    def __init__(self, X, y, engine):
        self.per_row = losses.OPERATION.module(engine)
        self.binned = ww.fit_bins(X).transform(X)
        self.host_labels, self.host_margins = (y > 0) * 1.0, X[:, 3].astype(np.float64)
        self.labels, self.margins, binned = (
            arrays.placed(array, device=engine == "cuda")
            for array in (self.host_labels, self.host_margins.copy(), self.binned)
        )
        self.builder = ww.HistogramBuilder(binned, *self.derivatives(), engine=engine)

    def derivatives(self):
        return self.per_row.derivatives("logistic", self.labels, self.margins)


def lone_steps(state, engine):
    """Each step's name, the call to time, and a check of its result."""
    builder, labels, margins = state.builder, state.host_labels, state.host_margins
    gradients, derivatives = special.expit(margins) - labels, state.derivatives()
    decrease = np.logaddexp(0, margins) - np.logaddexp(0, 2 * margins) + labels * margins
    left = np.flatnonzero(state.binned[:, 0] <= 100)
    rows, _ = builder.partition(None, 0, 255)
    parent, child = builder.build(), builder.build(builder.partition(None, 0, 100)[0])
    cells = state.binned[:, 0].astype(np.intp) * 5 + np.arange(len(labels)) % 5
    folded = np.bincount(cells, gradients, 256 * 5).reshape(256, 5)

    def close(found, expected):
        assert_allclose(arrays.to_host(found), expected, atol=1e-8)

    def dispatch():
        if engine == "cuda":
            return state.per_row.derivatives("squared", state.labels[:1], state.labels[:1])[0]
        done = np.ones(cpu.n_threads())
        cpu.run_tasks(lambda task, worker: done.put(task, 0), len(done))
        return done

    return {
        "loss": (state.derivatives, lambda found: close(found[0], gradients)),
        "loss decrease": (
            lambda: state.per_row.loss_decrease(
                "logistic", state.labels, state.margins, state.margins
            ),
            lambda found: close(found, decrease),
        ),
        "set_gradients": (
            lambda: builder.set_gradients(*derivatives),
            lambda _: close(builder.build(n_folds=5).sum_gradients[0], folded),
        ),
        "partition": (
            lambda: builder.partition(rows, 0, 100),
            lambda sides: assert_array_equal(np.asarray(sides[0]), left),
        ),
        "scatter-add with 5 folds": (
            lambda: builder.build(n_folds=5),
            lambda built: close(built.sum_gradients[0], folded),
        ),
        "subtraction": (
            lambda: parent - child,
            lambda rest: close(rest.count[1].sum(), len(labels) - len(left)),
        ),
        "one dispatch or launch": (dispatch, lambda found: close(found, 0)),
    }


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("step", range(7))
def test_one_step(measure, prepared, step, shape, engine):
    state, steps = prepared(shape, engine)
    name, (run, check) = list(steps.items())[step]
    measure(f"One step, {shape}: {name}", engine, run, check=check, rows=len(state.binned))


@pytest.fixture(scope="module")
def prepared(table):
    @cache
    def prepared(shape, engine):
        state = Round(*table(shape), engine)
        return state, lone_steps(state, engine)

    return prepared


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", SHAPES)
def test_one_tree(measure, monkeypatch, size, prepared, shape, engine):
    state, _ = prepared(shape, engine)
    n_leaves, margins = size(SHAPES[shape][2], tiny=4), state.margins.copy()

    def one_tree():
        state.builder.set_gradients(*state.derivatives())
        _, leaves = growth.grow_tree(state.builder, 255, n_leaves, 20)
        state.per_row.add_to_margins(margins, [(rows._rows, node.step) for node, rows in leaves])
        return leaves

    def check(leaves):
        assert len(leaves) == n_leaves
        held = np.concatenate([np.asarray(rows) for _, rows in leaves])
        assert_array_equal(np.sort(held), np.arange(len(margins)))

    steps = {
        "loss": (state, "derivatives"),
        "set_gradients": (ww.HistogramBuilder, "set_gradients"),
        "histograms": (ww.HistogramBuilder, "build"),
        "subtraction": (ww.Histogram, "__isub__"),
        "split search": (growth, "search"),
        "partition": (ww.HistogramBuilder, "_partition"),
        "margins": (state.per_row, "add_to_margins"),
    }
    with monkeypatch.context() as patch:
        shares = shares_of_time(one_tree, steps, patch, engine)
    work = f"One tree of {SHAPES[shape][2] - 1} splits, {shape}"
    measure(work, engine, one_tree, check=check, rows=len(margins), shares=shares)


def shares_of_time(run, steps, patch, engine, rounds=5):
    """The share of `run`'s time that each of `steps` takes. On the GPU, each is waited for."""
    seconds = Counter()

    def timed(step, function):
        def call(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            if engine == "cuda":
                cuda.synchronize()
            seconds[step] += time.perf_counter() - start
            return result

        return call

    run()
    for step, (owner, name) in steps.items():
        patch.setattr(owner, name, timed(step, getattr(owner, name)))
    for _ in range(rounds):
        timed("whole", run)()
    shares = {step: seconds[step] / seconds["whole"] for step in steps}
    return shares | {"unaccounted": 1 - sum(shares.values())}
