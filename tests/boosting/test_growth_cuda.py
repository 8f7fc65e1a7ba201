"""Each path through the growth kernels, and what passes between the host and the card."""

import numpy as np
import pytest

import warpwood as ww
from tests import emulator
from tests.boosting.tables import exact_table, table
from warpwood.boosting.growth import _cuda
from warpwood.histograms.builder import _cuda as histograms


def assert_same_forest(X, y, **options):
    found, specified = (ww.boost(X, y, engine=name, **options) for name in ("cuda", "numpy"))
    assert found.fingerprint == specified.fingerprint
    np.testing.assert_array_equal(found.nodes.value, specified.nodes.value)
    return found


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(histograms, "SHARED_BLOCK", 64)


@pytest.mark.sanitize
@pytest.mark.usefixtures("cp", "small_blocks")
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("copies", "max_bins"), [(8, 7), (1, 256), (1, 15_000)])
def test_wide_tables_and_wide_bins(loss, copies, max_bins):
    X, y = table(60 if max_bins > 256 else 320, loss)
    X = X[:, :1] if max_bins > 256 else np.tile(X, copies)
    X[:, :-5] = X[::-1, :-5]  # so that the best features are the last
    options = {"n_trees": 2 - (max_bins > 256), "max_leaves": 3, "min_leaf_rows": 5}
    assert_same_forest(X, y, loss=loss, max_bins=max_bins, **options)


@pytest.mark.sanitize
@pytest.mark.usefixtures("cp", "small_blocks")
@pytest.mark.parametrize("max_leaves", [6, 19, 99])
def test_a_tree_of_several_batches(monkeypatch, launched, max_leaves):
    monkeypatch.setattr(_cuda, "FIRST_BATCH", 2)
    monkeypatch.setattr(_cuda, "LARGEST_BATCH", 4)
    X, y = exact_table(64)
    options = {"max_leaves": max_leaves, "min_leaf_rows": 1, "max_bins": 5, "learning_rate": 0.5}
    forest = assert_same_forest(X[:, :2], y, n_trees=2, **options)
    assert launched()["choose_split"] <= forest.nodes.is_split.sum() + 2 * 4


@pytest.mark.gpu
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_many_rows_with_the_default_thresholds(loss):
    X, y = table(400_000, loss)
    assert_same_forest(np.tile(X, 7), y, loss=loss, n_trees=2, max_leaves=80)


@pytest.mark.emulated
@pytest.mark.usefixtures("emulated", "small_blocks")
@pytest.mark.parametrize(("weighted", "waits"), [(False, 2), (True, 3)])
@pytest.mark.parametrize("max_leaves", [2, 9])
def test_a_tree_takes_two_launches_a_split_and_a_few_waits(launched, weighted, waits, max_leaves):
    X, y = table(300, "squared")
    options = {"max_leaves": max_leaves, "max_bins": 7, "engine": "cuda"}
    seen = []
    for n_trees in (1, 2):
        before = launched()
        with emulator.traffic() as traffic:
            ww.boost(X, y, sample_weight=y**2 if weighted else None, n_trees=n_trees, **options)
        seen.append((launched() - before, traffic.synchronisations))
    launches = seen[1][0] - seen[0][0]
    assert (launches["route_rows"], launches["choose_split"]) == (max_leaves, max_leaves - 1)
    assert launches.total() == 2 * max_leaves + (7 if weighted else 3)
    assert seen[1][1] - seen[0][1] == waits


@pytest.mark.emulated
def test_rows_on_the_card_stay_there_and_only_y_is_fetched(emulated):
    fetched = []
    for n_rows in (200, 400):
        X = np.random.default_rng(0).normal(size=(n_rows, 3))
        rows, y = emulated.asarray(X), emulated.asarray(X[:, 0])
        with emulator.traffic() as traffic:
            ww.boost(rows, y, n_trees=1, max_leaves=3, max_bins=7)
        fetched.append(traffic.bytes_to_host)
    assert fetched[1] - fetched[0] == 200 * 8
