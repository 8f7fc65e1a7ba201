"""Check a forest against the live model that it was read from, since libraries change."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import oracles
from warpwood.forests.loaders.probes import probe_rows
from warpwood.forests.traversal import predict

MAX_FEATURES = 1 << 20  # beyond it, even one dense row costs more than the load

_EPSILON = float(np.finfo(np.float32).eps)
_LARGEST = float(np.finfo(np.float32).max)
_SPARE_ROUNDINGS = 32  # for the base margin and the link
_MODULES = {"scikit-learn": "sklearn"}


def verify(model: Any, forest: Forest, load: Callable[[Any], Forest]) -> None:
    """Refuse `forest`, which `load` made of `model`, unless it predicts as `model` does."""
    if forest.n_features > MAX_FEATURES:
        return
    short = oracles.first_rounds(model, forest.n_trees)
    if short is not model and _doubt(short, load(short)) is None:
        return
    doubt = _doubt(model, forest)  # a subclass may not bear cutting, so only this one counts
    module = sys.modules.get(_MODULES.get(forest.library, forest.library))
    source = f"this {type(model).__name__} of {forest.library} {getattr(module, '__version__', '')}"
    if isinstance(doubt, Exception):
        reason = str(doubt).partition("\n")[0]
        warnings.warn(
            f"load_forest could not check its reading of {source}, whose own predict failed: "
            f"{reason}. verify=False skips the check",
            stacklevel=4,
        )
    elif doubt is not None:
        raise InputError(
            f"warpwood does not reproduce {source}: {doubt}. That release may have changed how it "
            "stores or uses its trees, or a subclass may have changed predict. Upgrade warpwood, "
            "or pass verify=False to load the trees as warpwood reads them"
        )


def _doubt(model: Any, forest: Forest) -> str | Exception | None:
    """How the answers differ, or the error that the model gave in place of answers."""
    for with_nan in (True, False):  # some models refuse NaN
        rows = probe_rows(forest, with_nan=with_nan)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                theirs = oracles.answers_of(model, forest, rows.copy())
        except Exception as error:  # any that another library may raise
            failure = error
        else:
            return _difference(forest, rows, theirs)
    return failure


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
    for name, ours, own, slack in compared:
        if own is None:
            continue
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
    return n_additions * _EPSILON * (by_output.max() + np.abs(forest.outputs.base).max())
