"""SciPy's compiled breadth-first search, from several sources and with depths."""

import numpy as np

from warpwood.arrays import HostArray


def serial_search(
    indptr: HostArray, indices: HostArray, sources: HostArray
) -> tuple[HostArray, HostArray, HostArray]:
    """Every node that distinct `sources` reach, in queue order, with its parent and its depth.

    Rows are read in the order in which they are stored, and must total under 2^31 int32 entries.
    A source's parent means nothing. The search cannot be interrupted.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    n_nodes, root = len(indptr) - 1, int(sources[0])
    if len(sources) > 1:  # start from an extra node, whose row lists the sources
        indices, root = np.append(indices, sources.astype(np.int32)), n_nodes
        indptr = np.append(indptr, len(indices))
    # SciPy searches these dtypes as they are, with no copy and no sorting.
    parts = np.broadcast_to(1.0, len(indices)), indices, indptr.astype(np.int32, copy=False)
    order, parent_of = breadth_first_order(csr_array(parts, shape=(len(indptr) - 1,) * 2), root)
    order = order[1:] if root == n_nodes else order
    parents = parent_of[order]
    n_children = np.bincount(parents[len(sources) :], minlength=n_nodes)[order]
    return order, parents, _depths(len(sources), n_children)


def _depths(n_sources: int, n_children: HostArray) -> HostArray:
    """The depth of each node in a queue, given how many nodes each one added to it."""
    # `reach[k]` is the length of the queue once its first k nodes are done.
    reach = n_sources + np.append(0, n_children.cumsum()).astype(np.int32)
    level_ends = np.zeros(1, dtype=np.int32)
    while level_ends[-1] < len(n_children):  # doubling: a million levels take twenty rounds
        level_ends = np.append(level_ends, reach.take(level_ends))
        reach = reach.take(reach)
    return np.repeat(np.arange(len(level_ends) - 1, dtype=np.int32), np.diff(level_ends))
