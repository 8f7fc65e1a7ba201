"""Which of the user's columns each feature derives from.

A step that treats each column by itself is asked to name its outputs for marked input names, and
the marks are read back, so scikit-learn does the bookkeeping of dropped categories, indicators and
selections. Any other step of scikit-learn's is taken to mix all its columns, which is never wrong.
"""

import copy
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import OwnStep, Sources
from warpwood.forests.objects import is_a

_COLUMN_BY_COLUMN = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer"),
    *("PowerTransformer", "QuantileTransformer", "KBinsDiscretizer", "SplineTransformer"),
    *("_BaseEncoder", "SimpleImputer", "MissingIndicator", "SelectorMixin", "AdditiveChi2Sampler"),
)
_CELL_BY_CELL = (None, np.clip, np.nan_to_num, np.round, np.asarray, np.array)
_MARK = re.compile("^(?:missingindicator_|additivechi2sampler_)?\ue000([0-9]+)\ue001")


def sources_of(forest: Forest) -> Sources:
    """For each feature, the positions of the inputs that it derives from, in rising order."""

    def trace() -> Sources:
        if forest.preprocessing is None:
            return _unchanged(forest.n_features)
        return _through_chain(
            forest.preprocessing.fitted_steps(), forest._n_inputs, forest.n_features
        )

    return forest._cached(sources_of, trace)


def _unchanged(n_columns: int) -> Sources:
    return tuple((column,) for column in range(n_columns))


def _through_chain(steps: Sequence[Any], n_in: int, n_out: int | None) -> Sources:
    if n_in == 1 and n_out is not None:  # whatever the steps do, as to a column of text
        return ((0,),) * n_out
    steps = [step for step in steps if not _does_nothing(step)]
    sources = _unchanged(n_in)
    widths = [getattr(step, "n_features_in_", None) for step in steps[1:]]
    for step, width in zip(steps, [*widths, n_out], strict=False):
        own = _through_step(step, len(sources), width)
        if width not in (None, len(own)):
            raise _untraceable(step)
        merged = {c: tuple(sorted({i for column in c for i in sources[column]})) for c in set(own)}
        sources = tuple(merged[columns] for columns in own)
    return sources


def _does_nothing(step: Any) -> bool:
    return step is None or step == "passthrough" or hasattr(step, "fit_resample")


def _through_step(step: Any, n_in: int, n_out: int | None) -> Sources:
    if isinstance(step, OwnStep):
        return step.sources()
    if is_a(step, "sklearn", "FrozenEstimator"):
        return _through_step(step.estimator, n_in, n_out)
    if n_in == 1:
        return ((0,),) * _width(step, n_out)
    # A subclass with a transform of its own may do anything.
    if getattr(step.transform, "__module__", "").partition(".")[0] not in ("sklearn", "imblearn"):
        raise _untraceable(step)
    if is_a(step, "sklearn", "Pipeline"):
        return _through_chain([inner for _, inner in step.steps], n_in, n_out)
    if is_a(step, "sklearn", "FeatureUnion"):
        kept = [inner for _, inner in step.transformer_list if inner != "drop"]
        return tuple(found for inner in kept for found in _through_chain([inner], n_in, None))
    if is_a(step, "sklearn", "ColumnTransformer"):
        return _through_branches(step)
    if is_a(step, "sklearn", "PolynomialFeatures"):
        return tuple(tuple(np.flatnonzero(powers).tolist()) for powers in step.powers_)
    if is_a(step, "sklearn", "FunctionTransformer"):
        if step.func in _CELL_BY_CELL or (isinstance(step.func, np.ufunc) and step.func.nin == 1):
            return _unchanged(n_in)
        raise _untraceable(step)  # feature_names_out="one-to-one" speaks only of the names
    if is_a(step, "sklearn", *_COLUMN_BY_COLUMN):
        return _by_marked_names(step, n_in)
    return (tuple(range(n_in)),) * _width(step, n_out)


def _through_branches(step: Any) -> Sources:
    sources: list[tuple[int, ...]] = []
    for name, inner, _ in step.transformers_:
        outputs, columns = step.output_indices_[name], step._transformer_to_input_indices[name]
        if width := outputs.stop - outputs.start:
            own = _through_chain([inner], len(columns), width)
            sources += [tuple(int(columns[i]) % step.n_features_in_ for i in each) for each in own]
    return tuple(sources)


def _by_marked_names(step: Any, n_in: int) -> Sources:
    unnamed = copy.copy(step)
    vars(unnamed).pop("feature_names_in_", None)
    unnamed.feature_name_combiner = "concat"  # a user's own might leave the mark out
    names = unnamed.get_feature_names_out([f"\ue000{column}\ue001" for column in range(n_in)])
    marks = list(map(_MARK.match, names))
    if not all(marks):
        raise _untraceable(step)
    return tuple((int(mark[1]),) for mark in marks if mark)


def _width(step: Any, known: int | None) -> int:
    try:
        return len(step.get_feature_names_out()) if known is None else known
    except Exception as error:  # a step may be anyone's code
        raise _untraceable(step) from error


def _untraceable(step: Any) -> InputError:
    function = getattr(getattr(step, "func", None), "__name__", None)
    name = type(step).__name__ + (f"({function})" if function else "")
    return InputError(
        f"warpwood cannot tell which columns the Pipeline's {name} makes each of its outputs "
        "from. Any step can be followed if a ColumnTransformer gives it one column at a time"
    )
