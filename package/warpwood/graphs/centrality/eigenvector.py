"""Eigenvector centrality: the left eigenvector of the adjacency matrix A's largest eigenvalue.

Power iteration on A + I, which has A's eigenvectors but cannot oscillate on a bipartite graph.
"""

from typing import Any

from warpwood.graphs.primitives.iteration import Iteration, unit_length
from warpwood.graphs.primitives.spmv import Matrix, solve
from warpwood.graphs.results.node_scores import NodeScores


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
        The scores have Euclidean length 1.

    Examples
    --------
    >>> round(ww.eigenvector_centrality(ww.generators.grid(3, 3))[4], 3)
    0.5
    """
    iteration = Iteration("eigenvector centrality", tol, max_iter, progress)

    def method(matrix: Matrix) -> NodeScores:
        # Beside tiny weights, a whole I would make the first step look like the last.
        shift = min(1, max(map(abs, matrix.weight_range()))) or 1
        start = matrix.vector(1 / matrix.graph.n_nodes)
        return matrix.scores(
            iteration.run(lambda x: unit_length(shift * x + matrix.pull(x)), start)
        )

    return solve(g, weighted, engine, iteration.measure, method)
