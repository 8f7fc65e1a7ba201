"""Branch counts: how many rows pass through each node of each tree."""

import json
import os

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.branches.routes import HotPath, UnvisitedBranch
from warpwood.forests.counts.result import ARCHIVE_KIND, BranchCounts, check_same_model
from warpwood.forests.drift.comparison import Drift
from warpwood.forests.drift.entries import FeatureDrift, SplitDrift
from warpwood.forests.drift.shift import Shift
from warpwood.forests.drift.unseen import UnseenCategories, UnseenTally
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import load_forest
from warpwood.forests.traversal import count_leaves
from warpwood.io.archive import archive_kind, load_archive
from warpwood.io.files import PathLike, open_source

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

ARCHIVE_VERSION = 2  # the newest that can be read
# Room for any count with any indentation. A larger file is refused before it is parsed.
_TL2CGEN_BYTES_PER_NODE = 64
_TL2CGEN_SPARE_BYTES = 2**20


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
    if archive_kind(path) is not None:
        return _read_archive(path, given)
    with open_source(path) as source:
        if given is None:
            raise InputError(
                f"{source.name} is not a file of saved counts. If it is a TL2cgen annotation "
                "file, which carries no model, pass the model as forest="
            )
        limit = _TL2CGEN_SPARE_BYTES + _TL2CGEN_BYTES_PER_NODE * given.n_nodes
        text = source.start(limit + 1)
    try:
        if len(text) > limit:
            raise InputError(f"it is far too large for {given.n_nodes:,} nodes")
        return BranchCounts(given, _parse_tl2cgen(text, given), "tl2cgen")
    except InputError as error:
        raise InputError(
            f"{source.name} is neither saved counts nor a TL2cgen annotation of this model: {error}"
        ) from error


def _read_archive(path: PathLike, given: Forest | None) -> BranchCounts:
    archive = load_archive(path, ARCHIVE_KIND, ARCHIVE_VERSION)
    visits = archive.array("visits", np.int64)
    try:
        description, engine = archive.metadata.get("forest"), archive.metadata.get("engine")
        if not (isinstance(description, dict) and isinstance(engine, str) and engine.isprintable()):
            raise InputError("it lacks its forest or its engine")
        forest = Forest._from_parts(description, archive.arrays)
        counts = BranchCounts(forest, visits, engine)
    except InputError as error:
        raise InputError(f"{archive.name} is damaged: {error}") from error
    if given is not None:
        check_same_model(forest, given, f"the counts in {archive.name} cannot be used")
    entries = archive.metadata.get("unseen", [])  # the first release saved none
    unseen = UnseenTally.from_json(entries, forest, counts.n_rows, archive.name)
    return BranchCounts(given or forest, visits, engine, unseen=unseen)


def _parse_tl2cgen(text: bytes, forest: Forest) -> HostArray:
    try:
        trees = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not readable JSON ({error!s:.100})") from error
    if not (isinstance(trees, list) and all(isinstance(tree, list) for tree in trees)):
        raise InputError("it must be a list that holds one list of counts per tree")
    if len(trees) != forest.n_trees:
        raise InputError(f"it has {len(trees):,} trees, but the model has {forest.n_trees:,}")
    for t, (counts, size) in enumerate(zip(trees, np.diff(forest.tree_offsets), strict=True)):
        if len(counts) != size:
            raise InputError(
                f"its tree {t} has {len(counts):,} nodes, but the model's has {size:,}"
            )
        if not all(type(count) is int and 0 <= count < 2**63 for count in counts):
            raise InputError(f"the counts of its tree {t} must be integers from 0 to 2^63 - 1")
    return np.concatenate([np.array(counts, dtype=np.int64) for counts in trees])
