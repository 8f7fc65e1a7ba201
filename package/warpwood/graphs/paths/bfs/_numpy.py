"""BFS in NumPy and SciPy. `_level_by_level` is the specification."""

from collections.abc import Iterator

import numpy as np

from warpwood.arrays import INT32_MAX, HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.graphs.paths.reached import NO_TARGET, Reached

# Up to this depth limit, stopping early is worth a round of NumPy calls per level.
SHALLOW_LEVELS = 16
# SciPy's search cannot be interrupted, and takes about a second over this many edges.
MAX_SCIPY_EDGES = 1 << 28
EDGES_PER_PIECE = 1 << 20


def distances(
    graph: Adjacency, sources: HostArray, depth_limit: int, target: int, reverse: bool
) -> Reached:
    rows = graph.successors(reverse=reverse)
    too_large = rows.n_entries > MAX_SCIPY_EDGES or rows.indptr.dtype != np.int32
    if too_large or depth_limit <= SHALLOW_LEVELS:
        return Reached(rows.n_nodes, _level_by_level(rows, sources, depth_limit, target))
    if target != NO_TARGET:
        distance = _level_by_level(rows, sources, SHALLOW_LEVELS, target)
        if distance[target] >= 0:
            return Reached(rows.n_nodes, distance)
    order, depths = _in_scipy(rows, sources)
    within = depths.searchsorted(depths[order == target].min(initial=depth_limit), side="right")
    distance = np.full(rows.n_nodes, -1, dtype=np.int32)
    distance[order[:within]] = depths[:within]
    return Reached(rows.n_nodes, distance)


def parents(graph: Adjacency, distance: HostArray, reverse: bool) -> HostArray:
    rows = graph.successors(reverse=reverse)
    parent = np.full(rows.n_nodes, INT32_MAX, dtype=np.int32)
    inner = np.flatnonzero((distance >= 0) & (distance < distance.max())).astype(np.int32)
    for nodes, degrees, targets in _edges_of(rows, inner):
        closer = distance[targets] == np.repeat(distance[nodes] + 1, degrees)
        np.minimum.at(parent, targets[closer], np.repeat(nodes, degrees)[closer])
    parent[parent == INT32_MAX] = -1
    return parent


def _level_by_level(rows: Csr, frontier: HostArray, depth_limit: int, target: int) -> HostArray:
    distance = np.full(rows.n_nodes, -1, dtype=np.int32)
    distance[frontier] = level = 0
    while len(frontier) and level < depth_limit and (target == NO_TARGET or distance[target] < 0):
        level += 1
        found = []
        for _, _, targets in _edges_of(rows, frontier):
            found.append(_distinct(targets[distance[targets] < 0], scratch=distance))
            distance[found[-1]] = level
        frontier = np.concatenate(found)
    return distance


def _distinct(nodes: HostArray, scratch: HostArray) -> HostArray:
    """One of each node, without sorting: of all the stamps written to it, one stays."""
    stamps = np.arange(len(nodes), dtype=np.int32)
    scratch[nodes] = stamps
    once: HostArray = nodes[scratch[nodes] == stamps]
    return once


def _edges_of(rows: Csr, nodes: HostArray) -> Iterator[tuple[HostArray, HostArray, HostArray]]:
    """Pieces of `nodes`, each with its degrees and all its neighbours end to end."""
    starts = rows.indptr[nodes]
    degrees = rows.indptr[nodes + 1] - starts
    ends = np.cumsum(degrees, dtype=np.int64)
    first = 0
    while first < len(nodes):
        done = ends[first] - degrees[first]
        piece = slice(first, int(np.searchsorted(ends, done + EDGES_PER_PIECE)) + 1)
        shifts = np.repeat(starts[piece] - (ends[piece] - degrees[piece]), degrees[piece])
        entries = shifts + np.arange(done, done + len(shifts))
        yield nodes[piece], degrees[piece], rows.indices[entries]
        first = piece.stop


def _in_scipy(rows: Csr, sources: HostArray) -> tuple[HostArray, HostArray]:
    """Every node that distinct `sources` reach, in queue order, and its depth."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    indptr, indices, n_nodes, root = rows.indptr, rows.indices, rows.n_nodes, int(sources[0])
    if len(sources) > 1:  # start from an extra node, whose row lists the sources
        indices, root = np.append(indices, sources.astype(np.int32)), n_nodes
        indptr = np.append(indptr, len(indices))
    # SciPy searches these dtypes as they are, with no copy and no sorting.
    parts = np.broadcast_to(1.0, len(indices)), indices, indptr.astype(np.int32, copy=False)
    order, parent_of = breadth_first_order(csr_array(parts, shape=(len(indptr) - 1,) * 2), root)
    order = order[1:] if root == n_nodes else order
    n_children = np.bincount(parent_of[order[len(sources) :]], minlength=n_nodes)[order]
    return order, _depths(len(sources), n_children)


def _depths(n_sources: int, n_children: HostArray) -> HostArray:
    """The depth of each node in a queue, given how many nodes each one added to it."""
    # `reach[k]` is the length of the queue once its first k nodes are done.
    reach = n_sources + np.append(0, n_children.cumsum()).astype(np.int32)
    level_ends = np.zeros(1, dtype=np.int32)
    while level_ends[-1] < len(n_children):  # doubling: a million levels take twenty rounds
        level_ends = np.append(level_ends, reach.take(level_ends))
        reach = reach.take(reach)
    return np.repeat(np.arange(len(level_ends) - 1, dtype=np.int32), np.diff(level_ends))
