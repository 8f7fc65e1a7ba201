"""NetworkX's shortest paths by number of edges, with its order and its choice among ties."""

from collections.abc import Iterator
from typing import Any

import networkx as nx

from warpwood.integrations.networkx.conversion import Conversion, converted
from warpwood.integrations.networkx.replay.searches import Replay
from warpwood.integrations.networkx.rules import dispatch_rule, is_limit

_search = dispatch_rule(compiled=True, cutoff=is_limit)


@_search
def single_source_shortest_path_length(
    G: Any, source: Any, cutoff: float | None = None
) -> dict[Any, int]:
    require_ends(G, Source=source)
    return hop_counts(converted(G), source, cutoff)


@_search
def single_target_shortest_path_length(
    G: Any, target: Any, cutoff: float | None = None
) -> dict[Any, int]:
    require_ends(G, Target=target)
    return hop_counts(converted(G), target, cutoff, reverse=True)


@_search
def all_pairs_shortest_path_length(
    G: Any, cutoff: float | None = None
) -> Iterator[tuple[Any, dict[Any, int]]]:
    conversion = converted(G)
    for source in conversion.nodes.labels:
        yield source, hop_counts(conversion, source, cutoff)


@_search
def single_source_shortest_path(
    G: Any, source: Any, cutoff: float | None = None
) -> dict[Any, list[Any]]:
    if source not in G:
        raise nx.NodeNotFound(f"Source {source} not in G")
    return _paths(converted(G), source, cutoff)


@_search
def single_target_shortest_path(
    G: Any, target: Any, cutoff: float | None = None
) -> dict[Any, list[Any]]:
    if target not in G:
        raise nx.NodeNotFound(f"Target {target} not in G")
    return _paths(converted(G), target, cutoff, reverse=True)


@_search
def all_pairs_shortest_path(
    G: Any, cutoff: float | None = None
) -> Iterator[tuple[Any, dict[Any, list[Any]]]]:
    conversion = converted(G)
    for source in conversion.nodes.labels:
        yield source, _paths(conversion, source, cutoff)


@dispatch_rule(compiled=True)
def bidirectional_shortest_path(G: Any, source: Any, target: Any) -> list[Any]:
    require_ends(G, Source=source, Target=target)
    if source == target:
        return [source]
    with Replay(converted(G)) as replay:
        path = replay.meet_breadth_first(source, target)
    if path is None:
        raise no_path(source, target)
    return path


def require_ends(G: Any, **nodes_by_role: Any) -> None:
    for role, node in nodes_by_role.items():
        if node not in G:
            raise nx.NodeNotFound(f"{role} {node} is not in G")


def no_path(source: Any, target: Any) -> Exception:
    error: Exception = nx.NetworkXNoPath(f"No path between {source} and {target}.")
    return error


def paths_along(
    roots: list[Any], nodes: list[Any], parents: list[Any], *, reverse: bool = False
) -> dict[Any, list[Any]]:
    """Each node's path from its root, or to it. A parent comes before its children."""
    paths = {root: [root] for root in roots}
    for node, parent in zip(nodes, parents, strict=True):
        paths[node] = [node, *paths[parent]] if reverse else paths[parent] + [node]
    return paths


def hop_counts(
    conversion: Conversion, source: Any, cutoff: float | None, *, reverse: bool = False
) -> dict[Any, int]:
    with Replay(conversion) as replay:
        tree = replay.breadth_first([source], cutoff, reverse)
    nodes = conversion.named(tree[0])
    nodes[0] = source
    return dict(zip(nodes, tree[2].tolist(), strict=True))


def _paths(
    conversion: Conversion, source: Any, cutoff: float | None, *, reverse: bool = False
) -> dict[Any, list[Any]]:
    with Replay(conversion) as replay:
        tree = replay.breadth_first([source], cutoff, reverse)
    nodes, parents = conversion.named(tree[:2, 1:])
    return paths_along([source], nodes, parents, reverse=reverse)
