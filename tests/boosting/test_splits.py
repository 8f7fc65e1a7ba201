"""The split search against trying every split on the rows themselves."""

import pickle

import numpy as np
import pytest

import warpwood as ww
from tests.histograms.samples import problem
from warpwood.boosting import best_split


def every_gain(binned, gradients, hessians, missing_bin, min_rows, min_hessian, l2):
    def score(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + l2)

    for column in binned.T:
        for bin in np.unique(column):
            for missing_left in (False, True):
                left = np.where(column == missing_bin, missing_left, column <= bin)
                sides = (left, ~left)
                if all(s.sum() >= min_rows and hessians[s].sum() >= min_hessian for s in sides):
                    yield score(left) + score(~left) - score(slice(None))


@pytest.mark.sanitize
@pytest.mark.parametrize("with_hessians", [False, True])
@pytest.mark.parametrize(
    ("n_bins", "missing_bin", "min_rows", "min_hessian", "l2"),
    [
        (8, 7, 1, 0, 0),
        (8, 0, 60, 0, 0),
        (8, 0, 1, 0, 30),
        (64, None, 1, 70, 0),
        ([70, 3, 33, 32], 32, 5, 0, 0.25),
        ([1, 2, 300, 5], 4, 1, 0, 0),
    ],
)
def test_finds_the_best_of_all_splits(
    engine, with_hessians, n_bins, missing_bin, min_rows, min_hessian, l2
):
    limits = {"min_leaf_rows": min_rows, "min_leaf_hessian": min_hessian, "l2": l2}
    for seed in range(4):
        binned, gradients, hessians = problem(200, 4, n_bins, seed)
        given = (binned, gradients, hessians if with_hessians else None)
        hessians = hessians if with_hessians else np.ones(200)
        builder = ww.HistogramBuilder(*given, n_bins=n_bins, engine=engine)
        split = best_split(builder.build(), missing_bin=missing_bin, **limits)

        gains = every_gain(binned, gradients, hessians, missing_bin, min_rows, min_hessian, l2)
        assert split.gain == pytest.approx(max(gains), rel=1e-12)
        sides = builder.partition(
            None, split.feature, split.bin, missing_bin=missing_bin, missing_left=split.missing_left
        )
        for sums, rows in zip((split.left, split.right), sides, strict=True):
            assert sums == pytest.approx((gradients[rows].sum(), hessians[rows].sum(), len(rows)))
        specified = ww.HistogramBuilder(*given, n_bins=n_bins, engine="numpy").build()
        assert split == best_split(specified, missing_bin=missing_bin, **limits)


def split_of(engine, column, gradients, **options):
    builder = ww.HistogramBuilder(np.array([column, column]).T, gradients, engine=engine)
    split = best_split(builder.build(), missing_bin=255, **options)
    return split and (split.feature, split.bin, split.missing_left)


def test_missing_values_go_where_they_fit(engine):
    assert split_of(engine, [0, 1, 255], [1, -1, 1]) == (0, 0, True)
    assert split_of(engine, [0, 1, 255], [1, -1, -1]) == (0, 0, False)
    assert split_of(engine, [0, 1, 255], [1, 1, -1]) == (0, 1, False)


def test_unseen_missing_values_go_to_the_larger_side(engine):
    assert split_of(engine, [0, 0, 1], [1, 1, -1]) == (0, 0, True)
    assert split_of(engine, [0, 1, 1], [1, -1, -1]) == (0, 0, False)


@pytest.mark.parametrize("middle", [4, 35, 40])  # the next lane, the same lane, another round
def test_ties_go_to_the_lowest_feature_and_bin(engine, middle):
    assert split_of(engine, [3, middle, 200], [1, -2, 1])[:2] == (0, 3)


def test_ties_go_to_the_lowest_bin_before_missing_values_right(engine):
    assert split_of(engine, [0, 1, 2, 255], [2, -1, -3, 2]) == (0, 0, True)
    assert split_of(engine, [0, 1, 2, 255], [1, 0, -1, 0], min_leaf_rows=2) == (0, 0, True)
    assert split_of(engine, [0, 1, 255], [1, -1, 0]) == (0, 0, False)


def test_a_penalty_can_outweigh_the_gain(engine):
    assert split_of(engine, [0, 1], [2, 1], l2=0.1)
    assert split_of(engine, [0, 1], [2, 1], l2=1) is None


def test_limits_are_inclusive(engine):
    rows = ([0, 0, 1, 1], [1, 1, -1, -1])
    assert split_of(engine, *rows, min_leaf_rows=2, min_leaf_hessian=2)
    assert split_of(engine, *rows, min_leaf_rows=3) is None
    assert split_of(engine, *rows, min_leaf_hessian=2.5) is None


def test_nothing_to_gain(engine):
    assert split_of(engine, [5, 5, 5], [1, 2, 3]) is None
    assert split_of(engine, range(100), np.full(100, 0.1)) is None
    assert split_of(engine, range(100), np.zeros(100)) is None


def test_features_left_out_and_a_pickled_histogram(engine):
    built = ww.HistogramBuilder(*problem(), engine=engine).build(features=[3])
    assert best_split(built).feature == 3
    assert best_split(pickle.loads(pickle.dumps(built))) == best_split(built)
