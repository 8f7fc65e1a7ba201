"""NetworkX's shortest paths by number of edges, with its order and its choice among ties."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import networkx as nx

from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.cache import edit_check, entry_of
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, as_networkx, last_conversion
from warpwood.integrations.networkx.replay.searches import Replay
from warpwood.integrations.networkx.rules import dispatch_rule, is_limit

BY_SOURCE = "NetworkX asks for each source's search by itself; see that function"

_search = dispatch_rule(compiled=True, cutoff=is_limit)
_all_pairs = dispatch_rule(cost=BY_SOURCE, compiled=True, cutoff=is_limit)


@_search
def single_source_shortest_path_length(
    G: AnyGraph, source: Any, cutoff: float | None = None
) -> dict[Any, int]:
    require_ends(G, Source=source)
    return hop_counts(last_conversion(G), source, cutoff)


@_search
def single_target_shortest_path_length(
    G: AnyGraph, target: Any, cutoff: float | None = None
) -> dict[Any, int]:
    require_ends(G, Target=target)
    return hop_counts(last_conversion(G), target, cutoff, reverse=True)


@_all_pairs
def all_pairs_shortest_path_length(
    G: AnyGraph, cutoff: float | None = None
) -> Iterator[tuple[Any, dict[Any, int]]]:
    ours = partial(hop_counts, cutoff=cutoff)
    return from_each(G, ours, "single_source_shortest_path_length", cutoff=cutoff)


@_search
def single_source_shortest_path(
    G: AnyGraph, source: Any, cutoff: float | None = None
) -> dict[Any, list[Any]]:
    if source not in G:
        raise nx.NodeNotFound(f"Source {source} not in G")
    return _paths(last_conversion(G), source, cutoff)


@_search
def single_target_shortest_path(
    G: AnyGraph, target: Any, cutoff: float | None = None
) -> dict[Any, list[Any]]:
    if target not in G:
        raise nx.NodeNotFound(f"Target {target} not in G")
    return _paths(last_conversion(G), target, cutoff, reverse=True)


@_all_pairs
def all_pairs_shortest_path(
    G: AnyGraph, cutoff: float | None = None
) -> Iterator[tuple[Any, dict[Any, list[Any]]]]:
    return from_each(
        G, partial(_paths, cutoff=cutoff), "single_source_shortest_path", cutoff=cutoff
    )


@dispatch_rule(compiled=True)
def bidirectional_shortest_path(G: AnyGraph, source: Any, target: Any) -> list[Any]:
    require_ends(G, Source=source, Target=target)
    if source == target:
        return [source]
    with Replay(last_conversion(G)) as replay:
        path = replay.meet_breadth_first(source, target)
    if path is None:
        raise no_path(source, target)
    return path


def from_each(
    G: AnyGraph, ours: Callable[[Conversion, Any], Any], name: str, **options: Any
) -> Iterator[tuple[Any, Any]]:
    """Each node's search of G as it is then: ours, or once that cannot be, `nx.name`."""
    theirs: Any = compat.original(name)
    conversion, is_current = last_conversion(G), edit_check(G)
    plain = None if isinstance(G, Graph) or entry_of(G) else G
    for source in G:
        if plain is None and is_current():
            try:
                found = ours(conversion, source)
            except NotImplementedError:  # a generator is too late to decline
                plain = as_networkx(G, lengths=options.get("weight") == "weight")
            else:
                yield source, found
                continue
        yield source, theirs(G if plain is None else plain, source, **options)


def require_ends(G: AnyGraph, **nodes_by_role: Any) -> None:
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
