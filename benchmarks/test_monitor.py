"""Profiling a period, beside counting its branches; and checking a day against a year of them."""

import datetime
import functools
import tempfile

import numpy as np
import pyarrow as pa
import pytest

import warpwood as ww
from benchmarks.forests import N_FEATURES, made_forest, make_rows

MOST_COST = 3  # of profiling, as a multiple of branch_counts
MOST_BYTES = 50_000_000  # of a year's history


@functools.cache
def model(n_trees):
    rows = make_rows(20_000)
    y = np.sin(np.nan_to_num(rows)) @ np.random.default_rng(1).normal(size=N_FEATURES)
    return ww.boost(rows, y, n_trees=n_trees)


@pytest.mark.parametrize("by", ["warpwood", "branch_counts"])
@pytest.mark.parametrize(("given_as", "n_trees"), [("array", 200), ("table", 200), ("array", 50)])
def test_profile(measure, size, given_as, n_trees, by):
    forest, rows = model(size(n_trees, tiny=3)), make_rows(size(2_000_000, tiny=5000))
    X = rows if given_as == "array" else pa.table({str(i): c.copy() for i, c in enumerate(rows.T)})
    work = f"Profile a period, {given_as} of {len(rows):,} x {N_FEATURES}, {forest.n_trees} trees"
    if by == "warpwood":
        feature = int(forest.nodes.feature[0])

        def run():
            return ww.Monitor(forest).check(X, "today")

        def check(verdict):
            assert verdict.counts == ww.branch_counts(forest, rows)
            assert verdict.columns[f"x[{feature}]"].missing == np.isnan(rows[:, feature]).mean()

    else:
        run = functools.partial(ww.branch_counts, forest, X)

        def check(counts):
            assert counts.n_rows == len(rows)

    target = None if by == "warpwood" else 1 / MOST_COST
    measure(work, by, run, check=check, against="warpwood", target=target, rows=len(rows))


def test_check_against_a_year(measure, size, tmp_path):
    """As the nightly job does it: a new monitor, which has read none of the history yet."""
    forest, n_days = made_forest("balanced", size(200, tiny=3)), size(365, tiny=10)
    rows, n_rows = make_rows(size(2_000_000, tiny=5000)), size(5000, tiny=400)
    days = [datetime.date(2030, 1, 1) + datetime.timedelta(day) for day in range(n_days + 1)]
    monitor = ww.Monitor(forest, tmp_path)
    for number, day in enumerate(days[:-1]):
        monitor.record(rows[number * n_rows :][:n_rows], day)
    n_bytes = sum(file.stat().st_size for file in tmp_path.iterdir())
    assert n_bytes < MOST_BYTES
    today = rows[-n_rows:].copy()
    today[:, 5] *= 100

    def check(verdict):
        assert (verdict.n_periods, verdict.alarms[0].feature) == (n_days, "x[5]")

    measure(
        f"Check {n_rows:,} rows against {n_days} days, {forest.n_trees} trees of 256 leaves",
        "warpwood",
        lambda: ww.Monitor(forest, tmp_path).check(today, days[-1]),
        check=check,
        against="warpwood",
        target_ms=2000,
        note=f"the history takes {n_bytes / 1e6:.1f} MB",
    )


@pytest.mark.parametrize("by", ["warpwood", "a tenth as many"])
def test_learning_grows_in_step_with_the_history(measure, size, tmp_path, by):
    forest, rows, n_periods = model(3), make_rows(50), size(3000, tiny=20)
    n_learnt = n_periods if by == "warpwood" else n_periods // 10

    def run():
        monitor = ww.Monitor(forest, tempfile.mkdtemp(dir=tmp_path))
        for day in range(n_learnt):
            monitor.record(rows, datetime.date(2030, 1, 1) + datetime.timedelta(day))
        return monitor

    def check(monitor):
        assert len(list(monitor._history.folder.iterdir())) == n_learnt

    target = None if by == "warpwood" else 1 / 12
    measure(
        f"Learn {n_periods:,} periods into a folder",
        by,
        run,
        check=check,
        against="warpwood",
        target=target,
    )
