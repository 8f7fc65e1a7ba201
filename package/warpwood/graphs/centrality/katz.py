"""Katz centrality: the walks that end at each node, with `alpha` as the discount for each edge.

Repeating x <- alpha A'x + beta adds the walks of one more edge each time. The sum is finite only
if alpha is below one over A's largest eigenvalue.
"""

import numbers
from functools import partial
from typing import Any

from warpwood import scalars
from warpwood.arrays import Array
from warpwood.errors import ConvergenceError
from warpwood.graphs.primitives.iteration import Iteration, unit_length
from warpwood.graphs.primitives.spmv import Matrix, solve
from warpwood.graphs.primitives.vectors import node_vector
from warpwood.graphs.results.node_scores import NodeScores


def katz_centrality(
    g: Any,
    *,
    alpha: float = 0.1,
    beta: Any = 1.0,
    weighted: bool = False,
    normalized: bool = True,
    tol: float = 1e-6,
    max_iter: int | None = None,
    engine: str | None = None,
    progress: bool = False,
) -> NodeScores:
    """Score each node by the walks that end at it, counting long walks for less.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    alpha : float
        What each edge multiplies a walk's worth by. If it is too large for the sum to be finite,
        a `ConvergenceError` says so.
    beta : float, mapping by label, or array by position
        The worth of a walk from each node. A node that a mapping leaves out gets 0.
    weighted : bool
        Multiply a walk's worth by its edges' weights too.
    normalized : bool
        Scale the scores to Euclidean length 1.
    tol : float
        Stop at the first step that moves the scores by less than this in L1, as a share of the
        largest `beta`.
    max_iter : int, optional
        Raise `ConvergenceError` after this many steps; by default 100,000.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show the steps on standard error.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> chain = ww.Graph.from_edges(["a", "b"], ["b", "c"])
    >>> ww.katz_centrality(chain, alpha=0.5, normalized=False).to_dict()
    {'a': 1.0, 'b': 1.5, 'c': 1.75}
    """
    alpha, normalized = scalars.real(alpha, "alpha", low=0), scalars.flag(normalized, "normalized")
    iteration = Iteration("Katz centrality", tol, max_iter, progress)

    def method(matrix: Matrix) -> NodeScores:
        if isinstance(beta, numbers.Real):
            base = matrix.vector(scalars.real(beta, "beta"))
        else:
            base = matrix.vector(node_vector(matrix.graph, beta, "beta", signed=True))
        unit = float(abs(base).max()) or 1
        base = base / unit
        walks = iteration.run(
            lambda x: alpha * matrix.pull(x) + base,
            base,
            partial(_refuse_divergence, matrix, alpha),
        )
        return matrix.scores(unit_length(walks) if normalized else unit * walks)

    return solve(g, weighted, engine, iteration.measure, method)


def _refuse_divergence(matrix: Matrix, alpha: float, change: Array) -> None:
    """Raise if some part of `change` proves that the largest eigenvalue is at least 1 / alpha.

    Growth alone proves nothing: scores grow for a while on any deep graph without cycles.
    """
    if eigenvalue := matrix.eigenvalue_floor(abs(change), wanted=(1 - 1e-12) / alpha):
        raise ConvergenceError(
            f"Katz centrality diverges at alpha={alpha:g}. The graph's largest eigenvalue is at "
            f"least {eigenvalue:.4g}, and alpha must be below one over that eigenvalue, "
            f"so under {1 / eigenvalue:.3g}"
        )
