"""What each engine provides, and the steps in which rows are handed to it.

An engine takes rows a *tile* at a time. Each tile's work is cut into a number of *parts* that
depends only on its size, so that a few rows can keep many threads busy and still add up in one
order.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.forests.explain.paths import Group, Paths
from warpwood.forests.explain.tables import TableGroup
from warpwood.forests.forest import Forest
from warpwood.forests.rows import read_batches
from warpwood.forests.rows.columns import columns_of, used_features
from warpwood.forests.traversal.dispatch import TRAVERSAL
from warpwood.forests.traversal.packing import packed_forest
from warpwood.runtime.costs import Cost

GROUP_NODES = 1 << 13  # of the trees that many rows pass in turn; they should stay in the L2 cache
PIECE_VALUES = 1 << 21  # of the rows, or of their answers, in hand at one time
KEY_BITS = 64  # a slot's key weighs as much as this many nodes' passes


class Rows(NamedTuple):
    """A matrix as `read_batches` gives it, and the forest that routes it."""

    values: Array
    forest: Forest
    #: An Arrow table of the user's own columns, if they were asked for.
    inputs: Any = None

    def cut(self, start: int, n_rows: int) -> "Rows":
        inputs = None if self.inputs is None else self.inputs.slice(start, n_rows)
        return Rows(self.values[start : start + n_rows], self.forest, inputs)

    def leaf_sums(self, engine: device.Engine, *, raw: bool = False) -> HostArray:
        """(rows, outputs). Calibrated members keep their outputs apart, unless `raw`."""
        values = self.placed(engine).values
        forest = self.forest if raw else self.forest._for_predictions
        sums = arrays.namespace(values).empty((len(values), forest.n_outputs))
        TRAVERSAL.module(engine).sum_leaves(forest, values, sums)
        return arrays.to_host(sums)

    def placed(self, engine: device.Engine) -> "Rows":
        return Rows(arrays.placed(self.values, device=engine == "cuda"), self.forest)

    def used_columns(self) -> Array:
        """A copy, of only the features that some split reads."""
        used = used_features(self.forest)
        return self.values[:, columns_of(self.forest, used, self.values.shape[1])]


class Routed(NamedTuple):
    """Which of a group's nodes some rows pass."""

    paths: Paths
    group: Group
    n_rows: int
    #: In the engine's own form.
    passes: Array


class Pairing(NamedTuple):
    """Some rows and some background rows, routed through the same group."""

    rows: Routed
    background: Routed
    #: What every pair weighs.
    scale: float
    #: Narrower leaves are left out.
    min_width: int = 0
    #: (row, the trees' output, output of `sums`, background row): a further weight for each pair.
    #: The last axis is padded to whole tiles.
    slopes: Array | None = None


class Totals(NamedTuple):
    """What an engine adds into."""

    #: float64 (tile, part, output, column, row of the tile). The first columns are the players'.
    sums: Array
    #: int32 (player, player): the column that gets half of each interaction, if they are wanted.
    pair_columns: Array | None = None

    def cut(self, tiles: slice) -> "Totals":
        return Totals(self.sums[tiles], self.pair_columns)


class Kernels(Protocol):
    TILE_ROWS: int
    #: The most rows times nodes to route at one time.
    STEP_CELLS: int
    #: The most pairs that one tile should make with the background at one time.
    TILE_PAIRS: int

    def new_sums(self, n_rows: int, n_outputs: int, n_columns: int, work: int) -> Array: ...

    def route(self, paths: Paths, group: Group, rows: Rows) -> Routed: ...

    def add_by_covers(
        self, routed: Routed, shares: Array, quadrature: HostArray, into: Totals
    ) -> None:
        """Add path-dependent values, as `covers.py` defines them."""

    def count_patterns(self, leaves: TableGroup, routed: Routed, counts: Array) -> None:
        """Add each row to the int64 count of its pattern at each leaf."""

    def add_by_tables(self, leaves: TableGroup, tables: Array, routed: Routed, sums: Array) -> None:
        """Add the leaves' interventional values, as `tables.py` defines them."""

    def add_by_pairs(self, pairing: Pairing, into: Totals) -> None:
        """Add the values of each row against each background row, as `background.py` does."""


# Work is counted in cells: one row at one node.
EXPLAIN: device.Operation[Kernels] = device.Operation(
    "warpwood.forests.explain",
    small=10_000,
    gpu_from=5_000_000,
    cost=Cost(cpu_ns=1.2, gpu_ns=0.01, launches=30, waits=6, float64_ops=12, modules=12),
    checks=["shap_values", "shap_interactions"],
    same_bits=False,
)


def read_pieces(forest: Forest, X: Any, values_per_row: int = 1) -> Iterator[Rows]:
    """All the rows of `X`, a bounded number at a time. A piece may be empty."""
    with closing(read_batches(forest, X, progress=False)) as batches:
        for batch in batches:
            n_rows, n_columns = batch.values.shape
            step = max(1, PIECE_VALUES // max(values_per_row, n_columns))
            for start in range(0, max(n_rows, 1), step):
                yield Rows(batch.values, batch.forest, batch.inputs).cut(start, step)


def rows_per_step(
    kernels: Kernels, forest: Forest, n_nodes: int, max_rows: int | None = None
) -> int:
    """How many rows, in whole tiles, to route through so many nodes at one time."""
    cells = n_nodes + KEY_BITS * len(packed_forest(forest).slots)
    fitting = min(kernels.STEP_CELLS // cells, max_rows or kernels.STEP_CELLS)
    return max(1, fitting // kernels.TILE_ROWS) * kernels.TILE_ROWS


def route_in_steps(
    kernels: Kernels, paths: Paths, group: Group, rows: Rows, max_rows: int | None = None
) -> Iterator[tuple[slice, Routed]]:
    """Consecutive runs of `rows`, each with the tiles that it fills."""
    step = rows_per_step(kernels, rows.forest, group.n_nodes, max_rows)
    n_tiles = step // kernels.TILE_ROWS
    for number, start in enumerate(range(0, len(rows.values), step)):
        routed = kernels.route(paths, group, rows.cut(start, step))
        yield slice(number * n_tiles, (number + 1) * n_tiles), routed
