"""Clauset, Newman and Moore's greedy communities, with NetworkX's merges in NetworkX's order.

Its rule is to merge the linked pair that gains most, and of equals the pair that sorts first, into
the node that sorts last. The kernel finds the merges with the same arithmetic. They are then made
on frozensets, so that those iterate as NetworkX's do.
"""

import math
from collections.abc import Hashable
from contextlib import suppress
from operator import lt
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import owners_of
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, as_networkx, converted
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule, is_attribute, is_real
from warpwood.runtime import cpu
from warpwood.runtime.loading import load

PASSES = 200  # NetworkX's least cost


@dispatch_rule(
    cost=PASSES,
    compiled=True,
    weight=is_attribute,
    resolution=lambda value: isinstance(value, int | float) and math.isfinite(value),
    cutoff=is_real,
    best_n=lambda value: value is None or is_real(value),
)
def greedy_modularity_communities(
    G: AnyGraph,
    weight: Hashable | None = None,
    resolution: float = 1,
    cutoff: int = 1,
    best_n: int | None = None,
) -> list[frozenset[Any]]:
    G = as_networkx(G)
    conversion, most = converted(G), len(G) if best_n is None else best_n
    if not 1 <= cutoff <= most <= len(G) or most == 1:
        raise NeedsNetworkX("the bounds on the number of communities leave nothing to search")
    order = conversion.cached("sorted nodes", lambda: _sorted_positions(conversion.nodes.labels))
    ends, links = _linked_pairs(conversion, weight, np.argsort(order))
    if not links.any():
        raise NeedsNetworkX("no edge between two nodes has any weight")
    # NetworkX adds up the degrees itself, since the last bits of a sum depend on Python's release.
    per_weight = 1 / G.size(weight)
    views, share = ((G.out_degree, G.in_degree), 1) if G.is_directed() else ((G.degree,), 0.5)
    degrees = np.array([list(dict(view(weight=weight)).values()) for view in views], np.float64)
    out, into = (degrees[side][order] * per_weight * share for side in (0, -1))
    a, b = ends.T
    gains = per_weight * links - resolution * (out[a] * into[b] + into[a] * out[b])

    kernel = load("warpwood.integrations.networkx.replay._numba_greedy").merges
    limits = float(resolution), float(cutoff), float(most)
    merges = cpu.interruptibly(lambda: kernel(ends.ravel(), gains, out, into, *limits), 50 * len(a))
    groups: list[Any] = list(map(frozenset, zip(conversion.nodes.labels)))
    for absorbed, kept in zip(*order[merges].T.tolist(), strict=True):
        groups[kept], groups[absorbed] = groups[absorbed] | groups[kept], None
    found = sorted(filter(None, groups), key=len, reverse=True)
    while len(found) > most:  # no edge is left between them
        found[:2] = [found[0] ^ found[1]]
    return found


def _sorted_positions(nodes: list[Any]) -> HostArray:
    with suppress(TypeError):
        order = sorted(range(len(nodes)), key=nodes.__getitem__)
        rising = list(map(nodes.__getitem__, order))
        if all(map(lt, rising, rising[1:])):
            return np.array(order)
    raise NeedsNetworkX("the nodes cannot be sorted, which is how ties are broken")


def _linked_pairs(
    conversion: Conversion, weight: Hashable | None, rank: HostArray
) -> tuple[HostArray, HostArray]:
    """Each pair's ranks, and its edges' weights added up in the order of `G.edges`."""
    edges, weights = conversion.adjacency(), conversion.weights(weight)
    _ = weights.number_type  # which declines numbers whose arithmetic is not a float's
    tails, heads = owners_of(edges.first_edges, len(edges.heads)), edges.heads
    listed = tails != heads if conversion.directed else tails < heads
    a, b = rank[tails[listed]], rank[heads[listed]]
    pairs, which = np.unique(np.minimum(a, b) * len(rank) + np.maximum(a, b), return_inverse=True)
    return np.stack(np.divmod(pairs, len(rank)), 1), np.bincount(which, weights.numbers[listed])
