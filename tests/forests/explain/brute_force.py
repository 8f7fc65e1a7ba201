"""Shapley values from their definition, over every subset of the features."""

from itertools import combinations
from math import comb

import numpy as np

from tests.forests import handmade


def by_covers(forest, rows, covers):
    """Values and base value, where a feature that is left out divides a row as `covers` do."""

    def expected(row, known):
        sums = np.zeros(forest.n_outputs)
        for t, tree in enumerate(trees):
            below = _descend(tree, covers[forest._span(t)], 0, row, known)
            sums[forest.tree_output[t] :][: len(below)] += below
        return sums

    trees = [forest.tree(t) for t in range(forest.n_trees)]
    return _shapley(forest, rows, expected)


def _descend(tree, covers, node, row, known):
    if tree.left[node] < 0:
        return tree.value[node]
    children, feature = (tree.left[node], tree.right[node]), tree.feature[node]
    if feature in known:
        child = children[not handmade._goes_left(tree, node, float(row[feature]))]
        return _descend(tree, covers, child, row, known)
    return sum(
        (covers[child] / covers[node] if covers[node] else 0.5)
        * _descend(tree, covers, child, row, known)
        for child in children
    )


def by_background(forest, rows, background):
    """Values and base value, where a feature that is left out comes from each background row."""

    def expected(row, known):
        mixed = np.array(background, dtype=np.float64)
        mixed[:, list(known)] = row[list(known)]
        ends = forest.tree_offsets[:-1] + handmade.walk(forest, mixed)
        sums = np.zeros(forest.n_outputs)
        for output, value in zip(forest.tree_output, forest.nodes.value[ends].mean(0), strict=True):
            sums[output:][: len(value)] += value
        return sums

    return _shapley(forest, rows, expected)


def _shapley(forest, rows, expected):
    features, n = range(forest.n_features), forest.n_features
    subsets = [frozenset(c) for size in range(n + 1) for c in combinations(features, size)]
    values = []
    for row in rows:
        worth = {s: forest.outputs.finish(expected(row, s)[None], raw=True)[0] for s in subsets}
        gains = [
            [(worth[s | {f}] - worth[s]) / (n * comb(n - 1, len(s))) for s in subsets if f not in s]
            for f in features
        ]
        values.append(np.sum(gains, axis=1))
    return np.array(values), worth[frozenset()]
