"""Rows, forests and a peer that several tree benchmarks share."""

from functools import cache

import numpy as np
import pytest

import warpwood as ww
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Inputs
from warpwood.forests.nodes import Kind, Nodes, Rounding

N_FEATURES, N_CATEGORICAL, N_CATEGORIES = 32, 8, 40


def xgboost_with_cuda():
    xgboost = pytest.importorskip("xgboost")
    if not xgboost.build_info()["USE_CUDA"]:
        pytest.skip("this XGBoost was built without CUDA")
    return xgboost


def node_steps(forest, distinct, times=1):
    """The splits that `times` copies of these rows pass, in all the trees."""
    counts = ww.branch_counts(forest, distinct, engine="numba")
    splits = (counts[t][forest.tree(t).is_split].sum() for t in range(forest.n_trees))
    return times * int(sum(splits))


@cache
def make_rows(n_rows, categorical=False):
    """Normal features, 2% of them missing."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((n_rows, N_FEATURES), dtype=np.float32)
    if categorical:
        rows[:, :N_CATEGORICAL] = rng.integers(N_CATEGORIES, size=(n_rows, N_CATEGORICAL))
    rows[rng.random(rows.shape, dtype=np.float32) < 0.02] = np.nan
    return rows


@cache
def made_forest(shape, n_trees):
    """Random trees of 256 leaves, which need no library: full ones, or with chains 40 deep."""
    rng = np.random.default_rng(2)
    left = np.full((n_trees, 511), -1)
    for tree in left:
        leaves, depth = [0], {0: 0}
        for child in range(1, 511, 2):
            deeper = shape == "lopsided" and depth[leaves[-1]] < 40 and rng.random() < 0.9
            parent = leaves.pop(-1 if deeper else 0)
            tree[parent], depth[child], depth[child + 1] = child, *[depth[parent] + 1] * 2
            leaves += [child, child + 1]
    left = left.ravel()
    feature = rng.integers(N_FEATURES, size=len(left))
    is_set = (left >= 0) & (feature < N_CATEGORICAL) & (shape == "categorical")
    listed = rng.random((np.count_nonzero(is_set), N_CATEGORIES)) < 0.5
    set_size = np.zeros(len(left), dtype=int)
    set_size[is_set] = listed.sum(axis=1)
    nodes = Nodes(
        kind=np.select([is_set, left >= 0], [Kind.SET, Kind.THRESHOLD], Kind.LEAF),
        left=left,
        right=left + 1,
        feature=feature,
        threshold=rng.normal(-1.3 if shape == "lopsided" else 0, 0.5, len(left)),
        missing_left=rng.random(len(left)) < 0.5,
        rounding=np.full(len(left), Rounding.FLOOR),
        set_size=set_size,
        members=np.nonzero(listed)[1],
        value=rng.normal(size=len(left)),
    )
    offsets = np.arange(n_trees + 1) * 511
    return Forest(nodes=nodes, tree_offsets=offsets, inputs=Inputs(n_features=N_FEATURES))
