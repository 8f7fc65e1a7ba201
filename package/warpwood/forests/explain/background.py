"""Interventional values: a player that is left out takes its value from each background row.

Leaves are served in three ways, by width. The narrowest have tables that are built once and kept.
If those are not all, the background's rows are kept too. The next leaves then have tables built
afresh for each batch, and the widest are walked for each pair of a row and a background row. With
p players that only the row passes and q that only the background row does, each of the p gets
(p - 1)! q! / (p + q)! of the leaf's value, and each of the q loses p! (q - 1)! / (p + q)!. The
interaction of two of them is the one's value in the game without the other, signed as the other's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.forests.explain import engines, tables
from warpwood.forests.explain.engines import EXPLAIN, Kernels, Pairing, Rows, Totals, route_in_steps
from warpwood.forests.explain.paths import PREPARED_NODES, Group, groups_of, raw_output
from warpwood.forests.explain.players import Players, players_of
from warpwood.forests.explain.tables import TableGroup, interaction_tables, table_groups, tabulate
from warpwood.forests.forest import Forest
from warpwood.forests.rows import known_length
from warpwood.forests.traversal.dispatch import TRAVERSAL
from warpwood.forests.traversal.packing import packed_forest
from warpwood.runtime import cuda
from warpwood.support.progress import progress_bar

SLOW_NANOSECONDS = 60e9  # by the plan's estimate, which is for one core
SAMPLE_ROWS = 1_000
KEPT_BYTES = 96 << 20
BRANCH_BYTES = 16  # that a table group holds for each branch, with its share of each leaf's

# Nanoseconds of one core, estimated from the Numba kernels' instructions. They choose between
# methods that give the same values, so only their rough ratios matter.
TABULATE_COST = 2.0  # for each branch and pattern
COUNT_COST = 0.15  # for each branch and background row
LOOK_UP_COST = 0.6  # for each branch and row
PAIR_COST = 15.0  # for each leaf that a pair reaches
FORKING = 1.4  # how the leaves that a pair reaches multiply with each player on the way


class Estimate(NamedTuple):
    #: Wider leaves than these are walked in pairs.
    rebuilt_widths: range
    rebuilt_entries: float
    #: Spent on kept tables, on rebuilt tables and on pairs.
    nanoseconds: HostArray


class TablePlan:
    """Which leaves get kept tables, which get tables for each batch, and which go in pairs."""

    def __init__(self, players: Players) -> None:
        forest, paths = players.forest, players.paths
        widths = np.arange(paths.widest.max() + 1)
        #: By width: the number of leaves, and how many of them one pair is likely to reach.
        self._leaves, self._reached = np.zeros((2, len(widths)))
        for group in groups_of(forest, PREPARED_NODES):
            leaves = paths.leaves(group)
            width, tree = paths.width[leaves], np.searchsorted(group.roots, leaves, "right")
            chance = FORKING ** np.minimum(width, 100) / np.bincount(tree)[tree]
            self._leaves += np.bincount(width, minlength=len(widths))
            self._reached += np.bincount(width, np.minimum(chance, 1), minlength=len(widths))
        tabled = widths[: tables.MAX_WIDTH + 1]
        self._entries = self._leaves[tabled] * 2.0**tabled
        self._branches = self._leaves[tabled] * tabled
        sizes = 8 * self._entries + BRANCH_BYTES * self._branches
        self._first_unkept = 1 + int(np.count_nonzero(sizes[1:].cumsum() <= KEPT_BYTES))
        self.needs_rows = self._first_unkept < len(widths)
        #: Every group, with the table groups whose tables are kept.
        self.kept = [
            (group, list(table_groups(paths, group, range(1, self._first_unkept))))
            for group in groups_of(forest, engines.GROUP_NODES)
        ]

    def estimate(self, n_rows: int, n_background: int) -> Estimate:
        """The cheapest way to explain `n_rows` at one time."""
        first = self._first_unkept
        looking_up = self._branches * n_rows * LOOK_UP_COST
        tabulating = self._entries * np.arange(len(self._entries)) * TABULATE_COST
        rebuilding = looking_up + tabulating + self._branches * n_background * COUNT_COST
        pairing = self._reached * n_rows * n_background * PAIR_COST
        saved = pairing[first : len(rebuilding)] - rebuilding[first:]
        stop = first + int(np.append(0, saved.cumsum()).argmax())
        costs = [looking_up[:first].sum(), rebuilding[first:stop].sum(), pairing[stop:].sum()]
        return Estimate(range(first, stop), self._entries[first:stop].sum(), np.array(costs))


@dataclass
class Tally:
    """What is kept of background rows. The tallies of several parts add up to the whole's."""

    n_rows: int
    #: int64: the visits to each of the forest's leaves.
    visits: HostArray
    #: int64: the count of each pattern, for each of the plan's groups of trees and of kept tables.
    counts: list[list[HostArray]]
    #: Unless every leaf has a kept table: the used columns, and whether they were sparse.
    batches: list[tuple[Array, bool]]

    def __add__(self, other: "Tally") -> "Tally":
        counts = [list(map(np.add, *pair)) for pair in zip(self.counts, other.counts, strict=True)]
        visits, batches = self.visits + other.visits, self.batches + other.batches
        return Tally(self.n_rows + other.n_rows, visits, counts, batches)


def read_background(forest: Forest, X: Any) -> Iterator[Rows]:
    try:
        yield from (rows for rows in engines.read_pieces(forest, X) if len(rows.values))
    except InputError as error:
        raise InputError(f"in the background: {error}") from error


def tally_rows(players: Players, X: Any, engine: str | None, *, progress: bool) -> Tally:
    forest, plan, known = players.forest, players.cached(TablePlan), known_length(X)
    counts = [[np.zeros(each.table_shape, np.int64) for each in kept] for _, kept in plan.kept]
    tally = Tally(0, np.zeros(forest.n_nodes, dtype=np.int64), counts, [])
    with progress_bar("Background", known, enabled=progress) as advance:
        for rows in read_background(forest, X):
            work = max(known or 0, len(rows.values)) * forest.n_nodes
            _add_to_tally(players, tally, rows, engine, work)
            advance(len(rows.values))
    return tally


def _add_to_tally(
    players: Players, tally: Tally, rows: Rows, engine: str | None, work: int
) -> None:
    plan, on_device = players.cached(TablePlan), arrays.on_device(rows.values)

    def count_leaves(chosen: Engine) -> HostArray:
        values = rows.placed(chosen).values
        return arrays.to_host(TRAVERSAL.module(chosen).count(rows.forest, values))

    def count_patterns(group: Group, tabled: list[TableGroup], chosen: Engine) -> list[HostArray]:
        found = _count(EXPLAIN.module(chosen), players, group, tabled, [rows.placed(chosen)])
        return [arrays.to_host(each) for each in found]

    for (group, tabled), totals in zip(plan.kept, tally.counts, strict=True):
        count = partial(count_patterns, group, tabled)
        found = EXPLAIN.run(engine, work, count, on_device=on_device)
        for total, more in zip(totals, found, strict=True):
            total += more
    tally.visits += EXPLAIN.run(engine, work, count_leaves, on_device=on_device)
    tally.n_rows += len(rows.values)
    if plan.needs_rows:
        tally.batches.append((rows.used_columns(), rows.forest is not players.forest))


def _count(
    kernels: Kernels, players: Players, group: Group, tabled: list[TableGroup], batches: list[Rows]
) -> list[Array]:
    xp = arrays.namespace(batches[0].values)
    counts = [xp.zeros(leaves.table_shape, dtype=np.int64) for leaves in tabled]
    for rows in batches:
        for _, routed in route_in_steps(kernels, players.paths, group, rows):
            for leaves, own in zip(tabled, counts, strict=True):
                kernels.count_patterns(leaves, routed, own)
    return counts


def check_not_empty(n_rows: int) -> None:
    if n_rows == 0:
        raise InputError("the background holds no rows, and needs at least one")


class ByBackground:
    """The tables of one background. They take over the memory of the tally's counts."""

    output, values_per_row = "raw", 0

    def __init__(self, players: Players, tally: Tally) -> None:
        check_not_empty(tally.n_rows)
        self.players, forest = players, players.forest
        self._n_rows, self._batches = tally.n_rows, tally.batches
        visits = tally.visits[packed_forest(forest).forest_nodes]
        self.base_value = raw_output(forest, visits / tally.n_rows)
        self._tables = [[counts.view(np.float64) for counts in own] for own in tally.counts]
        for table in chain.from_iterable(self._tables):
            table[:] = tabulate(table.view(np.int64), tally.n_rows)
        self._device_cache = cuda.DeviceCache()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "forest" in state:  # pickled by 0.1.0, whose tables had nothing in their last place
            state["players"] = players_of(state.pop("forest"), "feature")
            for table in chain.from_iterable(state["_tables"]):
                table[:, -1] = 1
        vars(self).update(state)

    def work(self, n_rows: int) -> int:
        # Numba spends about a nanosecond on a cell.
        return int(self.players.cached(TablePlan).estimate(n_rows, self._n_rows).nanoseconds.sum())

    def advice(self, n_rows: int) -> str | None:
        plan = self.players.cached(TablePlan)
        whole, sampled = (plan.estimate(n_rows, n) for n in (self._n_rows, SAMPLE_ROWS))
        if whole.nanoseconds.sum() < max(SLOW_NANOSECONDS, 2 * sampled.nanoseconds.sum()):
            return None
        return (
            f"these trees are deep, so using all {self._n_rows:,} background rows will be slow. "
            f"A random sample of {SAMPLE_ROWS:,} or fewer would be much faster"
        )

    def add(self, engine: Engine, rows: Rows, into: Totals) -> Iterator[float]:
        kernels, players, n_rows = EXPLAIN.module(engine), self.players, len(rows.values)
        paths, plan = players.paths, players.cached(TablePlan)
        estimate = plan.estimate(n_rows, self._n_rows)
        kept, rebuilt, paired = estimate.nanoseconds / (estimate.nanoseconds.sum() or 1)
        pair_columns = None if into.pair_columns is None else players.pairs_layout.pair_columns

        def look_up(group: Group, tabled: list[TableGroup], own_tables: list[Array]) -> None:
            for tiles, routed in route_in_steps(kernels, paths, group, rows):
                for leaves, table in zip(tabled, own_tables, strict=True):
                    kernels.add_by_tables(leaves, table, routed, into.sums[tiles])
                    if pair_columns is not None:
                        for halves in interaction_tables(leaves, table, pair_columns):
                            kernels.add_by_tables(*halves, routed, into.sums[tiles])

        if engine == "cuda":
            upload = partial(self._placed, arrays.to_device)
            kept_tables, background = self._device_cache.get("all", upload)
        else:
            kept_tables, background = self._placed(arrays.to_host)
        for (group, tabled), own_tables in zip(plan.kept, kept_tables, strict=True):
            share = group.n_nodes / len(paths.child)
            look_up(group, tabled, own_tables)
            yield n_rows * share * kept
            for leaves in table_groups(paths, group, estimate.rebuilt_widths):
                (counts,) = _count(kernels, players, group, [leaves], background)
                table = tabulate(counts, self._n_rows)
                look_up(group, [leaves], [table])
                yield n_rows * table.size / estimate.rebuilt_entries * rebuilt
            min_width = estimate.rebuilt_widths.stop
            if paths.widest[group.roots].max() >= min_width:
                for tiles, pairing in self._pairings(kernels, group, min_width, background, rows):
                    kernels.add_by_pairs(pairing, into.cut(tiles))
                    n_pairs = pairing.rows.n_rows * pairing.background.n_rows
                    yield n_pairs * pairing.scale * share * paired

    def _pairings(
        self, kernels: Kernels, group: Group, min_width: int, background: list[Rows], rows: Rows
    ) -> Iterator[tuple[slice, Pairing]]:
        paths = self.players.paths
        for tiles, ours in route_in_steps(kernels, paths, group, rows):
            step = kernels.TILE_PAIRS // min(ours.n_rows, kernels.TILE_ROWS)
            for batch in background:
                for _, theirs in route_in_steps(kernels, paths, group, batch, step):
                    yield tiles, Pairing(ours, theirs, 1 / self._n_rows, min_width)

    def _placed(self, move: Callable[[Array], Array]) -> tuple[list[list[Array]], list[Rows]]:
        forests = {False: self.players.forest, True: self.players.forest._for_sparse_rows}
        rows = [Rows(move(values), forests[sparse]) for values, sparse in self._batches]
        return [list(map(move, own)) for own in self._tables], rows
