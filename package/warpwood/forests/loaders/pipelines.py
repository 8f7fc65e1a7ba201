"""What scikit-learn puts round a model: Pipelines, searches, calibrators and other wrappers."""

import copy
import sys
from dataclasses import replace
from typing import Any

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.final_steps import Calibration, InverseTransform
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Preprocessing, category_name
from warpwood.forests.loaders import members
from warpwood.forests.objects import check_fitted, feature_names_in, is_a
from warpwood.forests.rows.fitted_steps import first_steps

CALIBRATED = "calibrated_classifiers_"
#: Each class of wrapper, and the attribute that holds its fitted model.
_HOLDERS = {
    "CalibratedClassifierCV": CALIBRATED,
    "TransformedTargetRegressor": "regressor_",
    "BaseThresholdClassifier": "estimator_",
    "FrozenEstimator": "estimator",
}
_CALIBRATES_LOGITS_FROM = (1, 10)


class Documents:
    """A step before a text vectorizer, which takes a list of strings and not a table of them."""

    n_features_in_ = 1

    def transform(self, rows: HostArray) -> HostArray:
        return rows[:, 0]


def unwrap(model: Any) -> tuple[Any, list[Any]]:
    """The estimator inside any Pipelines and searches, and the steps before it."""
    steps: list[Any] = []
    while is_a(model, "sklearn", "Pipeline", "BaseSearchCV"):
        if is_a(model, "sklearn", "Pipeline"):
            if not model.steps:
                raise InputError("this Pipeline has no steps")
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model.steps[-1][1]
        else:
            check_fitted(model, "best_estimator_")
            model = model.best_estimator_
    # Samplers, which imbalanced-learn's pipelines hold, act only during training.
    return model, [step for step in steps if not hasattr(step, "fit_resample")]


def after_steps(steps: list[Any], forest: Forest) -> Forest:
    """`forest` with a copy of a Pipeline's steps put before any that it has."""
    for step in first_steps(steps):
        if is_a(step, "sklearn", "DictVectorizer", "FeatureHasher"):
            raise InputError(
                f"a Pipeline that starts with {type(step).__name__} is not supported, because its "
                "records have no fixed columns. Transform them with pipeline[:-1], and pass the "
                "result to load_forest(pipeline[-1])"
            )
    own = forest.preprocessing
    later = [s for s in own.fitted_steps() if not isinstance(s, Documents)] if own else []
    names = _names_out([*steps, *later])
    if is_a(steps[0], "sklearn", "_VectorizerMixin"):
        steps = [Documents(), *steps]
    if names is None or len(names) != forest.n_features:
        names = None if own is None else own.transformed_names
    preprocessing = Preprocessing(
        steps=(*copy.deepcopy(steps), *later),
        n_columns=getattr(steps[0], "n_features_in_", None),
        column_names=feature_names_in(steps[0]),
        transformed_names=names,
    )
    return forest._with(preprocessing=preprocessing)


def _names_out(steps: list[Any]) -> tuple[str, ...] | None:
    names = None
    for step in steps:
        try:
            names = step.get_feature_names_out(names)
        except Exception:  # names are optional, and a step may be anyone's code
            names = None
    return None if names is None else tuple(map(str, names))


def holder_of(model: Any) -> str | None:
    """The attribute that holds the fitted model, if `model` is a wrapper."""
    holder = next((name for kind, name in _HOLDERS.items() if is_a(model, "sklearn", kind)), None)
    if holder is None:
        return None
    if is_a(model, "sklearn", "FixedThresholdClassifier") and not hasattr(model, holder):
        holder = "estimator"  # it may be given a model that is fitted already
    check_fitted(model, holder)
    return holder


def held_models(wrapper: Any, holder: str) -> list[Any]:
    held = getattr(wrapper, holder)
    return [member.estimator for member in held] if holder == CALIBRATED else [held]


def wrapped(wrapper: Any, holder: str, inner: list[Forest]) -> Forest:
    """The forest that predicts as `wrapper` does, given the forests of its `held_models`."""
    forest = inner[0]
    if holder not in (CALIBRATED, "regressor_"):
        return forest
    if forest.outputs.final_step:
        raise InputError(f"a {type(wrapper).__name__} inside another is not supported")
    if holder == CALIBRATED:
        return members.joined(list(map(_calibrated, getattr(wrapper, holder), inner)))
    inverse = InverseTransform(copy.deepcopy(wrapper.transformer_), wrapper._training_dim == 1)
    return forest._with(outputs=replace(forest.outputs, final_step=inverse))


def as_in_scikit_learn(forest: Forest) -> Forest:
    """A classifier's link as in its `predict_proba`, which has a column for every class."""
    link = forest.outputs.link
    if forest.outputs.classes is None:
        return forest
    if forest.library == "xgboost" and link in ("identity", "step"):
        raise InputError(
            "a wrapper needs probabilities, which this XGBoost objective does not give"
        )
    if link == "sigmoid" and forest.n_outputs == 1:
        link = "two_classes"
    return forest._with(outputs=replace(forest.outputs, link=link.replace("argmax", "softmax")))


def _calibrated(member: Any, forest: Forest) -> Forest:
    release = tuple(map(int, sys.modules["sklearn"].__version__.split(".")[:2]))
    outputs = forest.outputs
    if release >= _CALIBRATES_LOGITS_FROM:
        reads = "probabilities" if member.method == "isotonic" else "logits"
    elif hasattr(member.estimator, "decision_function"):
        reads, outputs = "margins", replace(outputs, link="identity", link_scale=1)
    else:
        reads = "probabilities"
    calibration = Calibration(
        method=member.method,
        reads=reads,
        float32=forest.library == "xgboost",
        n_classes=len(member.classes),
        curves=tuple(map(_curve, member.calibrators)),
    )
    classes = tuple(map(category_name, member.classes))  # its model may know only their numbers
    return forest._with(outputs=replace(outputs, final_step=calibration, classes=classes))


def _curve(calibrator: Any) -> tuple[Any, Any]:
    if hasattr(calibrator, "X_thresholds_"):
        return calibrator.X_thresholds_, calibrator.y_thresholds_
    if hasattr(calibrator, "beta_"):
        return (calibrator.beta_,), (0,)
    if hasattr(calibrator, "a_"):
        return (calibrator.a_,), (calibrator.b_,)
    raise InputError(f"calibration by {type(calibrator).__name__} is not supported")
