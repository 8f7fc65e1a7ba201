"""Branch counts and histograms of rows that are spread over a Dask cluster.

Each chunk becomes an array of integers on whichever engine its worker chooses, and the arrays are
added up as a tree. Integer sums do not depend on order, so the result is that of one machine, bit
for bit. Every step is a task in the graph, so Dask can redo the work of a worker that dies.
"""

import copy
import math
import operator
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce
from typing import Any, NamedTuple
from uuid import uuid4

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.forests import counts
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import load_forest
from warpwood.histograms.builder import HistogramBuilder
from warpwood.histograms.fixed_point import Scale, count_exponents
from warpwood.histograms.histogram import Histogram
from warpwood.runtime import cpu

try:
    import dask.array as da
    from dask import delayed, is_dask_collection
except ImportError as error:
    raise ImportError("this needs Dask; install it with `pip install 'warpwood[dask]'`") from error

__all__ = ["branch_counts", "histogram"]

FAN_IN = 8  # partial sums that one task adds


class _Partial(NamedTuple):
    """A sum over some chunks, on the host, and the engines that made it."""

    total: Any
    engines: frozenset[str] = frozenset()

    @property
    def engine(self) -> Any:
        return "+".join(sorted(self.engines))


def branch_counts(forest: object, X: Any, *, engine: str | None = None) -> counts.BranchCounts:
    """`warpwood.branch_counts` of a Dask array or data frame, computed on the current scheduler."""
    loaded = load_forest(forest)
    if not (isinstance(X, da.Array) or _is_frame(X)):
        raise InputError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; "
            "for rows on this machine, call warpwood.branch_counts"
        )
    chunks = X.to_delayed() if _is_frame(X) else _row_chunks(_as_dask_array(X, "X", ndim=2))
    # One key that all tasks share: a worker fetches it once. Unlike scattered data, it can be
    # sent again when the workers that held it die.
    model = delayed(loaded, name=f"forest-{uuid4().hex}", traverse=False)
    result = _sum_over_chunks(_chunk_visits, [chunks], model, engine)
    return counts.BranchCounts(loaded, result.total, result.engine)


def histogram(
    binned: Any,
    gradients: Any,
    hessians: Any = None,
    *,
    n_bins: object = 256,
    engine: str | None = None,
) -> Histogram:
    """`HistogramBuilder(binned, gradients, hessians).build()` of Dask arrays, frames or series.

    Rows are matched by position, however each argument is chunked. A first pass over the gradients
    and hessians finds the fixed-point scale that a single builder would choose.
    """
    matrix = _ready_to_rechunk(_as_dask_array(binned, "binned", ndim=2))
    given = {"gradients": gradients} | ({} if hessians is None else {"hessians": hessians})
    columns = []
    for name, value in given.items():
        column = _ready_to_rechunk(_as_dask_array(value, name, ndim=1))
        arrays.check_length(column, name, len(matrix), "row of binned")
        columns.append(_row_chunks(column.rechunk(matrix.chunks[:1])))
    scale = Scale.from_exponent_counts(_sum_over_chunks(_chunk_exponents, columns, engine).total)
    options = delayed({"n_bins": n_bins, "scale": scale, "engine": engine}, traverse=False)
    result = _sum_over_chunks(_chunk_histogram, [_row_chunks(matrix), *columns], options)
    total: Histogram = result.total
    total.engine = result.engine
    return total


def _chunk_visits(forest: Forest, engine: str | None, rows: Any) -> _Partial:
    counted = counts.branch_counts(forest, rows, engine=engine)
    return _Partial(counted.visits, frozenset([counted.engine]))


def _chunk_exponents(engine: str | None, *columns: Any) -> _Partial:
    return _Partial(count_exponents(*columns, engine=engine))


def _chunk_histogram(options: dict[str, Any], *columns: Any) -> _Partial:
    built = HistogramBuilder(*columns, **options).build()
    return _Partial(copy.copy(built), frozenset([built.engine]))  # a copy is on the host


def _sum_over_chunks(
    task: Callable[..., _Partial], collections: list[list[Any]], *shared: Any
) -> _Partial:
    """Add up `task(*shared, *chunks)` over the collections' matching chunks."""
    level = [
        delayed(_run_chunk)(task, number, *shared, *chunks)
        for number, chunks in enumerate(zip(*collections, strict=True))
    ]
    while len(level) > 1:
        level = [delayed(_add)(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    result: _Partial = level[0].compute()
    return result


def _run_chunk(task: Callable[..., _Partial], number: int, *arguments: Any) -> _Partial:
    # Dask already runs one task per core.
    with nullcontext() if os.environ.get("WARPWOOD_NUM_THREADS") else cpu.threads(1):
        try:
            return task(*arguments)
        except InputError as error:
            raise InputError(f"in chunk {number} of the rows: {error}") from error


def _add(*parts: _Partial) -> _Partial:
    totals, engines = zip(*parts, strict=True)
    return _Partial(reduce(operator.add, totals), frozenset().union(*engines))


def _is_frame(value: Any) -> bool:
    """Whether `value` is a Dask data frame or series, without importing pandas to ask."""
    return is_dask_collection(value) and hasattr(type(value), "to_dask_array")


def _as_dask_array(value: Any, name: str, *, ndim: int) -> Any:
    if _is_frame(value):
        value = value.to_dask_array()
    if not isinstance(value, da.Array):
        return da.from_array(arrays.as_array(value, name, ndim=ndim), name=False)
    if value.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional, but has shape {value.shape}")
    return value


def _ready_to_rechunk(array: Any) -> Any:
    if math.isnan(sum(array.shape)):  # chunks from a data frame or a filter have no length yet
        array = array.copy().compute_chunk_sizes()
    # Dask silently leaves an empty array's chunks as they are, so make it one chunk.
    return array if array.size else da.zeros(array.shape, dtype=array.dtype, chunks=-1)


def _row_chunks(array: Any) -> list[Any]:
    """Delayed chunks that each hold whole rows."""
    if array.ndim == 2 and array.numblocks[1] > 1:
        array = _ready_to_rechunk(array).rechunk({1: -1})
    return list(array.to_delayed().ravel())
