"""Add up what a forest makes of each chunk of a Dask collection. Dask is imported only for one."""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import uuid4

from warpwood.errors import InputError
from warpwood.forests.forest import Forest

_Total = TypeVar("_Total")


def is_dask_collection(value: object) -> bool:
    return hasattr(type(value), "__dask_graph__")


def sum_over_rows(
    task: Callable[[Forest, Any, str | None], tuple[_Total, str]],
    forest: Forest,
    X: Any,
    engine: str | None,
) -> tuple[_Total, str]:
    """`task(forest, rows, engine)` gives something that adds, and the engine that ran."""
    import dask.array as da
    from dask import delayed

    from warpwood.forests.rows.partitions import partitions_of
    from warpwood.support import dask_chunks as chunks

    def run(model: Forest, rows: Any) -> chunks.Partial:
        total, ran = task(model, rows, engine)
        return chunks.Partial(total, frozenset([ran]))

    if chunks.is_frame(X):
        parts = partitions_of(forest, X)
    elif isinstance(X, da.Array):
        parts = chunks.row_chunks(chunks.as_dask_array(X, "X", ndim=2))
    else:
        raise InputError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; "
            "for rows on this machine, call warpwood.branch_counts"
        )
    # One key that all tasks share: a worker fetches it once. Unlike scattered data, it can be
    # sent again when the workers that held it die.
    model = delayed(forest, name=f"forest-{uuid4().hex}", traverse=False)
    result = chunks.sum_over_chunks(run, [parts], model)
    return result.total, result.engine
