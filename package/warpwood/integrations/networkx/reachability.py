"""NetworkX's searches whose results are sets, counts or verdicts. They run on any engine.

NetworkX itself refuses a directed graph for the connected components, and an undirected one for
the weak ones, before it dispatches.
"""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np

from warpwood.graphs.cohesion import components
from warpwood.graphs.paths.bfs import bfs
from warpwood.integrations.networkx.conversion import converted
from warpwood.integrations.networkx.offers import is_real, offer
from warpwood.integrations.networkx.traversal import require_hashable, require_node, require_source


@offer()
def descendants(G: Any, source: Any) -> set[Any]:
    require_source(G, source)
    return _reached(G, source)


@offer()
def ancestors(G: Any, source: Any) -> set[Any]:
    require_source(G, source)
    return _reached(G, source, reverse=True)


@offer(distance=is_real)
def descendants_at_distance(G: Any, source: Any, distance: float) -> set[Any]:
    require_node(G, source)
    if distance == 0:
        return {source}
    if not (0 < distance < len(G) and distance == int(distance)):
        return set()
    conversion = converted(G)
    result = bfs(conversion.graph, conversion.position(source), depth_limit=int(distance))
    return set(conversion.named(np.flatnonzero(result.distances == int(distance))))


@offer()
def node_connected_component(G: Any, n: Any) -> set[Any]:
    require_hashable(n)
    G._adj[n]  # raises what NetworkX does for a missing node
    component = _reached(G, n)
    component.add(n)
    return component


@offer()
def is_connected(G: Any) -> bool:
    if not len(G):
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    return bool(bfs(converted(G).undirected, 0).distances.min() >= 0)


@offer()
def connected_components(G: Any) -> Iterator[set[Any]]:
    conversion = converted(G)
    positions, offsets = components.connected_components(conversion.undirected)._by_group
    members = conversion.named(positions)
    order = positions[offsets[:-1]].argsort()  # NetworkX's: by each component's first node
    for start, stop in zip(offsets[order].tolist(), offsets[order + 1].tolist(), strict=True):
        yield set(members[start:stop])


@offer()
def number_connected_components(G: Any) -> int:
    return components.connected_components(converted(G).undirected).n_groups


is_weakly_connected = is_connected
weakly_connected_components = connected_components
number_weakly_connected_components = number_connected_components


def _reached(G: Any, source: Any, *, reverse: bool = False) -> set[Any]:
    """The nodes, other than itself, that `source` reaches."""
    conversion = converted(G)
    result = bfs(conversion.graph, conversion.position(source), reverse=reverse)
    return set(conversion.named(np.flatnonzero(result.distances > 0)))
