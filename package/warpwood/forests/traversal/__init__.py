"""Send rows through a forest: the leaves that they reach, their predictions and their counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows import Batch
from warpwood.forests.traversal.dispatch import Stream
from warpwood.runtime import cuda

__all__ = ["apply", "count_leaves", "predict"]


def apply(forest: Forest, X: Any, *, engine: str | None = None) -> Array:
    """The leaf that each row reaches in each tree.

    Args:
        forest: From `load_forest` or `boost`.
        X: An array, a sparse matrix, a data frame, the path of a file, or an iterator of those.
        engine: "cuda", "numba", "numpy" or "auto". All give the same ids.

    Returns:
        int32 (n_rows, n_trees), in the source library's own leaf ids, on the GPU if `X` is.
    """
    stream = Stream(_checked(forest), X, engine, progress=False)
    return _rows_of_results(stream, forest.n_trees, np.int32, lambda module: module.name_leaves)


def predict(forest: Forest, X: Any, *, raw: bool = False, engine: str | None = None) -> Array:
    """The model's values or probabilities for each row, or its margins if `raw`.

    Takes what `apply` takes. Leaves are added in float64 in the order of their trees, so margins
    are the same on every engine.

    Returns:
        float64 (n_rows,) for one output, else (n_rows, n_outputs), on the GPU if `X` is.
    """
    if not isinstance(raw, bool | np.bool_):
        raise InputError(f"raw must be True or False, not {raw!r:.80}")
    stream = Stream(_checked(forest), X, engine, progress=False)
    sums = _rows_of_results(stream, forest.n_outputs, np.float64, lambda module: module.sum_leaves)
    return forest.outputs.finish(sums, raw=raw)


def count_leaves(
    forest: Forest,
    X: Any,
    *,
    engine: str | None = None,
    progress: bool = False,
    watch: Callable[[Batch], None] = lambda batch: None,
) -> tuple[Array, int, Engine]:
    """Visits to each leaf, the number of rows, and the engine that ran.

    The visits are int64 over all of `forest.nodes`, zero except at leaves, on the GPU if `X` is.
    `watch` is shown each batch.
    """
    stream = Stream(_checked(forest), X, engine, progress=progress)
    visits, n_rows = None, 0
    for batch in stream:
        counted = stream.run(lambda module, *arguments: module.count(*arguments), batch)
        visits = counted if visits is None else visits + counted
        n_rows += len(batch.values)
        watch(batch)
    if visits is None:
        visits = np.zeros(forest.n_nodes, dtype=np.int64)
    return arrays.placed(visits, device=stream.on_device), n_rows, stream.engine


def _checked(forest: object) -> Forest:
    if not isinstance(forest, Forest):
        raise InputError(
            f"forest must be a Forest, not {type(forest).__name__}; get one from load_forest(model)"
        )
    return forest


def _rows_of_results(
    stream: Stream, width: int, dtype: type, filler: Callable[[Any], Callable[..., None]]
) -> Array:
    """All that `filler(module)(forest, rows, out)` writes, in place if the length is known."""
    xp = cuda.cupy() if stream.works_on_device else np
    whole = xp.empty((stream.n_rows or 0, width), dtype=dtype)
    parts, start = [], 0

    def job(module: Any, forest: Forest, rows: Array) -> Array:
        out = whole[start : start + len(rows)]
        if len(out) < len(rows):
            out = xp.empty((len(rows), width), dtype=dtype)
        filler(module)(forest, rows, out)
        return out

    for batch in stream:
        parts.append(stream.run(job, batch))
        start += len(batch.values)
    if start != len(whole):
        whole = xp.concatenate([whole[:0], *parts]) if len(parts) != 1 else parts[0]
    return arrays.placed(whole, device=stream.on_device)
