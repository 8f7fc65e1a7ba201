"""Branch counts, `apply` and `predict`, beside each model's own library and plain array code."""

import tracemalloc
from functools import cache

import numpy as np
import pytest

import warpwood as ww
from benchmarks.forests import (
    N_CATEGORICAL,
    N_FEATURES,
    made_forest,
    make_rows,
    node_steps,
    xgboost_with_cuda,
)
from warpwood.arrays import to_host
from warpwood.runtime import cpu, cuda

SAMPLE = 2000  # rows on which an answer is checked against an independent one


def gather_loop(xp, forest, rows):
    """Leaves' node numbers as array code finds them: one tree at a time, one level at a time."""
    every_row = xp.arange(len(rows))
    for t in range(forest.n_trees):
        tree = forest.tree(t)
        own = np.arange(len(tree))
        left, right = (xp.asarray(np.where(tree.is_leaf, own, c)) for c in (tree.left, tree.right))
        feature, threshold = xp.asarray(np.maximum(tree.feature, 0)), xp.asarray(tree.threshold)
        missing_left = xp.asarray(tree.missing_left)
        node = xp.zeros(len(rows), dtype=np.int64)
        for _ in range(forest.depth[forest._span(t)].max()):
            x = rows[every_row, feature[node]]
            goes_left = xp.where(xp.isnan(x), missing_left[node], x <= threshold[node])
            node = xp.where(goes_left, left[node], right[node])
        yield node


def counted_by_gathering(xp, forest, rows):
    ends, sizes = gather_loop(xp, forest, rows), np.diff(forest.tree_offsets).tolist()
    return [xp.bincount(node, minlength=size) for node, size in zip(ends, sizes, strict=True)]


def assert_leaf_counts(forest, counts, expected, times=1):
    """Both hold one array per tree, by node number."""
    for t in range(forest.n_trees):
        leaves = forest.tree(t).is_leaf
        assert (to_host(counts[t])[leaves] == times * to_host(expected[t])[leaves]).all()


@pytest.fixture(scope="module")
def trained(size):
    """`trained(shape)` gives a library's model, its forest, and rows for it."""

    @cache
    def train(shape):
        rows = make_rows(size(500_000, tiny=400), shape == "categorical")
        X, n_trees = rows[:40_000], size(100, tiny=3)
        rng, filled = np.random.default_rng(1), np.nan_to_num(X)
        y = np.sin(filled) @ rng.normal(size=N_FEATURES) + rng.normal(size=len(X))
        if shape == "lopsided":
            lightgbm = pytest.importorskip("lightgbm")
            y = np.exp(filled[:, :8].sum(axis=1) / 2)  # a long tail makes long chains
            options = {"num_leaves": 255, "min_data_in_leaf": 5, "verbose": -1}
            model = lightgbm.train(options, lightgbm.Dataset(X, y), n_trees)
        else:
            xgboost = pytest.importorskip("xgboost")
            n_sets = N_CATEGORICAL if shape == "categorical" else 0
            types = ["c"] * n_sets + ["q"] * (N_FEATURES - n_sets)
            data = xgboost.DMatrix(X, y, feature_types=types, enable_categorical=True)
            options = {"max_depth": 8, "eta": 0.05, "nthread": cpu.n_threads()}
            model = xgboost.train(options, data, n_trees)
        return model, ww.load_forest(model), rows

    return train


def library_leaves(model, rows):
    if not hasattr(model, "inplace_predict"):
        return model.predict(rows, pred_leaf=True, num_threads=cpu.n_threads())
    return model.predict(as_dmatrix(model, rows), pred_leaf=True)


def as_dmatrix(model, rows):
    xgboost = pytest.importorskip("xgboost")
    return xgboost.DMatrix(rows, feature_types=model.feature_types, enable_categorical=True)


def described(shape, forest, rows):
    return f"{len(rows):,} x {N_FEATURES}, {forest.n_trees} {shape} trees"


@pytest.fixture(scope="module")
def expected_counts(trained):
    """Visits to each leaf of the balanced model, from XGBoost's own leaf ids."""
    model, forest, rows = trained("depth-8")
    ids, sizes = library_leaves(model, rows).astype(np.int32), np.diff(forest.tree_offsets)
    return [np.bincount(ids[:, t], minlength=size) for t, size in enumerate(sizes)]


@pytest.mark.parametrize("by", ["numba", "TL2cgen"])
def test_branch_counts(measure, trained, expected_counts, tmp_path, by):
    model, forest, rows = trained("depth-8")
    work = f"Branch counts, {described('depth-8', forest, rows)}"

    def check(counts):
        assert_leaf_counts(forest, counts, expected_counts)

    if by == "numba":
        measure(
            work,
            by,
            lambda: ww.branch_counts(forest, rows, engine=by),
            check=check,
            node_steps=node_steps(forest, rows),
        )
        return
    tl2cgen, treelite = pytest.importorskip("tl2cgen"), pytest.importorskip("treelite")
    converted, data = treelite.frontend.from_xgboost(model), tl2cgen.DMatrix(rows)
    path = tmp_path / "counts.json"
    measure(
        work,
        by,
        lambda: tl2cgen.annotate_branch(converted, data, path, nthread=cpu.n_threads()),
        check=lambda _: check(ww.load_counts(path, forest)),
        target=8,
    )


@pytest.mark.parametrize("by", ["numpy", "NumPy gather loop"])
def test_the_numpy_engine(measure, trained, by):
    model, forest, rows = trained("depth-8")
    rows = rows[:50_000]
    ids = library_leaves(model, rows).astype(np.int32)
    expected = [np.bincount(ids[:, t], minlength=len(forest.tree(t))) for t in range(ids.shape[1])]
    measure(
        f"Branch counts without Numba, {described('depth-8', forest, rows)}",
        by,
        lambda: (
            ww.branch_counts(forest, rows, engine=by)
            if by == "numpy"
            else counted_by_gathering(np, forest, rows)
        ),
        check=lambda counts: assert_leaf_counts(forest, counts, expected),
        against="numpy",
        target=None if by == "numpy" else 1 / 3,
    )


@pytest.mark.parametrize("ours", [True, False], ids=["numba", "library"])
@pytest.mark.parametrize("shape", ["depth-8", "lopsided", "categorical"])
def test_apply(measure, trained, shape, ours):
    model, forest, rows = trained(shape)
    work = f"apply, {described(shape, forest, rows)}"

    def check(ids):
        np.testing.assert_array_equal(ids[-SAMPLE:], library_leaves(model, rows[-SAMPLE:]))

    if ours:
        measure(
            work,
            "numba",
            lambda: ww.apply(forest, rows, engine="numba"),
            check=check,
            note=f"deepest leaf at level {forest.depth.max()}",
            node_steps=node_steps(forest, rows),
        )
    elif shape == "lopsided":
        measure(work, "LightGBM", lambda: library_leaves(model, rows), check=check)
    else:
        data, target = as_dmatrix(model, rows), 3 if shape == "depth-8" else None
        measure(
            work, "XGBoost", lambda: model.predict(data, pred_leaf=True), check=check, target=target
        )


@pytest.mark.parametrize("by", ["numba", "XGBoost"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_predict(measure, trained, dtype, by):
    model, forest, rows = trained("depth-8")
    expected = model.predict(as_dmatrix(model, rows[-SAMPLE:]))
    rows = rows.astype(dtype)
    measure(
        f"predict, {dtype}, {described('depth-8', forest, rows)}",
        by,
        lambda: (
            ww.predict(forest, rows, engine=by) if by == "numba" else model.inplace_predict(rows)
        ),
        check=lambda values: np.testing.assert_allclose(
            values[-SAMPLE:], expected, rtol=0, atol=1e-5 * np.abs(expected).max()
        ),
        target=None if by == "numba" else 1,
        node_steps=node_steps(forest, rows),
    )


@pytest.mark.parametrize("times", [1, 10])
def test_memory_at_ten_times_the_size(measure, trained, expected_counts, times):
    _, forest, rows = trained("depth-8")
    rows = np.tile(rows, (times, 1))
    ww.branch_counts(forest, rows[:1], engine="numba")  # the compiler's memory is not the job's
    tracemalloc.start()
    ww.branch_counts(forest, rows, engine="numba")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    measure(
        f"Branch counts and their memory, {described('depth-8', forest, rows)}",
        "numba",
        lambda: ww.branch_counts(forest, rows, engine="numba"),
        check=lambda counts: assert_leaf_counts(forest, counts, expected_counts, times),
        rows=len(rows),
        note=f"peak of {peak / 2**20:.1f} MB beyond the model and the input",
    )


@pytest.fixture
def tiled(size):
    """`tiled(shape)` gives a forest, some distinct rows, and how often to repeat them."""
    return lambda shape: (
        made_forest(shape, size(100, tiny=2)),
        make_rows(size(10_000, tiny=70), shape == "categorical"),
        size(1000, tiny=2),
    )


def on_gpu(rows, times):
    cp = cuda.cupy()
    return cp.concatenate([cp.asarray(rows)] * times)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "by"),
    [
        ("depth-8", "cuda"),
        ("depth-8", "cuda, float64 rows"),
        ("depth-8", "cuda with transfers"),
        ("depth-8", "CuPy gather loop"),
        ("depth-8", "numba"),
        ("lopsided", "cuda"),
        ("categorical", "cuda"),
    ],
)
def test_branch_counts_on_the_gpu(measure, tiled, shape, by):
    forest, distinct, times = tiled(shape)
    expected = ww.branch_counts(forest, distinct, engine="numpy")
    distinct = distinct.astype(np.float64 if "float64" in by else np.float32)
    resident = by not in ("cuda with transfers", "numba")
    rows = on_gpu(distinct, times) if resident else np.tile(distinct, (times, 1))

    def run():
        if by == "CuPy gather loop":
            return counted_by_gathering(cuda.cupy(), forest, rows)
        return ww.branch_counts(forest, rows, engine="numba" if by == "numba" else "cuda")

    measure(
        f"GPU branch counts, {described(shape, forest, rows)}",
        by,
        run,
        check=lambda counts: assert_leaf_counts(forest, counts, expected, times),
        target_ms=20 if (shape, by) == ("depth-8", "cuda") else None,
        node_steps=node_steps(forest, distinct, times),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("operation", ["apply", "predict"])
def test_leaves_and_predictions_on_the_gpu(measure, tiled, operation):
    forest, distinct, times = tiled("depth-8")
    call, rows = getattr(ww, operation), on_gpu(distinct, times)
    expected = call(forest, distinct, engine="numpy")
    measure(
        f"GPU {operation}, {described('depth-8', forest, rows)}",
        "cuda",
        lambda: call(forest, rows, engine="cuda"),
        check=lambda result: np.testing.assert_array_equal(
            result[-len(distinct) :].get(), expected
        ),
        node_steps=node_steps(forest, distinct, times),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("by", ["cuda", "XGBoost on the GPU"])
def test_predict_beside_xgboost_on_the_gpu(measure, size, trained, by):
    xgboost_with_cuda()
    model, forest, distinct = trained("depth-8")
    expected = model.predict(as_dmatrix(model, distinct[-SAMPLE:]))
    rows, twin = on_gpu(distinct, size(20, tiny=2)), model.copy()
    twin.set_param({"device": "cuda"})
    measure(
        f"GPU predict, {described('XGBoost', forest, rows)}",
        by,
        lambda: ww.predict(forest, rows, engine=by) if by == "cuda" else twin.inplace_predict(rows),
        check=lambda values: np.testing.assert_allclose(
            values[-len(expected) :].get(), expected, rtol=0, atol=1e-5 * np.abs(expected).max()
        ),
    )
