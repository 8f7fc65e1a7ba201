"""Bridges, in the order of `G.edges`."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.cache import edit_check
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, as_networkx, converted
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule
from warpwood.runtime.loading import load

PASSES = 30  # NetworkX's least cost
_ROOTED = "NetworkX looks only at the root's component"


def _cost(G: AnyGraph, root: Any) -> float | str:
    return PASSES if root is None else _ROOTED


@dispatch_rule(cost=_cost, compiled=True)
def bridges(G: AnyGraph, root: Any = None) -> Iterator[tuple[Any, Any]]:
    if root is not None:
        raise NeedsNetworkX(_ROOTED)
    if G.is_multigraph():  # whose bridges are named from the arrays
        converted(G).searchable()
    return _bridges(as_networkx(G))


@dispatch_rule(cost=_cost, compiled=True)
def has_bridges(G: AnyGraph, root: Any = None) -> bool:
    if root is not None:
        raise NeedsNetworkX(_ROOTED)
    conversion = converted(G)
    bundles, on_no_cycle = conversion.adjacency().bundles, _entries_on_no_cycle(conversion)
    return bool((on_no_cycle if bundles is None else np.diff(bundles)[on_no_cycle] == 1).any())


def _bridges(G: AnyGraph) -> Iterator[tuple[Any, Any]]:
    """Like NetworkX, find the cycles once, and then list the live edges that were on none."""
    conversion = converted(G)
    edges, on_no_cycle = conversion.adjacency(), _entries_on_no_cycle(conversion)

    def pairs(entries: HostArray) -> Iterator[tuple[Any, Any]]:
        tails, heads = edges.tails[entries], edges.indices[entries]
        return zip(conversion.named(tails), conversion.named(heads), strict=True)

    found = pairs(on_no_cycle & (edges.tails < edges.indices))
    if G.is_multigraph():
        yield from ((u, v) for u, v in found if len(G[u][v]) == 1)
        return
    bridges, on_cycles, seen = set(found), cache(lambda: set(pairs(~on_no_cycle))), set()
    tails, is_current = {u for u, _ in bridges}, edit_check(G)
    sizes = chain(np.diff(edges.indptr).tolist(), repeat(-1))
    for (u, row), size in zip(compat.rows(G).items(), sizes, strict=False):
        if len(row) != size or not is_current():
            yield from [(u, v) for v in row if v not in seen and (u, v) not in on_cycles()]
        elif u in tails:
            for v in list(row):
                if (u, v) in bridges:
                    yield u, v
        seen.add(u)


def _entries_on_no_cycle(conversion: Conversion) -> HostArray:
    """Parallel edges count as one."""
    edges = conversion.adjacency()
    kernel = load("warpwood.integrations.networkx.replay._numba_bridges").parents_over_bridges
    parents = kernel(edges.indptr, edges.indices)
    return np.asarray(
        (parents[edges.tails] == edges.indices) | (parents[edges.indices] == edges.tails)
    )
