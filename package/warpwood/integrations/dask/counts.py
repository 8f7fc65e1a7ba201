"""Branch counts over a cluster."""

from typing import Any
from uuid import uuid4

import dask.array as da
from dask import delayed

from warpwood.errors import InputError
from warpwood.forests import counts
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import load_forest
from warpwood.io.chunks import (
    Partial,
    as_dask_array,
    is_frame,
    row_chunks,
    sum_over_chunks,
)


def branch_counts(forest: object, X: Any, *, engine: str | None = None) -> counts.BranchCounts:
    """`warpwood.branch_counts` of a Dask array or data frame, computed on the current scheduler."""
    loaded = load_forest(forest)
    if not (isinstance(X, da.Array) or is_frame(X)):
        raise InputError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; "
            "for rows on this machine, call warpwood.branch_counts"
        )
    chunks = X.to_delayed() if is_frame(X) else row_chunks(as_dask_array(X, "X", ndim=2))
    # One key that all tasks share: a worker fetches it once. Unlike scattered data, it can be
    # sent again when the workers that held it die.
    model = delayed(loaded, name=f"forest-{uuid4().hex}", traverse=False)
    result = sum_over_chunks(_chunk_visits, [chunks], model, engine)
    return counts.BranchCounts(loaded, result.total, result.engine)


def _chunk_visits(forest: Forest, engine: str | None, rows: Any) -> Partial:
    counted = counts.branch_counts(forest, rows, engine=engine)
    return Partial(counted.visits, frozenset([counted.engine]))
