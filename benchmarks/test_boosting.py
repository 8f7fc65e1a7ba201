"""boost against the boosting libraries, and where one tree's time goes."""

import runpy
import time
from collections import Counter
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import warpwood as ww
from benchmarks.forests import xgboost_with_cuda
from warpwood import arrays
from warpwood.boosting import best_split, best_splits, losses, training
from warpwood.histograms import fixed_point
from warpwood.runtime import cpu, cuda

ENGINES = ["numba", pytest.param("cuda", marks=pytest.mark.gpu)]
XGBOOST_ON_GPU = pytest.param("XGBoost on the GPU", marks=pytest.mark.gpu)
# The first is the training part of California housing in size.
SHAPES = {"16,512 x 8": (16_512, 8), "1M x 32": (1_000_000, 32)}
TARGETS = {
    ("16,512 x 8", "LightGBM"): 1,
    ("1M x 32", "LightGBM"): 1.5,
    ("1M x 32", "HistGradientBoosting"): 1,
    **{(shape, "XGBoost on the GPU"): 1.5 for shape in SHAPES},
}
EXAMPLE = Path(__file__).parents[1] / "examples" / "grow_a_tree.py"


@pytest.fixture(scope="module")
def table(size):
    @cache
    def table(shape):
        n_rows, n_features = SHAPES[shape]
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


def checker(X, y, most_unexplained):
    def check(predict):
        assert np.mean((predict(X[:20_000]) - y[:20_000]) ** 2) / y.var() < most_unexplained

    return check


@pytest.mark.parametrize(
    "by", [*ENGINES, "HistGradientBoosting", "LightGBM", "XGBoost", XGBOOST_ON_GPU]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_boost(measure, size, table, shape, by):
    X, y = table(shape)
    trainer(by, X[:100], y[:100], 2)()  # compiles, so that the first round counts
    measure(
        f"boost, {shape}, 100 trees",
        by,
        trainer(by, X, y, size(100, tiny=2)),
        check=checker(X, y, size(0.27, tiny=0.98)),
        slow=len(X) > 100_000,
        target=TARGETS.get((shape, by)),
    )


@pytest.mark.parametrize("by", ["numba", "LightGBM"])
def test_boost_on_california_housing(measure, size, public_data, by):
    housing = public_data / "forests/california/housing.csv"
    cells = np.genfromtxt(housing, delimiter=",", skip_header=1, usecols=range(9))
    X, y = cells[:, :8], cells[:, 8]
    measure(
        "boost, California housing, 100 trees",
        by,
        trainer(by, X, y, size(100, tiny=2)),
        check=checker(X, y, size(0.15, tiny=0.98)),
        target=1.5 if by == "LightGBM" else None,
    )


@pytest.mark.parametrize("by", [*ENGINES, "LightGBM"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_depth_wise_example(measure, size, table, shape, by):
    X, y = table(shape)
    n_trees = 30 if SHAPES[shape][0] > 100_000 else 100
    example = runpy.run_path(str(EXAMPLE))["fit"]

    def fit(X, y, n_trees):
        if by != "LightGBM":
            forest = example(X, y, n_trees, max_depth=6, l2=1, engine=by)
            return lambda rows: ww.predict(forest, rows)
        shared = {"max_depth": 6, "num_leaves": 64, "reg_lambda": 1, "n_jobs": cpu.n_threads()}
        lightgbm = pytest.importorskip("lightgbm")
        return lightgbm.LGBMRegressor(n_estimators=n_trees, **shared, verbose=-1).fit(X, y).predict

    fit(X[:100], y[:100], 2)  # compiles, so that the first round counts
    measure(
        f"The depth-wise example, {shape}, {n_trees} trees of depth 6",
        by,
        lambda: fit(X, y, size(n_trees, tiny=2)),
        check=checker(X, y, size({100: 0.27, 30: 0.5}[n_trees], tiny=0.98)),
        slow=len(X) > 100_000,
        target=1 / 1.5 if by == "LightGBM" else None,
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


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_level_of_nodes(measure, size, prepared, shape, engine, together):
    builder = prepared(shape, engine)[0].builder
    rows = [None]
    for feature in range(size(6, tiny=2)):
        sides = builder.partition_many(rows, [(feature, 127)] * len(rows))
        rows = [side for pair in sides for side in pair]

    def at_once():
        return builder.partition_many(rows, best_splits(builder.build_many(rows)))

    def one_by_one():
        return [builder.partition(own, *best_split(builder.build(own))[:2]) for own in rows]

    def check(sides):
        for found, expected in zip(sides, one_by_one(), strict=True):
            assert_array_equal(np.asarray(found[0]), np.asarray(expected[0]))

    measure(
        f"Build, search and partition 64 nodes, {shape}",
        engine if together else f"{engine}, one node at a time",
        at_once if together else one_by_one,
        check=check,
    )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", SHAPES)
def test_large_trees(measure, monkeypatch, size, table, shape, engine):
    X, y = table(shape)
    n_leaves, n_trees = size(201, tiny=4), size(10, tiny=1)
    X = arrays.placed(X, device=engine == "cuda")

    def fit():
        options = {"n_trees": n_trees, "max_leaves": n_leaves, "engine": engine}
        return ww.boost(X, y > 0, loss="logistic", **options)

    def check(forest):
        assert forest.nodes.is_leaf.sum() == n_trees * n_leaves
        counts = ww.branch_counts(forest, X)
        assert_array_equal(arrays.to_host(counts.visits), forest.nodes.cover)

    per_row = losses.OPERATION.module(engine)
    steps = {
        "fitting bins": (training, "fit_bins"),
        "binning": (ww.Bins, "transform"),
        "loss": (per_row, "derivatives"),
        "fixed point": (fixed_point, "quantise"),
        "growth": (import_module(f"warpwood.boosting.growth._{engine}").Grower, "grow"),
        "margins": (per_row, "add_to_margins"),
    }
    check(fit())
    with monkeypatch.context() as patch:
        shares = shares_of_time(fit, steps, patch, engine)
    work = f"boost, {shape}, 10 logistic trees of 200 splits"
    measure(work, engine, fit, check=check, shares=shares)


def shares_of_time(run, steps, patch, engine):
    """The share of `run`'s time that each of `steps` takes. On the GPU, each is waited for."""
    seconds = Counter()

    def timed(step, function):
        def call(*arguments, **options):
            start = time.perf_counter()
            result = function(*arguments, **options)
            if engine == "cuda":
                cuda.synchronize()
            seconds[step] += time.perf_counter() - start
            return result

        return call

    for step, (owner, name) in steps.items():
        patch.setattr(owner, name, timed(step, getattr(owner, name)))
    timed("whole", run)()
    shares = {step: seconds[step] / seconds["whole"] for step in steps}
    return shares | {"unaccounted": 1 - sum(shares.values())}
