"""LightGBM's models, from the text that it saves: a header, the trees, and a trailer.

LightGBM numbers splits and leaves apart. The nodes here take Treelite's numbers, which run in
preorder with the right child first, and the leaves keep LightGBM's as their ids.
"""

import json
import re
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs
from warpwood.forests.loaders import columns
from warpwood.forests.loaders.columns import Columns
from warpwood.forests.loaders.parsing import Section, reading_file_of
from warpwood.forests.nodes import ZERO_BAND, Kind, Nodes, Rounding, offsets_of
from warpwood.forests.outputs import MAX_OUTPUTS, UNKNOWN_LINK, Outputs
from warpwood.forests.structure import MAX_NODES

_END_OF_TREES = re.compile(r"\n(?:end of trees|feature importances:)")  # the second in old files
_LINKS = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "mape"), "identity"),
    **dict.fromkeys(("quantile", "lambdarank", "rank_xendcg", "custom"), "identity"),
    **dict.fromkeys(("binary", "cross_entropy", "xentropy", "multiclassova"), "sigmoid"),
    **dict.fromkeys(("cross_entropy_lambda", "xentlambda"), "softplus"),
    **dict.fromkeys(("gamma", "poisson", "tweedie"), "exp"),
    "multiclass": "softmax",
}
_Tree = dict[str, str]

# decision_type holds two flags, and then what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_SHIFT = 1, 2, 2
_NOTHING_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)


def from_object(model: Any) -> Forest:
    """Like LightGBM's own `predict` and `save_model`, this stops at `best_iteration`."""
    return _read(getattr(model, "booster_", model).model_to_string())


def from_text(text: str) -> Forest:
    stated = re.search(r"[\r\n]version=v([0-9]{1,9})", text.partition("Tree=")[0])
    with reading_file_of("LightGBM", [int(stated[1])] if stated else []):  # 2.0 states none
        return _read(text)


def _read(text: str) -> Forest:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    body, *rest = _END_OF_TREES.split(text, maxsplit=1)
    trailer = "".join(rest)
    if not rest or ("\nparameters:" in trailer and "\nend of parameters" not in trailer):
        lost = "end of parameters" if rest else "end of trees"
        raise InputError(f"it is cut short or damaged: the line '{lost}' is missing")
    # The header's tree_sizes is not used: it is wrong once anything has rewritten the text.
    header, *trees = map(_entries, body.split("\nTree="))
    for t, tree in enumerate(trees):
        if str(t) not in tree:
            raise InputError(f"tree {t} is missing: the trees must be numbered 0, 1, 2, ...")
    section = Section(header)
    outputs = _outputs(section, len(trees))
    inputs = _inputs(section, trailer)
    nodes, tree_offsets = _nodes(trees)
    return Forest(
        nodes=_in_preorder(Forest(nodes=nodes, tree_offsets=tree_offsets, inputs=inputs)),
        tree_offsets=tree_offsets,
        tree_output=np.arange(len(trees)) % len(outputs),
        inputs=inputs,
        outputs=outputs,
        library="lightgbm",
    )


def _entries(block: str) -> dict[str, str]:
    lines = (line.partition("=") for line in block.split("\n"))
    return {key.strip(): value.strip(" \t") for key, _, value in lines}


def _outputs(header: Section, n_trees: int) -> Outputs:
    objective, *options = header.entries.get("objective", "").split() or ["custom"]
    n_outputs = header.count("num_tree_per_iteration", high=MAX_OUTPUTS)
    if n_trees == 0:
        raise InputError("the model has no trees")
    if n_outputs == 0 or n_trees % n_outputs:
        raise InputError(f"it has {n_trees} trees, but {n_outputs} for each iteration")
    slope = dict(option.partition(":")[::2] for option in options).get("sigmoid", "1")
    try:
        scale = float(slope)
    except ValueError:
        raise InputError(f"the objective's sigmoid must be a number, not {slope!r}") from None
    if "average_output" in header:  # a random forest, whose raw score is still the sum
        scale /= n_trees // n_outputs
    link = _LINKS.get(objective, UNKNOWN_LINK + objective)
    if "sqrt" in options and objective in _LINKS:
        link = "signed_square"
    return Outputs(base=(0.0,) * n_outputs, link=link, link_scale=scale)


def _inputs(header: Section, trailer: str) -> Inputs:
    n_features = header.count("max_feature_idx") + 1
    names = tuple(filter(None, header.get("feature_names", str).split(" ")))
    if len(names) != n_features:
        raise InputError(f"it has {n_features:,} features, but {len(names):,} feature_names")
    lists = _pandas_categories(trailer)
    features = _owners_of(lists, header, trailer)
    unnamed = all(name == f"Column_{i}" for i, name in enumerate(names))
    return Inputs(
        n_features=n_features,
        feature_names=None if unnamed else names,
        underscored_names=True,
        categories=dict(zip(features, lists, strict=True)) if features else {},
        unplaced_categories=lists,
        frame_codes=True,
    )


def _pandas_categories(trailer: str) -> tuple[CategoryNames, ...]:
    """The names in each categorical column of the training frame, in the order of the columns."""
    line = trailer.partition("\npandas_categorical:")
    try:
        lists = (json.loads(line[2]) if line[1] else None) or []
    except (ValueError, RecursionError):
        lists = None
    if not (isinstance(lists, list) and all(isinstance(names, list) for names in lists)):
        raise InputError("its pandas_categorical line is cut short or damaged")
    return tuple(map(tuple, lists))


def _owners_of(lists: tuple[CategoryNames, ...], header: Section, trailer: str) -> list[int]:
    """The feature of each list of names, or nothing if the file leaves that open.

    They are usually the features that LightGBM split as categories. But it splits pandas' ordered
    categories as numbers, and splits plain integers as categories if told to.
    """
    if not lists:
        return []
    infos = header.entries.get("feature_infos", "").split()
    needs = list(map(_categories_needed, infos))
    sizes = list(map(len, lists))
    usual = _categorical_features(infos, trailer)
    if len(usual) == len(lists) and all(
        feature < len(needs) and needs[feature] <= size
        for feature, size in zip(usual, sizes, strict=True)
    ):
        return usual
    earliest = _first_fits(sizes, needs)
    latest = [len(needs) - 1 - feature for feature in _first_fits(sizes[::-1], needs[::-1])]
    return earliest if len(earliest) == len(lists) and earliest == latest[::-1] else []


def _categories_needed(info: str) -> float:
    """How many names it takes for a feature's training values, "[0:3]" or "-1:2:0", to be codes."""
    if info == "none":
        return 0
    values = info.strip("[]").split(":")
    are_codes = all(re.fullmatch("-1|-?0|[0-9]{1,10}", value) for value in values)
    return max(map(int, values)) + 1 if are_codes else np.inf


def _first_fits(sizes: list[int], needs: list[float]) -> list[int]:
    """For each list in turn, the next feature whose values it has enough names for."""
    found: list[int] = []
    for feature, needed in enumerate(needs):
        if len(found) < len(sizes) and needed <= sizes[len(found)]:
            found.append(feature)
    return found


def _categorical_features(infos: list[str], trailer: str) -> list[int]:
    if stated := re.search(r"\n\[categorical_feature: ([0-9]{1,9}(?:,[0-9]{1,9})*)\]", trailer):
        return sorted(set(map(int, stated[1].split(","))))
    return [i for i, info in enumerate(infos) if info != "none" and not info.startswith("[")]


def _nodes(trees: list[_Tree]) -> tuple[Nodes, HostArray]:
    """The nodes, with each tree's splits before its leaves, and the trees' offsets."""
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise InputError("LightGBM's linear trees (linear_tree=True) are not supported")
    n_leaves = _counts(trees, "num_leaves", low=1)
    leaf_value = _numbers(trees, "leaf_value", float, n_leaves)
    n_splits = n_leaves - 1
    offsets = offsets_of(n_splits + n_leaves)
    splits = columns.runs(offsets[:-1], n_splits)
    leaves = columns.runs(offsets[:-1] + n_splits, n_leaves)
    at_splits, owner, members = _splits(trees, n_splits)
    at_leaves = {
        "value": leaf_value,
        "leaf_id": columns.runs(np.zeros_like(n_leaves), n_leaves),
        "cover": _covers(trees, "leaf_count", n_leaves),
    }
    spread: Columns = {}
    for places, part in ((splits, at_splits), (leaves, at_leaves)):
        for name, values in part.items():
            spread.setdefault(name, np.zeros(offsets[-1], values.dtype))[places] = values
    return Nodes(**spread, **columns.sets(offsets[-1], splits[owner], members)), offsets


def _splits(trees: list[_Tree], n_splits: HostArray) -> tuple[Columns, HostArray, HostArray]:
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
