"""HITS: the leading singular vectors of the adjacency matrix A, by power iteration on A'A."""

from typing import Any

from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.graphs.primitives.iteration import Iteration
from warpwood.graphs.primitives.spmv import Matrix, solve
from warpwood.graphs.results.node_scores import NodeScores


def hits(
    g: Any,
    *,
    weighted: bool | None = None,
    tol: float = 1e-8,
    max_iter: int | None = None,
    engine: str | None = None,
    progress: bool = False,
) -> tuple[NodeScores, NodeScores]:
    """Score hubs, which point to good authorities, and authorities, which good hubs point to.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool, optional
        Multiply each neighbour's score by the edge's weight.
        By default, weights count if the graph has any.
    tol : float
        Stop at the first step that moves the authorities by less than this in L1.
    max_iter : int, optional
        Raise `ConvergenceError` after this many steps; by default 100,000.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show the steps on standard error.

    Returns
    -------
    hubs, authorities : NodeScores
        Each sums to 1.

    Examples
    --------
    >>> hubs, authorities = ww.hits(ww.Graph.from_edges(["a", "b"], ["c", "c"]))
    >>> hubs["a"], authorities["c"]
    (0.5, 1.0)
    """
    iteration = Iteration("HITS", tol, max_iter, progress)

    def method(matrix: Matrix) -> tuple[NodeScores, NodeScores]:
        def hubs_of(authorities: Array) -> Array:
            return _summing_to_one(matrix.pull(authorities, reverse=True))

        start = matrix.vector(1 / matrix.graph.n_nodes)
        authorities = iteration.run(lambda x: _summing_to_one(matrix.pull(hubs_of(x))), start)
        return matrix.scores(hubs_of(authorities)), matrix.scores(authorities)

    return solve(g, weighted, engine, iteration.measure, method)


def _summing_to_one(scores: Array) -> Array:
    total = float(scores.sum())
    if total == 0:
        raise InputError("the graph has no edge of any weight, so it has no hubs or authorities")
    return scores / total
