"""scikit-learn's wrappers round a model: those that are read, and a way on for the others."""

import copy
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.final_steps import Calibration, InverseTransform
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import category_name
from warpwood.forests.loaders import members, verification
from warpwood.forests.objects import check_fitted, is_a

_MAX_OBJECTS = 1000
_FIRST_ITEMS = 20  # of a list or a dict
#: Each class, and the attribute that holds its fitted model.
_HOLDERS = {
    "CalibratedClassifierCV": "calibrated_classifiers_",
    "TransformedTargetRegressor": "regressor_",
    "BaseThresholdClassifier": "estimator_",
    "FrozenEstimator": "estimator",
}
_CALIBRATES_LOGITS_FROM = (1, 10)


def is_wrapper(model: object) -> bool:
    return is_a(model, "sklearn", *_HOLDERS)


def read(wrapper: Any, load: Callable[[Any], Forest], verify: bool) -> Forest:
    """The forest that predicts as `wrapper` does. `load` reads a model inside it."""
    holder = next(name for kind, name in _HOLDERS.items() if is_a(wrapper, "sklearn", kind))
    if is_a(wrapper, "sklearn", "FixedThresholdClassifier") and not hasattr(wrapper, holder):
        holder = "estimator"  # it may be given a model that is fitted already
    check_fitted(wrapper, holder)
    held, is_calibrated = getattr(wrapper, holder), holder == "calibrated_classifiers_"
    models = [member.estimator for member in held] if is_calibrated else [held]
    inner = [_as_in_scikit_learn(load(model)) for model in models]
    if inner[0].outputs.final_step and holder in ("calibrated_classifiers_", "regressor_"):
        raise InputError(f"a {type(wrapper).__name__} inside another is not supported")
    forest = inner[0]
    if is_calibrated:
        forest = members.joined(list(map(_calibrated, held, inner)))
    elif holder == "regressor_":
        inverse = InverseTransform(copy.deepcopy(wrapper.transformer_), wrapper._training_dim == 1)
        forest = forest._with(outputs=replace(forest.outputs, final_step=inverse))
    if verify and forest.outputs.unknown_objective is None:
        # The models have been checked, so stand-ins give their answers, which needs no inputs.
        answers = list(map(_stand_in, [wrapper] * len(models), models, inner))
        if is_calibrated:
            answers = [_changed(m, "estimator", own) for m, own in zip(held, answers, strict=True)]
        rebuilt = _changed(wrapper, holder, answers if is_calibrated else answers[0])
        verification.verify_wrapper(rebuilt, forest, inner)
    return forest


def _as_in_scikit_learn(forest: Forest) -> Forest:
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


def _stand_in(wrapper: Any, model: Any, forest: Forest) -> SimpleNamespace:
    """An object with the model's methods, which return the forest's answers on its probe rows."""
    dtype = np.float32 if forest.library == "xgboost" else np.float64

    def decision_function(X: object) -> HostArray:
        return verification.probe_answers(forest, raw=True).astype(dtype)

    def predict_proba(X: object) -> HostArray:
        return verification.probe_answers(forest, raw=False).astype(dtype)

    methods = {"decision_function": decision_function, "predict_proba": predict_proba}
    return SimpleNamespace(
        predict=predict_proba,
        fit=None,
        classes_=getattr(model, "classes_", None),
        __sklearn_tags__=wrapper.__sklearn_tags__,
        **{name: method for name, method in methods.items() if hasattr(model, name)},
    )


def _changed(original: Any, name: str, value: object) -> Any:
    changed = copy.copy(original)
    setattr(changed, name, value)
    return changed


def refusal(model: object, is_supported: Callable[[object], bool]) -> str:
    refused = f"{type(model).__name__} is not a supported model"
    waiting = deque(_parts(model, "model"))
    for _ in range(_MAX_OBJECTS):
        if not waiting:
            break
        path, part = waiting.popleft()
        if is_supported(part):
            return (
                f"{refused}, but it holds one: load_forest({path}) reads its "
                f"{type(part).__name__}. That gives the predictions of those trees alone"
            )
        waiting += _parts(part, path)
    return (
        f"{refused}. load_forest takes a file's path, an XGBoost, LightGBM, CatBoost or Treelite "
        "model, or scikit-learn's decision trees, random and extra forests, bagged trees, "
        "GradientBoosting, HistGradientBoosting and IsolationForest"
    )


def _parts(whole: object, path: str) -> Iterator[tuple[str, object]]:
    """Its items or public attributes, each with the expression that gets it."""
    if isinstance(whole, dict | list | tuple):
        items = whole.items() if isinstance(whole, dict) else enumerate(whole)
        yield from ((f"{path}[{key!r}]", item) for key, item in islice(items, _FIRST_ITEMS))
    else:
        attributes = getattr(whole, "__dict__", {}).items()
        yield from ((f"{path}.{name}", part) for name, part in attributes if name[:1] != "_")
