"""Connected components of an undirected graph.

Most graphs have one giant component and many crumbs. One BFS on the ordinary engines takes the
component of the node with the most neighbours, and SciPy labels what is left in a single pass.
"""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.graph import Graph
from warpwood.graphs.paths.bfs import bfs


def component_roots(graph: Graph) -> HostArray:
    """For each node of an undirected graph on the host, the lowest position in its component."""
    roots = np.arange(graph.n_nodes)
    if not len(graph.indices):
        return roots
    degrees = np.diff(graph.indptr)
    in_giant = bfs(graph, graph.labels[degrees.argmax()]).distances >= 0
    roots[in_giant] = in_giant.argmax()
    rest = np.flatnonzero(~in_giant & (degrees > 0))
    if len(rest):
        roots[rest] = rest[_roots_among(graph, rest, degrees[rest])]
    return roots


def _roots_among(graph: Graph, nodes: HostArray, degrees: HostArray) -> HostArray:
    """The roots, as indices into `nodes`, which are ascending and have no edge to any other."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    indptr = np.append(0, degrees.cumsum())
    entries = np.repeat(graph.indptr[nodes] - indptr[:-1], degrees) + np.arange(indptr[-1])
    renumbered = np.empty(graph.n_nodes, dtype=np.int32)
    renumbered[nodes] = np.arange(len(nodes))
    matrix = csr_array(
        (np.ones(len(entries)), renumbered[graph.indices[entries]], indptr.astype(np.int32)),
        shape=(len(nodes), len(nodes)),
    )
    # In a symmetric matrix the strong components are the components, and need no transpose.
    n_components, component = connected_components(matrix, connection="strong")
    lowest = np.full(n_components, len(nodes))
    np.minimum.at(lowest, component, np.arange(len(nodes)))
    roots: HostArray = lowest[component]
    return roots
