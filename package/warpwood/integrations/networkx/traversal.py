"""NetworkX's searches whose results have an order, with its signatures and its exceptions.

As in NetworkX, a generator looks at the graph and its arguments only when first advanced, and a
source comes back as the very object that the caller passed.
"""

import math
import re
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.integrations.networkx.conversion import Conversion, converted
from warpwood.integrations.networkx.offers import is_limit, is_none, offer
from warpwood.integrations.networkx.ordered_search import Found, OrderedAdjacency


@offer(depth_limit=is_limit, sort_neighbors=is_none)
def bfs_edges(
    G: Any,
    source: Any,
    reverse: bool = False,
    depth_limit: float | None = None,
    sort_neighbors: None = None,
) -> Iterator[tuple[Any, Any]]:
    for parents, children, _ in _tree_edges(G, source, depth_limit, reverse=reverse):
        yield from zip(parents, children, strict=True)


@offer(depth_limit=is_limit, sort_neighbors=is_none)
def bfs_tree(
    G: Any,
    source: Any,
    reverse: bool = False,
    depth_limit: float | None = None,
    sort_neighbors: None = None,
) -> Any:
    tree = nx.DiGraph()
    tree.add_node(source)
    tree.add_edges_from(bfs_edges(G, source, reverse, depth_limit))
    return tree


@offer(depth_limit=is_limit, sort_neighbors=is_none)
def bfs_predecessors(
    G: Any, source: Any, depth_limit: float | None = None, sort_neighbors: None = None
) -> Iterator[tuple[Any, Any]]:
    if [int(part) for part in re.findall(r"\d+", nx.__version__)] >= [3, 7]:
        message = "NetworkX has deprecated bfs_predecessors; swap the pairs of bfs_edges instead"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
    for parents, children, _ in _tree_edges(G, source, depth_limit):
        yield from zip(children, parents, strict=True)


@offer(depth_limit=is_limit, sort_neighbors=is_none)
def bfs_successors(
    G: Any, source: Any, depth_limit: float | None = None, sort_neighbors: None = None
) -> Iterator[tuple[Any, list[Any]]]:
    childless = True
    for parents, children, found in _tree_edges(G, source, depth_limit):
        for start, stop in _runs(found.parents):
            childless = False
            yield parents[start], children[start:stop]
    if childless:
        yield source, []


@offer()
def bfs_layers(G: Any, sources: Any) -> Iterator[list[Any]]:
    # NetworkX's first layer has the order of a set.
    first_layer = list(set([sources] if sources in G else sources))
    for source in first_layer:
        require_node(G, source)
    if not first_layer:
        return
    yield first_layer.copy()
    conversion = converted(G)
    for found in _search(conversion, first_layer, None):
        nodes = conversion.named(found.nodes)
        for start, stop in _runs(found.depths):
            yield nodes[start:stop]


@offer(cutoff=is_limit)
def single_source_shortest_path_length(
    G: Any, source: Any, cutoff: float | None = None
) -> dict[Any, int]:
    if source not in G:
        raise nx.NodeNotFound(f"Source {source} is not in G")
    return _lengths(converted(G), source, cutoff)


@offer(cutoff=is_limit)
def single_target_shortest_path_length(
    G: Any, target: Any, cutoff: float | None = None
) -> dict[Any, int]:
    if target not in G:
        raise nx.NodeNotFound(f"Target {target} is not in G")
    return _lengths(converted(G), target, cutoff, reverse=True)


@offer(cutoff=is_limit)
def all_pairs_shortest_path_length(
    G: Any, cutoff: float | None = None
) -> Iterator[tuple[Any, dict[Any, int]]]:
    conversion = converted(G)
    for source in conversion.nodes.labels:
        yield source, _lengths(conversion, source, cutoff)


@offer(cutoff=is_limit)
def single_source_shortest_path(
    G: Any, source: Any, cutoff: float | None = None
) -> dict[Any, list[Any]]:
    if source not in G:
        raise nx.NodeNotFound(f"Source {source} not in G")
    paths = {source: [source]}
    for parent, child in bfs_edges(G, source, depth_limit=cutoff):
        paths[child] = paths[parent] + [child]
    return paths


def require_node(G: Any, node: Any) -> None:
    if node not in G:
        raise nx.NetworkXError(f"The node {node} is not in the graph.")


def require_source(G: Any, source: Any) -> None:
    """Raise what NetworkX's search does for a source that is unhashable or missing."""
    require_hashable(source)
    G.neighbors(source)


def require_hashable(source: Any) -> None:
    """From Python 3.14 the error names the container, and NetworkX's first one is a set."""
    set().add(source)


def whole_levels(limit: float | None, n_nodes: int) -> int:
    """How many levels NetworkX visits under `limit`: it goes on while `depth < limit`."""
    if limit is None or limit >= n_nodes:
        return n_nodes
    return math.ceil(limit) if limit > 0 else 0


def _search(
    conversion: Conversion, sources: list[Any], limit: float | None, *, reverse: bool = False
) -> Iterator[Found]:
    levels = whole_levels(limit, len(conversion.nodes.labels))
    edges = conversion.adjacency(reverse=reverse)
    ordered = conversion.kept(reverse, lambda: OrderedAdjacency(edges.indptr, edges.indices))
    return ordered.search(conversion.nodes.positions(sources), levels)


def _tree_edges(
    G: Any, source: Any, limit: float | None, *, reverse: bool = False
) -> Iterator[tuple[list[Any], list[Any], Found]]:
    """Runs of the search tree's edges, as parents and children."""
    require_source(G, source)
    conversion = converted(G)
    for found in _search(conversion, [source], limit, reverse=reverse):
        from_source = int(found.depths.searchsorted(2))
        parents = [source] * from_source + conversion.named(found.parents[from_source:])
        yield parents, conversion.named(found.nodes), found


def _lengths(
    conversion: Conversion, source: Any, cutoff: float | None, *, reverse: bool = False
) -> dict[Any, int]:
    lengths = {source: 0}
    for found in _search(conversion, [source], cutoff, reverse=reverse):
        lengths.update(zip(conversion.named(found.nodes), found.depths.tolist(), strict=True))
    return lengths


def _runs(values: HostArray) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of equal values, none of which is -1."""
    return pairwise(np.flatnonzero(np.diff(values, prepend=-1, append=-1)).tolist())
