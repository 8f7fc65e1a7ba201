"""Maximal cliques and short cycles: NetworkX's, but in an order of our own.

There may be exponentially many, so each kernel keeps its search in arrays and stops when its buffer
is full. Like NetworkX, both read the graph once, when the first item is asked for.
"""

import gc
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs import csr
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, converted
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule, is_integer, is_none
from warpwood.runtime.loading import load

CLIQUE_PASSES, CYCLE_PASSES = 15, 100  # NetworkX's least cost
BUFFER = 1 << 16  # nodes


@dispatch_rule(cost=CLIQUE_PASSES, compiled=True, exact=False, nodes=is_none)
def find_cliques(G: AnyGraph, nodes: None = None) -> Iterator[list[Any]]:
    conversion = converted(G)
    labels, rows = _by_degree(conversion)
    search = load("warpwood.integrations.networkx.replay._numba_cliques").search
    yield from _listed(labels, search(rows, BUFFER))


@dispatch_rule(cost=CYCLE_PASSES, compiled=True, exact=False, length_bound=is_integer)
def simple_cycles(G: AnyGraph, length_bound: Any = None) -> Iterator[list[Any]]:
    if length_bound < 2:
        raise NeedsNetworkX("only self-loops are that short")
    return _cycles(G, int(length_bound))


def _cycles(G: AnyGraph, bound: int) -> Iterator[list[Any]]:
    conversion = converted(G)
    edges, (labels, rows) = conversion.adjacency(), _by_degree(conversion)
    yield from ([node] for node in conversion.named(edges.tails[edges.tails == edges.indices]))
    if edges.bundles is not None and not conversion.directed:
        doubled = (np.diff(edges.bundles) > 1) & (edges.tails > edges.indices)
        ends = conversion.named(edges.tails[doubled]), conversion.named(edges.indices[doubled])
        yield from map(list, zip(*ends, strict=True))
    search = load("warpwood.integrations.networkx.replay._numba_cycles").search
    yield from _listed(labels, search(rows, conversion.directed, bound, BUFFER))


def _by_degree(conversion: Conversion) -> tuple[HostArray, csr.Csr]:
    """The nodes by rising degree, and rows without self-loops that are numbered so."""

    def build() -> tuple[HostArray, csr.Csr]:
        edges = conversion.adjacency()
        order = np.argsort(np.diff(edges.indptr), kind="stable")
        rank, links = np.argsort(order), edges.tails != edges.indices
        pairs = csr.new_edge_list(np, int(links.sum()), room_to_mirror=False)
        pairs[:, csr.SOURCE] = rank[edges.tails[links]]
        pairs[:, csr.TARGET] = rank[edges.indices[links]]
        return conversion.labels.take(order), csr.from_edge_list(pairs, None, len(order))

    return conversion.cached("by degree", build)


def _listed(
    labels: HostArray, batches: Iterator[tuple[HostArray, HostArray]]
) -> Iterator[list[Any]]:
    def cut(batch: tuple[HostArray, HostArray]) -> list[list[Any]]:
        """NumPy makes lists of one length far quicker than slices do."""
        nodes, starts, sizes = batch[0], batch[1][:-1], np.diff(batch[1])
        was_collecting = gc.isenabled()
        gc.disable()  # or collections, which can free none of these, would take most of the time
        try:
            found = []
            for size in np.flatnonzero(np.bincount(sizes)):
                table = nodes.take(starts[sizes == size, None] + np.arange(size))
                found += labels.take(table).tolist()
            return found
        finally:
            if was_collecting:
                gc.enable()

    return chain.from_iterable(map(cut, batches))
