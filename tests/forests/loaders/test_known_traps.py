"""Small inputs on which other tools have routed rows wrongly. They need no library installed."""

import numpy as np
import pytest
from scipy import sparse

import warpwood as ww
from tests.forests.loaders.stumps import lightgbm_text, xgboost_json

LEFT, RIGHT = 1, 2  # what the stumps predict
NAN = np.nan


def sides(model, rows, engine, **options):
    X = rows if sparse.issparse(rows) else np.array(rows, dtype=np.float64)[:, None]
    return ww.predict(ww.load_forest(model, **options), X, engine=engine).tolist()


def test_lightgbm_zero_as_missing(engine):
    stump = lightgbm_text(decision_type=4)
    assert sides(stump, [0, NAN, 1e-36, 1e-34, 0.4], engine) == [RIGHT, RIGHT, RIGHT, LEFT, LEFT]


def test_an_absent_entry_is_zero_to_lightgbm_and_missing_to_xgboost(engine):
    absent_then_zero = sparse.csr_matrix(([0.0], [0], [0, 0, 1]), shape=(2, 1))
    assert sides(lightgbm_text(), absent_then_zero, engine) == [LEFT, LEFT]
    assert sides(xgboost_json(), absent_then_zero, engine) == [RIGHT, LEFT]


def test_lightgbm_trained_without_nan_takes_it_for_zero(engine):
    assert sides(lightgbm_text(threshold=-2, decision_type=2), [NAN, -2], engine) == [RIGHT, LEFT]
    assert sides(lightgbm_text(threshold=2, decision_type=0), [NAN, 3], engine) == [LEFT, RIGHT]


def test_lightgbm_flushes_tiny_values_in_dense_rows_only(engine):
    edge = -float(np.float32(1e-35))
    stump = lightgbm_text(threshold=repr(edge))
    assert sides(stump, [edge, np.nextafter(edge, -1)], engine) == [RIGHT, LEFT]
    assert sides(stump, sparse.csr_matrix([[edge]]), engine) == [LEFT]


def test_lightgbm_infinite_threshold_and_lying_tree_sizes(engine):
    stump = lightgbm_text("tree_sizes=7 99999999999", threshold="inf")
    assert sides(stump, [np.inf, 1e308, NAN], engine) == [LEFT, LEFT, RIGHT]


def test_xgboost_rounds_rows_to_float32(engine):
    stump = xgboost_json(split_conditions=[0.671, 1, 2])
    assert float(np.float32(0.671)) > 0.671
    assert sides(stump, [0.671, 0.6709999], engine) == [RIGHT, LEFT]


def test_xgboost_thresholds_are_not_rounded_twice():
    stump = xgboost_json(split_conditions=[7.038531e-26, 1, 2])
    stated = ww.load_forest(stump).nodes.stated_threshold[0]
    assert str(np.float32(stated)) == "7.038531e-26"


def test_infinity_is_compared_as_a_number(engine):
    assert (
        sides(xgboost_json(), [-np.inf, -1e300, 1e300, np.inf], engine) == [LEFT] * 2 + [RIGHT] * 2
    )


def test_xgboost_base_score_is_in_output_space(engine):
    stump = xgboost_json("count:poisson", {"base_score": "[3E3]"}, split_conditions=[0.4, 0, 0])
    forest, X = ww.load_forest(stump), np.zeros((1, 1))
    assert ww.predict(forest, X, raw=True, engine=engine) == pytest.approx([8.00637], abs=1e-5)
    assert ww.predict(forest, X, engine=engine) == pytest.approx([3000])


def test_a_tree_that_is_one_leaf(engine):
    splitless = dict.fromkeys(["split_feature", "threshold", "decision_type", "left_child"], "")
    forest = ww.load_forest(
        lightgbm_text(num_leaves=1, leaf_value=5, right_child=None, **splitless)
    )
    assert ww.branch_counts(forest, np.zeros((7, 1)), engine=engine)[0].tolist() == [7]


def test_missing_rows_are_counted_on_their_side(engine):
    forest = ww.load_forest(xgboost_json(split_conditions=[3, 1, 2], default_left=[1, 0, 0]))
    counts = ww.branch_counts(forest, np.array([[1], [5], [NAN]]), engine=engine)
    assert counts[0].tolist() == [3, 2, 1]


@pytest.mark.parametrize("stump", [xgboost_json(), lightgbm_text()], ids=["xgboost", "lightgbm"])
def test_missing_marks_a_value_in_either_precision(stump, engine):
    rows = [-999.9, np.float32(-999.9), -999.8, NAN]
    assert sides(stump, rows, engine, missing=-999.9) == [RIGHT, RIGHT, LEFT, RIGHT]
