"""One request at a time: a `Predictor` beside LightGBM, on rows that differ from call to call."""

from functools import cache

import numpy as np
import pytest

import warpwood as ww
from benchmarks.forests import N_CATEGORICAL, make_rows

lightgbm, pandas = pytest.importorskip("lightgbm"), pytest.importorskip("pandas")


@pytest.fixture(scope="module")
def served(size):
    """`served(kind)` gives a classifier of LightGBM's default size, and a frame of requests."""

    @cache
    def train(kind):
        rows = make_rows(size(20_000, tiny=400), kind == "categorical")
        noise = np.random.default_rng(1).normal(size=len(rows))
        label = np.sin(np.nan_to_num(rows)).sum(axis=1) + noise > 0
        frame = pandas.DataFrame(rows.astype(np.float64)).add_prefix("feature_")
        for name in frame.columns[: N_CATEGORICAL if kind == "categorical" else 0]:
            frame[name] = frame[name].map("kind {:.0f}".format, "ignore").astype("category")
        options = {"objective": "binary", "verbose": -1}
        model = lightgbm.train(options, lightgbm.Dataset(frame, label), size(100, tiny=3))
        return model, frame[: size(200, tiny=5)]

    return train


def time_requests(measure, work, by, answer, requests, expected, target):
    measure(
        work,
        by,
        lambda: [answer(request) for request in requests],
        check=lambda found: np.testing.assert_allclose(np.concatenate(found), expected, rtol=1e-12),
        calls=len(requests),
        against="Predictor",
        target=target if by == "LightGBM" else None,
    )


@pytest.mark.parametrize("by", ["Predictor", "predict", "LightGBM"])
def test_one_row(measure, served, by):
    model, frame = served("numeric")
    forest, rows = ww.load_forest(model), np.ascontiguousarray(frame)
    answer = {
        "Predictor": ww.Predictor(forest),
        "predict": lambda row: ww.predict(forest, row),
        "LightGBM": model.predict,
    }[by]
    work = f"One NumPy row of {rows.shape[1]}, {forest.n_trees} trees"
    time_requests(measure, work, by, answer, np.split(rows, len(rows)), model.predict(rows), 2)


@pytest.mark.parametrize("by", ["Predictor", "LightGBM"])
@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_one_record(measure, served, kind, by):
    """LightGBM is handed its one-row frames ready made."""
    model, frame = served(kind)
    if by == "Predictor":
        answer, requests = ww.Predictor(ww.load_forest(model)), frame.to_dict("records")
    else:
        answer, requests = model.predict, [frame[row : row + 1] for row in range(len(frame))]
    work = f"One {kind} record of {frame.shape[1]}, or a one-row frame, {model.num_trees()} trees"
    time_requests(measure, work, by, answer, requests, model.predict(frame), 20)
