"""Forests from trees of one's own, against the rows that the builder sent to each leaf."""

import runpy

import numpy as np
import pytest
from scipy import special

import warpwood as ww
from tests.boosting.tables import table
from tests.workload import ROOT
from warpwood.boosting import TreeNode, forest_from_trees

STUMP = TreeNode(split=(1, 0, True), left=TreeNode(-1), right=TreeNode(2))
BINS = ww.Bins([[], [0.5]], feature_names=["a", "b"])
ROWS = [[0, 0.5], [0, 0.6], [0, np.nan]]


def test_the_example_learns_what_scikit_learn_learns_to_the_same_depth():
    ensemble = pytest.importorskip("sklearn.ensemble")
    fit = runpy.run_path(str(ROOT / "examples/grow_a_tree.py"))["fit"]
    X, y = table(2000, "squared")
    X[:2, 3] = 0
    forest = fit(X, y, n_trees=5, max_depth=4, l2=3, engine="numpy")
    model = ensemble.HistGradientBoostingRegressor(
        max_iter=5, max_depth=4, max_leaf_nodes=None, l2_regularization=3, early_stopping=False
    )
    # scikit-learn rounds its gradients to float32.
    np.testing.assert_allclose(ww.predict(forest, X), model.fit(X, y).predict(X), atol=1e-6)
    np.testing.assert_array_equal(forest.nodes.cover, ww.branch_counts(forest, X).visits)


def test_splits_become_thresholds():
    only_missing = TreeNode(split=(0, 0), left=TreeNode(0), right=TreeNode(100))
    forest = forest_from_trees([STUMP, TreeNode(0.25), only_missing], BINS, base=10)
    rows = [*ROWS, [np.nan, 0], [np.inf, 0]]
    assert ww.predict(forest, rows).tolist() == [9.25, 12.25, 9.25, 109.25, 9.25]
    assert forest.feature_names == ("a", "b")
    assert not forest.has_covers


def test_trees_take_the_outputs_in_turn():
    forest = forest_from_trees([STUMP, TreeNode(1), STUMP], BINS, base=[0, 0.5], link="softmax")
    expected = special.softmax([[-2, 1.5], [4, 1.5], [-2, 1.5]], axis=1)
    np.testing.assert_allclose(ww.predict(forest, ROWS), expected)


def test_a_tree_deeper_than_the_recursion_limit():
    root = TreeNode(7, cover=1)
    for _ in range(2000):
        root = TreeNode(split=(1, 0), left=root, right=TreeNode(cover=0.5))
    forest = forest_from_trees([root], BINS)
    assert ww.predict(forest, ROWS, engine="numpy").tolist() == [7, 0, 0]
    assert forest.nodes.cover[0] == 1001
