"""Recognise a library's objects without importing it."""

from warpwood.errors import InputError


def is_a(model: object, library: str, *class_names: str) -> bool:
    return any(
        ancestor.__name__ in class_names and ancestor.__module__.partition(".")[0] == library
        for ancestor in type(model).__mro__
    )


def unsupported(model: object) -> str:
    return (
        f"{type(model).__name__} is not a supported model. load_forest takes a file's path, an "
        "XGBoost, LightGBM or Treelite model, or scikit-learn's decision trees, random and extra "
        "forests, bagged trees, GradientBoosting, HistGradientBoosting and IsolationForest"
    )


def check_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit method first")
