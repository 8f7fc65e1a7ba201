"""Run one job over a stream of batches, on an engine that is chosen for them all."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any, Protocol, TypeAlias, TypeVar

from warpwood import arrays, device
from warpwood.arrays import Array
from warpwood.forests import rows
from warpwood.forests.forest import Forest
from warpwood.runtime.costs import Call, Cost


class Engines(Protocol):
    """`rows` are a batch's values. Only the cuda engine takes them, and `out`, on the GPU."""

    def count(self, forest: Forest, rows: Array, sums: Array | None = None) -> Array:
        """int64 visits over `forest.nodes`, zero except at leaves. Also does any `sum_leaves`."""

    def name_leaves(self, forest: Forest, rows: Array, out: Array) -> None:
        """Fill `out`, int32 (n_rows, n_trees), with leaf ids."""

    def sum_leaves(self, forest: Forest, rows: Array, out: Array) -> None:
        """Fill `out`, float64 (n_rows, n_outputs), with leaf values added in the trees' order."""


_Result = TypeVar("_Result")
Job: TypeAlias = Callable[[Engines, Forest, Array], _Result]

# Work is counted in steps: one row going down one level of one tree.
TRAVERSAL: device.Operation[Engines] = device.Operation(
    "warpwood.forests.traversal",
    small=60_000,
    gpu_from=2_000_000,
    cost=Cost(cpu_ns=1, gpu_ns=0.004, launches=60, waits=10, modules=6),
    checks=("apply", "predict", "branch_counts"),
)

# A stream of unknown length is read this far ahead. One that goes on counts as large.
LOOK_AHEAD_STEPS = 20_000_000
LOOK_AHEAD_BYTES = 32 << 20
LOOK_AHEAD_BATCHES = 10_000


class Stream:
    """The batches of `X` and the engine for them. `X` lives where its first batch does."""

    def __init__(
        self, forest: Forest, X: Any, engine: str | None, progress: bool, warn_unseen: bool = True
    ) -> None:
        self._asked = engine
        auto = device.named_engine(engine) is None
        self._source = rows.read_batches(forest, X, progress=progress, warn_unseen=warn_unseen)
        self._ahead = [first] if (first := next(self._source, None)) is not None else []
        self.on_device = first is not None and arrays.on_device(first.values)
        self.n_rows = rows.known_length(X)
        if self.n_rows is None and auto and not self.on_device:
            work = self._look_ahead(steps_per_row(forest))
        else:
            work = (self.n_rows or 0) * steps_per_row(forest)
        row_bytes = first.values[:1].nbytes if first else 0
        call = Call(upload_bytes=work / max(steps_per_row(forest), 1) * row_bytes)
        self.engine = TRAVERSAL.choose(engine, work, on_device=self.on_device, call=call)
        self._may_move_to_gpu = auto and self.n_rows is None and self.engine == "numba"

    def _look_ahead(self, row_steps: int) -> int:
        work = size = 0
        while self._ahead:
            last = self._ahead[-1].values
            work, size = work + len(last) * row_steps, size + last.nbytes
            if (
                work >= LOOK_AHEAD_STEPS
                or size >= LOOK_AHEAD_BYTES
                or len(self._ahead) >= LOOK_AHEAD_BATCHES
            ):
                return max(work, LOOK_AHEAD_STEPS)
            # The caller may refill its buffer for the next batch.
            self._ahead[-1] = self._ahead[-1]._replace(values=last.copy())
            if (following := next(self._source, None)) is None:
                break
            self._ahead.append(following)
        return work

    def __iter__(self) -> Iterator[rows.Batch]:
        ahead, self._ahead = self._ahead, []
        with closing(self._source):
            for batch in chain(ahead, self._source):
                if len(batch.values):
                    yield batch

    def run(self, job: Job[_Result], batch: rows.Batch) -> _Result:
        """`job(module, forest, rows)`, repeated on the CPU if the card fails `auto`.

        The job must leave nothing behind that a second call would add to.
        """
        if self._may_move_to_gpu:  # a stream may go on until it has paid for starting the card
            work = len(batch.values) * steps_per_row(batch.forest)
            if TRAVERSAL.choose(self._asked, work, call=Call(batch.values.nbytes)) == "cuda":
                self.engine, self._may_move_to_gpu = "cuda", False

        def compute(chosen: device.Engine) -> _Result:
            self.engine = chosen
            values = arrays.placed(batch.values, device=self.works_on_device)
            return job(TRAVERSAL.module(chosen), batch.forest, values)

        return TRAVERSAL.run_on(self.engine, self._asked, compute, on_device=self.on_device)

    @property
    def works_on_device(self) -> bool:
        """Whether the engine is handed device arrays. It streams host arrays by itself."""
        return self.on_device and self.engine == "cuda"


def steps_per_row(forest: Forest) -> int:
    """About how many steps one row takes through all the trees."""

    def estimate() -> int:
        return int(forest.n_trees * (1 + forest.depth[forest.nodes.is_leaf].mean()))

    return forest._cached(steps_per_row, estimate)
