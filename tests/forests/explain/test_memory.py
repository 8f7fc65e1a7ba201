"""The bound on memory, for deep trees and for many rows."""

import sys
import tracemalloc

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain.samples import assert_adds_up, full_trees
from tests.workload import output_of, python

pytest.importorskip("numba")
BOUND = 256e6


@pytest.mark.parametrize(
    ("n_trees", "depth", "n_rows", "n_background"),
    [
        (2, 3, 1_200_000, 0),
        (2, 3, 100, 1_200_000),
        (1, 18, 3, 0),
        (1, 18, 3, 3),
        (40, 10, 500, 500),
    ],
    ids=["many rows", "a large background", "deep", "deep with a background", "many tables"],
)
def test_memory_beyond_the_model_the_rows_and_the_answer(n_trees, depth, n_rows, n_background):
    forest, rng = full_trees(n_trees, depth, 32), np.random.default_rng(0)
    rows = rng.standard_normal((max(n_rows, n_background), 32), dtype=np.float32)
    background = rows[-n_background:] if n_background else None
    ww.shap_values(full_trees(1, 2, 32), rows[:1], engine="numba")  # loads the compiler
    tracemalloc.start()
    try:
        found = ww.shap_values(forest, rows[:n_rows], background=background, engine="numba")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - found.values.nbytes - found.base_values.nbytes < BOUND
    assert_adds_up(found, forest, rows[:n_rows])


def test_the_importance_of_pairs_never_holds_the_matrices():
    explainer = ww.Explainer(full_trees(60, 6, 1000), engine="numba")
    rows = np.random.default_rng(0).standard_normal((400, 1000), dtype=np.float32)  # 3 GB of them
    explainer.interactions(rows[:1])
    tracemalloc.start()
    try:
        assert len(explainer.interaction_importance(rows)) > 10_000
        assert tracemalloc.get_traced_memory()[1] < BOUND
    finally:
        tracemalloc.stop()


STREAMED = """
import numpy as np, warpwood as ww
peak = lambda: 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
block = np.random.default_rng(0).normal(size=(50_000, 32))
explainer = ww.Explainer(ww.boost(block[:99], block[:99, 0], n_trees=1, engine="numpy"))
explainer(block)
before = peak()
values = explainer(block for _ in range(30)).values
print(values.nbytes, peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of resident memory")
def test_a_streams_answer_is_never_held_twice():
    """By resident memory, since NumPy 2.5 reports an array that grows in place as two."""
    answer, growth = map(int, output_of(python("-c", STREAMED)).split())
    assert answer > BOUND > growth - answer
