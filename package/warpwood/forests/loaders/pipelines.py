"""scikit-learn's Pipelines and searches: the estimator inside, and the steps before it."""

import copy
from typing import Any

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Preprocessing
from warpwood.forests.objects import check_fitted, feature_names_in, is_a
from warpwood.forests.rows.fitted_steps import first_steps


class Documents:
    """A step before a text vectorizer, which takes a list of strings and not a table of them."""

    n_features_in_ = 1

    def transform(self, rows: HostArray) -> HostArray:
        return rows[:, 0]


def unwrap(model: Any) -> tuple[Any, list[Any]]:
    """The estimator inside any Pipelines and searches, and the steps before it."""
    steps: list[Any] = []
    while is_a(model, "sklearn", "Pipeline", "BaseSearchCV"):
        if is_a(model, "sklearn", "Pipeline"):
            if not model.steps:
                raise InputError("this Pipeline has no steps")
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model.steps[-1][1]
        else:
            check_fitted(model, "best_estimator_")
            model = model.best_estimator_
    # Samplers, which imbalanced-learn's pipelines hold, act only during training.
    return model, [step for step in steps if not hasattr(step, "fit_resample")]


def after_steps(steps: list[Any], forest: Forest) -> Forest:
    """`forest` with a copy of a Pipeline's steps put before any that it has."""
    for step in first_steps(steps):
        if is_a(step, "sklearn", "DictVectorizer", "FeatureHasher"):
            raise InputError(
                f"a Pipeline that starts with {type(step).__name__} is not supported, because its "
                "records have no fixed columns. Transform them with pipeline[:-1], and pass the "
                "result to load_forest(pipeline[-1])"
            )
    own = forest.preprocessing
    later = [s for s in own.fitted_steps() if not isinstance(s, Documents)] if own else []
    names = _names_out([*steps, *later])
    if is_a(steps[0], "sklearn", "_VectorizerMixin"):
        steps = [Documents(), *steps]
    if names is None or len(names) != forest.n_features:
        names = None if own is None else own.transformed_names
    preprocessing = Preprocessing(
        steps=(*copy.deepcopy(steps), *later),
        n_columns=getattr(steps[0], "n_features_in_", None),
        column_names=feature_names_in(steps[0]),
        transformed_names=names,
    )
    return forest._with(preprocessing=preprocessing)


def _names_out(steps: list[Any]) -> tuple[str, ...] | None:
    names = None
    for step in steps:
        try:
            names = step.get_feature_names_out(names)
        except Exception:  # names are optional, and a step may be anyone's code
            names = None
    return None if names is None else tuple(map(str, names))
