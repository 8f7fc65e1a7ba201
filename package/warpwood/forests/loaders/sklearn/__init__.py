"""scikit-learn's estimators. Its classic trees send a row left if float32(x) <= threshold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs
from warpwood.forests.loaders import columns, pipelines
from warpwood.forests.loaders.sklearn import histogram
from warpwood.forests.loaders.sklearn.categories import SetSplits, add_classic_splits
from warpwood.forests.nodes import Nodes, offsets_of
from warpwood.forests.objects import feature_names_in, is_a
from warpwood.forests.outputs import UNKNOWN_LINK, Outputs

# By the class of a boosting loss's link: our link, and its scale.
_LINKS = {
    "IdentityLink": ("identity", 1),
    "LogLink": ("exp", 1),
    "LogitLink": ("two_classes", 1),
    "HalfLogitLink": ("two_classes", 2),
    "MultinomialLogit": ("softmax", 1),
}


#: Pickles of forests name it by this path.
_Documents = pipelines.Documents


def _averaged(model: Any) -> Forest:
    estimators = getattr(model, "estimators_", [model])
    values = [_predictions(estimator) for estimator in estimators]
    n_targets, n_classes = values[0].shape[1:]
    outputs = Outputs(
        base=(0.0,) * (n_targets * n_classes), divisor=(len(values),), n_targets=n_targets
    )
    return _forest(model, estimators, [value.reshape(len(value), -1) for value in values], outputs)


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
    return _forest(model, model.estimators_, values, outputs, subsets=model.estimators_features_)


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
    return _forest(model, model.estimators_, values, outputs, subsets=None if whole else subsets)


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
    return _forest(model, estimators, values, _boosted_outputs(model, base))


def _histogram_boosting(model: Any) -> Forest:
    nodes, tree_offsets, categories = histogram.read(model)
    outputs = _boosted_outputs(model, model._baseline_prediction)
    return _taking_turns(nodes, tree_offsets, _inputs(model, categories), outputs)


def _boosted_outputs(model: Any, base: HostArray) -> Outputs:
    name = type(model._loss.link).__name__
    link, scale = _LINKS.get(name, (UNKNOWN_LINK + name, 1))
    return Outputs(base=tuple(np.ravel(base)), link=link, link_scale=scale)


def _forest(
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

    left, offsets = joined("children_left"), offsets_of([tree.node_count for tree in trees])
    sets = SetSplits(joined("missing_go_to_left") != 0)
    add_classic_splits(sets, model, estimators, subsets)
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
    return _taking_turns(Nodes(**tests), offsets, _inputs(model, sets.names), outputs)


def _taking_turns(
    nodes: Nodes, tree_offsets: HostArray, inputs: Inputs, outputs: Outputs
) -> Forest:
    """Trees whose leaves hold one value serve the outputs in turn; others serve them all."""
    turns = len(outputs) // nodes.value.shape[1]
    return Forest(
        nodes=nodes,
        tree_offsets=tree_offsets,
        tree_output=np.arange(len(tree_offsets) - 1) % turns,
        inputs=inputs,
        outputs=outputs,
        library="scikit-learn",
    )


def _inputs(model: Any, categories: dict[int, CategoryNames]) -> Inputs:
    names = feature_names_in(model)
    return Inputs(n_features=model.n_features_in_, feature_names=names, categories=categories)


#: A class, the attribute that shows it to be fitted, and its reader.
ESTIMATORS = (
    ("BaseDecisionTree", "tree_", _averaged),
    ("BaseForest", "estimators_", _averaged),
    ("IsolationForest", "estimators_", _isolation_forest),
    ("BaseBagging", "estimators_", _bagging),
    ("BaseGradientBoosting", "estimators_", _gradient_boosting),
    ("BaseHistGradientBoosting", "_predictors", _histogram_boosting),
)
