"""scikit-learn's estimators. Its classic trees send a row left if float32(x) <= threshold.

Categorical splits are on an OrdinalEncoder's codes, which are undone here. A category that the
encoder never saw goes with the missing values, so a split's set lists the known categories that go
the other way.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs, category_name
from warpwood.forests.loaders import columns, pipelines
from warpwood.forests.nodes import Kind, Nodes, offsets_of
from warpwood.forests.objects import feature_names_in, is_a
from warpwood.forests.outputs import UNKNOWN_LINK, Outputs
from warpwood.support.memory import check_fits

# By the class of a boosting loss's link: our link, and its scale.
_LINKS = {
    "IdentityLink": ("identity", 1),
    "LogLink": ("exp", 1),
    "LogitLink": ("two_classes", 1),
    "HalfLogitLink": ("two_classes", 2),
    "MultinomialLogit": ("softmax", 1),
}
_BITSET_WORDS = 8  # of a split in HistGradientBoosting
_BITSET, _HASH = 1, 2  # a classic tree's split_kind; 0 is a threshold, and -1 a leaf
_BYTES_PER_PAIR = 24  # of a split and a category, while the sets are sorted

#: A model's categories by feature, in the order of their codes, as the encoder holds them.
Known = Mapping[int, Sequence[Any]]
#: Pickles of forests name it by this path.
_Documents = pipelines.Documents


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


class _SetSplits:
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


def _averaged(model: Any) -> Forest:
    estimators = getattr(model, "estimators_", [model])
    values = [_predictions(estimator) for estimator in estimators]
    n_targets, n_classes = values[0].shape[1:]
    outputs = Outputs(
        base=(0.0,) * (n_targets * n_classes), divisor=(len(values),), n_targets=n_targets
    )
    return _classic_forest(
        model, estimators, [value.reshape(len(value), -1) for value in values], outputs
    )


def _predictions(estimator: Any) -> HostArray:
    """(n_nodes, n_targets, n_classes). Before version 1.4, classifiers stored weighted counts."""
    value: HostArray = estimator.tree_.value
    if not hasattr(estimator, "classes_"):
        return value
    total = value.sum(axis=2, keepdims=True)
    return np.asarray(value / np.where(total == 0, 1, total))


def _bagging(model: Any) -> Forest:
    n_outputs = getattr(model, "n_classes_", 1)
    values = []
    for estimator in model.estimators_:
        if not is_a(estimator, "sklearn", "BaseDecisionTree") or estimator.n_outputs_ != 1:
            raise InputError(
                f"{type(model).__name__} of {type(estimator).__name__} is not supported, "
                "only of decision trees with one target"
            )
        value = np.zeros((estimator.tree_.node_count, n_outputs))
        value[:, getattr(estimator, "classes_", [0])] = _predictions(estimator)[:, 0]
        values.append(value)
    outputs = Outputs(base=(0.0,) * n_outputs, divisor=(len(values),))
    return _classic_forest(
        model, model.estimators_, values, outputs, subsets=model.estimators_features_
    )


def _isolation_forest(model: Any) -> Forest:
    """The margin is the mean path length, and the prediction is `score_samples`."""
    values = [
        estimator.tree_.compute_node_depths() - 1 + _path_length(estimator.tree_.n_node_samples)
        for estimator in model.estimators_
    ]
    usual = float(_path_length(np.array(model.max_samples_)))
    # Trees of one sample have no paths, and scikit-learn then takes the ratio to be 1.
    outputs = Outputs(
        base=(0.0 if usual else 1.0,),
        divisor=(len(values),),
        link="negated_exp",
        link_scale=-math.log(2) / (usual or 1),
    )
    subsets = model.estimators_features_
    whole = len(subsets[0]) == model.n_features_in_
    return _classic_forest(
        model, model.estimators_, values, outputs, subsets=None if whole else subsets
    )


def _path_length(n: HostArray) -> HostArray:
    """The mean depth of a failed search among n keys (Liu, Ting and Zhou, 2008, equation 1)."""
    many = np.maximum(n, 3)
    mean = 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many
    return np.asarray(np.where(n > 2, mean, n == 2))


def _gradient_boosting(model: Any) -> Forest:
    start = model.init_
    constant = is_a(start, "sklearn", "DummyClassifier", "DummyRegressor")
    if not (isinstance(start, str) or (constant and start.strategy != "stratified")):
        raise InputError(
            f"{type(model).__name__} with init={type(start).__name__} is not supported, "
            "only one that starts from a constant"
        )
    estimators = model.estimators_.ravel()
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    values = [estimator.tree_.value[:, 0] * model.learning_rate for estimator in estimators]
    return _classic_forest(model, estimators, values, _boosted_outputs(model, base))


def _histogram_boosting(model: Any) -> Forest:
    """It moves its categorical columns first, and numbers its features in that order."""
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

    sets, splits = _SetSplits(stored["missing_go_to_left"] != 0), np.flatnonzero(kind == Kind.SET)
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
    outputs = _boosted_outputs(model, model._baseline_prediction)
    return _forest(model, nodes, sizes, sets, outputs)


def _boosted_outputs(model: Any, base: HostArray) -> Outputs:
    name = type(model._loss.link).__name__
    link, scale = _LINKS.get(name, (UNKNOWN_LINK + name, 1))
    return Outputs(base=tuple(np.ravel(base)), link=link, link_scale=scale)


def _classic_forest(
    model: Any,
    estimators: Sequence[Any],
    values: list[HostArray],
    outputs: Outputs,
    subsets: Sequence[HostArray] | None = None,
) -> Forest:
    """Join classic trees. Tree t's feature i is the model's feature `subsets[t][i]`."""
    trees = [estimator.tree_ for estimator in estimators]
    features = [tree.feature.clip(0) for tree in trees]
    if subsets is not None:
        features = [subset[own] for subset, own in zip(subsets, features, strict=True)]

    def joined(name: str) -> HostArray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    left, sizes = joined("children_left"), [tree.node_count for tree in trees]
    sets = _SetSplits(joined("missing_go_to_left") != 0)
    if known := known_to(model):  # a forest encodes the categories for all its trees
        _add_classic_sets(sets, trees, 0, known, np.arange(model.n_features_in_))
    elif subsets is not None:  # each bagged tree encodes its own
        for estimator, first, subset in zip(estimators, offsets_of(sizes), subsets, strict=False):
            if known := known_to(estimator):
                _add_classic_sets(sets, [estimator.tree_], first, known, subset)
    shape = {
        "kind": columns.kinds(left == -1, sets.is_set),
        "left": left,
        "right": joined("children_right"),
        "feature": np.concatenate(features),
        "cover": joined("weighted_n_node_samples"),
        "value": np.concatenate(values),
        **sets.columns(),
    }
    tests = columns.with_comparisons(shape, joined("threshold"), strict=False, float32=True)
    return _forest(model, Nodes(**tests), sizes, sets, outputs)


def _forest(
    model: Any, nodes: Nodes, sizes: list[int], sets: _SetSplits, outputs: Outputs
) -> Forest:
    """Trees whose leaves hold one value serve the outputs in turn; others serve them all."""
    names = feature_names_in(model)
    return Forest(
        nodes=nodes,
        tree_offsets=offsets_of(sizes),
        tree_output=np.arange(len(sizes)) % (len(outputs) // nodes.value.shape[1]),
        inputs=Inputs(n_features=model.n_features_in_, feature_names=names, categories=sets.names),
        outputs=outputs,
        library="scikit-learn",
    )


def _add_classic_sets(
    sets: _SetSplits, trees: Sequence[Any], first: int, known: Known, features: HostArray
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


#: A class, the attribute that shows it to be fitted, and its reader.
ESTIMATORS = (
    ("BaseDecisionTree", "tree_", _averaged),
    ("BaseForest", "estimators_", _averaged),
    ("IsolationForest", "estimators_", _isolation_forest),
    ("BaseBagging", "estimators_", _bagging),
    ("BaseGradientBoosting", "estimators_", _gradient_boosting),
    ("BaseHistGradientBoosting", "_predictors", _histogram_boosting),
)
