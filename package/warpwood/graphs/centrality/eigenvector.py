"""Eigenvector centrality: the left eigenvector of the adjacency matrix A's largest eigenvalue.

Power iteration on A plus a multiple of I, which has A's eigenvectors but cannot oscillate on a
bipartite graph.
"""

from typing import Any

from warpwood.arrays import Array
from warpwood.errors import ConvergenceError
from warpwood.graphs.primitives.iteration import Iteration, unit_length
from warpwood.graphs.primitives.spmv import Matrix, solve
from warpwood.graphs.results.node_scores import NodeScores

# The shift is at least this share of the eigenvalue, or an oscillation would barely die away.
SHIFT_SHARE = 1 / 16
# Most graphs show within this many products whether they have a cycle.
PEELING_ROUNDS = 16


def eigenvector_centrality(
    g: Any,
    *,
    weighted: bool = False,
    tol: float = 1e-6,
    max_iter: int | None = None,
    engine: str | None = None,
    progress: bool = False,
) -> NodeScores:
    """Score each node in proportion to the scores of the nodes that point to it.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Multiply each neighbour's score by the edge's weight.
    tol : float
        Stop at the first step that moves the scores by less than this in L1.
    max_iter : int, optional
        Raise `ConvergenceError` after this many steps; by default 100,000.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show the steps on standard error.

    Returns
    -------
    NodeScores
        The scores have Euclidean length 1. A directed graph with edges but no cycle has no such
        scores, and raises `ConvergenceError`.

    Examples
    --------
    >>> round(ww.eigenvector_centrality(ww.generators.grid(3, 3))[4], 3)
    0.5
    """
    iteration = Iteration("eigenvector centrality", tol, max_iter, progress)

    def method(matrix: Matrix) -> NodeScores:
        adjacency, key = matrix.graph._adjacency, ("has a cycle", matrix.weighted)
        may_lack_one = adjacency.n_entries and not adjacency.symmetric
        if may_lack_one and not adjacency.kept(key, lambda: _has_cycle(matrix)):
            raise ConvergenceError(
                "the graph has no cycle, so every eigenvalue is 0 and eigenvector centrality ranks "
                "nothing. Use pagerank or katz_centrality, or call to_undirected() first"
            )
        # Beside tiny weights, a whole I would make the first step look like the last.
        least_shift = min(1, max(map(abs, matrix.weight_range()))) or 1

        def step(x: Array) -> Array:
            pulled = matrix.pull(x)
            growth = float(abs(pulled).max()) / (float(abs(x).max()) or 1)
            return unit_length(max(least_shift, SHIFT_SHARE * growth) * x + pulled)

        return matrix.scores(iteration.run(step, matrix.vector(1 / matrix.graph.n_nodes)))

    return solve(g, weighted, engine, iteration.measure, method)


def _has_cycle(matrix: Matrix) -> bool:
    """Drop the nodes that no edge leads to, until none are left or none can be dropped."""
    live = matrix.vector(1)
    for _ in range(PEELING_ROUNDS if matrix.weight_range()[0] >= 0 else 0):
        live, before = (matrix.pull(live) > 0).astype(float), float(live.sum())
        if float(live.sum()) == before:
            return before > 0
    from scipy.sparse.csgraph import connected_components

    links = matrix.graph.to_scipy()
    if matrix.weighted:
        links.eliminate_zeros()
    n_groups = connected_components(links, connection="strong", return_labels=False)
    return bool(n_groups < links.shape[0] or (links.tocoo().row == links.indices).any())
