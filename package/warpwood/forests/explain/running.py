"""Choose the method for a background, and take any rows through it piece by piece."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.counts import BranchCounts
from warpwood.forests.counts.storage import check_same_model
from warpwood.forests.explain.background import ByBackground, tally_rows
from warpwood.forests.explain.covers import ByCovers
from warpwood.forests.explain.engines import EXPLAIN, PIECE_VALUES, Kernels, Rows, read_pieces
from warpwood.forests.explain.result import Explanation
from warpwood.forests.forest import Forest
from warpwood.forests.rows import known_length
from warpwood.forests.rows.columns import used_features
from warpwood.runtime import cuda
from warpwood.support.memory import memory_limit
from warpwood.support.progress import progress_bar

TICKS_PER_ROW = 100  # so that the bar moves while one slow row is explained


class Method(Protocol):
    forest: Forest
    #: The expected raw prediction.
    base_value: HostArray

    def work(self, n_rows: int) -> int: ...

    def advice(self, n_rows: int) -> str | None:
        """How to avoid a long wait for this many rows, if one is coming."""

    def add(self, kernels: Kernels, rows: Rows, sums: Array) -> Iterator[float]:
        """Add the rows' values to `sums`, yielding how many rows' worth each step has done."""


class Piece(NamedTuple):
    #: (rows, used features, outputs), where the rows were.
    values: Array
    #: The one that ran, or none if there are no rows.
    engines: tuple[device.Engine, ...] = ()


def prepare(forest: Forest, background: Any, engine: str | None, *, progress: bool) -> Method:
    device.named_engine(engine)
    if background is None:
        if not forest.has_covers:
            raise InputError(
                "this model does not say how much of its training data reached each node, so it "
                "needs a background: pass some rows, or their branch_counts"
            )
        return forest._cached(ByCovers, lambda: ByCovers(forest, forest.nodes.cover))
    if isinstance(background, BranchCounts):
        check_same_model(forest, background.forest, "these counts cannot be the background")
        if background.n_rows == 0:
            raise InputError("the background's counts hold no rows")
        return ByCovers(forest, background.visits)
    try:
        tally = tally_rows(forest, background, engine, progress=progress)
    except InputError as error:
        raise InputError(f"in the background: {error}") from error
    return ByBackground(forest, tally)


def explain_pieces(
    method: Method, X: Any, engine: str | None, *, whole: bool, progress: bool
) -> Iterator[Piece]:
    """The values of all the rows, in pieces that can be widened to every feature if `whole`."""
    forest, known, advised = method.forest, known_length(X), False
    n_columns = forest.n_features if whole else len(used_features(forest))
    ticks = TICKS_PER_ROW if known else 1
    with progress_bar("Explaining", known and known * ticks, enabled=progress) as advance:
        meter = _Meter(advance, ticks)
        for rows in read_pieces(forest, X, n_columns * forest.n_outputs):
            if not len(rows.values):
                shape = (0, len(used_features(forest)), forest.n_outputs)
                yield Piece(arrays.namespace(rows.values).zeros(shape))
                continue
            n_rows = max(known or 0, len(rows.values))
            if not advised and (advice := method.advice(n_rows)):
                warnings.warn(advice, RuntimeWarning, stacklevel=5)
                advised = True
            compute = partial(_explain_rows, method, rows, meter)
            on_device = arrays.on_device(rows.values)
            yield EXPLAIN.run(engine, method.work(n_rows), compute, on_device=on_device)


class _Meter:
    """Turns fractions of rows into a progress bar's whole ticks."""

    def __init__(self, advance: Callable[[int], None], ticks_per_row: int) -> None:
        self._advance, self._ticks_per_row, self._owed = advance, ticks_per_row, 0.0

    def add(self, n_rows: float) -> None:
        whole, self._owed = divmod(self._owed + n_rows * self._ticks_per_row, 1)
        self._advance(int(whole))


def _explain_rows(method: Method, rows: Rows, meter: _Meter, engine: device.Engine) -> Piece:
    kernels, forest, n_rows = EXPLAIN.module(engine), method.forest, len(rows.values)
    shape = (len(used_features(forest)), forest.n_outputs)
    n_tiles = -(-n_rows // kernels.TILE_ROWS)
    sums = kernels.new_sums(n_tiles, shape[1], shape[0], method.work(n_rows))
    for done in method.add(kernels, rows.placed(engine), sums):
        meter.add(done)
    sums = sums[..., :n_rows]  # a single tile may be mostly padding
    totals = sums.sum(axis=1) if sums.shape[1] > 1 else sums[:, 0]
    values = totals.transpose(0, 3, 2, 1).reshape(-1, *shape)[:n_rows]
    if forest.outputs.divisor != (1.0,):
        values /= arrays.namespace(values).asarray(np.array(forest.outputs.divisor))
    return Piece(arrays.placed(values, device=arrays.on_device(rows.values)), (engine,))


def explain_all(method: Method, X: Any, engine: str | None, *, progress: bool) -> Explanation:
    forest, known = method.forest, known_length(X)
    _check_fits(forest, known or 0)
    pieces = explain_pieces(method, X, engine, whole=True, progress=progress)
    return gathered(method, pieces, engine, X if known is not None else None)


def explain_row(
    method: Method, X: Any, row: int, engine: str | None
) -> tuple[Explanation, HostArray]:
    """One row's explanation and its used features' inputs. Later rows are never read."""
    n_before = 0
    for values, forest in read_pieces(method.forest, X):
        if row < n_before + len(values):
            one = Rows(values[row - n_before :][:1], forest)
            compute = partial(_explain_rows, method, one, _Meter(lambda _: None, 1))
            piece = EXPLAIN.run(engine, method.work(1), compute)
            return gathered(method, [piece], engine), one.used_columns()[0]
        n_before += len(values)
    raise InputError(f"there is no row {row:,}: rows count from 0, and {X} holds {n_before:,}")


def gathered(
    method: Method, pieces: Iterable[Piece], engine: str | None, X: Any = None
) -> Explanation:
    """One explanation from consecutive pieces. `X` is their rows, if those are in memory."""
    forest, values, stop, engines = method.forest, None, 0, set[str]()
    used = used_features(forest)
    features = slice(None) if len(used) == forest.n_features else used
    for piece in pieces:
        start, stop = stop, stop + len(piece.values)
        if values is None or stop > len(values):
            values = _grown(forest, values, max(stop, known_length(X) or 0), piece.values)
        values[start:stop, features] = arrays.placed(piece.values, device=arrays.on_device(values))
        engines.update(piece.engines)
    if values is None:
        values = np.zeros((0, forest.n_features, forest.n_outputs))
    xp, axes = arrays.namespace(values), method.base_value.shape
    base_values = xp.zeros((stop, *axes)) + xp.asarray(method.base_value)
    ran = "+".join(sorted(engines)) or EXPLAIN.choose(engine, 0, on_device=xp is not np)
    return Explanation(
        values[:stop].reshape(stop, forest.n_features, *axes), base_values, ran, forest, X
    )


def _grown(forest: Forest, values: Array | None, n_rows: int, like: Array) -> Array:
    """`values` with room for at least `n_rows`, or a new array where `like` lives."""
    shape = (forest.n_features, forest.n_outputs)
    try:
        if isinstance(values, np.ndarray):
            _check_fits(forest, n_rows)
            values.resize((n_rows, *shape), refcheck=False)  # in place, so never two copies
            return values
        if values is None:
            return arrays.namespace(like).zeros((n_rows, *shape))
        larger = cuda.cupy().zeros((max(n_rows, len(values) * 3 // 2), *shape))
        larger[: len(values)] = values
        return larger
    except MemoryError as error:
        raise _too_large(forest, n_rows) from error


def _check_fits(forest: Forest, n_rows: int) -> None:
    n_values = n_rows * forest.n_features * forest.n_outputs
    if n_values > PIECE_VALUES and 8 * n_values > memory_limit():
        raise _too_large(forest, n_rows)


def _too_large(forest: Forest, n_rows: int) -> InputError:
    megabytes = 8 * n_rows * forest.n_features * forest.n_outputs >> 20
    return InputError(
        f"the SHAP values of {n_rows:,} rows take {megabytes:,} MB, which is more than fits in "
        "memory. Explainer's importance() and batches() stream the rows, and "
        "`warpwood explain --output FILE` writes the values to a file"
    )
