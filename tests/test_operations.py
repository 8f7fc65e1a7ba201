"""Every operation in the table gives NumPy's answer on every engine."""

import inspect

import numpy as np
import pytest

import warpwood as ww
from warpwood.operations import OPERATIONS, Entry, Samples


@pytest.mark.parametrize("name", OPERATIONS)
def test_engines_agree(engine, name):
    samples, entry = Samples(5 if engine == "cuda" else 11), OPERATIONS[name]
    assert entry.agree(entry.call(samples, engine), entry.call(samples, "numpy"))


def test_every_function_that_takes_an_engine_is_in_the_table():
    functions = {name: getattr(ww, name) for name in ww.__all__}
    wanted = [
        name
        for name, value in functions.items()
        if inspect.isfunction(value) and "engine" in inspect.signature(value).parameters
    ]
    assert len(wanted) > 10
    assert set(wanted) - OPERATIONS.keys() == {"warm_up"}  # which runs the table


@pytest.mark.parametrize("tolerance", [0, 1e-9])
@pytest.mark.parametrize("wrong", [[1, 2 + 1e-8], [1, np.nan], [1], [[1, 2]]])
def test_a_wrong_answer_does_not_agree(tolerance, wrong):
    entry, right = Entry(list, tolerance), np.array([1.0, 2.0])
    assert entry.agree([right + tolerance], [right])
    assert not entry.agree([np.array(wrong)], [right])
