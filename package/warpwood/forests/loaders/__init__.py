"""`load_forest`: recognise a model, and hand it to the loader for its library.

Loaders import no library: they read its files, or ask an object that it made to describe itself.
"""

import os
from dataclasses import replace
from typing import Any

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import files, lightgbm, sklearn, treelite, xgboost
from warpwood.forests.loaders.objects import is_a, unsupported


def load_forest(model_or_path: Any, *, missing: float | None = None) -> Forest:
    """Read a trained tree model, so that every row goes where the model's own library sends it.

    Args:
        model_or_path: An XGBoost, LightGBM, scikit-learn or Treelite model, a Pipeline that ends
            in one, or a `Forest`. Or the path, or the bytes, of a file: XGBoost's JSON, UBJSON or
            legacy binary, LightGBM's text, a Treelite checkpoint, or what `Forest.save` wrote.
            Files are told apart by content, and need no library installed.
        missing: A value that means "missing" in the rows, as NaN always does. By default, the
            `missing=` of an XGBoost estimator; XGBoost's files do not record it.

    Raises:
        InputError: The model is unsupported, unfitted, truncated or inconsistent, or is a pickle.
    """
    forest = _load(model_or_path)
    if missing is None:
        return forest
    return replace(forest, inputs=replace(forest.inputs, missing=missing))


def _load(model: Any) -> Forest:
    if isinstance(model, Forest):
        return model
    if isinstance(model, str | os.PathLike):
        return files.from_path(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return files.from_bytes(bytes(model))
    if is_a(model, "sklearn", "Pipeline", "BaseSearchCV"):
        estimator, preprocessing = sklearn.unwrap(model)
        return replace(_load(estimator), preprocessing=preprocessing)
    if is_a(model, "xgboost", "Booster", "XGBModel"):
        return xgboost.from_object(model)
    if is_a(model, "lightgbm", "Booster", "LGBMModel"):
        return lightgbm.from_object(model)
    if is_a(model, "treelite", "Model"):
        return treelite.from_checkpoint(model.serialize_bytes())
    if is_a(model, "sklearn", "BaseEstimator"):
        return sklearn.from_estimator(model)
    raise InputError(unsupported(model))
