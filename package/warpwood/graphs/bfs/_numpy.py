"""BFS in NumPy and SciPy. `_level_by_level` is the specification."""

from collections.abc import Iterator

import numpy as np

from warpwood.arrays import INT32_MAX, HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr

# Up to this depth limit, stopping early is worth a round of NumPy calls per level.
SHALLOW_LEVELS = 16
# SciPy's search cannot be interrupted, and takes about a second over this many edges.
MAX_SCIPY_EDGES = 1 << 28
EDGES_PER_PIECE = 1 << 20


def distances(graph: Adjacency, sources: HostArray, depth_limit: int, reverse: bool) -> HostArray:
    rows = graph.rows(incoming=reverse)
    too_large = rows.n_entries > MAX_SCIPY_EDGES or rows.indptr.dtype != np.int32
    if too_large or depth_limit <= SHALLOW_LEVELS:
        return _level_by_level(rows, sources, depth_limit)
    return _from_scipy_order(rows, sources, depth_limit)


def parents(graph: Adjacency, distance: HostArray, reverse: bool) -> HostArray:
    rows = graph.rows(incoming=reverse)
    parent = np.full(rows.n_nodes, INT32_MAX, dtype=np.int32)
    inner = np.flatnonzero((distance >= 0) & (distance < distance.max())).astype(np.int32)
    for nodes, degrees, targets in _edges_of(rows, inner):
        closer = distance[targets] == np.repeat(distance[nodes] + 1, degrees)
        np.minimum.at(parent, targets[closer], np.repeat(nodes, degrees)[closer])
    parent[parent == INT32_MAX] = -1
    return parent


def _level_by_level(rows: Csr, frontier: HostArray, depth_limit: int) -> HostArray:
    distance = np.full(rows.n_nodes, -1, dtype=np.int32)
    distance[frontier] = level = 0
    while len(frontier) and level < depth_limit:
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
    distinct: HostArray = nodes[scratch[nodes] == stamps]
    return distinct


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


def _from_scipy_order(rows: Csr, sources: HostArray, depth_limit: int) -> HostArray:
    """SciPy's compiled search gives the visiting order and a tree; the levels follow from those."""
    from scipy.sparse.csgraph import breadth_first_order

    n_nodes, root, extra = rows.n_nodes, sources[0], int(len(sources) > 1)
    if extra:  # one more node, with an edge to each source
        indptr = np.append(rows.indptr, np.int32(rows.n_entries + len(sources)))
        rows, root = Csr(indptr, np.concatenate([rows.indices, sources]), None), n_nodes
    matrix = rows.to_scipy(np.broadcast_to(1.0, rows.n_entries))
    order, tree = breadth_first_order(matrix, root)
    children = np.bincount(tree[order[1:]], minlength=rows.n_nodes)[order]
    # The first k nodes visited have, with the root, the first `reach[k]` as their children.
    reach = np.concatenate([[1], 1 + np.cumsum(children)], dtype=np.int32)
    level_ends = np.zeros(1, dtype=np.int32)
    while level_ends[-1] < len(order):  # doubling: a million levels take twenty rounds
        level_ends = np.concatenate([level_ends, reach.take(level_ends)])
        reach = reach.take(reach)
    sizes = np.diff(level_ends)[: depth_limit + 1 + extra]
    levels = np.repeat(np.arange(-extra, len(sizes) - extra, dtype=np.int32), sizes)
    distance = np.full(rows.n_nodes, -1, dtype=np.int32)
    distance[order[: len(levels)]] = levels
    return distance[:n_nodes]
