"""The trees of scikit-learn's HistGradientBoosting, which moves its categorical columns first."""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.inputs import CategoryNames
from warpwood.forests.loaders import columns
from warpwood.forests.loaders.sklearn.categories import SetSplits, known_to
from warpwood.forests.nodes import Kind, Nodes, offsets_of

_BITSET_WORDS = 8


def read(model: Any) -> tuple[Nodes, HostArray, dict[int, CategoryNames]]:
    """All trees' nodes, the trees' offsets, and the names of categories that are not numbers."""
    trees = [tree for iteration in model._predictors for tree in iteration]
    stored = np.concatenate([tree.nodes for tree in trees])
    kind = columns.kinds(stored["is_leaf"] != 0, stored["is_categorical"] != 0)
    known = known_to(model)
    numerical_last = np.isin(np.arange(model.n_features_in_), list(known), invert=True)
    feature = np.argsort(numerical_last, kind="stable")[stored["feature_idx"]]

    bitsets = [np.empty((0, _BITSET_WORDS), np.uint32), *(t.raw_left_cat_bitsets for t in trees)]
    sizes = [len(tree.nodes) for tree in trees]
    first_bitset = offsets_of([len(bitset) for bitset in bitsets[1:]])[columns.owners(sizes)]
    words, bitset_of = np.concatenate(bitsets), first_bitset + stored["bitset_idx"]

    def sides(splits: HostArray, n_codes: int) -> HostArray:
        return columns.bits_of(words[bitset_of[splits]])[:, :n_codes]

    sets, splits = SetSplits(stored["missing_go_to_left"] != 0), np.flatnonzero(kind == Kind.SET)
    for categorical, categories in known.items():
        sets.add(categorical, categories, splits[feature[splits] == categorical], sides)
    nodes = Nodes(
        kind=kind,
        left=stored["left"],
        right=stored["right"],
        feature=feature,
        threshold=stored["num_threshold"],
        cover=stored["count"],
        value=stored["value"],
        **sets.columns(),
    )
    return nodes, offsets_of(sizes), sets.names
