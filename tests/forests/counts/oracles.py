"""Counts reached by routes that share no code with `branch_counts`."""

import numpy as np

from tests.forests.handmade import walk


def counts_from_ends(left, right, ends):
    """Visits per node of one tree, by climbing from the node at which each row ends."""
    parent = {int(child): node for side in (left, right) for node, child in enumerate(side)}
    visits = [0] * len(left)
    for node, n_rows in zip(*np.unique(ends, return_counts=True), strict=True):
        node = int(node)
        visits[node] += int(n_rows)
        while node:
            node = parent[node]
            visits[node] += int(n_rows)
    return visits


def walked_counts(forest, rows):
    ends = walk(forest, rows)
    trees = map(forest.tree, range(forest.n_trees))
    return [counts_from_ends(tree.left, tree.right, ends[:, t]) for t, tree in enumerate(trees)]


def as_lists(counts):
    return [visits.tolist() for visits in counts]
