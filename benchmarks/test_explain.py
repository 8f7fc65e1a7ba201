"""SHAP values, beside each model's own library, Woodelf and shap.

A slow peer explains the first rows only, and `calls` scales it: its time for each row is constant.
"""

import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest

import warpwood as ww
from benchmarks.forests import N_FEATURES, made_forest, make_rows, xgboost_with_cuda
from warpwood.arrays import to_host
from warpwood.runtime import cpu, cuda

CHECKED = 16  # rows on which an answer is compared with another


@pytest.fixture(scope="module")
def trained(size):
    """`trained(shape)` gives a library's model, its forest, and rows for it."""

    @cache
    def train(shape):
        rows, n_trees = make_rows(size(50_000, tiny=200)), size(100, tiny=2)
        rng, filled = np.random.default_rng(1), np.nan_to_num(rows)
        y = np.sin(filled) @ rng.normal(size=N_FEATURES) + rng.normal(size=len(rows))
        if shape == "LightGBM":
            lightgbm = pytest.importorskip("lightgbm")
            options = {"num_leaves": 255, "verbose": -1, "num_threads": cpu.n_threads()}
            model = lightgbm.train(options, lightgbm.Dataset(rows, y), n_trees)
        elif shape == "random forest":
            ensemble, rows = pytest.importorskip("sklearn.ensemble"), filled
            model = ensemble.RandomForestRegressor(size(20, tiny=2), n_jobs=-1, random_state=0)
            model.fit(rows[:10_000], y[:10_000])
        else:
            xgboost = pytest.importorskip("xgboost")
            options = {"max_depth": shape, "eta": 0.1, "nthread": cpu.n_threads()}
            model = xgboost.train(options, xgboost.DMatrix(rows, y), n_trees)
        return model, ww.load_forest(model), rows

    return train


def described(shape, forest):
    kind = {"LightGBM": "LightGBM trees of 255 leaves", "random forest": "fully grown trees"}
    return f"{forest.n_trees} {kind.get(shape, f'trees of depth {shape}')}"


def peer_of(shape, model):
    """The name of the model's usual explainer, and a function from rows to its values."""
    if shape == "random forest":
        explainer = pytest.importorskip("shap").TreeExplainer(model)
        return "shap", lambda rows: explainer.shap_values(rows, check_additivity=False)
    if shape == "LightGBM":
        options = {"pred_contrib": True, "num_threads": cpu.n_threads()}
        return "LightGBM", lambda rows: model.predict(rows, **options)[:, :-1]
    matrix = pytest.importorskip("xgboost").DMatrix
    return "XGBoost", lambda rows: model.predict(matrix(rows), pred_contribs=True)[:, :-1]


def checker(forest, rows, expected):
    """A check that the first rows have the expected values, and that all of them add up."""

    def check(values):
        values = to_host(values)
        n_rows = min(len(values), len(expected))
        assert np.abs(values[:n_rows] - expected[:n_rows]).max() < 1e-4 * np.abs(expected).max()
        raw = to_host(ww.predict(forest, rows[: len(values)], raw=True))
        assert np.ptp(raw - values.sum(axis=1)) < 1e-4 * np.abs(raw).max()

    return check


@pytest.mark.parametrize("by", ["numba", "peer"])
@pytest.mark.parametrize(
    ("shape", "n_rows", "peer_rows", "target"),
    [
        (6, 50_000, 10_000, 10),
        (8, 50_000, 5_000, 10),
        ("LightGBM", 20_000, 500, 3),
        ("random forest", 2_000, 40, 3),
    ],
)
def test_path_dependent(measure, trained, shape, n_rows, peer_rows, target, by):
    model, forest, rows = trained(shape)
    name, peer = peer_of(shape, model)
    rows, few = rows[:n_rows], rows[:peer_rows]
    work = f"Path-dependent SHAP values, {len(rows):,} x {N_FEATURES}, {described(shape, forest)}"
    check = checker(forest, rows, peer(rows[:CHECKED]))
    if by == "numba":
        measure(
            work,
            by,
            lambda: ww.shap_values(forest, rows, engine=by).values,
            check=check,
            rows=len(rows),
        )
    else:
        scaled = {"calls": len(few) / len(rows), "note": f"scaled from {len(few):,} rows"}
        measure(work, name, lambda: peer(few), check=check, target=target, slow=True, **scaled)


@pytest.mark.parametrize("by", ["numba", "Woodelf"])
@pytest.mark.parametrize("depth", [6, 8])
def test_whole_background(measure, trained, depth, by):
    """Both start from the loaded model, and read the background within the time."""
    model, forest, rows = trained(depth)
    background = rows[::-1] + np.float32(0.1)
    work = (
        f"SHAP values against {len(background):,} background rows, "
        f"{len(rows):,} x {N_FEATURES}, {described(depth, forest)}"
    )
    expected = ww.shap_values(forest, rows[:CHECKED], background=background, engine="numba").values
    check = checker(forest, rows, expected)
    if by == "numba":
        measure(
            work,
            by,
            lambda: ww.shap_values(forest, rows, background=background, engine=by).values,
            check=check,
            rows=len(rows),
        )
        return
    woodelf, pandas = pytest.importorskip("woodelf"), pytest.importorskip("pandas")
    names = [f"f{feature}" for feature in range(N_FEATURES)]
    frame, against = (pandas.DataFrame(each, columns=names) for each in (rows, background))
    explainer = woodelf.WoodelfExplainer(model, against)
    measure(
        work,
        by,
        lambda: np.asarray(explainer.shap_values(frame, verbose=False)),
        check=check,
        target=4,
        slow=True,
    )


@pytest.mark.parametrize("by", ["numba", "shap"])
@pytest.mark.parametrize("shape", [8, "random forest"])
def test_small_background(measure, size, trained, shape, by):
    model, forest, rows = trained(shape)
    rows, background = rows[: size(200, tiny=20)], rows[-100:]
    explainer = pytest.importorskip("shap").TreeExplainer(model, background)
    work = (
        f"SHAP values against 100 background rows, "
        f"{len(rows):,} x {N_FEATURES}, {described(shape, forest)}"
    )
    runs = {
        "numba": lambda: ww.shap_values(forest, rows, background=background, engine=by).values,
        "shap": lambda: explainer.shap_values(rows, check_additivity=False),
    }
    check = checker(forest, rows, explainer.shap_values(rows[:CHECKED], check_additivity=False))
    measure(work, by, runs[by], check=check, slow=by == "shap")


@pytest.mark.parametrize("by", ["numba", "peer"])
@pytest.mark.parametrize("shape", [6, 8, "LightGBM", "random forest"])
def test_one_row(measure, trained, shape, by):
    model, forest, rows = trained(shape)
    (name, peer), row = peer_of(shape, model), rows[:1]
    work = f"SHAP values of one row, prepared, {described(shape, forest)}"
    check = checker(forest, row, peer(row))
    if by == "numba":
        explainer = ww.Explainer(forest, engine=by)
        measure(work, by, lambda: explainer(row).values, check=check)
    else:
        measure(work, name, lambda: peer(row), check=check, target=1)


@pytest.fixture(scope="module")
def classifier(size):
    """XGBoost's trees of depth 6 on 20 features, their forest, and rows."""
    xgboost, rng = pytest.importorskip("xgboost"), np.random.default_rng(0)
    rows = rng.standard_normal((size(20_000, tiny=200), 20), dtype=np.float32)
    score = (
        np.sin(rows) @ rng.normal(size=20) + rows[:, 0] * rows[:, 1] + rng.normal(size=len(rows))
    )
    options = {
        "objective": "binary:logistic",
        "max_depth": 6,
        "eta": 0.1,
        "nthread": cpu.n_threads(),
    }
    model = xgboost.train(options, xgboost.DMatrix(rows, score > 0), size(100, tiny=2))
    return model, ww.load_forest(model), rows


def close_to(expected):
    def check(values):
        assert np.abs(values[: len(expected)] - expected).max() < 1e-4 * np.abs(expected).max()

    return check


@pytest.mark.parametrize("by", ["numba", "XGBoost"])
def test_interactions(measure, classifier, by):
    (model, forest, rows), matrix = classifier, pytest.importorskip("xgboost").DMatrix
    rows, few = rows[:5_000], rows[:250]

    def peer(rows):
        return model.predict(matrix(rows), pred_interactions=True)[:, :-1, :-1]

    work = f"SHAP interactions, {len(rows):,} x 20, {described(6, forest)}"
    check = close_to(peer(rows[:CHECKED]))
    if by == "numba":
        measure(
            work,
            by,
            lambda: ww.shap_interactions(forest, rows, engine=by).values,
            check=check,
            rows=len(rows),
        )
    else:
        scaled = {"calls": len(few) / len(rows), "note": f"scaled from {len(few):,} rows"}
        measure(work, by, lambda: peer(few), check=check, target=15, slow=True, **scaled)


@pytest.mark.parametrize("by", ["numba", "shap"])
def test_probabilities(measure, classifier, by):
    model, forest, rows = classifier
    rows, few, background = rows[:2_000], rows[:200], rows[-100:]
    peer = pytest.importorskip("shap").TreeExplainer(model, background, model_output="probability")
    work = (
        f"SHAP values of probabilities against 100 background rows, "
        f"{len(rows):,} x 20, {described(6, forest)}"
    )
    check = close_to(peer.shap_values(rows[:CHECKED]))
    if by == "numba":
        options = {"background": background, "output": "probability", "engine": by}
        measure(
            work,
            by,
            lambda: ww.shap_values(forest, rows, **options).values,
            check=check,
            rows=len(rows),
        )
    else:
        scaled = {"calls": len(few) / len(rows), "note": f"scaled from {len(few):,} rows"}
        measure(work, by, lambda: peer.shap_values(few), check=check, target=3, slow=True, **scaled)


@pytest.fixture(scope="module")
def bookings(public_data, size):
    """The hotel bookings' 25 columns, whether each was cancelled, and the columns of text."""
    frame = pytest.importorskip("pandas").read_parquet(
        public_data / "forests/hotels/bookings.parquet"
    )
    frame = frame.sample(size(20_000, tiny=300), random_state=0)
    X = frame.drop(columns=["date", "is_canceled"])
    words = [name for name in X if X[name].dtype.kind not in "if"]
    return X.fillna(dict.fromkeys(words, "unknown")), frame["is_canceled"], words


@pytest.fixture(scope="module")
def catboost_model(bookings, size):
    X, y, words = bookings
    options = {
        "logging_level": "Silent",
        "allow_writing_files": False,
        "thread_count": cpu.n_threads(),
    }
    model = pytest.importorskip("catboost").CatBoostClassifier(size(500, tiny=3), 0.1, **options)
    return model.fit(X, y, cat_features=words)


@pytest.mark.parametrize("by", ["numba", "CatBoost"])
def test_catboost(measure, bookings, catboost_model, by):
    """Both start from the loaded model and the data frame."""
    (X, _, words), forest = bookings, ww.load_forest(catboost_model)

    def peer(rows):
        pool = pytest.importorskip("catboost").Pool(rows, cat_features=words)
        options = {"type": "ShapValues", "thread_count": cpu.n_threads()}
        return catboost_model.get_feature_importance(pool, **options)[:, :-1]

    work = (
        f"SHAP values of {len(X):,} hotel bookings, {forest.n_trees} CatBoost trees with categories"
    )
    check = close_to(peer(X[:CHECKED]))
    if by == "numba":
        measure(
            work, by, lambda: ww.shap_values(forest, X, engine=by).values, check=check, rows=len(X)
        )
    else:
        measure(work, by, lambda: peer(X), check=check, target=5, slow=True)


REASONS = """
import pickle, sys, warpwood as ww
explainer = ww.Explainer(pickle.load(open(sys.argv[1], "rb")), by="input")
n_reasons = sum(len(batch.reasons(4)) for batch in explainer.batches(sys.argv[2]))
print(n_reasons, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of resident memory")
def test_streamed_reasons(measure, benchmark, size, bookings, tmp_path):
    """A whole process, with its imports, from a Parquet file."""
    pytest.importorskip("sklearn")
    from sklearn import compose, pipeline, preprocessing

    (X, y, words), n_rows = bookings, size(1_000_000, tiny=300)
    encode = (preprocessing.OneHotEncoder(handle_unknown="ignore"), words)
    model = pipeline.make_pipeline(
        compose.make_column_transformer(encode, remainder=preprocessing.StandardScaler()),
        pytest.importorskip("xgboost").XGBClassifier(n_estimators=size(100, tiny=2)),
    ).fit(X, y)
    files = [tmp_path / "model.pickle", tmp_path / "rows.parquet"]
    files[0].write_bytes(pickle.dumps(model))
    X.sample(n_rows, replace=True, random_state=0).to_parquet(files[1], index=False)

    def run():
        command = [sys.executable, "-c", REASONS, *files]
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        return list(map(int, printed.split()))

    def check(answer):
        n_reasons, kilobytes = answer
        assert n_rows < n_reasons <= 4 * n_rows
        assert 1024 * kilobytes < 500e6

    work = f"Reasons by input for {n_rows:,} hotel bookings, streamed through a Pipeline"
    _, kilobytes = measure(work, "numba", run, check=check, rows=n_rows, slow=True)
    benchmark.extra_info["note"] = f"in {kilobytes * 1024 / 1e6:.0f} MB at most; the target is 500"


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["counts", "rows"])
def test_on_the_gpu(measure, size, kind):
    """On random trees, since a GPU host may have no library to train with."""
    forest = made_forest("balanced", size(100, tiny=1))
    rows = make_rows(size(1_000_000, tiny=40))
    background = rows[:50_000] if kind == "rows" else ww.branch_counts(forest, rows)
    expected = ww.shap_values(forest, rows[:CHECKED], background=background, engine="numba").values
    explainer, resident = ww.Explainer(forest, background, engine="cuda"), cuda.cupy().asarray(rows)
    measure(
        f"SHAP values by background {kind}, {len(rows):,} x {N_FEATURES}, {described(8, forest)}",
        "cuda",
        lambda: explainer(resident).values,
        check=checker(forest, rows, expected),
        target_ms=500,
        rows=len(rows),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("by", ["cuda", "XGBoost on the GPU"])
def test_beside_xgboost_on_the_gpu(measure, size, trained, by):
    xgboost = xgboost_with_cuda()
    model, forest, _ = trained(8)
    rows = make_rows(size(1_000_000, tiny=40))[:200_000]
    resident, on_gpu = cuda.cupy().asarray(rows), model.copy()
    on_gpu.set_param({"device": "cuda"})
    work = f"Path-dependent SHAP values, {len(rows):,} x {N_FEATURES}, {described(8, forest)}"
    check = checker(forest, rows, peer_of(8, model)[1](rows[:CHECKED]))
    if by == "cuda":
        measure(work, by, lambda: ww.shap_values(forest, resident).values, check=check)
    else:
        matrix = xgboost.DMatrix(resident)
        measure(
            work,
            by,
            lambda: on_gpu.predict(matrix, pred_contribs=True)[:, :-1],
            check=check,
            target=3,
        )
