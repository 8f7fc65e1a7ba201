"""NetworkX's breadth-first traversals, with its order, its signatures and its exceptions.

As in NetworkX, a generator looks at the graph and its arguments only when first advanced, and a
source comes back as the very object that the caller passed.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, last_conversion
from warpwood.integrations.networkx.edges import Edges
from warpwood.integrations.networkx.generators import EDITED, resumable, row_check
from warpwood.integrations.networkx.replay.searches import Replay
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule, is_limit, is_none

# A generator may be abandoned, so it searches for a few nodes, and then again for ever more.
FIRST_NODES, GROWTH = 64, 8
NODES, PARENTS, DEPTHS = range(3)

_traversal = dispatch_rule(compiled=True, depth_limit=is_limit, sort_neighbors=is_none)


@_traversal
def bfs_edges(
    G: AnyGraph,
    source: Any,
    reverse: bool = False,
    depth_limit: float | None = None,
    sort_neighbors: None = None,
) -> Iterator[tuple[Any, Any]]:
    items = partial(_tree_edges, source, reverse, depth_limit)
    return resumable(G, "bfs_edges", items, source, reverse, depth_limit, local=True)


@_traversal
def bfs_tree(
    G: AnyGraph,
    source: Any,
    reverse: bool = False,
    depth_limit: float | None = None,
    sort_neighbors: None = None,
) -> AnyGraph:
    tree = nx.DiGraph()
    tree.add_node(source)
    require_source(G, source)
    conversion = last_conversion(G)
    with Replay(conversion) as replay:
        found = replay.breadth_first([source], depth_limit, reverse)
    children, parents = conversion.named(found[:DEPTHS, 1:])
    n_first = int(np.count_nonzero(found[DEPTHS] == 1))
    parents[:n_first] = [source] * n_first
    tree.add_edges_from(zip(parents, children, strict=True))
    return tree


@_traversal
def bfs_predecessors(
    G: AnyGraph, source: Any, depth_limit: float | None = None, sort_neighbors: None = None
) -> Iterator[tuple[Any, Any]]:
    if RELEASE >= (3, 7):
        message = "NetworkX has deprecated bfs_predecessors; swap the pairs of bfs_edges instead"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
    for parent, child in bfs_edges(G, source, depth_limit=depth_limit):
        yield child, parent


@_traversal
def bfs_successors(
    G: AnyGraph, source: Any, depth_limit: float | None = None, sort_neighbors: None = None
) -> Iterator[tuple[Any, list[Any]]]:
    current = source
    children: list[Any] = []
    for parent, child in bfs_edges(G, source, depth_limit=depth_limit):
        if parent != current:
            yield current, children
            current, children = parent, []
        children.append(child)
    yield current, children


@dispatch_rule(compiled=True)
def bfs_layers(G: AnyGraph, sources: Any) -> Iterator[list[Any]]:
    if sources in G:
        sources = [sources]
    elif isinstance(sources, Iterator):
        sources = list(sources)
    yield from resumable(G, "bfs_layers", partial(_layers, sources), sources, local=True)


def require_node(G: AnyGraph, node: Any) -> None:
    if node not in G:
        raise nx.NetworkXError(f"The node {node} is not in the graph.")


def require_source(G: AnyGraph, source: Any) -> None:
    """Raise what NetworkX's search does for a source that is unhashable or missing."""
    if source not in G:
        require_hashable(source)
        if isinstance(G, Graph):
            G = nx.DiGraph() if G.directed else nx.Graph()
        G.neighbors(source)


def require_hashable(source: Any) -> None:
    """From Python 3.14 the error names the container, and NetworkX's first one is a set."""
    set().add(source)


def _growing_trees(
    conversion: Conversion, edges: Edges, sources: list[Any], limit: float | None
) -> Iterator[tuple[HostArray, bool]]:
    """Ever more of the search tree, and whether that is all of it."""
    most, is_whole = len(sources) + FIRST_NODES, False
    while not is_whole:
        with Replay(conversion) as replay:
            tree = replay.tree_of(edges, sources, limit, most)
        if not edges.holds(tree[NODES]):
            raise NeedsNetworkX(EDITED)
        is_whole, most = tree.shape[1] < most, most * GROWTH
        yield tree, is_whole


def _tree_edges(
    source: Any, reverse: bool, limit: float | None, conversion: Conversion
) -> Iterator[tuple[Any, Any]]:
    """NetworkX opens a node's row when it finds the node, and reads it when its turn comes."""
    require_source(conversion.source, source)
    edges, n_found, turn = conversion.searchable(reverse=reverse), 1, 0
    for tree, _ in _growing_trees(conversion, edges, [source], limit):
        nodes, (rows, sizes) = conversion.named(tree[NODES]), edges.rows_and_sizes(tree[NODES])
        nodes[0], positions, parents = source, tree[NODES].tolist(), tree[PARENTS].tolist()
        for rank in range(n_found, len(nodes)):
            while len(rows[turn]) == sizes[turn] and positions[turn] != parents[rank]:
                turn += 1
            if len(rows[turn]) != sizes[turn] or len(rows[rank]) != sizes[rank]:
                raise NeedsNetworkX(EDITED)
            yield nodes[turn], nodes[rank]
        n_found = len(nodes)
    if not edges.holds(tree[NODES, turn:]):
        raise NeedsNetworkX(EDITED)


def _layers(sources: Any, conversion: Conversion) -> Iterator[list[Any]]:
    first_layer = list(set(sources))  # NetworkX's has the order of a set
    for source in first_layer:
        require_node(conversion.source, source)
    if not first_layer:
        return
    edges, layer, start, stop = conversion.searchable(), first_layer.copy(), 0, len(first_layer)
    yield layer
    for tree, is_whole in _growing_trees(conversion, edges, first_layer, None):
        nodes, check = conversion.named(tree[NODES]), row_check(tree[NODES], edges)
        ends = (np.flatnonzero(np.diff(tree[DEPTHS])) + 1).tolist() + [len(nodes)] * 2 * is_whole
        for first, end in pairwise(end for end in ends if end >= stop):
            check(start, first)
            if layer != (nodes[start:first] if start else first_layer):
                raise NeedsNetworkX("the caller has changed a layer, which steers the search")
            layer, start, stop = nodes[first:end], first, end
            if layer:
                yield layer
