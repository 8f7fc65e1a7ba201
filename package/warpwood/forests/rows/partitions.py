"""Keep a Dask frame's partitions from giving one category different codes."""

from typing import Any

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows.codes import disagreement
from warpwood.forests.rows.columns import used_features
from warpwood.forests.rows.frames import frames_in
from warpwood.forests.rows.tables import match_columns

_Categories = dict[str, list[Any]]


def partitions_of(forest: Forest, frame: Any) -> list[Any]:
    """The delayed partitions. Where the model goes by their codes, each must match the first."""
    from dask import delayed

    parts = list(frame.to_delayed())
    columns = _read_by_own_codes(forest, frame._meta)
    if not columns:
        return parts
    first = delayed(_categories)(parts[0], columns)
    return [delayed(_checked)(part, n, columns, first) for n, part in enumerate(parts)]


def _read_by_own_codes(forest: Forest, empty: Any) -> dict[str, int]:
    """The positions of such columns, by what messages call them."""
    inputs = forest.inputs
    if forest.preprocessing or inputs.unplaced_categories or not inputs.frame_codes:
        return {}
    categorical = [dtype.name == "category" for dtype in empty.dtypes] if empty.ndim == 2 else []
    if not any(categorical):
        return {}
    (table,) = frames_in(empty, "X")
    positions = match_columns(table, forest.feature_names, forest.n_features)
    unnamed = [positions[f] for f in used_features(forest).tolist() if f not in inputs.categories]
    return {table.describe(at): at for at in unnamed if categorical[at]}


def _categories(part: Any, columns: dict[str, int]) -> _Categories:
    return {name: part.iloc[:, at].cat.categories.tolist() for name, at in columns.items()}


def _checked(part: Any, number: int, columns: dict[str, int], first: _Categories) -> Any:
    for name, own in _categories(part, columns).items():
        if len(part) and own != first[name]:
            raise InputError(disagreement(f"partition {number} of X, {name},", own, first[name]))
    return part
