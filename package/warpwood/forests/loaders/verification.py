"""Check a forest against the live model that it was read from, since libraries change.

Both answer a few *probe* rows that lie on the edges of the forest's own splits, where a misread
rule shows.
"""

import copy
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.category_statistics import CategoryStatistics
from warpwood.forests.city_hash import name_with_hash
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import pipelines, sklearn, xgboost
from warpwood.forests.nodes import Kind, Nodes
from warpwood.forests.objects import is_a
from warpwood.forests.traversal import predict
from warpwood.forests.traversal.dispatch import TRAVERSAL

MAX_FEATURES = 1 << 20  # beyond it, even one dense row costs more than the load
MAX_ROWS = 32
MAX_CELLS = 1 << 17  # a wide model gets fewer rows

_SPLITS_PER_CELL = 2
_MAX_SPLITS = 1 << 13
_MAX_CLIMB = 64
_MISSING_SHARE = 0.1
# scikit-learn takes longer to predict with a small tree than we take to load it.
_MAX_TREES = 16
_MAX_ROUNDS_KEPT = 8
_EPSILON = float(np.finfo(np.float32).eps)
_LARGEST = float(np.finfo(np.float32).max)  # most libraries refuse more
_SPARE_ROUNDINGS = 32  # for the base margin and the link
_WRAPPER_SLACK = 1e-4  # a wrapper may work in float32


class _Answers(NamedTuple):
    predictions: Any
    margins: Any = None


def verify(model: Any, forest: Forest, load: Callable[[Any], Forest]) -> None:
    """Refuse `forest`, which `load` made of `model`, unless it predicts as `model` does."""
    stops_early = str(getattr(model, "pred_early_stop", "")).lower() in ("true", "+")
    if stops_early and is_a(model, "lightgbm", "LGBMClassifier", "LGBMRanker"):
        raise InputError(
            f"this {type(model).__name__} has pred_early_stop=True, so it leaves out the later "
            "trees for some rows, and warpwood always uses them all. Call "
            "model.set_params(pred_early_stop=False), or pass verify=False"
        )
    if forest.n_features > MAX_FEATURES:
        return
    short = _first_rounds(model, forest.n_trees)
    if short is model or _disagreement(short, load(short)) is not None:
        # A subclass may not bear cutting, so only the whole model's disagreement counts.
        _refuse(model, forest.library, _disagreement(model, forest))


def verify_wrapper(wrapper: Any, holder: str, forest: Forest, inner: Sequence[Forest]) -> None:
    """The `inner` forests have been checked, so the wrapper is run on stand-ins for its models."""
    if forest.outputs.unknown_objective is not None:
        return
    pairs = zip(pipelines.held_models(wrapper, holder), inner, strict=True)
    stand_ins = [_stand_in(wrapper, model, own) for model, own in pairs]
    if holder == pipelines.CALIBRATED:
        members = zip(getattr(wrapper, holder), stand_ins, strict=True)
        wrapper = _changed(wrapper, holder, [_changed(m, "estimator", own) for m, own in members])
    else:
        wrapper = _changed(wrapper, holder, stand_ins[0])
    outputs = [member.outputs for member in forest.outputs.members] or [forest.outputs]
    if len(inner) == len(outputs):
        margins = (_probe_answers(own, raw=True) for own in inner)
        ours = np.mean([o.predictions(m) for o, m in zip(outputs, margins, strict=True)], axis=0)
    else:  # it only passes on the answers of a calibrated model
        ours = _probe_answers(forest, raw=False)
    method = getattr(wrapper, "predict_proba", wrapper.predict)
    theirs = _attempt(lambda: method(np.zeros((len(ours), 1))))
    if not isinstance(theirs, Exception):
        theirs = _mismatch("prediction", ours, theirs, _WRAPPER_SLACK * (1 + np.abs(ours.ravel())))
    _refuse(wrapper, "scikit-learn", theirs)


def _stand_in(wrapper: Any, model: Any, forest: Forest) -> SimpleNamespace:
    """An object with the model's methods, which return the forest's answers on its probe rows."""
    dtype = np.float32 if forest.library == "xgboost" else np.float64

    def decision_function(X: object) -> HostArray:
        return _probe_answers(forest, raw=True).astype(dtype)

    def predict_proba(X: object) -> HostArray:
        return _probe_answers(forest, raw=False).astype(dtype)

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


def _probe_answers(forest: Forest, *, raw: bool) -> HostArray:
    """The forest's answers on `MAX_ROWS` rows that are made from its splits, past any steps."""

    def add_leaves() -> HostArray:
        rows = _probe_rows(scorer, with_nan=False)
        sums = np.empty((len(rows), scorer.n_outputs))
        TRAVERSAL.module("numpy").sum_leaves(scorer, rows, sums)
        return sums[np.arange(MAX_ROWS) % len(sums)]

    scorer = forest if raw else forest._for_predictions
    return np.asarray(scorer.outputs.finish(scorer._cached(_probe_answers, add_leaves), raw=raw))


def _refuse(model: Any, library: str, disagreement: str | Exception | None) -> None:
    module = sys.modules.get("sklearn" if library == "scikit-learn" else library)
    source = f"this {type(model).__name__} of {library} {getattr(module, '__version__', '')}"
    if isinstance(disagreement, Exception):
        reason = str(disagreement).partition("\n")[0]
        raise InputError(
            f"load_forest could not check its reading of {source}, whose own predict failed: "
            f"{reason}. Pass verify=False to load the trees as warpwood reads them"
        ) from disagreement
    if disagreement is not None:
        raise InputError(
            f"warpwood does not reproduce {source}: {disagreement}. That release may have changed "
            "how it stores or uses its trees, or a subclass may have changed predict. Upgrade "
            "warpwood, or pass verify=False to load the trees as warpwood reads them"
        )


def _disagreement(model: Any, forest: Forest) -> str | Exception | None:
    """How the answers differ, or the error that the model gave in place of answers."""
    ask = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost, "treelite": _treelite}
    for with_nan in (True, False):  # some models refuse NaN
        rows = _probe_rows(forest, with_nan=with_nan)
        inputs, trees = rows.copy(), forest
        if steps := forest.preprocessing:  # CatBoost's
            inputs = _with_catboost_names(steps.fitted_steps()[0], rows)
            rows, trees = steps.transform(inputs), forest._with(preprocessing=None)
        theirs = _attempt(partial(ask.get(forest.library, _sklearn), model, forest, inputs))
        if not isinstance(theirs, Exception):
            return _difference(trees, rows, theirs)
        failure = theirs
    return failure


def _attempt(ask: Callable[[], Any]) -> Any:
    """The answer, or the exception that was raised in its place."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return ask()
    except Exception as error:  # any that another library may raise
        return error


@np.errstate(all="ignore")
def _difference(forest: Forest, rows: HostArray, theirs: _Answers) -> str | None:
    outputs, margins = forest.outputs, predict(forest, rows, raw=True, engine="numpy")
    slack = _rounding_error(forest)
    compared = [("raw output", margins, theirs.margins, slack)]
    # The least rounding can flip a step or an argmax.
    if outputs.unknown_objective is None and outputs.link not in ("step", "argmax"):
        predictions = outputs.predictions(margins)
        if outputs.link not in ("identity", "sorted"):
            slope = max(1, abs(outputs.link_scale)) * (1 + np.abs(predictions.ravel()))
            slack = 2 * slope * (slack + _SPARE_ROUNDINGS * _EPSILON)
        compared.append(("prediction", predictions, theirs.predictions, slack))
    mismatches = (_mismatch(*each) for each in compared if each[2] is not None)
    return next(filter(None, mismatches), None)


def _mismatch(name: str, ours: HostArray, own: Any, slack: HostArray) -> str | None:
    if np.size(own) != ours.size:
        return f"its {name}s have shape {np.shape(own)}, but ours have {ours.shape}"
    ours, own = (np.ravel(a).astype(np.float64).clip(-_LARGEST, _LARGEST) for a in (ours, own))
    if (wrong := (np.abs(ours - own) > slack) | (np.isnan(ours) != np.isnan(own))).any():
        stated, read = own[wrong][0], ours[wrong][0]
        return f"on a row made from its splits, its {name} is {stated:.9g} and ours {read:.9g}"
    return None


def _rounding_error(forest: Forest) -> Any:
    """The most by which a margin can differ if its leaves are added in float32."""
    value, starts = forest.nodes.value, forest.tree_offsets[:-1] * forest.nodes.value.shape[1]
    largest_leaf = np.maximum.reduceat(np.abs(value.ravel()), starts)
    by_output = np.bincount(forest.tree_output, largest_leaf) / min(forest.outputs.divisor)
    n_additions = np.bincount(forest.tree_output).max() + _SPARE_ROUNDINGS
    base = np.nan_to_num(forest.outputs.base, neginf=0)  # as for a class that training lacked
    return n_additions * _EPSILON * (by_output.max() + np.abs(base).max())


def _probe_rows(forest: Forest, *, with_nan: bool) -> HostArray:
    """Each row follows the path to one node. Its other values are the edges of random splits."""
    nodes, rng = forest.nodes, np.random.default_rng(0)
    rows = np.zeros((np.clip(MAX_CELLS // forest.n_features, 1, MAX_ROWS), forest.n_features))
    splits = np.flatnonzero(nodes.left >= 0)
    if not len(splits):
        return rows
    n_random = min(_SPLITS_PER_CELL * rows.size, _MAX_SPLITS)
    row, split = rng.integers(len(rows), size=n_random), rng.choice(splits, n_random)
    goes_left = rng.random(n_random) < 0.5
    steps = [(row, split, goes_left), *_paths_to(forest, rng.choice(splits, len(rows)))]
    row, split, goes_left = map(np.concatenate, zip(*steps, strict=True))
    values = _edges(nodes, split, goes_left, rng)
    if with_nan:
        may_be_missing = nodes.missing_left[split] == goes_left
        values[may_be_missing & (rng.random(len(row)) < _MISSING_SHARE)] = np.nan
    rows[row, nodes.feature[split]] = values  # where a cell is written twice, the last one stays
    return rows


def _paths_to(forest: Forest, split: HostArray) -> list[tuple[HostArray, HostArray, HostArray]]:
    """Level by level from the top: rows, the split that each meets, and whether it goes left."""
    row = np.arange(len(split))
    steps = [(row, split, row % 2 == 0)]
    for _ in range(min(_MAX_CLIMB, forest.depth[split].max())):
        below_root = forest.parent[split] >= 0
        row, child = row[below_root], split[below_root]
        split = forest.parent[child]
        left_child = forest.tree_offsets[forest._node_tree[split]] + forest.nodes.left[split]
        steps.append((row, split, child == left_child))
    return steps[::-1]


def _edges(
    nodes: Nodes, split: HostArray, goes_left: HostArray, rng: np.random.Generator
) -> HostArray:
    """At a threshold, the nearest value on the wanted side; at a set, a member or a neighbour."""
    threshold = nodes.threshold[split].clip(-_LARGEST, _LARGEST)
    values = np.where(goes_left, threshold, np.nextafter(threshold, _LARGEST))
    at_set = np.flatnonzero((nodes.kind[split] == Kind.SET) & (nodes.set_size[split] > 0))
    sets = split[at_set]
    member = nodes.members[nodes.set_offsets[sets] + rng.integers(nodes.set_size[sets])]
    outside = goes_left[at_set] != nodes.members_left[sets]
    values[at_set] = (member + outside).clip(-_LARGEST, _LARGEST)
    return values


def _with_catboost_names(step: CategoryStatistics, probes: HostArray) -> HostArray:
    """The numbers of these probe rows, with names for known categories and some that are not."""
    rows, rng = probes[:, : step.n_features_in_].astype(object), np.random.default_rng(0)
    for column, known in step.known_hashes.items():
        hashes = rng.choice(sorted(known) or [0], len(rows)) + (rng.random(len(rows)) < 0.1)
        rows[:, column] = np.array(list(map(name_with_hash, hashes.tolist())), object)
    return rows


def _first_rounds(model: Any, n_trees: int) -> Any:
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


def _xgboost(model: Any, forest: Forest, rows: HostArray) -> _Answers:
    booster = model.get_booster() if is_a(model, "xgboost", "XGBModel") else model
    missing = np.nan if forest.inputs.missing is None else forest.inputs.missing
    matrix = sys.modules["xgboost"].DMatrix(rows, missing=missing, nthread=1)
    rounds = 0, xgboost.rounds_used(model) or 0
    options = {"iteration_range": rounds, "validate_features": False}
    margins = booster.predict(matrix, output_margin=True, **options)
    # From 3.5, predict_proba puts the Booster's prediction for binary:logitraw through a sigmoid.
    if _is_local_estimator(model) and getattr(model, "objective", None) != "binary:logitraw":
        return _Answers(_predictions(model, forest, rows), margins)
    return _Answers(booster.predict(matrix, **options), margins)


def _lightgbm(model: Any, forest: Forest, rows: HostArray) -> _Answers:
    booster = getattr(model, "booster_", model)
    margins = booster.predict(rows, raw_score=True, num_threads=1)
    if _is_local_estimator(model):
        return _Answers(_predictions(_serial(model), forest, rows), margins)
    return _Answers(booster.predict(rows, num_threads=1), margins)


def _catboost(model: Any, forest: Forest, rows: HostArray) -> _Answers:
    predict = partial(sys.modules["catboost"].CatBoost.predict, model, rows, thread_count=1)
    margins = predict(prediction_type="RawFormulaVal")
    if is_a(model, "catboost", "CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker"):
        return _Answers(getattr(model, "predict_proba", model.predict)(rows), margins)
    is_probability = forest.outputs.gives_probabilities  # the plain class gives raw outputs
    return _Answers(predict(prediction_type="Probability") if is_probability else None, margins)


def _treelite(model: Any, forest: Forest, rows: HostArray) -> _Answers:
    predict = sys.modules["treelite"].gtil.predict
    return _Answers(*(predict(model, rows, nthread=1, pred_margin=raw) for raw in (False, True)))


def _sklearn(model: Any, forest: Forest, rows: HostArray) -> _Answers:
    if is_a(model, "sklearn", "RandomTreesEmbedding"):  # it has no predict
        each = [tree.predict(rows) for tree in model.estimators_]
        return _Answers(np.mean(each, axis=0))
    rows = _with_categories(model, forest, rows)
    is_boosted = hasattr(model, "decision_function") and hasattr(model, "classes_")
    margins = model.decision_function(rows) if is_boosted else None  # which calibrators may read
    return _Answers(_predictions(_serial(model), forest, rows), margins)


def _with_categories(model: Any, forest: Forest, rows: HostArray) -> HostArray:
    """`rows` with the encoder's own categories in place of our numbers; unknown ones are NaN."""
    named = forest.inputs.categories
    known: sklearn.Known = sklearn.known_to(model) or named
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
    if is_a(model, "xgboost", "DaskScikitLearnBase") or is_a(model, "lightgbm", "_DaskLGBMModel"):
        return False
    return hasattr(model, "fit")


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
