"""SHAP values over a cluster."""

import math
from copy import deepcopy
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask import delayed, is_dask_collection

from warpwood import arrays, device
from warpwood.arrays import HostArray
from warpwood.forests.explain import running
from warpwood.forests.explain.background import ByBackground, tally_rows
from warpwood.forests.explain.players import By, Players, players_of
from warpwood.forests.loaders import load_forest
from warpwood.forests.rows import known_length
from warpwood.forests.rows.partitions import chunks_of
from warpwood.support.dask_chunks import (
    Partial,
    lazy_sum,
    run_chunk,
)


def shap_values(
    forest: object,
    X: Any,
    *,
    background: Any = None,
    by: By = None,
    output: str = "raw",
    engine: str | None = None,
) -> da.Array:
    """`warpwood.shap_values` of a Dask array or data frame, as a lazy Dask array.

    Parameters
    ----------
    forest : Forest
        Or anything that `load_forest` takes.
    X : dask.array.Array or dask.dataframe.DataFrame
        The rows to explain.
    background : BranchCounts or rows, optional
        As for `warpwood.shap_values`. A Dask array or data frame is counted where its chunks are.
    by, output
        As for `warpwood.shap_values`.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        With "auto", each worker chooses its own.

    Returns
    -------
    dask.array.Array
        What `Explanation.values` would hold, in the chunks of `X`'s rows.

    Examples
    --------
    >>> import dask.array as da
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> forest = ww.boost(X, X[:, 1], n_trees=5)
    >>> rows = da.from_array(X, chunks=100)
    >>> values = ww.integrations.dask.shap_values(forest, rows, background=rows)
    >>> int(abs(values).mean(axis=0).argmax().compute())
    1
    """
    loaded = load_forest(forest)
    players, chunks = players_of(loaded, by), chunks_of(loaded, X, "X", "shap_values")
    if is_dask_collection(background) and output == "raw":
        outputs = loaded.outputs.finish(np.zeros((0, loaded.n_outputs)), raw=True).shape[1:]
        model, parts = _shared(players), chunks_of(loaded, background, "background", "shap_values")
        method = delayed(_from_tally)(model, lazy_sum(_tally, [parts], model, engine))
    else:
        # Only the workers need a GPU. Every engine makes the same counts of a background.
        here = "auto" if engine == "cuda" and device.why_unavailable("cuda") else engine
        prepared = running.prepare(players, background, here, output=output, progress=False)
        method, outputs = _shared(prepared), prepared.base_value.shape
    known = isinstance(X, da.Array) and len(X.chunks[0]) == len(chunks)
    lengths = X.chunks[0] if known else [math.nan] * len(chunks)
    blocks = [
        da.from_delayed(
            delayed(run_chunk)(_explain, number, method, engine, chunk),
            (length, players.n_names, *outputs),
            np.float64,
        )
        for number, (chunk, length) in enumerate(zip(chunks, lengths, strict=True))
    ]
    values: da.Array = da.concatenate(blocks)
    return values


def _shared(value: object) -> Any:
    """One key that all tasks share, so that a worker fetches it once."""
    return delayed(value, name=f"explain-{uuid4().hex}", traverse=False)


def _tally(players: Players, engine: str | None, rows: Any) -> Partial:
    return Partial(tally_rows(players, rows, engine, progress=False))


def _from_tally(players: Players, summed: Partial) -> ByBackground:
    return ByBackground(players, deepcopy(summed.total))  # Dask may run this again on the same sum


def _explain(method: running.Method, engine: str | None, rows: Any) -> HostArray:
    job = running.Job(method, engine)
    return arrays.to_host(job.gathered(job.pieces(rows, whole=True), known_length(rows))[0])
