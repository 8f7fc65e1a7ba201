"""The node arrays of LightGBM's trees.

LightGBM numbers splits and leaves apart. The nodes here take Treelite's numbers, which run in
preorder with the right child first, and the leaves keep LightGBM's as their ids.
"""

from contextlib import suppress
from itertools import chain

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Inputs
from warpwood.forests.loaders import columns
from warpwood.forests.nodes import ZERO_BAND, Kind, Nodes, Rounding, offsets_of
from warpwood.forests.structure import MAX_NODES

_Tree = dict[str, str]

# decision_type holds two flags, and then what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_SHIFT = 1, 2, 2
_NOTHING_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)


def read(trees: list[_Tree], n_features: int) -> tuple[Nodes, HostArray]:
    """All trees' nodes, and the trees' offsets."""
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise InputError("LightGBM's linear trees (linear_tree=True) are not supported")
    n_leaves = _counts(trees, "num_leaves", low=1)
    leaf_value = _numbers(trees, "leaf_value", float, n_leaves)
    n_splits = n_leaves - 1
    offsets = offsets_of(n_splits + n_leaves)
    # For now each tree lists its splits and then its leaves.
    splits = columns.runs(offsets[:-1], n_splits)
    leaves = columns.runs(offsets[:-1] + n_splits, n_leaves)
    at_splits, owner, members = _splits(trees, n_splits)
    at_leaves = {
        "value": leaf_value,
        "leaf_id": columns.runs(np.zeros_like(n_leaves), n_leaves),
        "cover": _covers(trees, "leaf_count", n_leaves),
    }
    spread: columns.Columns = {}
    for places, part in ((splits, at_splits), (leaves, at_leaves)):
        for name, values in part.items():
            spread.setdefault(name, np.zeros(offsets[-1], values.dtype))[places] = values
    nodes = Nodes(**spread, **columns.sets(offsets[-1], splits[owner], members))
    checked = Forest(nodes=nodes, tree_offsets=offsets, inputs=Inputs(n_features=n_features))
    return _in_preorder(checked), offsets


def _splits(
    trees: list[_Tree], n_splits: HostArray
) -> tuple[columns.Columns, HostArray, HostArray]:
    """Columns with an entry per split, and the (split, category) pairs of the sets."""
    feature, decision, left, right = (
        _numbers(trees, name, int, n_splits)
        for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    stated = _numbers(trees, "threshold", float, n_splits)
    tree_of = columns.owners(n_splits)
    missing = decision >> _MISSING_SHIFT
    columns.refuse_trees((missing < 0) | (missing > _NAN_MISSING), tree_of, "unknown decision_type")
    is_set = (decision & _CATEGORICAL) != 0
    missing_left = np.where(missing == _NOTHING_MISSING, stated >= 0, decision & _DEFAULT_LEFT)
    sets = np.flatnonzero(is_set)
    owner, members = _members(trees, tree_of[sets], stated[sets])
    at_splits = {
        "kind": np.where(is_set, Kind.SET, Kind.THRESHOLD),
        "left": _child(left, n_splits[tree_of], tree_of),
        "right": _child(right, n_splits[tree_of], tree_of),
        "feature": feature,
        "threshold": _past_flushing(stated),
        "stated_threshold": stated,
        "missing_left": (missing_left != 0) & ~is_set,
        "zero_missing": missing == _ZERO_MISSING,
        "rounding": np.full(len(feature), Rounding.TRUNCATE),
        "members_left": is_set,
        "cover": _covers(trees, "internal_count", n_splits),
    }
    return at_splits, sets[owner], members


def _past_flushing(threshold: HostArray) -> HostArray:
    """LightGBM turns tiny inputs into 0 before comparing, so they all go where 0 goes."""
    edge = np.where(threshold >= 0, ZERO_BAND, np.nextafter(-ZERO_BAND, -1))
    return np.where(np.abs(threshold) <= ZERO_BAND, edge, threshold)


def _child(stated: HostArray, n_splits: HostArray, tree_of: HostArray) -> HostArray:
    """A negative child stands for the leaf ~child."""
    wrong = (stated >= n_splits) | (~stated > n_splits)
    columns.refuse_trees(wrong, tree_of, "a child is neither one of its splits nor a leaf")
    return np.where(stated >= 0, stated, n_splits + ~stated)


def _members(
    trees: list[_Tree], tree_of: HostArray, index: HostArray
) -> tuple[HostArray, HostArray]:
    """(split, category) pairs for the categorical splits, whose thresholds number their bitsets."""
    n_sets = _counts(trees, "num_cat", low=0)
    n_bounds = np.where(n_sets > 0, n_sets + 1, 0)
    bounds, starts = _numbers(trees, "cat_boundaries", int, n_bounds), offsets_of(n_bounds)
    known = (index >= 0) & (index < n_sets[tree_of])
    columns.refuse_trees(~known, tree_of, "a categorical split names a set that is not there")
    n_words = np.zeros_like(n_sets)
    n_words[n_sets > 0] = bounds[starts[1:][n_sets > 0] - 1]
    words = _numbers(trees, "cat_threshold", int, n_words)
    wrong = (words < 0) | (words >= 2**32)
    columns.refuse_trees(wrong, columns.owners(n_words), "cat_threshold must hold 32-bit words")

    slot = starts[tree_of] + index.astype(np.int64)
    first, stop = bounds[slot], bounds[slot + 1]
    wrong = (first < 0) | (first > stop) | (stop > n_words[tree_of])
    columns.refuse_trees(wrong, tree_of, "cat_boundaries must rise from 0")
    sizes = stop - first
    if sizes.sum() > len(words):
        raise InputError("its categorical splits overlap in cat_threshold")
    used = words[columns.runs(offsets_of(n_words)[tree_of] + first, sizes)]
    filled = np.flatnonzero(used)  # one large category makes a long, nearly empty bitset
    word, bit = np.nonzero(columns.bits_of(used[filled, None]))
    owner = columns.owners(sizes)[filled[word]]
    return owner, (filled[word] - offsets_of(sizes)[owner]) * 32 + bit


def _in_preorder(forest: Forest) -> Nodes:
    nodes, root = forest.nodes, forest.tree_offsets[forest._node_tree]
    subtree = 2 * forest._sum_upwards(nodes.is_leaf.astype(np.int64)) - 1
    left, right = root + nodes.left, root + nodes.right
    number = np.zeros(len(nodes), np.int64)
    for level in forest._levels:
        splits = level[nodes.left[level] >= 0]
        number[right[splits]] = number[splits] + 1
        number[left[splits]] = number[splits] + 1 + subtree[right[splits]]
    order = np.empty_like(number)
    order[root + number] = np.arange(len(nodes))
    per_node = nodes.to_arrays() | {"left": number[left], "right": number[right]}
    members = per_node.pop("members")[columns.runs(nodes.set_offsets[order], nodes.set_size[order])]
    return Nodes(members=members, **{name: array[order] for name, array in per_node.items()})


def _covers(trees: list[_Tree], name: str, lengths: HostArray) -> HostArray:
    """Each node's cover. No prediction needs covers, so a tree that lacks them still loads."""
    covers = np.full(lengths.sum(), np.nan)
    for tree, own in zip(trees, np.split(covers, lengths.cumsum()[:-1]), strict=True):
        if len(words := tree.get(name, "").split()) == len(own):
            with suppress(ValueError):
                own[:] = list(map(float, words))
    return covers


def _counts(trees: list[_Tree], name: str, *, low: int) -> HostArray:
    counts = _numbers(trees, name, int, np.ones(len(trees), np.int64))
    wrong = (counts < low) | (counts > MAX_NODES)
    columns.refuse_trees(wrong, np.arange(len(trees)), f"{name} must lie in {low}..{MAX_NODES}")
    return counts


def _numbers(trees: list[_Tree], name: str, kind: type, lengths: HostArray) -> HostArray:
    """One line of every tree, joined. A tree that needs no entries may lack the line."""
    words = [tree.get(name, "").split() for tree in trees]
    columns.check_lengths(name, list(map(len, words)), lengths)
    dtype = np.int64 if kind is int else np.float64
    try:
        return np.fromiter(map(kind, chain.from_iterable(words)), dtype)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"a tree's {name} line holds something else than numbers: {error}"
        ) from None
