"""Write a depth-wise boosting learner on the histogram builder, and get a `Forest` from it."""

import numpy as np

import warpwood as ww
from warpwood.boosting import TreeNode, best_splits, forest_from_trees


def grow(builder, missing_bin, max_depth, learning_rate, l2):
    """Grow one tree a level at a time. Returns its root, and each leaf with its rows."""

    def leaf(sums):
        return TreeNode(-learning_rate * sums.gradients / (sums.hessians + l2), sums.count)

    root = TreeNode(cover=builder.n_rows)
    level, histograms = [root], [builder.build()]
    rows = {root: None}  # of each leaf so far; None means all
    for depth in range(1, max_depth + 1):
        splits = best_splits(histograms, missing_bin=missing_bin, min_leaf_rows=20, l2=l2)
        growing = [each for each in zip(level, histograms, splits, strict=True) if each[2]]
        if not growing:
            break
        parents, histograms, splits = zip(*growing, strict=True)
        sides = builder.partition_many(map(rows.pop, parents), splits, missing_bin=missing_bin)
        level = []
        for node, split, pair in zip(parents, splits, sides, strict=True):
            node.split, node.left, node.right = split, leaf(split.left), leaf(split.right)
            rows[node.left], rows[node.right] = pair
            level += node.left, node.right
        if depth < max_depth:
            pairs = builder.build_children(histograms, sides)
            histograms = [child for pair in pairs for child in pair]
    return root, rows


def fit(X, y, n_trees=100, max_depth=6, learning_rate=0.1, l2=1.0, engine=None):
    """Boost under squared loss, whose gradient is the margin less the target."""
    bins, gradients = ww.fit_bins(X), y.mean() - np.asarray(y)
    binned = bins.transform(X, engine=engine)
    builder = ww.HistogramBuilder(binned, gradients, n_bins=bins.n_bins, engine=engine)
    trees = []
    for _ in range(n_trees):
        root, leaves = grow(builder, bins.missing_bin, max_depth, learning_rate, l2)
        trees.append(root)
        if root.split:
            rows = list(map(np.asarray, leaves.values()))
            steps = np.repeat([leaf.value for leaf in leaves], list(map(len, rows)))
            np.add.at(gradients, np.concatenate(rows), steps)
            builder.set_gradients(gradients)
    return forest_from_trees(trees, bins, base=y.mean())


if __name__ == "__main__":
    # Made-up delivery times by distance, hour and rain, with a rain gauge that is often broken.
    rng = np.random.default_rng(0)
    X = rng.uniform([0, 0, 0], [20, 24, 10], (10_000, 3))
    minutes = 10 + 2 * X[:, 0] + 25 * (X[:, 1] > 17) + 2 * X[:, 2] + rng.normal(0, 3, len(X))
    X[rng.random(len(X)) < 0.1, 2] = np.nan

    for name, learn in [("depth-wise", fit), ("leaf-wise", ww.boost)]:
        forest = learn(X[:8000], minutes[:8000], n_trees=50)
        error = np.abs(ww.predict(forest, X[8000:]) - minutes[8000:]).mean()
        print(f"{forest.n_trees} {name} trees are {error:.1f} minutes out on held-out rows")
