"""Small forests with covers, and the checks that several test files make."""

from dataclasses import replace

import numpy as np

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from warpwood import arrays
from warpwood.forests.explain import background, tables
from warpwood.forests.inputs import Inputs
from warpwood.forests.nodes import Kind, Nodes


def with_covers(forest, seed=0):
    """The forest with random covers, a few of them zero."""
    rng = np.random.default_rng(seed)
    at_leaves = rng.random(forest.n_nodes) * (rng.random(forest.n_nodes) < 0.85)
    covers = forest._sum_upwards(at_leaves * forest.nodes.is_leaf)
    covers[forest.tree_offsets[:-1]] += 0.01  # as in real models, sums are not exact
    return replace(forest, nodes=replace(forest.nodes, cover=covers))


def staircase(n_features, depth=None):
    """One lopsided tree that tests the features in turn. Most normal rows go far down it."""
    rng = np.random.default_rng(0)
    tree = leaf(rng.normal())
    for level in reversed(range(depth or n_features)):
        tree = split(level % n_features, rng.normal(-2, 0.3), leaf(rng.normal()), tree)
    return with_covers(forest_of(tree))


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


def force(method, monkeypatch):
    """Make the interventional values of a forest that is new come from one method, or a mixture."""
    if method not in ("covers", "kept"):
        monkeypatch.setattr(background, "KEPT_BYTES", 600 if method == "mixed" else 0)
        monkeypatch.setattr(background, "PAIR_COST", 0 if method == "paired" else 1e9)
    if method == "mixed":
        monkeypatch.setattr(tables, "MAX_WIDTH", 3)
        monkeypatch.setattr(tables, "GROUP_ENTRIES", 16)


def assert_close(found, expected, tolerance=1e-12):
    found = arrays.to_host(found)
    assert found.shape == np.shape(expected)
    assert np.abs(found - expected).max() <= tolerance * max(np.abs(expected).max(), 1e-300)


def assert_adds_up(explanation, forest, rows):
    total = explanation.base_values + explanation.values.sum(axis=1)
    assert_close(total, ww.predict(forest, rows, raw=True, engine="numpy"))
