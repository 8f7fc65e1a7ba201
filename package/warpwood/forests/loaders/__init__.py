"""`load_forest`: recognise a model, and hand it to the loader for its library.

Loaders import no library: they read its files, or ask an object that it made to describe itself.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from warpwood import scalars
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import (
    catboost,
    formats,
    lightgbm,
    pipelines,
    sklearn,
    treelite,
    verification,
    wrappers,
    xgboost,
)
from warpwood.forests.objects import check_fitted, class_names, is_a

_Reader = Callable[[Any], Forest]
#: A library, the classes of its models, the attribute that shows one to be fitted, and the reader.
_OBJECTS: tuple[tuple[str, str, str | None, _Reader], ...] = (
    ("xgboost", "XGBModel", "_Booster", xgboost.from_object),
    ("xgboost", "Booster", None, xgboost.from_object),
    ("lightgbm", "LGBMModel", "booster_", lightgbm.from_object),
    ("lightgbm", "Booster", None, lightgbm.from_object),
    ("catboost", "CatBoost", None, catboost.from_object),
    ("treelite", "Model", None, treelite.from_object),
    *(("sklearn", *row) for row in sklearn.ESTIMATORS),
)


def load_forest(
    model_or_path: Any,
    *,
    missing: float | None = None,
    verify: bool = True,
    trust_pickle: bool = False,
) -> Forest:
    """Read a trained tree model, so that every row goes where the model's own library sends it.

    Parameters
    ----------
    model_or_path : object, path or bytes
        An XGBoost, LightGBM, CatBoost, scikit-learn or Treelite model, which may be inside a
        Pipeline, a search, a calibrator, a threshold classifier or a `TransformedTargetRegressor`;
        or a `Forest`. Or the path, or the bytes, of a file: XGBoost's JSON, UBJSON or legacy
        binary, LightGBM's text, CatBoost's JSON or `.cbm`, a Treelite checkpoint, or what
        `Forest.save` wrote. Files are told apart by content, and only `.cbm` needs its library.
    missing : float, optional
        A value that means "missing" in the rows, as NaN always does. By default, the `missing=`
        of an XGBoost estimator; XGBoost's files do not record it.
    verify : bool, default True
        Check a library's model object against its own predictions, on a few rows made from its
        splits.
    trust_pickle : bool, default False
        Open a pickle or joblib file that holds a model object. Opening one can run any code.

    Returns
    -------
    Forest

    Raises
    ------
    InputError
        The model is unsupported, unfitted, truncated or inconsistent, is a pickle that is not
        trusted, or does not predict what its trees, as read here, do.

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
    verify, trust_pickle = (
        scalars.flag(verify, "verify"),
        scalars.flag(trust_pickle, "trust_pickle"),
    )
    model = model_or_path
    if isinstance(model, str | os.PathLike):
        model = formats.from_path(model, trust_pickle=trust_pickle, verify=verify)
    elif isinstance(model, bytes | bytearray | memoryview):
        model = formats.from_bytes(bytes(model), trust_pickle=trust_pickle, verify=verify)
    forest = model if isinstance(model, Forest) else _from_object(model, verify)
    if missing is None:
        return forest
    if forest.library == "catboost" and forest.preprocessing is not None:
        raise InputError(
            "missing= is not supported for CatBoost's categories and Pipelines, whose features are "
            "made from the rows. Replace that value with NaN in the rows"
        )
    return replace(forest, inputs=replace(forest.inputs, missing=missing))


def _from_object(model: Any, verify: bool) -> Forest:
    estimator, steps = pipelines.unwrap(model)
    if wrappers.is_wrapper(estimator):
        forest = wrappers.read(estimator, lambda inner: _from_object(inner, verify), verify)
    elif read := _reader_of(estimator):
        forest = read(estimator)
        if verify:
            verification.verify(estimator, forest, read)
        if (classes := class_names(estimator)) is not None:
            forest = forest._with(outputs=replace(forest.outputs, classes=classes))
    else:
        raise InputError(wrappers.refusal(estimator, _is_supported))
    return pipelines.after_steps(steps, forest) if steps else forest


def _reader_of(model: Any) -> _Reader | None:
    for library, class_name, fitted, read in _OBJECTS:
        if is_a(model, library, class_name):
            if fitted:
                check_fitted(model, fitted)
            return read
    return None


def _is_supported(model: object) -> bool:
    try:
        return _reader_of(pipelines.unwrap(model)[0]) is not None
    except InputError:  # such as the unfitted estimator that a wrapper clones
        return False
