"""NetworkX's searches whose results are sets, counts or verdicts.

NetworkX itself refuses a directed graph for the connected components, and an undirected one for
the weak ones, before it dispatches.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import networkx as nx

from warpwood.graphs.cohesion import components
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.algorithms.traversal import (
    require_hashable,
    require_node,
    require_source,
)
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, converted, last_conversion
from warpwood.integrations.networkx.generators import resumable, row_check
from warpwood.integrations.networkx.replay.searches import Replay
from warpwood.integrations.networkx.rules import dispatch_rule, is_real
from warpwood.integrations.networkx.watching import kernels


def _walked(G: AnyGraph, source: Any, *, reverse: bool) -> set[Any]:
    require_source(G, source)
    rows, seen, found = compat.rows(G, reverse), {source}, [source]
    for node in found:
        for other in rows[node]:
            if other not in seen:
                seen.add(other)
                found.append(other)
    return set(found[1:])


@dispatch_rule(compiled=True, short=partial(_walked, reverse=False))
def descendants(G: AnyGraph, source: Any) -> set[Any]:
    require_source(G, source)
    return set(_reached(G, source))


@dispatch_rule(compiled=True, short=partial(_walked, reverse=True))
def ancestors(G: AnyGraph, source: Any) -> set[Any]:
    require_source(G, source)
    return set(_reached(G, source, reverse=True))


@dispatch_rule(compiled=True, distance=is_real)
def descendants_at_distance(G: AnyGraph, source: Any, distance: float) -> set[Any]:
    require_node(G, source)
    if distance == 0:
        return {source}
    conversion = last_conversion(G)
    if not (0 < distance < len(conversion.nodes.labels) and distance == int(distance)):
        return set()
    with Replay(conversion) as replay:
        nodes, _, depths = replay.breadth_first([source], distance, reverse=False)
    return set(conversion.named(nodes[depths == int(distance)]))


@dispatch_rule(compiled=True)
def node_connected_component(G: AnyGraph, n: Any) -> set[Any]:
    if n not in G:
        require_hashable(n)
        compat.rows(nx.Graph() if isinstance(G, Graph) else G)[n]  # raises what NetworkX does
    return {n, *_reached(G, n)}


@dispatch_rule()
def is_connected(G: AnyGraph) -> bool:
    if not len(G):
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    return number_connected_components(G) == 1


@dispatch_rule(compiled=True)
def connected_components(G: AnyGraph) -> Iterator[set[Any]]:
    name = "weakly_connected_components" if G.is_directed() else "connected_components"
    return resumable(G, name, _components)


@dispatch_rule()
def number_connected_components(G: AnyGraph) -> int:
    conversion = converted(G)
    return conversion.cached(
        "number of components", lambda: components.connected_components(conversion.graph).n_groups
    )


is_weakly_connected = is_connected
weakly_connected_components = connected_components
number_weakly_connected_components = number_connected_components


def _components(conversion: Conversion) -> Iterator[set[Any]]:
    """Sets that iterate as NetworkX's do, since their nodes go in one by one in its order."""

    def find() -> tuple[list[Any], list[int], Any]:
        out, back = conversion.searchable(), conversion.searchable(reverse=True)
        sides = [out, back] if conversion.directed else [out]
        arrays = (out.indptr, back.indptr), (out.indices, back.indices)
        found, offsets = kernels().components(*arrays, len(sides))
        return conversion.named(found), offsets.tolist(), row_check(found, *sides)

    members, offsets, check = conversion.cached("components", find)
    for start, stop in pairwise(offsets):
        check(start, stop)
        yield set(members[start:stop])


def _reached(G: AnyGraph, source: Any, *, reverse: bool = False) -> list[Any]:
    """The nodes, other than itself, that `source` reaches, in the order of their discovery."""
    conversion = last_conversion(G)
    with Replay(conversion) as replay:
        return conversion.named(replay.breadth_first([source], None, reverse)[0, 1:])
