"""The bound on memory, for deep trees and for many rows."""

import sys
import tracemalloc

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain.samples import assert_adds_up
from tests.workload import output_of, python
from warpwood.forests.inputs import Inputs
from warpwood.forests.nodes import Kind, Nodes

pytest.importorskip("numba")
BOUND = 256e6


def full_trees(n_trees, depth, n_features):
    rng, number = np.random.default_rng(0), np.tile(np.arange(2 ** (depth + 1) - 1), n_trees)
    nodes = Nodes(
        kind=np.where(number < 2**depth - 1, Kind.THRESHOLD, Kind.LEAF),
        left=2 * number + 1,
        right=2 * number + 2,
        feature=rng.integers(n_features, size=len(number)),
        value=rng.normal(size=len(number)),
        cover=0.5 ** np.floor(np.log2(number + 1)),
    )
    offsets = np.arange(n_trees + 1) * (len(number) // n_trees)
    return ww.Forest(nodes=nodes, tree_offsets=offsets, inputs=Inputs(n_features=n_features))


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
