"""What a Pipeline's fitted steps tell about the columns that they were trained on."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Preprocessing
from warpwood.forests.objects import is_a


class FittedColumn(NamedTuple):
    """A column as the imputer or the encoder that takes it saw it in training."""

    #: The encoder's categories, and any text that the imputer takes for a missing value.
    names: tuple[Any, ...] = ()
    #: What stands for a missing value. To scikit-learn, None and NaN are different things.
    missing: Any = math.nan
    holds_objects: bool = False
    #: Whether training had None and NaN side by side, as two categories.
    has_two_blanks: bool = False
    #: False if other code runs first, and the column is only known by its name.
    is_direct: bool = False
    was_text: bool = False


class InputLayout(NamedTuple):
    """The columns that a model takes."""

    names: Sequence[str] | None
    n_columns: int | None  # a Pipeline's first step may not say
    #: Those that a leading ColumnTransformer does not drop. Empty if all are read.
    read: Sequence[int] = ()


def layout_of(forest: Forest, steps: Preprocessing | None) -> InputLayout:
    """What `steps` take, or without them the trees."""
    if steps is None:
        return InputLayout(forest.feature_names, forest.n_features)
    return InputLayout(steps.column_names, steps.n_columns, columns_read(steps))


def columns_read(steps: Preprocessing) -> list[int]:
    return sorted(_columns_read(steps.steps or ()))


def _columns_read(chain: Iterable[Any]) -> set[int]:
    first = next(_flattened(chain), None)
    if parts := [_columns_read(part) for part in _parallel_chains(first)]:
        return set.union(*parts) if all(parts) else set()
    return {column for _, columns in _branches(first) for column in columns}


def fitted_columns(steps: Preprocessing) -> dict[int, FittedColumn]:
    """By input column, for those that reach an imputer or an encoder."""
    by_name = {name: column for column, name in enumerate(steps.column_names or ())}
    found = _trace(steps.steps or (), range(steps.n_columns or 0), by_name, is_direct=True)
    # Of several steps that take one column, the one that says most about it wins.
    ranked = sorted(found, key=lambda pair: (pair[1].is_direct, len(pair[1].names)))
    return {column: fitted for column, fitted in ranked if column is not None}


def encoded_columns(steps: Preprocessing) -> dict[int, list[object]]:
    """The categories of each column that goes to an encoder as it is, or only imputed."""
    traced = fitted_columns(steps).items()
    return {
        column: list(found.names) for column, found in traced if found.is_direct and found.names
    }


def _trace(
    chain: Sequence[Any], columns: Sequence[int | None], by_name: dict[str, int], is_direct: bool
) -> Iterator[tuple[int | None, FittedColumn]]:
    """Follow `columns` into a chain of steps. Beyond the first step, only names can be followed."""
    chain = list(_flattened(chain))
    for at, step in enumerate(chain):
        if at:
            columns = [by_name.get(name) for name in getattr(step, "feature_names_in_", ())]
            is_direct = False
        if parts := _parallel_chains(step):
            for part in parts:
                yield from _trace(part, columns, by_name, is_direct)
        elif getattr(step, "n_features_in_", None) != len(columns):
            continue
        elif is_a(step, "sklearn", "SimpleImputer", "_BaseEncoder"):
            for own, column in enumerate(columns):
                yield column, _fitted_column(chain[at:], own)._replace(is_direct=is_direct)
        for inner, taken in _branches(step) if columns else ():
            yield from _trace([inner], [columns[own] for own in taken], by_name, is_direct)


def _fitted_column(chain: Sequence[Any], column: int) -> FittedColumn:
    imputer = chain[0] if is_a(chain[0], "sklearn", "SimpleImputer") else None
    encoder = next((step for step in chain if not is_a(step, "sklearn", "SimpleImputer")), None)
    # An imputer drops a column that was empty in training, and then positions say nothing.
    is_aligned = is_a(encoder, "sklearn", "_BaseEncoder") and not (
        imputer and any(fill != fill for fill in imputer.statistics_ if isinstance(fill, float))
    )
    known = encoder.categories_[column] if encoder and is_aligned else np.empty(0)
    names, marker = list(known), imputer.missing_values if imputer else math.nan
    knows_none = any(name is None for name in names)
    blanks = [name for name in names if isinstance(name, float) and math.isnan(name)]
    blanks += [name for name in names if imputer and name == imputer.statistics_[column]]
    return FittedColumn(
        names=(*names, marker) if isinstance(marker, str) else tuple(names),
        missing=None if marker is None or (knows_none and not blanks) else math.nan,
        holds_objects=(imputer.statistics_ if imputer else known).dtype.kind in "OU",
        was_text=any(isinstance(name, str) for name in (*names, marker)),
        has_two_blanks=knows_none and bool(blanks),
    )


def all_steps(chain: Iterable[Any]) -> Iterator[Any]:
    """The steps that do the work, however deeply they are nested."""
    for step in _flattened(chain):
        parts = _parallel_chains(step) or [[inner] for inner, _ in _branches(step)]
        yield from (inner for part in parts for inner in all_steps(part)) if parts else [step]


def runs_user_code(steps: Preprocessing) -> bool:
    """Whether a step may depend on its columns' types, or on the other rows of its batch."""
    return any(
        getattr(step, "func", None) is not None
        or type(step).__module__.partition(".")[0] not in ("sklearn", "warpwood")
        for step in all_steps(steps.steps or ())
    )


def _flattened(chain: Iterable[Any]) -> Iterator[Any]:
    for step in chain:
        if is_a(step, "sklearn", "Pipeline"):
            yield from _flattened(inner for _, inner in step.steps)
        elif is_a(step, "sklearn", "FrozenEstimator"):
            yield from _flattened([step.estimator])
        elif not isinstance(step, str | None):
            yield step


def _parallel_chains(step: Any) -> Sequence[Sequence[Any]]:
    """The chains of a step that hands each of them all its columns."""
    if is_a(step, "sklearn", "FeatureUnion"):
        return [[inner] for _, inner in step.transformer_list]
    return getattr(step, "chains", ()) if type(step).__module__.startswith("warpwood.") else ()


def _branches(step: Any) -> list[tuple[Any, list[int]]]:
    """A ColumnTransformer's transformers, each with the positions of its columns."""
    positions = getattr(step, "_transformer_to_input_indices", None)
    if positions is None:
        return []
    return [(inner, positions[name]) for name, inner, _ in step.transformers_ if inner != "drop"]
