"""scikit-learn's categorical splits, with its own encoding of categories undone.

Its trees split on an OrdinalEncoder's codes. A category that the encoder never saw goes with the
missing values, so a split's set lists the known categories that go the other way.
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.inputs import CategoryNames, category_name
from warpwood.forests.loaders import columns
from warpwood.forests.nodes import offsets_of
from warpwood.support.memory import check_fits

#: A model's categories by feature, in the order of their codes, as the encoder holds them.
Known = Mapping[int, Sequence[Any]]

_BITSET, _HASH = 1, 2  # a classic tree's split_kind; 0 is a threshold, and -1 a leaf
_BYTES_PER_PAIR = 24  # of a split and a category, while the sets are sorted


def known_to(model: Any) -> Known:
    """The categories of a tree, a forest or a HistGradientBoosting, without NaN."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    features = np.flatnonzero(model.is_categorical_).tolist()
    if getattr(model, "_preprocessor", None) is None:  # one tree of a forest, which takes codes
        return {feature: range(model.tree_._n_categories[feature]) for feature in features}
    _, encoder, _ = model._preprocessor.transformers_[0]
    lists = ([name for name in names if name == name] for names in encoder.categories_)
    return dict(zip(features, lists, strict=True))


class SetSplits:
    """Gathers the set splits of a forest's nodes, as sets of the values that the rows hold."""

    def __init__(self, missing_left: HostArray) -> None:
        self.is_set = np.zeros_like(missing_left)
        self._missing_left = missing_left.copy()
        self._owners, self._members = [np.empty(0, np.int64)], [np.empty(0)]
        self._n_pairs = 0
        self._codes: dict[int, dict[Any, int]] = {}

    @property
    def names(self) -> dict[int, CategoryNames]:
        """The categories of each feature whose values are not numbers that a double holds."""
        return {feature: tuple(codes) for feature, codes in self._codes.items()}

    def add(
        self,
        feature: int,
        categories: Sequence[Any],
        splits: HostArray,
        sides: Callable[[HostArray, int], HostArray],
    ) -> None:
        """`sides(splits, n)` says whether each of the first n codes goes left at each split."""
        self._n_pairs += len(splits) * len(categories)
        check_fits(_BYTES_PER_PAIR * self._n_pairs, "the model lists categories at its splits")
        self.is_set[splits] = True
        values = _as_numbers(categories)
        goes_left = sides(splits, len(categories))
        if values is None:
            names, codes = list(map(category_name, categories)), self._codes.setdefault(feature, {})
            values = np.array([codes.setdefault(name, len(codes)) for name in names], np.float64)
            if None in names:  # a null in Polars or in an object column; we read it as NaN
                self._missing_left[splits] = goes_left[:, names.index(None)]
        split, code = np.nonzero(goes_left != self._missing_left[splits, None])
        self._owners.append(splits[split])
        self._members.append(values[code])

    def columns(self) -> columns.Columns:
        pairs = np.concatenate(self._owners), np.concatenate(self._members)
        sides = {"missing_left": self._missing_left, "members_left": ~self._missing_left}
        return sides | columns.sets(len(self._missing_left), *pairs)


def _as_numbers(categories: Sequence[Any]) -> HostArray | None:
    """The categories as doubles, if they are numbers and stay distinct."""
    types = set(map(type, categories))  # to Python, a timedelta64 is an integer
    if np.timedelta64 in types or not all(issubclass(t, Real | np.bool_ | Decimal) for t in types):
        return None
    values = np.array(categories, dtype=np.float64)
    return values if len(np.unique(values)) == len(values) else None


def add_classic_splits(
    sets: SetSplits, model: Any, estimators: Sequence[Any], subsets: Sequence[HostArray] | None
) -> None:
    """A forest encodes the categories for all its trees, but each bagged tree for itself."""
    trees = [estimator.tree_ for estimator in estimators]
    if known := known_to(model):
        _add_trees(sets, trees, 0, known, np.arange(model.n_features_in_))
    elif subsets is not None:
        firsts = offsets_of([tree.node_count for tree in trees]).tolist()
        for estimator, first, subset in zip(estimators, firsts, subsets, strict=False):
            if known := known_to(estimator):
                _add_trees(sets, [estimator.tree_], first, known, subset)


def _add_trees(
    sets: SetSplits, trees: Sequence[Any], first: int, known: Known, features: HostArray
) -> None:
    """The trees start at node `first`, and their feature i is the model's `features[i]`."""
    kind, own, words = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("split_kind", "feature", "_left_cat_bitset")
    )
    if (kind > _HASH).any():
        raise InputError(f"scikit-learn's split_kind {kind.max()} is not supported")

    def sides(splits: HostArray, n_codes: int) -> HostArray:
        here = splits - first
        if (kind[here] == _BITSET).all():
            return columns.bits_of(words[here])[:, :n_codes]
        return _lowest_hash_bit(words[here, :1] ^ np.arange(n_codes, dtype=np.uint32))

    splits = np.flatnonzero(kind >= _BITSET)
    for i, categories in known.items():
        sets.add(int(features[i]), categories, first + splits[own[splits] == i], sides)


def _lowest_hash_bit(keys: HostArray) -> HostArray:
    """An extra tree stores a seed, and picks each code's side by Chris Wellons's lowbias32."""
    for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        keys = (keys ^ keys >> shift) * np.uint32(multiplier)
    return np.asarray((keys ^ keys >> 16) & 1, dtype=bool)
