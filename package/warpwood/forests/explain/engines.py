"""What each engine provides, and the steps in which rows are handed to it.

An engine adds into `sums`, float64 (tile, part, output, column, row of the tile). Each tile's work
is cut into a number of parts that depends only on its size, so that a few rows can keep many
threads busy and still add up in one order.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import Shelf
from warpwood.forests.forest import Forest
from warpwood.forests.rows import read_batches
from warpwood.forests.rows.columns import columns_of, used_features
from warpwood.forests.traversal.packing import packed_forest

GROUP_NODES = 1 << 13  # of the trees that many rows pass in turn; they should stay in the L2 cache
PIECE_VALUES = 1 << 21  # of the rows, or of their answers, in hand at one time
KEY_BITS = 64  # a slot's key weighs as much as this many nodes' passes


class Rows(NamedTuple):
    """A matrix as `read_batches` gives it, and the forest that routes it."""

    values: Array
    forest: Forest

    def placed(self, engine: device.Engine) -> "Rows":
        return Rows(arrays.placed(self.values, device=engine == "cuda"), self.forest)

    def used_columns(self) -> Array:
        """A copy, of only the features that some split reads."""
        used = used_features(self.forest)
        return self.values[:, columns_of(self.forest, used, self.values.shape[1])]


class Routed(NamedTuple):
    """Which of a group's nodes some rows pass."""

    group: Group
    n_rows: int
    #: In the engine's own form.
    passes: Array


class Kernels(Protocol):
    @property
    def TILE_ROWS(self) -> int: ...

    @property
    def STEP_CELLS(self) -> int:
        """The most rows times nodes to route at one time."""

    def new_sums(self, n_tiles: int, n_outputs: int, n_columns: int, work: int) -> Array: ...

    def route(self, paths: Paths, group: Group, rows: Rows) -> Array:
        """`Routed.passes`."""

    def add_by_covers(
        self, paths: Paths, routed: Routed, shares: Array, quadrature: HostArray, sums: Array
    ) -> None:
        """Add path-dependent values, as `covers.py` defines them."""

    def count_patterns(self, shelf: Shelf, routed: Routed, counts: Array) -> None:
        """Add each row to the int64 count of its pattern at each leaf."""

    def add_by_tables(self, shelf: Shelf, tables: Array, routed: Routed, sums: Array) -> None:
        """Add the shelf's interventional values, as `tables.py` defines them."""

    def add_by_pairs(
        self,
        paths: Paths,
        routed: Routed,
        background: Routed,
        min_width: int,
        scale: float,
        sums: Array,
    ) -> None:
        """Add `scale` times the values against each background row, of the wider leaves only."""


# Work is counted in cells: one row at one node.
EXPLAIN: device.Operation[Kernels] = device.Operation(
    "warpwood.forests.explain", small=10_000, gpu_from=5_000_000
)


def read_pieces(forest: Forest, X: Any, values_per_row: int = 1) -> Iterator[Rows]:
    """All the rows of `X`, a bounded number at a time. A piece may be empty."""
    with closing(read_batches(forest, X, progress=False)) as batches:
        for batch in batches:
            n_rows, n_columns = batch.values.shape
            step = max(1, PIECE_VALUES // max(values_per_row, n_columns))
            for start in range(0, max(n_rows, 1), step):
                yield Rows(batch.values[start : start + step], batch.forest)


def route_in_steps(
    kernels: Kernels, paths: Paths, group: Group, rows: Rows, max_rows: int | None = None
) -> Iterator[tuple[slice, Routed]]:
    """Consecutive runs of `rows`, each with the tiles that it fills."""
    cells = group.n_nodes + KEY_BITS * len(packed_forest(rows.forest).slots)
    fitting = min(kernels.STEP_CELLS // cells, max_rows or kernels.STEP_CELLS)
    n_tiles = max(1, fitting // kernels.TILE_ROWS)
    step = n_tiles * kernels.TILE_ROWS
    for number, start in enumerate(range(0, len(rows.values), step)):
        part = Rows(rows.values[start : start + step], rows.forest)
        routed = Routed(group, len(part.values), kernels.route(paths, group, part))
        yield slice(number * n_tiles, (number + 1) * n_tiles), routed
