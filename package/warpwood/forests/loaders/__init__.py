"""`load_forest`: recognise a model, and hand it to the loader for its library.

Loaders import no library: they read its files, or ask an object that it made to describe itself.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import (
    files,
    lightgbm,
    pipelines,
    sklearn,
    treelite,
    verification,
    wrappers,
    xgboost,
)
from warpwood.forests.objects import check_fitted, is_a


def load_forest(model_or_path: Any, *, missing: float | None = None, verify: bool = True) -> Forest:
    """Read a trained tree model, so that every row goes where the model's own library sends it.

    Parameters
    ----------
    model_or_path : object, path or bytes
        An XGBoost, LightGBM, scikit-learn or Treelite model, a Pipeline that ends in one, or a
        `Forest`. Or the path, or the bytes, of a file: XGBoost's JSON, UBJSON or legacy binary,
        LightGBM's text, a Treelite checkpoint, or what `Forest.save` wrote. Files are told apart
        by content, and need no library installed.
    missing : float, optional
        A value that means "missing" in the rows, as NaN always does. By default, the `missing=`
        of an XGBoost estimator; XGBoost's files do not record it.
    verify : bool, default True
        Check a library's model object against its own predictions, on a few rows made from its
        splits.

    Returns
    -------
    Forest

    Raises
    ------
    InputError
        The model is unsupported, unfitted, truncated or inconsistent, is a pickle, or does not
        predict what its trees, as read here, do.

    Warns
    -----
    UserWarning
        A file is from a newer release of its library than any that has been tested.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(50, 2)
    >>> ww.boost(X, X[:, 0], n_trees=3).save("model.forest")
    >>> ww.load_forest("model.forest").n_trees
    3
    """
    if not isinstance(verify, bool | np.bool_):
        raise InputError(f"verify must be True or False, not {verify!r:.80}")
    forest = _load(model_or_path, verify)
    if missing is None:
        return forest
    return replace(forest, inputs=replace(forest.inputs, missing=missing))


def _load(model: Any, verify: bool) -> Forest:
    if isinstance(model, Forest):
        return model
    if isinstance(model, str | os.PathLike):
        return files.from_path(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return files.from_bytes(bytes(model))
    estimator, steps = pipelines.unwrap(model)
    read = _reader_of(estimator)
    if read is None:
        raise InputError(wrappers.refusal(estimator, _is_supported))
    forest = read(estimator)
    if verify:
        verification.verify(estimator, forest, read)
    if steps:
        return replace(forest, preprocessing=pipelines.preprocessing_of(steps, forest.n_features))
    return forest


def _reader_of(model: Any) -> Callable[[Any], Forest] | None:
    if is_a(model, "xgboost", "XGBModel"):
        check_fitted(model, "_Booster")
    if is_a(model, "lightgbm", "LGBMModel"):
        check_fitted(model, "booster_")
    if is_a(model, "xgboost", "Booster", "XGBModel"):
        return xgboost.from_object
    if is_a(model, "lightgbm", "Booster", "LGBMModel"):
        return lightgbm.from_object
    if is_a(model, "treelite", "Model"):
        return treelite.from_object
    return sklearn.reader_of(model)


def _is_supported(model: object) -> bool:
    try:
        return _reader_of(pipelines.unwrap(model)[0]) is not None
    except InputError:  # such as the unfitted estimator that a wrapper clones
        return False
