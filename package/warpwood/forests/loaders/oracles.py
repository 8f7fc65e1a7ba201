"""Ask a live model for its own answers, in the forms that `predict` gives."""

import copy
import sys
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import xgboost
from warpwood.forests.loaders.sklearn.categories import Known, known_to
from warpwood.forests.objects import is_a

# scikit-learn takes longer to predict with a small tree than we take to load it.
_MAX_TREES = 16
_MAX_ROUNDS_KEPT = 8


class Answers(NamedTuple):
    predictions: Any
    margins: Any = None


def answers_of(model: Any, forest: Forest, rows: HostArray) -> Answers:
    ask = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost, "treelite": _treelite}
    return ask.get(forest.library, _sklearn)(model, forest, rows)


def first_rounds(model: Any, n_trees: int) -> Any:
    """A scikit-learn ensemble cut down to a small share of its trees. Any other model as it is."""
    trees = "_predictors" if is_a(model, "sklearn", "BaseHistGradientBoosting") else "estimators_"
    n_rounds = len(getattr(model, trees, ()))
    if n_trees <= _MAX_TREES or n_rounds < 2:
        return model
    short, n_kept = copy.copy(model), min(max(n_rounds // _MAX_TREES, 1), _MAX_ROUNDS_KEPT)
    for name in (trees, "estimators_features_"):
        if hasattr(model, name):
            setattr(short, name, getattr(model, name)[:n_kept])
    short.n_estimators = n_kept
    return short


def _xgboost(model: Any, forest: Forest, rows: HostArray) -> Answers:
    booster = model.get_booster() if is_a(model, "xgboost", "XGBModel") else model
    missing = np.nan if forest.inputs.missing is None else forest.inputs.missing
    matrix = sys.modules["xgboost"].DMatrix(rows, missing=missing, nthread=1)
    rounds = 0, xgboost.rounds_used(model) or 0
    options = {"iteration_range": rounds, "validate_features": False}
    margins = booster.predict(matrix, output_margin=True, **options)
    # From 3.5, predict_proba puts the Booster's prediction for binary:logitraw through a sigmoid.
    if _is_local_estimator(model) and getattr(model, "objective", None) != "binary:logitraw":
        return Answers(_predictions(model, forest, rows), margins)
    return Answers(booster.predict(matrix, **options), margins)


def _lightgbm(model: Any, forest: Forest, rows: HostArray) -> Answers:
    booster = getattr(model, "booster_", model)
    margins = booster.predict(rows, raw_score=True, num_threads=1)
    if _is_local_estimator(model):
        return Answers(_predictions(_serial(model), forest, rows), margins)
    return Answers(booster.predict(rows, num_threads=1), margins)


def _catboost(model: Any, forest: Forest, rows: HostArray) -> Answers:
    predict = partial(sys.modules["catboost"].CatBoost.predict, model, rows, thread_count=1)
    margins = predict(prediction_type="RawFormulaVal")
    if is_a(model, "catboost", "CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker"):
        return Answers(getattr(model, "predict_proba", model.predict)(rows), margins)
    is_probability = forest.outputs.gives_probabilities  # the plain class gives raw outputs
    return Answers(predict(prediction_type="Probability") if is_probability else None, margins)


def _treelite(model: Any, forest: Forest, rows: HostArray) -> Answers:
    predict = sys.modules["treelite"].gtil.predict
    return Answers(*(predict(model, rows, nthread=1, pred_margin=raw) for raw in (False, True)))


def _sklearn(model: Any, forest: Forest, rows: HostArray) -> Answers:
    if is_a(model, "sklearn", "RandomTreesEmbedding"):  # it has no predict
        each = [tree.predict(rows) for tree in model.estimators_]
        return Answers(np.mean(each, axis=0))
    rows = _with_categories(model, forest, rows)
    is_boosted = hasattr(model, "decision_function") and hasattr(model, "classes_")
    margins = model.decision_function(rows) if is_boosted else None  # which calibrators may read
    return Answers(_predictions(_serial(model), forest, rows), margins)


def _with_categories(model: Any, forest: Forest, rows: HostArray) -> HostArray:
    """`rows` with the encoder's own categories in place of our numbers; unknown ones are NaN."""
    named = forest.inputs.categories
    known: Known = known_to(model) or named
    cells = rows.astype(object) if known else rows
    for feature, categories in known.items():
        numbers = range(len(categories)) if feature in named else map(float, categories)
        by_number = dict(zip(numbers, categories, strict=True))
        missing = None if None in named.get(feature, ()) else np.nan
        for row, number in enumerate(rows[:, feature].tolist()):
            cells[row, feature] = by_number.get(number, missing)
    return cells


def _is_local_estimator(model: Any) -> bool:
    """Dask's estimators predict only on a cluster."""
    on_dask = is_a(model, "xgboost", "DaskScikitLearnBase") or is_a(
        model, "lightgbm", "_DaskLGBMModel"
    )
    return hasattr(model, "fit") and not on_dask


def _serial(model: Any) -> Any:
    """A shallow copy that starts no workers and prints nothing."""
    quiet = copy.copy(model)
    quiet.n_jobs = 1
    if not is_a(model, "lightgbm", "LGBMModel"):  # whose quietest level is -1
        quiet.verbose = 0
    return quiet


def _predictions(model: Any, forest: Forest, rows: HostArray) -> Any:
    method = next(m for m in ("score_samples", "predict_proba", "predict") if hasattr(model, m))
    answer = getattr(model, method)(rows)
    if isinstance(answer, list):  # one array for each target, which we pad to the most classes
        width = forest.n_outputs // len(answer)
        return np.stack([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in answer], 1)
    as_booster = method == "predict_proba" and forest.library != "scikit-learn"
    return answer[:, -1] if as_booster and forest.n_outputs == 1 and answer.ndim == 2 else answer
