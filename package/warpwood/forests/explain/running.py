"""Choose the method for a background, and take any rows through it piece by piece."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.counts.result import BranchCounts, check_same_model
from warpwood.forests.explain.background import ByBackground, tally_rows
from warpwood.forests.explain.covers import ByCovers
from warpwood.forests.explain.engines import EXPLAIN, PIECE_VALUES, Rows, Totals, read_pieces
from warpwood.forests.explain.interactions import Interactions
from warpwood.forests.explain.players import Layout, Players
from warpwood.forests.explain.probability import ByRescaling
from warpwood.forests.explain.result import Explanation, Origin
from warpwood.forests.explain.row_values import RowValues, part_of, with_inputs
from warpwood.forests.rows import known_length
from warpwood.runtime import cuda
from warpwood.runtime.costs import Call
from warpwood.support.memory import memory_limit
from warpwood.support.progress import progress_bar

TICKS_PER_ROW = 100  # so that the bar moves while one slow row is explained
KEPT_ROW_BYTES = 32 << 20  # of the rows' own values, which an explanation keeps to show
INTERACTION_WORK = 3  # times that of the values, roughly


class Method(Protocol):
    players: Players
    #: The expected prediction, in the shape of one row's.
    base_value: HostArray
    #: Whether `add` gives sums of leaves, "raw", or parts of the prediction itself.
    output: str
    #: How many numbers `add` holds for each row, beside the totals.
    values_per_row: int

    def work(self, n_rows: int) -> int: ...

    def advice(self, n_rows: int) -> str | None:
        """How to avoid a long wait for this many rows, if one is coming."""

    def add(self, engine: device.Engine, rows: Rows, into: Totals) -> Iterator[float]:
        """Add the rows' values to the totals, yielding how many rows' worth each step has done."""


class Piece(NamedTuple):
    #: (rows, the layout's places, outputs), where the rows were.
    values: Array
    #: The one that ran, or none if there are no rows.
    engines: tuple[device.Engine, ...]
    #: Good only until the next piece is asked for.
    rows: Rows


def prepare(
    players: Players, background: Any, engine: str | None, *, output: str = "raw", progress: bool
) -> Method:
    device.named_engine(engine)
    forest, outputs = players.forest, players.forest.outputs
    if not (isinstance(output, str) and output in ("raw", "probability")):
        raise InputError(f"output must be 'raw' or 'probability', not {output!r}")
    if output == "probability" and (background is None or isinstance(background, BranchCounts)):
        raise InputError("probabilities need rows as the background, such as 100 training rows")
    if background is None:
        if not forest.has_covers:
            raise InputError(
                "this model does not say how much of its training data reached each node, so it "
                "needs a background: pass some rows, or their branch_counts"
            )
        return players.cached(_by_own_covers)
    if isinstance(background, BranchCounts):
        check_same_model(forest, background.forest, "these counts cannot be the background")
        if background.n_rows == 0:
            raise InputError("the background's counts hold no rows")
        return ByCovers(players, background.visits)
    if output == "probability" and outputs.link in ("argmax", "step"):
        raise InputError("this model predicts labels, so it has no probabilities to explain")
    is_raw = (outputs.link, outputs.link_scale, outputs.final_step) == ("identity", 1, None)
    if output == "probability" and (outputs.members or not is_raw):
        return ByRescaling(players, background, engine)
    return ByBackground(players, tally_rows(players, background, engine, progress=progress))


def _by_own_covers(players: Players) -> ByCovers:
    return ByCovers(players, players.forest.nodes.cover)


@dataclass(frozen=True)
class Job:
    """The SHAP values of any rows by one method, or their interactions."""

    method: Method
    engine: str | None
    progress: bool = False
    pairs: bool = False

    @cached_property
    def layout(self) -> Layout:
        players = self.method.players
        return players.pairs_layout if self.pairs else players.values_layout

    @property
    def values_per_row(self) -> int:
        n_columns = max(self.layout.n_columns, len(self.layout.places[0]))
        return max(n_columns * self.method.base_value.size, self.method.values_per_row)

    def pieces(self, X: Any, *, whole: bool = False, shown: bool = False) -> Iterator[Piece]:
        """The rows' values: few enough to widen if `whole`, and with the inputs if `shown`."""
        method, known, advised = self.method, known_length(X), False
        players, ticks = method.players, TICKS_PER_ROW if known else 1
        row_values = max(self.values_per_row, whole * players.n_names * method.base_value.size)
        X = with_inputs(players, X) if shown else X
        with progress_bar("Explaining", known and known * ticks, enabled=self.progress) as advance:
            meter = _Meter(advance, ticks)
            for rows in read_pieces(players.forest, X, row_values):
                n_rows = max(known or 0, len(rows.values))
                if not advised and (advice := method.advice(n_rows)):
                    warnings.warn(advice, RuntimeWarning, stacklevel=device._users_level())
                    advised = True
                yield self.piece(rows, n_rows, meter.add)

    def piece(
        self, rows: Rows, n_rows: int, advance: Callable[[float], None] = lambda _: None
    ) -> Piece:
        """The values of some rows, on the engine that suits `n_rows` in all."""
        if not len(rows.values):
            shape = (0, len(self.layout.places[0]), self.method.base_value.size)
            return Piece(arrays.namespace(rows.values).zeros(shape), (), rows)
        compute, on_device = partial(self._compute, rows, advance), arrays.on_device(rows.values)
        n_answers = self.layout.n_columns * self.method.base_value.size
        call = Call(n_rows * rows.values[0].nbytes, 8 * n_rows * n_answers)
        return EXPLAIN.run(self.engine, self._work(n_rows), compute, on_device=on_device, call=call)

    def _work(self, n_rows: int) -> int:
        return self.method.work(n_rows) * (INTERACTION_WORK if self.pairs else 1)

    def _compute(
        self, rows: Rows, advance: Callable[[float], None], engine: device.Engine
    ) -> Piece:
        method, layout, n_rows = self.method, self.layout, len(rows.values)
        shape, pair_columns = (layout.n_columns, method.base_value.size), layout.pair_columns
        if engine == "cuda" and self.pairs:
            upload = partial(arrays.to_device, pair_columns)
            pair_columns = method.players.device_cache.get("pair columns", upload)
        sums = EXPLAIN.module(engine).new_sums(n_rows, shape[1], shape[0], self._work(n_rows))
        for done in method.add(engine, rows.placed(engine), Totals(sums, pair_columns)):
            advance(done)
        sums = sums[..., :n_rows]  # a single tile may be mostly padding
        totals = sums.sum(axis=1) if sums.shape[1] > 1 else sums[:, 0]
        values = totals.transpose(0, 3, 2, 1).reshape(-1, *shape)[:n_rows]
        if (divisor := method.players.forest.outputs.divisor) != (1.0,) and method.output == "raw":
            values /= arrays.namespace(values).asarray(np.array(divisor))
        if layout.sharing is not None:
            by_output = arrays.to_host(values).transpose(2, 0, 1)
            values = np.stack([each @ layout.sharing for each in by_output], axis=2)
        return Piece(arrays.placed(values, device=arrays.on_device(rows.values)), (engine,), rows)

    def explanation(self, X: Any) -> Explanation:
        """It keeps a copy of what the rows hold if that is small, and else refers to them."""
        players, known = self.method.players, known_length(X)
        check_answer_fits(players, X, self.method.base_value.size, pairs=False)
        parts: list[Any] = []
        shown = known is None or 8 * known * X.shape[1] <= KEPT_ROW_BYTES
        room = KEPT_ROW_BYTES if shown else -1

        def keeping(pieces: Iterator[Piece]) -> Iterator[Piece]:
            nonlocal room
            for piece in pieces:
                if room >= 0:
                    parts.append(part_of(piece.rows))
                    room -= parts[-1].nbytes
                yield piece

        found = self.gathered(keeping(self.pieces(X, whole=True, shown=shown)), known)
        kept = RowValues(players, parts) if room >= 0 else None
        again = None if isinstance(X, Iterator) else X
        return Explanation(*found, Origin(players, self.method.output, len(found[0]), kept, again))

    def batches(self, X: Any) -> Iterator[Explanation]:
        first = 0
        for piece in self.pieces(X, whole=True, shown=True):
            if len(piece.values):
                yield self.explained(piece, first)
                first += len(piece.values)

    def explained(self, piece: Piece, first_row: int) -> Explanation:
        players, n_rows = self.method.players, len(piece.values)
        kept = RowValues(players, [part_of(piece.rows)])
        origin = Origin(players, self.method.output, n_rows, kept, None, first_row)
        return Explanation(*self.gathered([piece], n_rows), origin)

    def interactions(self, X: Any) -> Interactions:
        check_answer_fits(self.method.players, X, self.method.base_value.size, pairs=True)
        job = replace(self, pairs=True)
        return Interactions(*job.gathered(job.pieces(X), known_length(X)), self.method.players)

    def importance(self, X: Any) -> "Importance":
        importance = Importance(self)
        for piece in self.pieces(X):
            importance.add(piece)
        return importance

    def gathered(self, pieces: Iterable[Piece], n_rows: int | None) -> tuple[Array, Array, str]:
        """The values of consecutive pieces in one array, their base values, and the engine."""
        base, stop, engines = self.method.base_value, 0, set[str]()
        shape = (*(1 + self.pairs) * (self.method.players.n_names,), base.size)
        values: Array | None = None
        for piece in pieces:
            start, stop = stop, stop + len(piece.values)
            if values is None or stop > len(values):
                values = _grown(values, max(stop, n_rows or 0), shape, piece.values)
            found = arrays.placed(piece.values, device=arrays.on_device(values))
            self._place(found, values[start:stop])
            engines.update(piece.engines)
        if values is None:
            values = np.zeros((0, *shape))
        xp = arrays.namespace(values)
        ran = "+".join(sorted(engines)) or EXPLAIN.choose(self.engine, 0, on_device=xp is not np)
        base_values = xp.zeros((stop, *base.shape)) + xp.asarray(base)
        return values[:stop].reshape(stop, *shape[:-1], *base.shape), base_values, ran

    def _place(self, found: Array, answer: Array) -> None:
        if not self.pairs:
            (places,) = self.layout.places
            answer[:, slice(None) if len(places) == answer.shape[1] else places] = found
            return
        first, second = self.layout.places
        if isinstance(answer, np.ndarray) and 8 * len(first) > answer.shape[1] ** 2:
            columns = np.full(answer.shape[1:3], len(first))  # gathering is far quicker
            columns[first, second] = columns[second, first] = np.arange(len(first))
            np.pad(found, [(0, 0), (0, 1), (0, 0)]).take(columns, axis=1, out=answer, mode="clip")
        else:
            answer[:, first, second] = answer[:, second, first] = found
        own = first[first == second]  # these hold whole values, of which the pairs take their part
        answer[:, own, own] = 2 * found[:, : len(own)] - answer.sum(axis=2)[:, own]


class Importance:
    """The mean absolute value of each name or pair of names, added up piece by piece."""

    def __init__(self, job: Job) -> None:
        self.n_rows = 0
        self.engines: set[str] = set()
        self._job, self._totals = job, np.zeros(len(job.layout.places[0]))

    def add(self, piece: Piece) -> None:
        self._totals += arrays.to_host(abs(piece.values).sum(axis=(0, 2)))
        self.n_rows += len(piece.values)
        self.engines.update(piece.engines)

    def by_name(self) -> dict[Any, float]:
        """The means over rows and outputs, the largest first."""
        if self.n_rows == 0:
            raise InputError("X holds no rows, so the features have no mean importance")
        job, names = self._job, self._job.method.players.names
        means = (self._totals / (self.n_rows * job.method.base_value.size)).tolist()
        found = zip(*(each.tolist() for each in job.layout.places), means, strict=True)
        sizes: dict[Any, float]
        if job.pairs:
            sizes = {(names[a], names[b]): mean for a, b, mean in found if a != b}
        else:
            sizes = dict.fromkeys(names, 0.0) | {names[at]: mean for at, mean in found}
        return dict(sorted(sizes.items(), key=lambda item: -item[1]))


class _Meter:
    """Turns fractions of rows into a progress bar's whole ticks."""

    def __init__(self, advance: Callable[[int], None], ticks_per_row: int) -> None:
        self._advance, self._ticks_per_row, self._fraction = advance, ticks_per_row, 0.0

    def add(self, n_rows: float) -> None:
        whole, self._fraction = divmod(self._fraction + n_rows * self._ticks_per_row, 1)
        self._advance(int(whole))


def _grown(values: Array | None, n_rows: int, shape: tuple[int, ...], like: Array) -> Array:
    """`values` with room for at least `n_rows`, or a new array where `like` lives."""
    _check_fits(n_rows, shape)
    try:
        if isinstance(values, np.ndarray):
            values.resize((n_rows, *shape), refcheck=False)  # in place, so never two copies
            return values
        if values is None:
            return arrays.namespace(like).zeros((n_rows, *shape))
        larger = cuda.cupy().zeros((max(n_rows, len(values) * 3 // 2), *shape))
        larger[: len(values)] = values
        return larger
    except MemoryError as error:
        raise _too_large(n_rows, shape) from error


def check_answer_fits(players: Players, X: Any, n_outputs: int, *, pairs: bool) -> None:
    """As far as can be told without reading the rows."""
    n_rows = known_length(X) or 0
    if isinstance(X, str | os.PathLike) and str(X).endswith(".parquet") and Path(X).is_file():
        from pyarrow import ArrowException, parquet

        with suppress(OSError, ArrowException):  # the reader says what is wrong with it
            n_rows = parquet.read_metadata(X).num_rows
    _check_fits(n_rows, (*(1 + pairs) * (players.n_names,), n_outputs))


def _check_fits(n_rows: int, shape: tuple[int, ...]) -> None:
    """`shape` is one row's: the names, twice for interactions, and the outputs."""
    n_values = n_rows * math.prod(shape)
    if n_values > PIECE_VALUES and 8 * n_values > memory_limit():
        raise _too_large(n_rows, shape)


def _too_large(n_rows: int, shape: tuple[int, ...]) -> InputError:
    if len(shape) > 2:
        what, cure = "interactions", "Explainer's interaction_importance() streams the rows"
    else:
        what, cure = "SHAP values", "Explainer's importance() and batches() stream the rows"
        cure += ", and `warpwood explain --output FILE` writes the values to a file"
    return InputError(
        f"the {what} of {n_rows:,} rows take {8 * n_rows * math.prod(shape) >> 20:,} MB, which is "
        f"more than fits in memory. {cure}"
    )
