"""Check a forest against the live model that it was read from, since libraries change."""

import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import oracles
from warpwood.forests.loaders.catboost.statistics import probe_inputs
from warpwood.forests.loaders.probes import MAX_ROWS, probe_rows
from warpwood.forests.objects import is_a
from warpwood.forests.traversal import predict
from warpwood.forests.traversal.dispatch import TRAVERSAL

MAX_FEATURES = 1 << 20  # beyond it, even one dense row costs more than the load

_EPSILON = float(np.finfo(np.float32).eps)
_LARGEST = float(np.finfo(np.float32).max)
_SPARE_ROUNDINGS = 32  # for the base margin and the link
_WRAPPER_SLACK = 1e-4  # a wrapper may work in float32
_MODULES = {"scikit-learn": "sklearn"}
_Answer = TypeVar("_Answer")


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
    short = oracles.first_rounds(model, forest.n_trees)
    if short is model or _disagreement(short, load(short)) is not None:
        # A subclass may not bear cutting, so only the whole model's disagreement counts.
        _refuse(model, forest.library, _disagreement(model, forest))


def verify_wrapper(wrapper: Any, forest: Forest, inner: Sequence[Forest]) -> None:
    """Verify a wrapper, by replacing its `inner` models with ones that give `probe_answers`."""
    outputs = [member.outputs for member in forest.outputs.members] or [forest.outputs]
    if len(inner) == len(outputs):
        margins = (probe_answers(own, raw=True) for own in inner)
        ours = np.mean([o.predictions(m) for o, m in zip(outputs, margins, strict=True)], axis=0)
    else:  # it only passes on the answers of a calibrated model
        ours = probe_answers(forest, raw=False)
    method = getattr(wrapper, "predict_proba", wrapper.predict)
    theirs = _attempt(lambda: method(np.zeros((len(ours), 1))))
    if not isinstance(theirs, Exception):
        theirs = _mismatch("prediction", ours, theirs, _WRAPPER_SLACK * (1 + np.abs(ours.ravel())))
    _refuse(wrapper, "scikit-learn", theirs)


def probe_answers(forest: Forest, *, raw: bool) -> HostArray:
    """The forest's answers on `MAX_ROWS` rows that are made from its splits, past any steps."""

    def add_leaves() -> HostArray:
        rows = probe_rows(scorer, with_nan=False)
        sums = np.empty((len(rows), scorer.n_outputs))
        TRAVERSAL.module("numpy").sum_leaves(scorer, rows, sums)
        return sums[np.arange(MAX_ROWS) % len(sums)]

    scorer = forest if raw else forest._for_predictions
    return np.asarray(scorer.outputs.finish(scorer._cached(probe_answers, add_leaves), raw=raw))


def _refuse(model: Any, library: str, disagreement: str | Exception | None) -> None:
    module = sys.modules.get(_MODULES.get(library, library))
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
    for with_nan in (True, False):  # some models refuse NaN
        rows = probe_rows(forest, with_nan=with_nan)
        inputs, trees = rows.copy(), forest
        if steps := forest.preprocessing:  # CatBoost's
            inputs = probe_inputs(steps.fitted_steps()[0], rows)
            rows, trees = steps.transform(inputs), forest._with(preprocessing=None)
        theirs = _attempt(partial(oracles.answers_of, model, forest, inputs))
        if not isinstance(theirs, Exception):
            return _difference(trees, rows, theirs)
        failure = theirs
    return failure


def _attempt(ask: Callable[[], _Answer]) -> _Answer | Exception:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return ask()
    except Exception as error:  # any that another library may raise
        return error


@np.errstate(all="ignore")
def _difference(forest: Forest, rows: HostArray, theirs: oracles.Answers) -> str | None:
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
