"""Interventional values: a feature that is left out takes its value from each background row.

Leaves are served in three ways, by width. The narrowest have tables that are built once and kept.
If those are not all, the background's rows are kept too. The next leaves then have tables built
afresh for each batch, and the widest are walked for each pair of a row and a background row. With
p features that only the row passes and q that only the background row does, each of the p gets
(p - 1)! q! / (p + q)! of the leaf's value, and each of the q loses p! (q - 1)! / (p + q)!.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.forests.explain.engines import EXPLAIN, Kernels, Rows, read_pieces, route_in_steps
from warpwood.forests.explain.paths import Group, paths_of, raw_output
from warpwood.forests.explain.plan import plan_of
from warpwood.forests.explain.tables import Shelf, shelves_of, tabulate
from warpwood.forests.forest import Forest
from warpwood.forests.rows import known_length
from warpwood.forests.traversal.dispatch import TRAVERSAL
from warpwood.forests.traversal.packing import packed_forest
from warpwood.runtime import cuda
from warpwood.support.progress import progress_bar

TILE_PAIRS = 1 << 12  # that one tile of rows makes in one step; more would keep Ctrl-C waiting
SLOW_NANOSECONDS = 60e9  # by the plan's estimate, which is for one core
SAMPLE_ROWS = 1_000


@dataclass
class Tally:
    """What is kept of background rows. The tallies of several parts add up to the whole's."""

    n_rows: int
    #: int64: the visits to each of the forest's leaves.
    visits: HostArray
    #: int64: the count of each pattern, for each of the plan's groups and kept shelves.
    counts: list[list[HostArray]]
    #: Unless every leaf is on a shelf: the used columns, and whether they were sparse.
    batches: list[tuple[Array, bool]]

    def __add__(self, other: "Tally") -> "Tally":
        counts = [list(map(np.add, *pair)) for pair in zip(self.counts, other.counts, strict=True)]
        visits, batches = self.visits + other.visits, self.batches + other.batches
        return Tally(self.n_rows + other.n_rows, visits, counts, batches)


def tally_rows(forest: Forest, X: Any, engine: str | None, *, progress: bool) -> Tally:
    plan, known = plan_of(forest), known_length(X)
    counts = [[np.zeros(each.table_shape, np.int64) for each in kept] for _, kept in plan.kept]
    tally = Tally(0, np.zeros(forest.n_nodes, dtype=np.int64), counts, [])
    with progress_bar("Background", known, enabled=progress) as advance:
        for rows in read_pieces(forest, X):
            if n_rows := len(rows.values):
                work = max(known or 0, n_rows) * forest.n_nodes
                _add_to_tally(forest, tally, rows, engine, work)
                advance(n_rows)
    return tally


def _add_to_tally(forest: Forest, tally: Tally, rows: Rows, engine: str | None, work: int) -> None:
    plan, on_device = plan_of(forest), arrays.on_device(rows.values)

    def count_leaves(chosen: Engine) -> HostArray:
        values = rows.placed(chosen).values
        return arrays.to_host(TRAVERSAL.module(chosen).count(rows.forest, values))

    def count_patterns(group: Group, shelves: list[Shelf], chosen: Engine) -> list[HostArray]:
        found = _count(EXPLAIN.module(chosen), forest, group, shelves, [rows.placed(chosen)])
        return [arrays.to_host(each) for each in found]

    for (group, shelves), totals in zip(plan.kept, tally.counts, strict=True):
        count = partial(count_patterns, group, shelves)
        found = EXPLAIN.run(engine, work, count, on_device=on_device)
        for total, more in zip(totals, found, strict=True):
            total += more
    tally.visits += EXPLAIN.run(engine, work, count_leaves, on_device=on_device)
    tally.n_rows += len(rows.values)
    if plan.needs_rows:
        tally.batches.append((rows.used_columns(), rows.forest is not forest))


def _count(
    kernels: Kernels, forest: Forest, group: Group, shelves: list[Shelf], batches: list[Rows]
) -> list[Array]:
    xp = arrays.namespace(batches[0].values)
    counts = [xp.zeros(shelf.table_shape, dtype=np.int64) for shelf in shelves]
    for rows in batches:
        for _, routed in route_in_steps(kernels, paths_of(forest), group, rows):
            for shelf, own in zip(shelves, counts, strict=True):
                kernels.count_patterns(shelf, routed, own)
    return counts


class ByBackground:
    """The tables of one background. They take over the memory of the tally's counts."""

    def __init__(self, forest: Forest, tally: Tally) -> None:
        if tally.n_rows == 0:
            raise InputError(
                "the background holds no rows; give it some, or leave it out to explain by the "
                "model's own covers"
            )
        self.forest = forest
        self._n_rows, self._batches = tally.n_rows, tally.batches
        visits = tally.visits[packed_forest(forest).forest_nodes]
        self.base_value = raw_output(forest, visits / tally.n_rows)
        self._tables = [[counts.view(np.float64) for counts in own] for own in tally.counts]
        for table in chain.from_iterable(self._tables):
            table[:] = tabulate(table.view(np.int64), tally.n_rows)
        self._device_cache = cuda.DeviceCache()

    def work(self, n_rows: int) -> int:
        # Numba spends about a nanosecond on a cell.
        return int(plan_of(self.forest).estimate(n_rows, self._n_rows).nanoseconds.sum())

    def advice(self, n_rows: int) -> str | None:
        plan = plan_of(self.forest)
        whole, sampled = (plan.estimate(n_rows, n) for n in (self._n_rows, SAMPLE_ROWS))
        if whole.nanoseconds.sum() < max(SLOW_NANOSECONDS, 2 * sampled.nanoseconds.sum()):
            return None
        return (
            f"these trees are deep, so using all {self._n_rows:,} background rows will be slow. "
            f"A random sample of {SAMPLE_ROWS:,} or fewer would be much faster"
        )

    def add(self, kernels: Kernels, rows: Rows, sums: Array) -> Iterator[float]:
        forest, on_device, n_rows = self.forest, arrays.on_device(sums), len(rows.values)
        paths, plan = paths_of(forest), plan_of(forest)
        estimate = plan.estimate(n_rows, self._n_rows)
        kept, rebuilt, paired = estimate.nanoseconds / (estimate.nanoseconds.sum() or 1)
        if on_device:
            all_tables, background = self._device_cache.get(
                "all", partial(self._placed, arrays.to_device)
            )
        else:
            all_tables, background = self._placed(arrays.to_host)
        for (group, shelves), tables in zip(plan.kept, all_tables, strict=True):
            share = group.n_nodes / len(paths.child)
            self._look_up(kernels, group, shelves, tables, rows, sums)
            yield n_rows * share * kept
            for shelf in shelves_of(paths, group, estimate.rebuilt_widths):
                (counts,) = _count(kernels, forest, group, [shelf], background)
                table = tabulate(counts, self._n_rows)
                self._look_up(kernels, group, [shelf], [table], rows, sums)
                yield n_rows * table.size / estimate.rebuilt_entries * rebuilt
            min_width = estimate.rebuilt_widths.stop
            if paths.widest[group.roots].max() >= min_width:
                for done in self._walk_pairs(kernels, group, min_width, background, rows, sums):
                    yield done * share * paired

    def _look_up(
        self,
        kernels: Kernels,
        group: Group,
        shelves: list[Shelf],
        tables: list[Array],
        rows: Rows,
        sums: Array,
    ) -> None:
        for tiles, routed in route_in_steps(kernels, paths_of(self.forest), group, rows):
            for shelf, table in zip(shelves, tables, strict=True):
                kernels.add_by_tables(shelf, table, routed, sums[tiles])

    def _walk_pairs(
        self,
        kernels: Kernels,
        group: Group,
        min_width: int,
        background: list[Rows],
        rows: Rows,
        sums: Array,
    ) -> Iterator[float]:
        paths, scale = paths_of(self.forest), 1 / self._n_rows
        for tiles, ours in route_in_steps(kernels, paths, group, rows):
            step = TILE_PAIRS // min(ours.n_rows, kernels.TILE_ROWS)
            for batch in background:
                for _, theirs in route_in_steps(kernels, paths, group, batch, step):
                    kernels.add_by_pairs(paths, ours, theirs, min_width, scale, sums[tiles])
                    yield ours.n_rows * theirs.n_rows * scale

    def _placed(self, move: Callable[[Array], Array]) -> tuple[list[list[Array]], list[Rows]]:
        forests = {False: self.forest, True: self.forest._for_sparse_rows}
        rows = [Rows(move(values), forests[sparse]) for values, sparse in self._batches]
        return [list(map(move, tables)) for tables in self._tables], rows
