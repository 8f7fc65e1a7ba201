"""Whatever is handed in, the answer is right or the error is an InputError."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwood as ww
from tests.histograms.disguises import disguised, disguises, seeded
from warpwood.boosting import (
    TreeNode,
    best_split,
    best_splits,
    derivatives,
    forest_from_trees,
    loss_decrease,
)


@seeded
@given(
    st.lists(st.tuples(st.floats(), st.floats(-1e6, 1e6)), min_size=1, max_size=12),
    disguises,
    disguises,
)
def test_one_full_step_gives_each_leaf_its_mean(engine, pairs, X_form, y_form):
    table = np.array(pairs)
    X, y = table[:, :1].copy(), table[:, 1].copy()
    options = {"n_trees": 1, "learning_rate": 1, "min_leaf_rows": 1, "max_leaves": 4}
    forest = ww.boost(disguised(X, X_form), disguised(y, y_form), engine=engine, **options)
    leaves, predicted = (
        ww.apply(forest, X, engine="numpy")[:, 0],
        ww.predict(forest, X, engine="numpy"),
    )
    assert len(set(leaves)) == forest.nodes.is_leaf.sum()
    for leaf in set(leaves):
        assert predicted[leaves == leaf] == pytest.approx(y[leaves == leaf].mean(), abs=1e-8)


@seeded
@given(st.lists(st.floats(-1e100, 1e100), max_size=5), disguises)
def test_losses_take_any_kind_of_array(engine, values, form):
    margins = np.array(values)
    y, handed = disguised(np.ones(len(margins), np.int8), form), disguised(margins, form)
    np.testing.assert_array_equal(derivatives(y, handed, engine=engine)[0], margins - 1)
    found = loss_decrease(y, handed, disguised(1 - margins, form), engine=engine)
    np.testing.assert_allclose(found, (margins - 1) ** 2 / 2, rtol=1e-15)


@seeded
@given(st.floats(0, 1e308), st.lists(st.floats(0, 1e100), min_size=8, max_size=8).filter(any))
def test_any_weights_and_penalty_give_one_finite_forest(engine, l2, weights):
    X, y = np.arange(8.0)[:, None], np.array([1e150, -1e150, 0, 1e-300, 1, 2, 3, 1e150])
    options = {"n_trees": 2, "max_leaves": 3, "min_leaf_rows": 1, "max_bins": 8, "l2": l2}
    found, specified = (
        ww.boost(X, y, sample_weight=weights, engine=name, **options) for name in (engine, "numpy")
    )
    assert np.isfinite(ww.predict(found, X, engine="numpy")).all()
    np.testing.assert_array_equal(found.nodes.value, specified.nodes.value)


X, Y = np.eye(2), np.arange(2)


def histogram(**options):
    return ww.HistogramBuilder([[0]], [1]).build(**options)


def forest_of(*trees, **options):
    return forest_from_trees(trees, ww.Bins([[0.5]], max_bins=4), **options)


LEAF = TreeNode()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ww.boost(X, [1]), "y has 1 entries, but needs 2"),
        (lambda: ww.boost(X, X), "y must be 1-dimensional"),
        (lambda: ww.boost(X, [0, np.nan]), r"y\[1\] is nan"),
        (lambda: ww.boost(X, [1e200, 0]), r"y\[0\] is 1e\+200"),
        (lambda: ww.boost(X, ["a", "b"]), "y must hold real numbers"),
        (lambda: ww.boost(X, [-1, 1], loss="logistic"), "logistic loss needs 0 to 1"),
        (lambda: ww.boost(X[:0], []), "at least one row"),
        (lambda: ww.boost(np.ma.masked_equal(X, 1), Y), "X has masked entries"),
        (lambda: ww.boost(X, Y, loss="huber"), "loss must be 'squared' or 'logistic'"),
        (lambda: ww.boost(X, Y, n_trees=0), "n_trees must be"),
        (lambda: ww.boost(X, Y, max_leaves=1), "max_leaves must be"),
        (lambda: ww.boost(X, Y, min_leaf_rows=0), "min_leaf_rows must be"),
        (lambda: ww.boost(X, Y, learning_rate=-0.1), "learning_rate must be"),
        (lambda: ww.boost(X, Y, learning_rate=np.nan), "learning_rate must be"),
        (lambda: ww.boost(X, Y, engine="gpu"), "engine must be"),
        (lambda: ww.boost(X, Y, l2=-1), "l2 must be"),
        (lambda: ww.boost(X, Y, sample_weight=[1]), "sample_weight has 1 entries, but needs 2"),
        (lambda: ww.boost(X, Y, sample_weight=[1, -1]), r"sample_weight\[1\] is -1"),
        (lambda: ww.boost(X, Y, sample_weight=[np.nan, 1]), r"sample_weight\[0\] is nan"),
        (lambda: ww.boost(X, Y, sample_weight=[1, np.inf]), r"sample_weight\[1\] is inf"),
        (lambda: ww.boost(X, Y, sample_weight=[0, 0]), "0 for every row"),
        (lambda: best_split(histogram(), l2=np.nan), "l2 must be"),
        (lambda: best_splits(histogram()), "histograms must be a list"),
        (lambda: best_splits([histogram(), None]), r"histograms\[1\] must be a Histogram"),
        (lambda: forest_of(), "at least one TreeNode"),
        (lambda: forest_from_trees(LEAF, ww.Bins([[]])), "at least one TreeNode"),
        (lambda: forest_from_trees([LEAF], X), "bins must be Bins"),
        (lambda: forest_of(LEAF, link="logit"), "link must be one of"),
        (lambda: forest_of(LEAF, base=np.nan), "base must be"),
        (lambda: forest_of(LEAF, base=[]), "number of outputs"),
        (lambda: forest_of(LEAF, TreeNode(np.inf)), r"trees\[1\]: node 0's value must be"),
        (lambda: forest_of(TreeNode(cover=-1)), "node 0's cover must be"),
        (lambda: forest_of(TreeNode(left=LEAF)), "children, but no split"),
        (lambda: forest_of(TreeNode(split=(0, 0), left=LEAF)), "node 2 must be a TreeNode"),
        (lambda: forest_of(TreeNode(split=(0, 0), left=LEAF, right=LEAF)), "the same object"),
        (lambda: forest_of(TreeNode(split=(1, 0))), "feature must be"),
        (lambda: forest_of(TreeNode(split=(0, 4))), "bin must be an integer from 0 to 3"),
        (lambda: derivatives(Y, [0]), "margins has 1 entries"),
        (lambda: loss_decrease(Y, Y, [0, np.inf]), r"steps\[1\] is inf"),
        (lambda: best_split(X), "histogram must be a Histogram"),
        (lambda: best_split(histogram(n_folds=2)), "histogram has folds"),
        (lambda: best_split(histogram(), missing_bin=-1), "missing_bin must be"),
        (lambda: best_split(histogram(), min_leaf_rows=0), "min_leaf_rows must be"),
        (lambda: best_split(histogram(), min_leaf_hessian=-1), "min_leaf_hessian must be"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ww.InputError, match=message):
        call()
