"""NetworkX's searches whose results are sets, counts or verdicts.

NetworkX itself refuses a directed graph for the connected components, and an undirected one for
the weak ones, before it dispatches.
"""

from collections.abc import Iterator
from typing import Any

import networkx as nx

from warpwood.arrays import HostArray
from warpwood.graphs.cohesion import components
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx.algorithms.traversal import (
    require_hashable,
    require_node,
    require_source,
)
from warpwood.integrations.networkx.conversion import Conversion, converted
from warpwood.integrations.networkx.replay.searches import Replay
from warpwood.integrations.networkx.rules import dispatch_rule, is_real


@dispatch_rule(compiled=True)
def descendants(G: Any, source: Any) -> set[Any]:
    require_source(G, source)
    return _reached(G, source)


@dispatch_rule(compiled=True)
def ancestors(G: Any, source: Any) -> set[Any]:
    require_source(G, source)
    return _reached(G, source, reverse=True)


@dispatch_rule(compiled=True, distance=is_real)
def descendants_at_distance(G: Any, source: Any, distance: float) -> set[Any]:
    require_node(G, source)
    if distance == 0:
        return {source}
    conversion = converted(G)
    if not (0 < distance < len(conversion.nodes.labels) and distance == int(distance)):
        return set()
    with Replay(conversion) as replay:
        nodes, _, depths = replay.breadth_first([source], distance, reverse=False)
    return set(conversion.named(nodes[depths == int(distance)]))


@dispatch_rule(compiled=True)
def node_connected_component(G: Any, n: Any) -> set[Any]:
    if n not in G:
        require_hashable(n)
        (nx.Graph() if isinstance(G, Graph) else G)._adj[n]  # raises what NetworkX does
    component = _reached(G, n)
    component.add(n)
    return component


@dispatch_rule()
def is_connected(G: Any) -> bool:
    conversion = converted(G)
    if not conversion.nodes.labels:
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    return len(_components(conversion)[1]) == 1


@dispatch_rule()
def connected_components(G: Any) -> Iterator[set[Any]]:
    members, starts, stops = _components(converted(G))
    for start, stop in zip(starts, stops, strict=True):
        yield set(members[start:stop])


@dispatch_rule()
def number_connected_components(G: Any) -> int:
    return len(_components(converted(G))[1])


is_weakly_connected = is_connected
weakly_connected_components = connected_components
number_weakly_connected_components = number_connected_components


def _components(conversion: Conversion) -> tuple[list[Any], list[int], list[int]]:
    """The nodes by component, and where each starts and stops, in order of first nodes."""

    def find() -> tuple[list[Any], list[int], list[int]]:
        positions, offsets = components.connected_components(conversion.graph)._by_group
        order: HostArray = positions[offsets[:-1]].argsort()
        return conversion.named(positions), offsets[order].tolist(), offsets[order + 1].tolist()

    return conversion.cached("weak components", find)


def _reached(G: Any, source: Any, *, reverse: bool = False) -> set[Any]:
    """The nodes, other than itself, that `source` reaches."""
    conversion = converted(G)
    with Replay(conversion) as replay:
        return set(conversion.named(replay.breadth_first([source], None, reverse)[0, 1:]))
