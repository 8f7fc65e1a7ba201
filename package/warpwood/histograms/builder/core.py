"""A builder's state, and the steps that its public methods share."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Protocol

from warpwood import arrays, device, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.fixed_point import Quantised
from warpwood.histograms.histogram import Contents, Histogram
from warpwood.histograms.layout import BinLayout
from warpwood.histograms.partition import partition
from warpwood.histograms.partition.rules import Rule
from warpwood.histograms.row_lists import Lineage, RowSet, read_rows, sizes_of
from warpwood.runtime import cuda
from warpwood.runtime.costs import Cost

NodeRows = tuple[Array | None, Lineage]  # checked, and on the engine's side


class Engines(Protocol):
    def build(
        self,
        matrix: BinMatrix,
        values: Array,
        row_sets: Sequence[Array | None],
        layout: BinLayout,
        n_folds: int,
    ) -> list[Array]:
        """The cells of each set of rows."""


# A builder is used again and again, so it chooses its engine as if for this many passes.
EXPECTED_PASSES = 16
OPERATION = device.Operation[Engines](
    "warpwood.histograms.builder",
    small=150_000,
    gpu_from=EXPECTED_PASSES * 2_000_000,
    checks=["histograms", "build_many"],
    cost=Cost(cpu_ns=1.3, gpu_ns=0.01, launches=200, waits=40, modules=25),
)


class BuilderCore:
    n_rows: int
    n_features: int
    engine: device.Engine
    _bins: BinMatrix
    _layout: BinLayout
    _gradients: Quantised
    _on_device: bool  # where results live
    _is_auto = False  # whether the engine was left to `auto`; pickles from version 0.1.0 do not say

    def _check_device(self) -> None:
        if self.engine == "cuda":
            cuda.check_current_device(self._bins.by_row, "the builder")

    def _read_rows(self, rows: object, name: str = "rows") -> NodeRows:
        return read_rows(rows, name, self.n_rows, device=self.engine == "cuda")

    def _read_shape(self, features: object, n_folds: int | None) -> tuple[BinLayout, int | None]:
        layout = self._layout if features is None else self._layout.select(features)
        if n_folds is not None:
            n_folds = scalars.integer(n_folds, "n_folds", low=1)
            layout.check_size(n_folds)
        return layout, n_folds

    def _build(
        self, nodes: Sequence[NodeRows], layout: BinLayout, n_folds: int | None
    ) -> list[Histogram]:
        if not nodes:
            return []
        self._check_device()
        held = self._gradients  # read once: another thread may replace it
        row_sets = [rows for rows, _ in nodes]
        with self._counting_time() if self._is_auto and self.engine == "numpy" else nullcontext():
            engine = OPERATION.module(self.engine)
            built = engine.build(self._bins, held.values, row_sets, layout, n_folds or 1)
        shape, origin = (layout, n_folds, held.scale), (held.magnitude, held.token)
        sizes = sizes_of(row_sets, self.n_rows)
        return [
            Histogram(cells, Contents(*shape, size, *origin, lineage), self.engine, self._on_device)
            for cells, size, (_, lineage) in zip(built, sizes, nodes, strict=True)
        ]

    def _counting_time(self) -> AbstractContextManager[None]:
        """Both CPU engines read the same state, so a much used builder can move on to Numba."""
        self.engine = OPERATION.choose("auto", 0)
        return OPERATION.timed("auto", self.engine)

    def _partition(
        self, nodes: Sequence[NodeRows], rules: Sequence[Rule]
    ) -> list[tuple[RowSet, RowSet]]:
        self._check_device()
        return partition(self._bins, nodes, rules, self.engine, on_device=self._on_device)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_bins": arrays.to_host(self._bins.by_row)[:, : self.n_features],
            "_gradients": replace(self._gradients, values=arrays.to_host(self._gradients.values)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        device.require(self.engine)
        on_gpu = self.engine == "cuda"
        values = arrays.placed(self._gradients.values, device=on_gpu)
        self._gradients = replace(self._gradients, values=values)
        self._bins = BinMatrix(state["_bins"], self._layout, device=on_gpu)


def one_per_node(given: object, name: str) -> list[Any]:
    if not isinstance(given, Iterable) or isinstance(given, RowSet):
        raise InputError(f"{name} must be a list with an entry for each node, not {given!r}")
    return list(given)
