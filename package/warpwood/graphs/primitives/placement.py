"""Choose where a call on a graph runs, from its work, its copies and the depth of its searches."""

import math
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

import numpy as np

from warpwood.device import Engine, Operation
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.runtime.costs import Call

PROBED_NODES = 1024
FEW_SOURCES = 32  # searches from fewer leave most of a card idle
SOURCES_AT_ONCE = 256  # about, in a block each


_Result = TypeVar("_Result")


def run_on_graph(
    operation: Operation[Any],
    graph: Adjacency,
    engine: str | None,
    compute: Callable[[Engine], _Result],
    call: Call,
    passes: int = 1,
) -> _Result:
    """`operation.run`, where the work is the nodes plus the edges, times the passes over them."""
    work = (graph.n_nodes + graph.n_entries) * passes
    return operation.run(engine, work, compute, call=call, **graph.placement)


def graph_call(graph: Adjacency, bytes_per_node: float = 8, rounds_per_level: float = 0) -> Call:
    """A call whose answer has `bytes_per_node`.

    The graph keeps its upload, so each call is charged a share: the n-th call one n-th.
    """
    csr = graph.csr
    parts = csr.indptr, csr.indices, csr.weights
    n_bytes = sum(part.nbytes for part in parts if part is not None)
    return Call(
        n_bytes / next(graph.kept("calls", lambda: count(1))),
        bytes_per_node * graph.n_nodes,
        lambda: rounds_per_level and rounds_per_level * graph.kept("depth", lambda: _depth(csr)),
    )


def searches_call(graph: Adjacency, n_sources: int, rounds_per_level: float) -> Call:
    """A call that searches from each of many sources."""
    call = graph_call(graph, 8, rounds_per_level * math.ceil(n_sources / SOURCES_AT_ONCE))
    return call._replace(blocks=n_sources, stays_on_host=n_sources < FEW_SOURCES)


def _depth(rows: Csr) -> float:
    """About how many levels a search has, from how fast three small searches grow."""
    entries = (np.arange(1, 4) * rows.n_entries // 4).astype(rows.indptr.dtype)
    starts = np.searchsorted(rows.indptr[1:-1], entries, side="right")
    return max(_depth_from(rows, int(start)) for start in starts) if rows.n_entries else 0


def _depth_from(rows: Csr, start: int) -> float:
    seen, frontier, sizes = {start}, [start], [1]
    while frontier and len(seen) < PROBED_NODES:
        found: set[int] = set()
        for node in frontier:
            row = rows.indices[rows.indptr[node] : rows.indptr[node + 1]]
            found.update(row[:PROBED_NODES].tolist())
            if len(found) > 2 * PROBED_NODES:
                break
        frontier = list(found - seen)
        seen.update(frontier)
        sizes.append(len(seen))
    n_levels = len(sizes) - 1
    if not frontier:
        return n_levels
    # The nodes within r levels go as r to some power: 1 on a path, 2 on roads, more with hubs.
    dimension = max(math.log2(sizes[-1] / sizes[n_levels // 2]), 1)
    return float(2 * n_levels * (rows.n_nodes / sizes[-1]) ** (1 / dimension))
