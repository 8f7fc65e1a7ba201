"""NetworkX's breadth-first traversals, with its order, its signatures and its exceptions.

As in NetworkX, a generator looks at the graph and its arguments only when first advanced, and a
source comes back as the very object that the caller passed.
"""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx.compat import RELEASE
from warpwood.integrations.networkx.conversion import Conversion, converted
from warpwood.integrations.networkx.replay.searches import Replay
from warpwood.integrations.networkx.rules import dispatch_rule, is_limit, is_none

# A generator may be abandoned, so it searches for a few nodes, and then again for ever more.
FIRST_NODES, GROWTH = 64, 8
NODES, PARENTS, DEPTHS = range(3)

_traversal = dispatch_rule(compiled=True, depth_limit=is_limit, sort_neighbors=is_none)


@_traversal
def bfs_edges(
    G: Any,
    source: Any,
    reverse: bool = False,
    depth_limit: float | None = None,
    sort_neighbors: None = None,
) -> Iterator[tuple[Any, Any]]:
    for parents, children, _ in _tree_edges(G, source, depth_limit, reverse, NODES):
        yield from zip(parents, children, strict=True)


@_traversal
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


@_traversal
def bfs_predecessors(
    G: Any, source: Any, depth_limit: float | None = None, sort_neighbors: None = None
) -> Iterator[tuple[Any, Any]]:
    if RELEASE >= (3, 7):
        message = "NetworkX has deprecated bfs_predecessors; swap the pairs of bfs_edges instead"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
    for parents, children, _ in _tree_edges(G, source, depth_limit, False, NODES):
        yield from zip(children, parents, strict=True)


@_traversal
def bfs_successors(
    G: Any, source: Any, depth_limit: float | None = None, sort_neighbors: None = None
) -> Iterator[tuple[Any, list[Any]]]:
    childless = True
    for parents, children, part in _tree_edges(G, source, depth_limit, False, PARENTS):
        for start, stop in _runs(part[PARENTS]):
            childless = False
            yield parents[start], children[start:stop]
    if childless:
        yield source, []


@dispatch_rule(compiled=True)
def bfs_layers(G: Any, sources: Any) -> Iterator[list[Any]]:
    # NetworkX's first layer has the order of a set.
    first_layer = list(set([sources] if sources in G else sources))
    for source in first_layer:
        require_node(G, source)
    if not first_layer:
        return
    yield first_layer.copy()
    conversion = converted(G)
    for part in _parts(conversion, first_layer, None, False, DEPTHS):
        nodes = conversion.named(part[NODES])
        for start, stop in _runs(part[DEPTHS]):
            yield nodes[start:stop]


def require_node(G: Any, node: Any) -> None:
    if node not in G:
        raise nx.NetworkXError(f"The node {node} is not in the graph.")


def require_source(G: Any, source: Any) -> None:
    """Raise what NetworkX's search does for a source that is unhashable or missing."""
    if source not in G:
        require_hashable(source)
        if isinstance(G, Graph):
            G = nx.DiGraph() if G.directed else nx.Graph()
        G.neighbors(source)


def require_hashable(source: Any) -> None:
    """From Python 3.14 the error names the container, and NetworkX's first one is a set."""
    set().add(source)


def _parts(
    conversion: Conversion, sources: list[Any], limit: float | None, reverse: bool, whole: int
) -> Iterator[HostArray]:
    """The search tree beyond the sources, in parts that split no run of its row `whole`."""
    given, most, complete = len(sources), len(sources) + FIRST_NODES, False
    while not complete:
        with Replay(conversion) as replay:
            tree = replay.breadth_first(sources, limit, reverse, most)
        stop = tree.shape[1]
        complete = stop < most
        if not complete:
            stop -= np.count_nonzero(tree[whole, given:] == tree[whole, -1])
        yield tree[:, given:stop]
        given, most = stop, most * GROWTH


def _tree_edges(
    G: Any, source: Any, limit: float | None, reverse: bool, whole: int
) -> Iterator[tuple[list[Any], list[Any], HostArray]]:
    """Parts of the search tree, as parents and children."""
    require_source(G, source)
    conversion = converted(G)
    for part in _parts(conversion, [source], limit, reverse, whole):
        from_source = int(part[DEPTHS].searchsorted(np.int32(2)))
        parents = [source] * from_source + conversion.named(part[PARENTS, from_source:])
        yield parents, conversion.named(part[NODES]), part


def _runs(values: HostArray) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of equal values."""
    changes = (values[1:] != values[:-1]).nonzero()[0] + 1
    return pairwise([0, *changes.tolist(), len(values)] if len(values) else [])
