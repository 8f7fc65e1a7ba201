"""Cut Dask collections into chunks of rows, and add up a task's results over them."""

import math
import operator
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce
from typing import Any, NamedTuple
from uuid import uuid4

import dask.array as da
from dask import delayed, is_dask_collection

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.runtime import cpu

FAN_IN = 8  # partial sums that one task adds


class Partial(NamedTuple):
    """A sum over some chunks, on the host, and the engines that made it."""

    total: Any
    engines: frozenset[str] = frozenset()

    @property
    def engine(self) -> Any:
        return "+".join(sorted(self.engines))


def sum_over_chunks(
    task: Callable[..., Partial], collections: list[list[Any]], *shared: Any
) -> Partial:
    """Add up `task(*shared, *chunks)` over the collections' matching chunks."""
    result: Partial = lazy_sum(task, collections, *shared).compute()
    return result


def under_one_key(value: object) -> Any:
    """A value that all tasks share, so that a worker fetches it once."""
    return delayed(value, name=f"{type(value).__name__.lower()}-{uuid4().hex}", traverse=False)


def lazy_sum(task: Callable[..., Partial], collections: list[list[Any]], *shared: Any) -> Any:
    """`sum_over_chunks`, delayed."""
    level = [
        delayed(run_chunk)(task, number, *shared, *chunks)
        for number, chunks in enumerate(zip(*collections, strict=True))
    ]
    while len(level) > 1:
        level = [delayed(_add)(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    return level[0]


def run_chunk(task: Callable[..., Any], number: int, *arguments: Any) -> Any:
    # Dask already runs one task per core.
    with nullcontext() if os.environ.get("WARPWOOD_NUM_THREADS") else cpu.threads(1):
        try:
            return task(*arguments)
        except InputError as error:
            raise InputError(f"in chunk {number} of the rows: {error}") from error


def _add(*parts: Partial) -> Partial:
    totals, engines = zip(*parts, strict=True)
    return Partial(reduce(operator.add, totals), frozenset().union(*engines))


def is_frame(value: Any) -> bool:
    """Whether `value` is a Dask data frame or series, without importing pandas to ask."""
    return is_dask_collection(value) and hasattr(type(value), "to_dask_array")


def as_dask_array(value: Any, name: str, *, ndim: int) -> Any:
    if is_frame(value):
        value = value.to_dask_array()
    if not isinstance(value, da.Array):
        return da.from_array(arrays.as_array(value, name, ndim=ndim), name=False)
    if value.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional, but has shape {value.shape}")
    return value


def ready_to_rechunk(array: Any) -> Any:
    if math.isnan(sum(array.shape)):  # chunks from a data frame or a filter have no length yet
        array = array.copy().compute_chunk_sizes()
    # Dask silently leaves an empty array's chunks as they are, so make it one chunk.
    return array if array.size else da.zeros(array.shape, dtype=array.dtype, chunks=-1)


def row_chunks(array: Any) -> list[Any]:
    """Delayed chunks that each hold whole rows."""
    if array.ndim == 2 and array.numblocks[1] > 1:
        array = ready_to_rechunk(array).rechunk({1: -1})
    return list(array.to_delayed().ravel())
