"""SpMV on the CPU.

Rows are cut into chunks by their edges alone, so that nothing depends on the number of threads. A
chunk's rows are taken by rising length, so that the processor can predict where each one ends.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.primitives.spmv import hot_first_slots
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel, prefetch

EDGES_PER_CHUNK = 1 << 17
TASKS_PER_WORKER = 4  # more would have the threads queue for the GIL
MAX_CHUNKS_PER_TASK = 128  # more would keep Ctrl-C waiting
LOOK_AHEAD = 128  # edges between prefetching an entry and adding it
CACHED_ENTRIES = 1 << 17  # up to this many need no prefetching, unless weights crowd them out
_LONG_ROW = 255  # beyond this, a mispredicted end is a small part of a row's cost
_CHUNKS_PER_LAYOUT_TASK = 8
_EDGES_PER_ROW_COST = 8  # what a row's update costs, in edges

_ONE, _TWO, _THREE, _FOUR = map(uint64, range(1, 5))


class SpmvPlan(NamedTuple):
    indptr: HostArray
    rows: HostArray  # in the order in which they are taken
    source_slots: HostArray  # for each of their edges, where its source's entry is; then padding
    slots: HostArray  # where each node's entry is in the vector that is read
    chunk_starts: HostArray

    @property
    def n_chunks(self) -> int:
        return len(self.chunk_starts) - 1

    def run(self, task: Callable[[int, int, int], object], width: int = 1) -> None:
        """Call `task(start, stop, worker)` over the chunks, for `width` vectors side by side."""
        workers = cpu.workers_for((self.n_chunks - 1) * width)  # their number was rounded up
        per_task = min(-(-self.n_chunks // (workers * TASKS_PER_WORKER)), MAX_CHUNKS_PER_TASK)
        cpu.run_ranges(task, self.n_chunks, per_task, workers)


def multiply(graph: Adjacency, vector: HostArray, weighted: bool, reverse: bool) -> HostArray:
    plan = plan_of(graph, reverse)
    weights = graph.predecessors(reverse=reverse).weights if weighted else None
    by_slot, product = np.empty(graph.n_nodes), np.empty(graph.n_nodes)
    _scatter(vector, plan.slots, by_slot)
    plan.run(
        lambda start, stop, _: _multiply(
            plan.indptr, plan.rows, plan.source_slots, weights, by_slot, product,
            plan.chunk_starts[start], plan.chunk_starts[stop],
        )
    )  # fmt: skip
    return product


def plan_of(graph: Adjacency, reverse: bool = False) -> SpmvPlan:
    reverse = reverse and not graph.symmetric
    return graph.kept(("spmv plan", reverse), lambda: _make_plan(graph, reverse))


def _make_plan(graph: Adjacency, reverse: bool) -> SpmvPlan:
    incoming = graph.predecessors(reverse=reverse)
    cost = incoming.indptr + _EDGES_PER_ROW_COST * np.arange(graph.n_nodes + 1)
    cuts = np.linspace(0, cost[-1], 2 + cost[-1] // EDGES_PER_CHUNK).astype(np.int64)
    indptr, sources = incoming.unsigned()
    plan = SpmvPlan(
        indptr,
        np.empty(graph.n_nodes, dtype=np.uint32),
        np.zeros(graph.n_entries + LOOK_AHEAD, dtype=np.uint32),
        hot_first_slots(graph.successors(reverse=reverse).degrees()).view(np.uint32),
        np.unique(np.searchsorted(cost, cuts)),
    )
    # Weighted rows count as equally long: to reorder them would take a copy of the weights.
    long_row = _LONG_ROW if incoming.weights is None else 0
    cpu.run_ranges(
        lambda start, stop, _: _lay_out(plan, sources, long_row, start, stop),
        plan.n_chunks,
        _CHUNKS_PER_LAYOUT_TASK,
    )
    return plan


@kernel
def _lay_out(plan: SpmvPlan, sources: HostArray, long_row: int, start: int, stop: int) -> None:
    """Fill in `rows` and `source_slots` for some chunks, by a counting sort of each."""
    indptr, rows, source_slots, slots, chunk_starts = plan
    places = np.empty(long_row + 2, np.int64)
    for chunk in range(start, stop):
        first, last = chunk_starts[chunk], chunk_starts[chunk + 1]
        places[:] = 0
        places[0] = first
        for row in range(first, last):
            places[_length_class(indptr, row, long_row) + 1] += 1
        for length in range(long_row):
            places[length + 1] += places[length]
        for row in range(first, last):
            length = _length_class(indptr, row, long_row)
            rows[places[length]] = row
            places[length] += 1
        written = uint64(indptr[first])
        for row in rows[first:last]:
            for source in sources[indptr[row] : indptr[row + 1]]:
                source_slots[written] = slots[source]
                written += _ONE


@inlined
def _length_class(indptr: HostArray, row: int, long_row: int) -> int:
    return min(int(np.int64(indptr[row + 1] - indptr[row])), long_row)


@kernel
def _term(
    vector: HostArray, source_slots: HostArray, weights: HostArray | None, entry: uint64
) -> float:
    if weights is not None or len(vector) > CACHED_ENTRIES:
        prefetch(vector, np.int64(source_slots[entry + uint64(LOOK_AHEAD)]))
    term: float = vector[source_slots[entry]]
    if weights is not None:  # settled at compile time
        term *= weights[entry]
    return term


@inlined
def row_sum(
    indptr: HostArray,
    source_slots: HostArray,
    weights: HostArray | None,
    vector: HostArray,
    node: uint64,
    first: uint64,
) -> tuple[float, uint64]:
    """The sum for `node`, whose edges start at `first` in the plan, and where the next row's do."""
    entry = first
    end = entry + uint64(indptr[node + _ONE] - indptr[node])
    a = b = c = d = 0.0  # four sums, so that one addition need not wait for the last
    while entry + _FOUR <= end:
        a += _term(vector, source_slots, weights, entry)
        b += _term(vector, source_slots, weights, entry + _ONE)
        c += _term(vector, source_slots, weights, entry + _TWO)
        d += _term(vector, source_slots, weights, entry + _THREE)
        entry += _FOUR
    while entry < end:
        a += _term(vector, source_slots, weights, entry)
        entry += _ONE
    return (a + b) + (c + d), entry


@kernel
def _scatter(vector: HostArray, slots: HostArray, by_slot: HostArray) -> None:
    for node in range(len(vector)):
        by_slot[slots[node]] = vector[node]


@kernel
def _multiply(
    indptr: HostArray,
    rows: HostArray,
    source_slots: HostArray,
    weights: HostArray | None,
    vector: HostArray,
    product: HostArray,
    start: int,
    stop: int,
) -> None:
    entry = uint64(indptr[start])
    for node in rows[start:stop]:
        product[node], entry = row_sum(indptr, source_slots, weights, vector, uint64(node), entry)
