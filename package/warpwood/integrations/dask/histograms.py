"""Gradient histograms over a cluster."""

import copy
from typing import Any

from dask import delayed

from warpwood import arrays
from warpwood.histograms.builder import HistogramBuilder
from warpwood.histograms.fixed_point import Scale, count_exponents
from warpwood.histograms.histogram import Histogram
from warpwood.support.dask_chunks import (
    Partial,
    as_dask_array,
    ready_to_rechunk,
    row_chunks,
    sum_over_chunks,
)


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

    Parameters
    ----------
    binned : Dask array or data frame of int, shape (n_rows, n_features)
        Each value's bin.
    gradients, hessians : Dask array or series of float, shape (n_rows,)
        Finite numbers. No hessians means 1 for every row.
    n_bins : int or array of int
        The number of bins of all features, or of each.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every chunk.

    Returns
    -------
    Histogram
        On the host, with the bits that one builder would give.

    Examples
    --------
    >>> import dask.array as da
    >>> from warpwood.integrations.dask import histogram
    >>> binned = da.from_array(np.array([[0], [1], [1]]), chunks=2)
    >>> histogram(binned, da.ones(3, chunks=1), n_bins=2).sum_gradients
    array([[1., 2.]])
    """
    matrix = ready_to_rechunk(as_dask_array(binned, "binned", ndim=2))
    given = {"gradients": gradients} | ({} if hessians is None else {"hessians": hessians})
    columns = []
    for name, value in given.items():
        column = ready_to_rechunk(as_dask_array(value, name, ndim=1))
        arrays.check_length(column, name, len(matrix), "row of binned")
        columns.append(row_chunks(column.rechunk(matrix.chunks[:1])))
    scale = Scale.from_exponent_counts(sum_over_chunks(_chunk_exponents, columns, engine).total)
    options = delayed({"n_bins": n_bins, "scale": scale, "engine": engine}, traverse=False)
    result = sum_over_chunks(_chunk_histogram, [row_chunks(matrix), *columns], options)
    total: Histogram = result.total
    total.engine = result.engine
    return total


def _chunk_exponents(engine: str | None, *columns: Any) -> Partial:
    return Partial(count_exponents(*columns, engine=engine))


def _chunk_histogram(options: dict[str, Any], *columns: Any) -> Partial:
    built = HistogramBuilder(*columns, **options).build()
    return Partial(copy.copy(built), frozenset([built.engine]))  # a copy is on the host
