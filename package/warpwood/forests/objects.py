"""Recognise a library's objects without importing it."""

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.inputs import CategoryNames, category_name


def is_a(model: object, library: str, *class_names: str) -> bool:
    return any(
        ancestor.__name__ in class_names and ancestor.__module__.partition(".")[0] == library
        for ancestor in type(model).__mro__
    )


def check_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit method first")


def feature_names_in(model: object) -> tuple[str, ...] | None:
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else tuple(names)


def class_names(model: object) -> CategoryNames | None:
    """The labels of a classifier of one target."""
    classes = getattr(model, "classes_", None)
    if not (isinstance(classes, np.ndarray) and classes.ndim == 1 and len(classes)):
        return None
    return tuple(map(category_name, classes))
