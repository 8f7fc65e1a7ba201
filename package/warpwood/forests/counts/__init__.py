"""Branch counts: how many rows pass through each node of each tree."""

import os

from warpwood import arrays
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.branches.routes import HotPath, UnvisitedBranch
from warpwood.forests.counts import storage
from warpwood.forests.counts.result import BranchCounts
from warpwood.forests.drift.comparison import Drift, FeatureDrift, SplitDrift
from warpwood.forests.loaders import load_forest
from warpwood.forests.traversal import count_leaves

__all__ = [
    "BranchCounts",
    "Drift",
    "FeatureDrift",
    "HotPath",
    "SplitDrift",
    "UnvisitedBranch",
    "branch_counts",
    "load_counts",
]


def branch_counts(
    forest: object, X: object, *, engine: str | None = None, progress: bool = False
) -> BranchCounts:
    """Send every row of `X` down every tree, and count the visits to each node.

    `forest` is a Forest, or anything that `load_forest` takes. `X` is an array on the host or the
    GPU, a sparse matrix, a data frame, the path of a file of rows, or an iterator of batches.
    Rows are counted at the leaves and summed upwards, so every engine gives the same integers.
    """
    loaded = load_forest(forest)
    at_leaves, _, ran = count_leaves(loaded, X, engine=engine, progress=progress)
    visits = ancestry_of(loaded).sum_upwards(arrays.to_host(at_leaves))
    return BranchCounts(loaded, visits, ran, on_device=arrays.on_device(at_leaves))


def load_counts(path: str | os.PathLike[str], forest: object = None) -> BranchCounts:
    """Read a file written by `BranchCounts.save`, or a TL2cgen annotation file.

    Saved counts carry their forest, and `forest`, if given, must be the same model. An annotation
    file carries none, so it needs `forest`.
    """
    return BranchCounts(*storage.read(path, None if forest is None else load_forest(forest)))
