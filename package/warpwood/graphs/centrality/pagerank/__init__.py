"""PageRank by power iteration, in float64.

One step is  x <- alpha * (P'x + dangling * (mass of x on nodes with no way out))
                  + (1 - alpha) * personalization,
which is NetworkX's equation. Every engine pulls over the transpose and sums in a fixed order.
"""

from dataclasses import replace
from typing import Any, Protocol

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.centrality.pagerank.problem import Problem, check_weights, steps_that_suffice
from warpwood.graphs.centrality.pagerank.result import PageRankResult
from warpwood.graphs.inputs import as_flow_graph
from warpwood.graphs.primitives.iteration import ROUND_STEPS, Acceleration, not_converged
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.graphs.primitives.spmv import TYPICAL_STEPS
from warpwood.graphs.primitives.vectors import distribution
from warpwood.runtime.costs import Cost

__all__ = ["PageRankResult", "pagerank"]


class Engines(Protocol):
    def iterate(self, problem: Problem) -> tuple[Array, int, float]:
        """The scores, the steps taken and the last residual."""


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
            scores, steps, residual = _converge(problem, chosen)
            if iterations is None and not residual < tol:
                raise not_converged("PageRank", residual, steps, tol)
        scores = arrays.placed(scores, device=graph.on_device)
        return PageRankResult(scores, chosen, graph._labels, steps, residual)

    passes = min(max_steps, TYPICAL_STEPS) if iterations is None else max_steps
    call = graph_call(graph._adjacency)
    return run_on_graph(OPERATION, graph._adjacency, engine, compute, call, passes)


def _step_limit(alpha: float, tol: float, max_iter: int | None, iterations: int | None) -> int:
    if iterations is not None:
        if max_iter is not None:
            raise InputError("give either iterations, an exact number of steps, or max_iter")
        return scalars.integer(iterations, "iterations")
    if max_iter is not None:
        return scalars.integer(max_iter, "max_iter")
    return steps_that_suffice(alpha, tol)


def _converge(problem: Problem, engine: Engine) -> tuple[Array, int, float]:
    """What an engine's `iterate` gives, but with extrapolations between rounds of its steps."""
    iterate, n_nodes = OPERATION.module(engine).iterate, problem.graph.n_nodes
    acceleration = Acceleration(n_nodes, problem.tol)
    # With no restarts there may be many answers, of which plain steps lead to the right one.
    if not acceleration.active or problem.tol == 0 or problem.alpha == 1:
        return iterate(problem)
    teleport, dangling, start = (
        None if vector is None else arrays.placed(vector, device=engine == "cuda")
        for vector in (problem.teleport, problem.dangling, problem.start)
    )
    problem, total = replace(problem, teleport=teleport, dangling=dangling), 0
    while True:
        trail: list[Array] | None = [] if acceleration.active else None
        left = problem.max_steps - total
        count = left if trail is None else min(left, ROUND_STEPS)
        this_round = replace(problem, start=start, max_steps=count, trail=trail)
        scores, steps, residual = iterate(this_round)
        total += steps
        if trail is None or residual < problem.tol or total == problem.max_steps:
            return scores, total, residual
        if start is None:
            start = arrays.namespace(scores).full(n_nodes, 1 / n_nodes)
        start = acceleration.next_start([start, *trail], residual)
        if start is not trail[-1]:
            start /= start.sum()
