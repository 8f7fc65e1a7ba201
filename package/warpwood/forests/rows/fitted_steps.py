"""What a Pipeline's fitted steps tell about the columns that they were trained on."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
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


class _Route(NamedTuple):
    """Which input a step's column is, and what has happened to it on the way."""

    column: int | None
    is_direct: bool = True
    imputer: tuple[Any, int] | None = None  # the first, with the column's position in it


_LOST = _Route(None, is_direct=False)
_Found = tuple[int | None, FittedColumn]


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
    return {column for _, columns, _ in _branches(first) for column in columns}


def fitted_columns(steps: Preprocessing) -> dict[int, FittedColumn]:
    """By input column, for those that reach an imputer or an encoder."""
    by_name = {name: column for column, name in enumerate(steps.column_names or ())}
    found: list[_Found] = []
    _trace(steps.steps or (), list(map(_Route, range(steps.n_columns or 0))), by_name, found)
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
    chain: Iterable[Any], routes: list[_Route], by_name: dict[str, int], found: list[_Found]
) -> list[_Route]:
    """Follow columns through a chain of steps, noting in `found` what takes them.

    Returns the routes of the chain's output, or none if they are lost.
    """
    for step in _flattened(chain):
        if names := list(getattr(step, "feature_names_in_", ())):
            routes = routes if len(routes) == len(names) else [_LOST] * len(names)
            routes = [
                _Route(by_name.get(name), is_direct=False) if route.column is None else route
                for route, name in zip(routes, names, strict=True)
            ]
        if parts := _parallel_chains(step):
            for part in parts:
                _trace(part, routes, by_name, found)
            routes = []
        elif not routes or getattr(step, "n_features_in_", len(routes)) != len(routes):
            routes = []
        elif branches := _branches(step):
            outputs = [_LOST] * max(span.stop for span in step.output_indices_.values())
            for inner, taken, span in branches:
                inner_outputs = _trace([inner], [routes[own] for own in taken], by_name, found)
                if len(inner_outputs) == span.stop - span.start and not step.transformer_weights:
                    outputs[span] = inner_outputs
            routes = outputs
        elif is_a(step, "sklearn", "SimpleImputer"):
            routes = [r._replace(imputer=r.imputer or (step, own)) for own, r in enumerate(routes)]
            found += [(route.column, _fitted_column(route, np.empty(0))) for route in routes]
            # It drops a column that was empty in training.
            fills = zip(routes, step.statistics_, strict=True)
            routes = [route for route, fill in fills if not _is_nan(fill)]
            routes += [_LOST] * len(getattr(step.indicator_, "features_", ()))
        elif is_a(step, "sklearn", "_BaseEncoder"):
            pairs = zip(routes, step.categories_, strict=True)
            found += [(route.column, _fitted_column(route, known)) for route, known in pairs]
            routes = []
        elif is_a(step, "sklearn", "_VectorizerMixin"):
            text = _fitted_column(routes[0], np.empty(0, object))._replace(was_text=True)
            found += [(routes[0].column, text)] if text.is_direct else []
            routes = []
        elif is_a(step, "warpwood", "Documents"):
            continue
        elif not (is_a(step, "sklearn", "FunctionTransformer") and step.func is None):
            routes = []
    return routes


def _is_nan(value: object) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)


def _fitted_column(route: _Route, known: HostArray) -> FittedColumn:
    """`known` holds the encoder's categories."""
    imputer, column = route.imputer or (None, 0)
    names, marker = list(known), imputer.missing_values if imputer else math.nan
    knows_none = any(name is None for name in names)
    blanks = list(filter(_is_nan, names))
    blanks += [name for name in names if imputer and name == imputer.statistics_[column]]
    return FittedColumn(
        names=(*names, marker) if isinstance(marker, str) else tuple(names),
        missing=None if marker is None or (knows_none and not blanks) else math.nan,
        holds_objects=(imputer.statistics_ if imputer else known).dtype.kind in "OU",
        was_text=any(isinstance(name, str) for name in (*names, marker)),
        has_two_blanks=knows_none and bool(blanks),
        is_direct=route.is_direct,
    )


def all_steps(chain: Iterable[Any]) -> Iterator[Any]:
    """The steps that do the work, however deeply they are nested."""
    for step in _flattened(chain):
        parts = _parallel_chains(step) or [[inner] for inner, _, _ in _branches(step)]
        yield from (inner for part in parts for inner in all_steps(part)) if parts else [step]


def first_steps(chain: Iterable[Any]) -> list[Any]:
    """The steps that are handed the rows whole, as they come."""
    first = next(_flattened(chain), None)
    return [step for part in _parallel_chains(first) for step in first_steps(part)] or [first]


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


def _branches(step: Any) -> list[tuple[Any, list[int], slice]]:
    """A ColumnTransformer's transformers, each with the positions of its inputs and outputs."""
    positions = getattr(step, "_transformer_to_input_indices", None)
    if positions is None:
        return []
    kept = [(name, inner) for name, inner, _ in step.transformers_ if inner != "drop"]
    return [(inner, positions[name], step.output_indices_[name]) for name, inner in kept]
