"""Work is counted, never timed, so that no clock chooses who answers.

The unit is a step: what NetworkX's breadth-first search spends on one neighbour, which is roughly
a tenth of a microsecond. NetworkX goes on answering until the steps that it has taken on a graph
would pay for converting it, and those on all graphs for loading the compiled code.
"""

import sys
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

from warpwood import device
from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.cache import CacheEntry, entry_of
from warpwood.integrations.networkx.compat import AnyGraph

STEPS_PER_NODE = 4
# Our fixed cost for a call that runs on an engine, and for one that runs a compiled search.
ENGINE_CALL_STEPS, SEARCH_CALL_STEPS = 5_000, 1_500
LOADING_STEPS = 1_500_000
# A conversion with its weights, in searches of the whole graph. A search may need both directions
# and the weights' types too, and is often the last before an edit, so it assumes the worst.
CONVERSION_PASSES, SEARCH_CONVERSION_PASSES = 8, 24
# How much slower NetworkX's steps are with weights, with parallel edges too, and through a view.
WEIGHTED, WEIGHTED_MULTIGRAPH, VIEW = 4, 10, 4

TOO_SMALL = "the work is so small that NetworkX is quicker; nothing to gain"
NOT_LOADED = "the work so far would not pay for loading the compiled code; longer runs gain"
NOT_CONVERTED = "the work since the last edit would not pay for a conversion; group the edits"

_steps_towards_loading = 0.0


def size(G: AnyGraph, entry: CacheEntry | None) -> int:
    """The steps of one search of the whole graph. NetworkX must filter a view's rows whole."""
    if entry is not None and entry.size is not None:
        return entry.size
    shown = None
    while (parent := compat.viewed_graph(G)) is not None:
        shown, G = compat.shown_nodes(G) if shown is None else shown, parent
    table = compat.rows(G)
    rows = table.values() if shown is None else list(map(table.get, shown, repeat(())))
    steps = sum(map(len, rows)) + STEPS_PER_NODE * len(rows)
    if entry is not None:
        entry.size = steps
    return steps


def slowdown(G: AnyGraph, weight: object) -> int:
    return 1 if weight is None else WEIGHTED_MULTIGRAPH if G.is_multigraph() else WEIGHTED


def why_unpaid(
    G: AnyGraph, entry: CacheEntry | None, steps: float, *, search: bool, compiled: bool
) -> str | None:
    """Count a call's steps, and say what the count so far does not yet pay for."""
    if not steps >= (SEARCH_CALL_STEPS if compiled else ENGINE_CALL_STEPS):
        return TOO_SMALL
    balance = steps
    if entry is not None:
        entry.balance = balance = entry.balance + steps
    if entry is None or entry.conversion is None:
        passes = balance / (SEARCH_CONVERSION_PASSES if search else CONVERSION_PASSES)
        # Counting the edges visits every node, which a short search must not have to wait for.
        if (entry and passes < STEPS_PER_NODE * entry.n_nodes) or passes < size(G, entry):
            return NOT_CONVERTED
    elif balance < 0:
        return entry.obstacle or NOT_CONVERTED
    return NOT_LOADED if compiled and not pays_for_loading(steps) else None


def pays_for_loading(steps: float) -> bool:
    """Count steps that the compiled code would have saved, and say whether they now pay for it."""
    global _steps_towards_loading
    _steps_towards_loading += steps
    # Starting Numba is most of a load.
    needed = LOADING_STEPS / 10 if "warpwood.runtime.jit" in sys.modules else LOADING_STEPS
    return _steps_towards_loading >= needed


def charge(G: AnyGraph, passes: float) -> None:
    """Take twice the price of reading G again from its balance, so that such edits cannot lose."""
    if entry := entry_of(G):
        price = 2 * passes * size(G, entry)
        entry.balance = min(entry.balance, 2 * price) - price


def can_compile() -> bool:
    return device.named_engine(None) != "numpy" and device.best_host_engine() == "numba"


class StepCounter:
    """How far NetworkX's code has searched, in the rows that it has read from `counted(G)`."""

    def __init__(self) -> None:
        self.steps = 0

    def counted(self, G: AnyGraph) -> AnyGraph:
        sides = (_CountedRows(compat.rows(G, reverse), self) for reverse in (False, True))
        return compat.stand_in(G, compat.node_table(G), *sides)


class _CountedRows(Mapping[Any, Any]):
    def __init__(self, rows: compat.Rows, counter: StepCounter) -> None:
        self._rows, self._counter = rows, counter

    def __getitem__(self, node: Any) -> Mapping[Any, Any]:
        row = self._rows[node]
        # The length of a view's row would take as long to find as the search spends on it.
        self._counter.steps += STEPS_PER_NODE + (len(row) if type(row) is dict else 4 * VIEW)
        return row

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
