"""PageRank by power iteration, in float64.

One step is  x <- alpha * (P'x + dangling * (mass of x on nodes with no way out))
                  + (1 - alpha) * personalization,
which is NetworkX's equation. Every engine pulls over the transpose and sums in a fixed order.
"""

from typing import Any, Protocol

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.centrality.pagerank.problem import (
    Problem,
    check_weights,
    converge,
    steps_that_suffice,
)
from warpwood.graphs.centrality.pagerank.result import PageRankResult
from warpwood.graphs.inputs import as_flow_graph
from warpwood.graphs.primitives.iteration import not_converged
from warpwood.graphs.primitives.placement import graph_call
from warpwood.graphs.primitives.spmv import TYPICAL_STEPS
from warpwood.graphs.primitives.vectors import distribution
from warpwood.runtime.costs import Cost

__all__ = ["PageRankResult", "pagerank"]


class Engines(Protocol):
    def iterate(self, problem: Problem) -> tuple[Array, int, float]:
        """The scores, the steps taken and the last residual."""


# Work is nodes plus edges, times steps.
OPERATION: Operation[Engines] = Operation(
    __name__,
    small=400_000,
    cost=Cost(cpu_ns=2, gpu_ns=0.007, launches=50, waits=4, modules=30),
    same_bits=False,
)


def pagerank(
    g: Any,
    *,
    alpha: float = 0.85,
    personalization: Any | None = None,
    dangling: Any | None = None,
    nstart: Any | None = None,
    weighted: bool | None = None,
    tol: float = 1e-6,
    max_iter: int | None = None,
    iterations: int | None = None,
    engine: str | None = None,
) -> PageRankResult:
    """Score each node by the share of time that a random surfer spends on it.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    alpha : float
        The chance of following an edge rather than restarting.
    personalization : mapping by label, or array by position, optional
        Where restarts land. It need not sum to 1, and is uniform by default.
    dangling, nstart : mapping by label, or array by position, optional
        Where the score of a node with no way out goes, and the first guess. Both default to
        `personalization`.
    weighted : bool, optional
        Follow edges in proportion to their weights.
        By default, weights count if the graph has any.
    tol : float
        Stop at the first step that moves the scores by less than this in L1. Unlike NetworkX's,
        it is not multiplied by the number of nodes.
    max_iter : int, optional
        Raise `ConvergenceError` after this many steps. By default, enough for `alpha` and `tol`.
    iterations : int, optional
        Run exactly this many plain steps instead, with no extrapolation between them.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    PageRankResult

    Examples
    --------
    >>> ranks = ww.pagerank(ww.Graph.from_edges(["a", "b"], ["c", "c"]))
    >>> round(ranks["c"], 3)
    0.574
    """
    graph, weighted = as_flow_graph(g, weighted)
    alpha = scalars.real(alpha, "alpha", low=0, high=1)
    tol = scalars.real(tol, "tol", low=0)
    max_steps = _step_limit(alpha, tol, max_iter, iterations)
    teleport = distribution(graph, personalization, "personalization")
    problem = Problem(
        graph._adjacency,
        weighted,
        alpha,
        teleport,
        teleport if dangling is None else distribution(graph, dangling, "dangling"),
        teleport if nstart is None else distribution(graph, nstart, "nstart"),
        tol if iterations is None else 0.0,
        max_steps,
    )
    if weighted:
        check_weights(graph)

    def compute(chosen: Engine) -> PageRankResult:
        if graph.n_nodes == 0:
            scores, steps, residual = arrays.namespace(graph.indptr).zeros(0), 0, 0.0
        else:
            iterate = OPERATION.module(chosen).iterate
            scores, steps, residual = converge(problem, iterate, device=chosen == "cuda")
            if iterations is None and not residual < tol:
                raise not_converged("PageRank", residual, steps, tol)
        scores = arrays.placed(scores, device=graph.on_device)
        return PageRankResult(scores, chosen, graph._labels, steps, residual)

    expected_steps = min(max_steps, TYPICAL_STEPS) if iterations is None else max_steps
    work = (graph.n_nodes + problem.graph.n_entries) * expected_steps
    call = graph_call(graph._adjacency)
    return OPERATION.run(engine, work, compute, call=call, **graph._adjacency.placement)


def _step_limit(alpha: float, tol: float, max_iter: int | None, iterations: int | None) -> int:
    if iterations is not None:
        if max_iter is not None:
            raise InputError("give either iterations, an exact number of steps, or max_iter")
        return scalars.integer(iterations, "iterations")
    if max_iter is not None:
        return scalars.integer(max_iter, "max_iter")
    return steps_that_suffice(alpha, tol)
