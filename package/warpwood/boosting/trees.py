"""Turn trees that split on bins into a `Forest`, which splits on values."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from warpwood import scalars
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Inputs
from warpwood.forests.nodes import Kind, Nodes, offsets_of
from warpwood.forests.outputs import Outputs
from warpwood.histograms.binning import Bins
from warpwood.histograms.partition import read_split

LINKS = ("identity", "sigmoid", "softmax", "exp")


@dataclass(eq=False, repr=False, slots=True)
class TreeNode:
    """A node of a tree that you grow yourself. It is a leaf until it is given a `split`.

    Parameters
    ----------
    value : float
        What a leaf adds to the margin, with any learning rate applied.
    cover : float, optional
        A leaf's training rows, or their weight. SHAP values without a background need every leaf's.
    split : Split or tuple, optional
        From `best_split`, or `(feature, bin)` or `(feature, bin, missing_left)`.
    left, right : TreeNode, optional
        The children of a split.

    Examples
    --------
    >>> from warpwood.boosting import TreeNode
    >>> root = TreeNode()
    >>> root.split, root.left, root.right = (0, 3), TreeNode(-1.0), TreeNode(1.0)
    """

    value: float = 0.0
    cover: float | None = None
    split: Sequence[Any] | None = None
    left: "TreeNode | None" = None
    right: "TreeNode | None" = None


class BinnedTree(NamedTuple):
    """A list of splits, parents first. Split i turns `node[i]` into nodes 2i + 1 and 2i + 2."""

    node: HostArray
    feature: HostArray
    bin: HostArray
    missing_left: HostArray
    value: HostArray  # one for each node
    cover: HostArray  # likewise


def forest_from_trees(
    trees: Iterable[TreeNode],
    bins: Bins,
    *,
    base: float | Sequence[float] = 0.0,
    link: str = "identity",
) -> Forest:
    """Make a `Forest` from trees that were grown on binned rows. It takes the unbinned rows.

    Parameters
    ----------
    trees : list of TreeNode
        The root of each tree.
    bins : Bins
        The bins that the splits refer to. They also give the features' names.
    base : float or list of float
        The margin before any tree. A list makes that many outputs, which the trees take in turn.
    link : {"identity", "sigmoid", "softmax", "exp"}
        What turns margins into predictions.

    Returns
    -------
    Forest
        Each tree's nodes are numbered level by level, from left to right.

    Examples
    --------
    >>> from warpwood.boosting import TreeNode, forest_from_trees
    >>> stump = TreeNode(split=(0, 0), left=TreeNode(-1.0), right=TreeNode(1.0))
    >>> forest = forest_from_trees([stump], ww.Bins([[2.5]]), base=10)
    >>> ww.predict(forest, [[2.0], [3.0]])
    array([ 9., 11.])
    """
    if not isinstance(bins, Bins):
        raise InputError(f"bins must be Bins, as from fit_bins, not {type(bins).__name__}")
    if not (isinstance(link, str) and link in LINKS):
        raise InputError(f"link must be one of {', '.join(LINKS)}, not {link!r}")
    roots = list(trees) if isinstance(trees, Iterable) else []
    if not roots:
        raise InputError("trees must be a list of at least one TreeNode: the root of each tree")
    bases = tuple(scalars.real(each, "base") for each in np.ravel(np.array(base, object)))
    listed = []
    for number, root in enumerate(roots):
        try:
            listed.append(_list_splits(root, bins))
        except InputError as error:
            raise InputError(f"trees[{number}]: {error}") from None
    return assemble(listed, bins, bins.feature_names, Outputs(base=bases, link=link))


def _list_splits(root: object, bins: Bins) -> BinnedTree:
    n_bins = [bins.missing_bin] * bins.n_features  # the missing bin is no place to cut
    queue, seen, values, covers = [root], set(), [], []
    splits: list[int] = []  # four numbers for each
    for number, node in enumerate(queue):
        if not isinstance(node, TreeNode):
            raise InputError(f"node {number} must be a TreeNode, not {type(node).__name__}")
        if node in seen:
            raise InputError(f"node {number} is the same object as an earlier node")
        seen.add(node)
        value, cover = 0.0, math.nan
        if node.split is not None:
            splits += number, *read_split(node.split, f"node {number}'s split", n_bins)
            queue += node.left, node.right
        elif node.left is not None or node.right is not None:
            raise InputError(f"node {number} has children, but no split")
        else:
            try:
                value = scalars.real(node.value, "value")
                if node.cover is not None:
                    cover = scalars.real(node.cover, "cover", low=0)
            except InputError as error:
                raise InputError(f"node {number}'s {error}") from None
        values.append(value)
        covers.append(cover)
    add_up_covers(splits[::4], covers)
    parents, feature, bin, missing_left = np.array(splits, np.int64).reshape(-1, 4).T
    return BinnedTree(parents, feature, bin, missing_left, np.array(values), np.array(covers))


def add_up_covers(parents: HostArray | list[int], covers: HostArray | list[float]) -> None:
    """Give each split the sum of its children's covers."""
    for number in reversed(range(len(parents))):
        covers[parents[number]] = covers[2 * number + 1] + covers[2 * number + 2]


def assemble(
    trees: Sequence[BinnedTree], bins: Bins, names: tuple[str, ...] | None, outputs: Outputs
) -> Forest:
    joined = BinnedTree(*map(np.concatenate, zip(*trees, strict=True)))
    n_splits = np.array([len(tree.node) for tree in trees])
    offsets = offsets_of(2 * n_splits + 1)
    places = joined.node + np.repeat(offsets[:-1], n_splits)

    def by_node(by_split: HostArray) -> HostArray:
        column = np.zeros(offsets[-1], by_split.dtype)
        column[places] = by_split
        return column

    # A split after a feature's last threshold separates the missing values from the others.
    edges = np.full((bins.n_features, bins.missing_bin), np.inf)
    for row, thresholds in zip(edges, bins.thresholds, strict=True):
        row[: len(thresholds)] = thresholds
    left = by_node(np.concatenate([2 * np.arange(count) + 1 for count in n_splits]))
    nodes = Nodes(
        kind=np.where(left == 0, Kind.LEAF, Kind.THRESHOLD),
        left=left,
        right=left + 1,
        feature=by_node(joined.feature),
        threshold=by_node(edges[joined.feature, joined.bin]),
        missing_left=by_node(joined.missing_left),
        value=joined.value,
        cover=joined.cover,
    )
    return Forest(
        nodes=nodes,
        tree_offsets=offsets,
        tree_output=np.arange(len(trees)) % len(outputs),
        inputs=Inputs(n_features=bins.n_features, feature_names=names),
        outputs=outputs,
    )
