"""A bad request is refused by name, and the predictor goes on working."""

from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.rows.shop import ROWS, shop

GOOD = {"unit price": 1.25, "colour": "007", "unread": 1, "size": 30}
BAD = {
    "a missing key": ({"unit price": 1, "colour": "red", "unread": 1}, "record 0.*'size'"),
    "a later record": ([GOOD, {"colour": "red"}], "record 1.*'unit price'"),
    "not a record": ([GOOD, [1, 2, 3, 4]], "record 1 must be a dict, not list"),
    "text for a number": (GOOD | {"unit price": "1.25"}, "'unit price'.*takes numbers"),
    "a list for a number": (GOOD | {"unit price": [1.0]}, "'unit price'.*takes numbers"),
    "a list for a category": (GOOD | {"colour": ["red"]}, "'colour'"),
    "a huge number": (GOOD | {"unit price": 10**400}, "'unit price'"),
    "two types": ([GOOD, GOOD | {"unit price": "x"}], "'unit price', must hold values of one type"),
    "a short row": (ROWS[0, :3], "has 3 columns, but the model takes 4"),
    "a wide row": (np.ones((1, 5)), "has 5 columns, but the model takes 4"),
    "text in a row": ([1.0, "red", 1, 2], "must hold real numbers"),
    "three axes": (np.ones((1, 1, 4)), "2-dimensional"),
    "a masked row": (np.ma.masked_invalid(ROWS[2:3]), "masked"),
    "no keys": ({}, "empty"),
    "nothing": (None, "must be an array"),
}


@pytest.fixture(scope="module")
def p():
    return ww.Predictor(shop())


@pytest.mark.parametrize(("rows", "message"), BAD.values(), ids=BAD)
def test_a_bad_request(p, rows, message):
    with pytest.raises(ww.InputError, match=message):
        p(rows)
    assert p(GOOD) == ww.predict(shop(), ROWS[:1], engine="numpy")


def test_floats_that_would_merge_huge_categories():
    forest = replace(shop(categories={3: (2**60, 2**60 + 1)}), library="scikit-learn")
    with pytest.raises(ww.InputError, match="cannot tell the model's integer categories apart"):
        ww.Predictor(forest)(np.array([1, 1, 1, 2.0**60]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"forest": "model.json"}, "load_forest"), ({"raw": "no"}, "raw"), ({"engine": 1}, "engine")],
)
def test_a_bad_argument(arguments, message):
    with pytest.raises(ww.InputError, match=message):
        ww.Predictor(**{"forest": shop()} | arguments)
