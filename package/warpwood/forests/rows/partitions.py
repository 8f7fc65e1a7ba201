"""Rows in a Dask collection, chunk by chunk where they lie. Dask is imported only for one."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows.categories import check_values_are_codes, disagreement
from warpwood.forests.rows.columns import used_features
from warpwood.forests.rows.fitted_steps import layout_of
from warpwood.forests.rows.matching import FrameTable, match_inputs
from warpwood.io import frames
from warpwood.io.tables.parquet import pandas_notes

_Categories = dict[str, list[Any]]
_Total = TypeVar("_Total")


def sum_over_rows(
    task: Callable[[Forest, Any, str | None], tuple[_Total, str]],
    forest: Forest,
    X: Any,
    engine: str | None,
) -> tuple[_Total, str]:
    """`task(forest, rows, engine)` gives something that adds, and the engine that ran."""
    from warpwood.support.dask_chunks import Partial, sum_over_chunks, under_one_key

    def run(model: Forest, rows: Any) -> Partial:
        total, ran = task(model, rows, engine)
        return Partial(total, frozenset([ran]))

    # One key that all tasks share: a worker fetches it once. Unlike scattered data, it can be
    # sent again when the workers that held it die.
    model = under_one_key(forest)
    result = sum_over_chunks(run, [chunks_of(forest, X, "X", "branch_counts")], model)
    return result.total, result.engine


def chunks_of(forest: Forest, rows: Any, name: str, function: str) -> list[Any]:
    """Delayed chunks of whole rows. `function` is the one that takes rows on this machine."""
    from warpwood.support import dask_chunks

    if dask_chunks.is_frame(rows):
        return _checked_partitions(forest, rows)
    if not (frames.is_dask_collection(rows) and hasattr(rows, "rechunk")):
        raise InputError(
            f"{name} must be a Dask array or data frame, not {type(rows).__name__}; "
            f"for rows on this machine, call warpwood.{function}"
        )
    ndim = 1 if rows.dtype.names else 2
    return dask_chunks.row_chunks(dask_chunks.as_dask_array(rows, name, ndim=ndim))


def _checked_partitions(forest: Forest, frame: Any) -> list[Any]:
    """The delayed partitions. Where the model goes by their codes, each must match the first."""
    from dask import delayed

    parts = list(frame.to_delayed())
    inputs = forest.inputs
    if forest.preprocessing or inputs.unplaced_categories or not inputs.frame_codes:
        return parts
    labels, dtypes = (list(frame.columns), frame.dtypes) if frame.ndim == 2 else ([], [])
    coded = {at for at, dtype in enumerate(dtypes) if dtype.name == "category"}
    _, stored = pandas_notes(frames.parquet_schema_behind(frame), labels)
    stored -= {at for at in coded if frame[labels[at]].cat.known}  # the caller restored these
    for name, at in _without_names(forest, frame._meta, stored).items():
        distinct = [delayed(_distinct_numbers)(part) for part in frame[labels[at]].to_delayed()]
        verdict = delayed(_check_values)(name, distinct)
        parts = [delayed(_after)(verdict, part) for part in parts]
    columns = _without_names(forest, frame._meta, coded)
    if not columns:
        return parts
    first = delayed(_categories)(parts[0], columns)
    return [delayed(_checked)(part, n, columns, first) for n, part in enumerate(parts)]


def _without_names(forest: Forest, empty: Any, among: set[int]) -> dict[str, int]:
    """The positions of used columns that have no category names, by what messages call them."""
    if not among:
        return {}
    table = FrameTable(frames.collect(empty, "X"))
    positions = match_inputs(layout_of(forest, None), table)
    used = used_features(forest).tolist()
    unnamed = [positions[f] for f in used if f not in forest.inputs.categories]
    return {table.describe(at): at for at in unnamed if at in among}


def _distinct_numbers(column: Any) -> list[float]:
    values = np.asarray(column.dropna().unique())
    return list(values) if values.dtype.kind in "iuf" else []


def _check_values(name: str, distinct: list[Any]) -> None:
    check_values_are_codes(f"X, {name},", np.unique(np.concatenate(distinct)))


def _after(_: None, part: Any) -> Any:
    return part


def _categories(part: Any, columns: dict[str, int]) -> _Categories:
    return {name: part.iloc[:, at].cat.categories.tolist() for name, at in columns.items()}


def _checked(part: Any, number: int, columns: dict[str, int], first: _Categories) -> Any:
    for name, own in _categories(part, columns).items():
        if len(part) and own != first[name]:
            raise InputError(disagreement(f"partition {number} of X, {name},", own, first[name]))
    return part
