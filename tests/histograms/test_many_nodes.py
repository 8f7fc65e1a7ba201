"""The methods for many nodes, against exact sums and against one node at a time."""

import numpy as np
import pytest

import warpwood as ww
from tests import emulator
from tests.histograms.samples import assert_exact, assert_same, problem
from warpwood.boosting import best_split, best_splits


@pytest.fixture
def small_pieces(monkeypatch, engine):
    """Cut nodes of a few hundred rows among several threads or blocks."""
    patches = {
        "numpy": {},
        "numba": {
            "builder._numba.UPDATES_PER_WORKER": 400,
            "builder._numba.UPDATES_PER_MERGED_CELL": 0,
            "partition._numba.ROWS_PER_WORKER": 50,
        },
        "cuda": {
            "builder._cuda.SHARED_BLOCK": 64,
            "builder._cuda.WAVES_OF_PIECES": 1,
            "partition._cuda.BLOCK": 64,
            "partition._cuda.ROWS_PER_THREAD": 1,
            "partition._cuda.SMALL_NODE_BLOCK": 96,
        },
    }
    for name, value in patches[engine].items():
        monkeypatch.setattr(f"warpwood.histograms.{name}", value)
    with ww.threads(3):
        yield


def row_sets(n_rows):
    shuffled = np.random.default_rng(0).permutation(n_rows)
    return [shuffled[:5], [], None, shuffled[3:], [n_rows - 1], []]


@pytest.mark.sanitize
@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("with_hessians", [False, True])
@pytest.mark.parametrize(
    ("n_features", "n_bins", "n_folds"), [(40, 9, None), (3, [2, 257, 9], None), (2, 20_000, 2)]
)
def test_build_many(engine, with_hessians, n_features, n_bins, n_folds):
    binned, gradients, hessians = problem(600 if n_features == 3 else 150, n_features, n_bins)
    hessians, sets = hessians if with_hessians else None, row_sets(len(binned))
    builder = ww.HistogramBuilder(binned, gradients, hessians, n_bins=n_bins, engine=engine)
    for rows, built in zip(sets, builder.build_many(sets, n_folds=n_folds), strict=True):
        assert_exact(built, binned, gradients, hessians, n_bins, rows, n_folds)


def test_build_many_of_small_nodes_with_wide_rows(engine):
    """One CPU kernel call takes all of these nodes, and each in three slabs of features."""
    binned, gradients, hessians = problem(150, 70, 9)
    builder = ww.HistogramBuilder(binned, gradients, hessians, n_bins=9, engine=engine)
    sets = row_sets(150)
    for rows, built in zip(sets, builder.build_many(sets), strict=True):
        assert_exact(built, binned, gradients, hessians, 9, rows, None)


def test_build_many_of_some_features(engine):
    builder = ww.HistogramBuilder(*problem(n_features=10), n_bins=16, engine=engine)
    sets = row_sets(300)
    for rows, built in zip(sets, builder.build_many(iter(sets), features=[9, 2]), strict=True):
        assert_same(built, builder.build(rows).select([2, 9]))


@pytest.mark.sanitize
@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("n_bins", [8, 300])
@pytest.mark.parametrize("small_node_rows", [2499, 2500])
def test_partition_many(engine, monkeypatch, n_bins, small_node_rows):
    monkeypatch.setattr("warpwood.histograms.partition._cuda.SMALL_NODE_ROWS", small_node_rows)
    binned, gradients, _ = problem(2500, 3, 8)
    builder = ww.HistogramBuilder(binned, gradients, n_bins=n_bins, engine=engine)
    splits = [(0, 3), (1, 1), (2, 4, True), (1, 7, False), (0, 0), (2, 2)]
    found = builder.partition_many(row_sets(2500), splits, missing_bin=7)
    for rows, (feature, bin, *missing_left), sides in zip(
        row_sets(2500), splits, found, strict=True
    ):
        rows = np.arange(2500) if rows is None else np.array(rows, int)
        column = binned[rows, feature]
        left = np.where(column == 7, any(missing_left), column <= bin)
        assert [side.tolist() for side in sides] == [rows[left].tolist(), rows[~left].tolist()]


@pytest.mark.parametrize("options", [{}, {"features": [1, 4], "n_folds": 3}])
def test_children_level_after_level(engine, options):
    builder = ww.HistogramBuilder(*problem(), n_bins=16, engine=engine)
    rows = [np.arange(290)]
    level = builder.build_many(rows, **options)
    for depth, bin in enumerate([3, 12, 15]):
        sides = builder.partition_many(rows, [(depth, bin)] * len(rows))
        children = builder.build_children(level, sides)
        for parent, (left, right) in zip(level, children, strict=True):
            assert_same(left + right, parent)
        rows, level = ([each for pair in pairs for each in pair] for pairs in (sides, children))
    for own, built in zip(rows, level, strict=True):
        assert_same(built, builder.build(own, **options))
        assert built.error_bound == builder.build(own).error_bound


def test_best_splits_of_unlike_histograms(engine):
    binned, gradients, hessians = problem()
    first = ww.HistogramBuilder(binned, gradients, hessians, n_bins=16, engine=engine)
    second = ww.HistogramBuilder(binned[:, :2], gradients * 100, n_bins=40, engine=engine)
    histograms = [*first.build_many(row_sets(300)), first.build(features=[3]), second.build()]
    options = {"missing_bin": 15, "min_leaf_rows": 2, "l2": 0.5}
    found = best_splits(histograms, **options)
    assert found == [best_split(histogram, **options) for histogram in histograms]
    assert [at for at, split in enumerate(found) if split is None] == [1, 4, 5]


@pytest.mark.launches_nothing
def test_no_nodes_and_no_rows(engine):
    builder = ww.HistogramBuilder(*problem(), engine=engine)
    assert builder.build_many([]) == builder.partition_many([], []) == []
    assert builder.build_children([], []) == best_splits([]) == []
    assert not any(built.count.any() for built in builder.build_many([[], []]))
    sides = builder.partition_many([[], []], [(0, 0)] * 2)
    assert [len(side) for pair in sides for side in pair] == [0] * 4


@pytest.mark.emulated
@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("n_nodes", [2, 12])
@pytest.mark.parametrize("are_large", [False, True])
def test_a_level_costs_the_same_launches_and_waits_however_wide(
    launched, monkeypatch, n_nodes, are_large
):
    if are_large:
        monkeypatch.setattr("warpwood.histograms.partition._cuda.SMALL_NODE_ROWS", 20)
    builder = ww.HistogramBuilder(*problem(), n_bins=16, engine="cuda")
    rows = [builder.partition(own, 0, 15)[0] for own in np.split(np.arange(300), n_nodes)]
    level = builder.build_many(rows)
    best_splits(level)  # uploads the layout
    before = launched()
    with emulator.traffic() as traffic:
        builder.build_children(level, builder.partition_many(rows, best_splits(level)))
    partition = ["count_left_many", "place_rows_many"] if are_large else ["partition_small_nodes"]
    steps = ["best_splits", *partition, "histogram_many"]
    assert launched() - before == dict.fromkeys(steps, 1)
    assert traffic.synchronisations == 2
