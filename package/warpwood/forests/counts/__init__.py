"""Branch counts: how many rows pass through each node of each tree."""

import os

from warpwood import arrays
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.branches.routes import HotPath, UnvisitedBranch
from warpwood.forests.counts import storage
from warpwood.forests.counts.result import BranchCounts
from warpwood.forests.drift.comparison import Drift
from warpwood.forests.drift.entries import FeatureDrift, SplitDrift
from warpwood.forests.drift.shift import Shift
from warpwood.forests.drift.unseen import UnseenCategories, UnseenTally
from warpwood.forests.loaders import load_forest
from warpwood.forests.traversal import count_leaves

__all__ = [
    "BranchCounts",
    "Drift",
    "FeatureDrift",
    "HotPath",
    "Shift",
    "SplitDrift",
    "UnseenCategories",
    "UnvisitedBranch",
    "branch_counts",
    "load_counts",
]


def branch_counts(
    forest: object, X: object, *, engine: str | None = None, progress: bool = False
) -> BranchCounts:
    """Send every row of `X` down every tree, and count the visits to each node.

    Rows are counted at the leaves and summed upwards, so every engine gives the same integers.

    Parameters
    ----------
    forest : Forest or model
        A Forest, or anything that `load_forest` takes.
    X : rows
        An array on the host or the GPU, a sparse matrix, a data frame, the path of a file of rows,
        or an iterator of batches.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Where to count.
    progress : bool, optional
        Whether to show a progress bar.

    Returns
    -------
    BranchCounts
        The visits to every node.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> ww.branch_counts(forest, X)[0].tolist()
    [100, 50, 50]
    """
    loaded, unseen = load_forest(forest), UnseenTally()
    at_leaves, _, ran = count_leaves(
        loaded, X, engine=engine, progress=progress, watch=unseen.watch
    )
    visits = ancestry_of(loaded).sum_upwards(arrays.to_host(at_leaves))
    return BranchCounts(loaded, visits, ran, on_device=arrays.on_device(at_leaves), unseen=unseen)


def load_counts(path: str | os.PathLike[str], forest: object = None) -> BranchCounts:
    """Read a file written by `BranchCounts.save`, or a TL2cgen annotation file.

    Parameters
    ----------
    path : str or path
        The file to read.
    forest : Forest or model, optional
        Saved counts carry their forest, and this must be the same model. An annotation file
        carries none, so it needs one.

    Returns
    -------
    BranchCounts
        On the host.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> ww.branch_counts(forest, X).save("rows.counts")
    >>> ww.load_counts("rows.counts").n_rows
    100
    """
    given = None if forest is None else load_forest(forest)
    found, visits, engine, unseen = storage.read(path, given)
    return BranchCounts(found, visits, engine, unseen=unseen)
