"""Shapley values from their definition, over every subset of the features."""

from functools import partial
from itertools import combinations, permutations
from math import comb

import numpy as np

from tests.forests import handmade


def by_covers(forest, rows, covers, **options):
    """Values and base value, where a feature that is left out divides a row as `covers` do."""

    def expected(row, known):
        sums = np.zeros(forest.n_outputs)
        for t, tree in enumerate(trees):
            below = _descend(tree, covers[forest._span(t)], 0, row, known)
            sums[forest.tree_output[t] :][: len(below)] += below
        return sums

    trees = [forest.tree(t) for t in range(forest.n_trees)]
    return _of_rows(forest, rows, expected, **options)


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


def by_background(forest, rows, background, **options):
    """Values and base value, where a feature that is left out comes from each background row."""

    def expected(row, known):
        mixed = np.array(background, dtype=np.float64)
        mixed[:, list(known)] = row[list(known)]
        ends = forest.tree_offsets[:-1] + handmade.walk(forest, mixed)
        sums = np.zeros(forest.n_outputs)
        for output, value in zip(forest.tree_output, forest.nodes.value[ends].mean(0), strict=True):
            sums[output:][: len(value)] += value
        return sums

    return _of_rows(forest, rows, expected, **options)


def _of_rows(forest, rows, expected, teams=None, pairs=False):
    teams = teams or [[feature] for feature in range(forest.n_features)]

    def worth(row, players):
        known = {feature for player in players for feature in teams[player]}
        return forest.outputs.finish(expected(row, known)[None], raw=True)[0]

    found = [shapley(len(teams), partial(worth, row), pairs) for row in rows]
    return np.array(found), worth(rows[0], ())


def shapley(n, worth, pairs=False):
    """The values of a game of n players, or its matrix of interactions as shap lays it out."""
    players = range(n)
    v = {frozenset(c): worth(c) for size in range(n + 1) for c in combinations(players, size)}
    values = np.array(
        [
            sum((v[s | {i}] - v[s]) / (n * comb(n - 1, len(s))) for s in v if i not in s)
            for i in players
        ]
    )
    if not pairs:
        return values
    matrix = np.zeros((n, *values.shape))
    for i, j in permutations(players, 2):
        matrix[i, j] = sum(
            (v[s | {i, j}] - v[s | {i}] - v[s | {j}] + v[s]) / (2 * (n - 1) * comb(n - 2, len(s)))
            for s in v
            if not s & {i, j}
        )
    matrix[players, players] = values - matrix.sum(axis=1)
    return matrix
