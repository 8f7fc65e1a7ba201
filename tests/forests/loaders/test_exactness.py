"""Every kind of model, on every engine, against its own library, on rows made to hurt."""

import functools
import warnings

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import hurtful_rows
from tests.forests.loaders import zoo

N_ROWS = 900


@functools.cache
def expected(name, form):
    """A forest, rows, and the library's leaf ids, predictions and margins for them."""
    case = zoo.case(name)
    forest = ww.load_forest(case.model)
    dtype = np.float32 if form == "float32" else np.float64
    # Of the libraries that take sparse rows, only scikit-learn refuses NaN in them.
    nan = case.nan and not (form == "sparse" and forest.library == "scikit-learn")
    X = hurtful_rows(forest, N_ROWS, dtype=dtype, nan=nan, infinite=case.infinite)
    if form == "sparse":
        X = zoo.with_holes(X)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        answers = [
            oracle and oracle(X) for oracle in (case.leaf_ids, case.predictions, case.margins)
        ]
    return forest, X, *answers


@pytest.mark.parametrize("name", zoo.MAKERS)
def test_leaf_ids_and_predictions_are_the_librarys(name, engine):
    for form in ("float64", "float32", "sparse")[: 3 if zoo.case(name).sparse else 2]:
        forest, X, leaf_ids, predictions, margins = expected(name, form)
        np.testing.assert_array_equal(ww.apply(forest, X, engine=engine), leaf_ids, form)
        if form == "float64":
            zoo.assert_close(ww.predict(forest, X, engine=engine), predictions)
            if margins is not None:
                zoo.assert_close(ww.predict(forest, X, raw=True, engine=engine), margins)
