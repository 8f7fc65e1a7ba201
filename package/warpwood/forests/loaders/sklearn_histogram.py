"""The trees of scikit-learn's HistGradientBoosting, with its own encoding of categories undone.

It encodes the categorical columns and moves them first. A category that it was not trained on
goes with the missing values, so a split's set lists the known categories that go the other way.
"""

import numbers
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.inputs import CategoryNames
from warpwood.forests.loaders import columns
from warpwood.forests.nodes import Nodes, offsets_of

_BITSET_WORDS = 8


def read(model: Any) -> tuple[Nodes, HostArray, dict[int, CategoryNames]]:
    """All trees' nodes, the trees' offsets, and the names of categories that are not numbers."""
    trees = [tree for iteration in model._predictors for tree in iteration]
    stored = np.concatenate([tree.nodes for tree in trees])
    kind = columns.kinds(stored["is_leaf"] != 0, stored["is_categorical"] != 0)
    feature, missing_left = stored["feature_idx"], stored["missing_go_to_left"] != 0

    splits = np.flatnonzero((stored["is_categorical"] != 0) & (stored["is_leaf"] == 0))
    bitsets = [np.empty((0, _BITSET_WORDS), np.uint32), *(t.raw_left_cat_bitsets for t in trees)]
    sizes = [len(tree.nodes) for tree in trees]
    first_bitset = offsets_of([len(bitset) for bitset in bitsets[1:]])[columns.owners(sizes)]
    goes_left = columns.bits_of(
        np.concatenate(bitsets)[(first_bitset + stored["bitset_idx"])[splits]]
    )

    original, known = _encoding(model)
    owners, members, names = [np.empty(0, np.int64)], [np.empty(0)], {}
    for encoded, categories in enumerate(known):
        mine = feature[splits] == encoded
        here, sides = splits[mine], goes_left[mine, : len(categories)]
        if all(isinstance(category, numbers.Real | np.bool_) for category in categories):
            values = np.array(categories, dtype=np.float64)
        else:
            values = np.arange(len(categories), dtype=np.float64)
            names[int(original[encoded])] = tuple(categories)
            if None in categories:  # a null in Polars or in an object column; we read it as NaN
                missing_left[here] = sides[:, categories.index(None)]
        split, code = np.nonzero(sides != missing_left[here, None])
        owners.append(here[split])
        members.append(values[code])
    nodes = Nodes(
        kind=kind,
        left=stored["left"],
        right=stored["right"],
        feature=original[feature],
        threshold=stored["num_threshold"],
        missing_left=missing_left,
        members_left=~missing_left,
        cover=stored["count"],
        value=stored["value"],
        **columns.sets(len(kind), np.concatenate(owners), np.concatenate(members)),
    )
    return nodes, offsets_of(sizes), names


def _encoding(model: Any) -> tuple[HostArray, list[list[Any]]]:
    """The user's column for each encoded one, and the categories of the first few, without NaN."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_), []
    encoder = model._preprocessor.named_transformers_["encoder"]
    known = [[name for name in names.tolist() if name == name] for names in encoder.categories_]
    return np.argsort(~model.is_categorical_, kind="stable"), known
