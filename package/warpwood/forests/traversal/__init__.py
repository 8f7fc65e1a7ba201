"""Send rows through a forest: the leaves that they reach, their predictions and their counts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows import Batch, Request
from warpwood.forests.traversal.dispatch import Engines, Stream
from warpwood.runtime import cuda


def apply(forest: Forest, X: Any, *, engine: str | None = None) -> Array:
    """The leaf that each row reaches in each tree.

    Parameters
    ----------
    forest : Forest
        From `load_forest` or `boost`.
    X : array, sparse matrix, data frame, path, or an iterator of those
        The rows. Named columns are matched to the model's features by name.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        All give the same ids.

    Returns
    -------
    array of int32
        Shape (n_rows, n_trees), in the source library's own leaf ids, on the GPU if `X` is.

    Examples
    --------
    >>> X = np.array([[0.0], [1.0]]).repeat(50, axis=0)
    >>> forest = ww.boost(X, 10 * X[:, 0], n_trees=2)
    >>> ww.apply(forest, [[0.0], [1.0]]).tolist()
    [[1, 1], [2, 2]]
    """
    stream = Stream(checked_forest(forest), X, engine, progress=False)
    return _rows_of_results(stream, forest.n_trees, np.int32, lambda module: module.name_leaves)


def predict(
    forest: Forest,
    X: Any,
    *,
    raw: bool = False,
    base_margin: ArrayLike | str | Sequence[str] | None = None,
    engine: str | None = None,
) -> Array:
    """The model's values or probabilities for each row, or its margins if `raw`.

    To answer many small requests, use a `Predictor`.

    Parameters
    ----------
    forest : Forest
        From `load_forest` or `boost`.
    X : array, sparse matrix, data frame, path, or an iterator of those
        The rows. Named columns are matched to the model's features by name.
    raw : bool, default False
        Give margins: the sums of leaves, before any link such as the sigmoid.
    base_margin : array, str or list of str, optional
        An offset to each row's margin, such as the logarithm of its exposure: an array shaped as
        the margins are, or the name of a column of `X` for each output. As in XGBoost, it takes
        the place of an XGBoost model's `base_score`; for any other model it is added.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        All add leaves in float64 in the order of their trees, and so give the same margins.

    Returns
    -------
    array of float64
        Shape (n_rows,) for one output, else (n_rows, n_outputs), on the GPU if `X` is.

    Examples
    --------
    >>> X = np.array([[0.0], [1.0]]).repeat(50, axis=0)
    >>> forest = ww.boost(X, 10 * X[:, 0])
    >>> ww.predict(forest, [[0.0], [1.0]]).round()
    array([ 0., 10.])
    """
    if not isinstance(raw, bool | np.bool_):
        raise InputError(f"raw must be True or False, not {raw!r:.80}")
    forest = checked_forest(forest) if raw else checked_forest(forest)._for_predictions
    listed = [base_margin] if isinstance(base_margin, str) else base_margin
    is_named = isinstance(listed, list | tuple) and set(map(type, listed)) == {str}
    names, offsets = tuple(map(str, listed)) if is_named else (), []  # type: ignore[arg-type]

    def keep_offsets(batch: Batch) -> None:
        if names:
            offsets.append(np.column_stack([np.asarray(batch.extra[name]) for name in names]))

    stream = Stream(forest, Request(X, numbers=names) if names else X, engine, progress=False)
    sums = _rows_of_results(
        stream, forest.n_outputs, np.float64, lambda module: module.sum_leaves, keep_offsets
    )
    if base_margin is None:
        return forest.outputs.finish(sums, raw=raw)
    given = np.vstack([np.empty((0, len(names))), *offsets]) if names else base_margin
    return _finish_from(given, forest, sums, raw)


def _finish_from(base_margin: Any, forest: Forest, sums: Array, raw: bool) -> Array:
    outputs = forest.outputs
    if outputs.final_step is not None:
        raise InputError("a calibrated model, or one of a transformed target, takes no base_margin")
    ndim = len(getattr(base_margin, "shape", ())) or np.array(base_margin, dtype=object).ndim
    offsets = arrays.real_array(base_margin, "base_margin", ndim=2 if ndim > 1 else 1)
    if (*offsets.shape, 1)[:2] != sums.shape:
        raise InputError(
            f"base_margin has shape {offsets.shape}, but needs one number for each row and each "
            f"output: {sums.shape}"
        )
    offsets = arrays.placed(offsets, device=arrays.on_device(sums)).reshape(sums.shape)
    if (missing := (offsets != offsets).any(axis=1)).any():
        raise InputError(f"base_margin is missing in row {int(missing.argmax()):,}")
    if forest.library == "xgboost":
        outputs = replace(outputs, base=(0.0,) * len(outputs))
    divisor = arrays.namespace(sums).asarray(np.array(outputs.divisor))
    return outputs.finish(sums + offsets * divisor, raw=raw)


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
    stream = Stream(checked_forest(forest), X, engine, progress=progress)
    visits, n_rows = None, 0
    for batch in stream:
        counted = stream.run(lambda module, *arguments: module.count(*arguments), batch)
        visits = counted if visits is None else visits + counted
        n_rows += len(batch.values)
        watch(batch)
    if visits is None:
        visits = np.zeros(forest.n_nodes, dtype=np.int64)
    return arrays.placed(visits, device=stream.on_device), n_rows, stream.engine


def checked_forest(forest: object) -> Forest:
    if not isinstance(forest, Forest):
        raise InputError(
            f"forest must be a Forest, not {type(forest).__name__}; get one from load_forest(model)"
        )
    return forest


def _rows_of_results(
    stream: Stream,
    width: int,
    dtype: type,
    filler: Callable[[Engines], Callable[[Forest, Array, Array], None]],
    watch: Callable[[Batch], None] = lambda batch: None,
) -> Array:
    """All that `filler(module)(forest, rows, out)` writes, in place if the length is known."""
    xp = cuda.cupy() if stream.works_on_device else np
    whole = xp.empty((stream.n_rows or 0, width), dtype=dtype)
    parts, start = [], 0

    def job(module: Engines, forest: Forest, rows: Array) -> Array:
        out = whole[start : start + len(rows)]
        if len(out) < len(rows):
            out = xp.empty((len(rows), width), dtype=dtype)
        filler(module)(forest, rows, out)
        return out

    for batch in stream:
        parts.append(stream.run(job, batch))
        start += len(batch.values)
        watch(batch)
    if start != len(whole):
        whole = xp.concatenate([whole[:0], *parts]) if len(parts) != 1 else parts[0]
    return arrays.placed(whole, device=stream.on_device)
