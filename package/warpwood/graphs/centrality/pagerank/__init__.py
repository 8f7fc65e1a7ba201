"""PageRank by power iteration, in float64.

One step is  x <- alpha * (P'x + dangling * (mass of x on nodes with no way out))
                  + (1 - alpha) * personalization,
which is NetworkX's equation. Every engine pulls over the transpose and sums in a fixed order.
"""

import math
from typing import Any

from warpwood import arrays, scalars
from warpwood.device import Engine, Operation
from warpwood.errors import ConvergenceError, InputError
from warpwood.graphs.centrality.pagerank.problem import Problem, distribution
from warpwood.graphs.centrality.pagerank.result import PageRankResult
from warpwood.graphs.graph import as_graph, is_networkx_graph

__all__ = ["PageRankResult", "pagerank"]

# Work is nodes plus edges, times steps.
OPERATION = Operation(__name__, small=400_000, gpu_from=1_000_000)
_TYPICAL_STEPS = 30


def pagerank(
    g: Any,
    *,
    alpha: float = 0.85,
    personalization: Any | None = None,
    dangling: Any | None = None,
    nstart: Any | None = None,
    weighted: bool = True,
    tol: float = 1e-6,
    max_iter: int | None = None,
    iterations: int | None = None,
    engine: str | None = None,
) -> PageRankResult:
    """Score each node of `g` by the share of time that a random surfer spends on it.

    The iteration stops at the first step that moves the scores by less than `tol` in L1. Unlike
    in NetworkX, `tol` is not multiplied by the number of nodes. `iterations=k` runs exactly k
    steps instead. `personalization`, `dangling` and `nstart` are mappings or Series by label, or
    arrays by position; the last two default to the first, and that to uniform.
    """
    weighted = scalars.flag(weighted, "weighted")
    graph = as_graph(g, weighted=weighted)
    alpha = scalars.real(alpha, "alpha", low=0, high=1)
    tol = scalars.real(tol, "tol", low=0)
    max_steps = _step_limit(alpha, tol, max_iter, iterations)
    teleport = distribution(graph, personalization, "personalization")
    problem = Problem(
        graph._adjacency,
        # Read without weights, a NetworkX multigraph still counts its parallel edges.
        (weighted or is_networkx_graph(g)) and graph.weights is not None,
        alpha,
        teleport,
        teleport if dangling is None else distribution(graph, dangling, "dangling"),
        teleport if nstart is None else distribution(graph, nstart, "nstart"),
        tol if iterations is None else 0.0,
        max_steps,
    )
    problem.check_weights(graph._labels)

    def compute(chosen: Engine) -> PageRankResult:
        if graph.n_nodes == 0:
            scores, steps, residual = arrays.namespace(graph.indptr).zeros(0), 0, 0.0
        else:
            scores, steps, residual = OPERATION.module(chosen).iterate(problem)
            if iterations is None and not residual < tol:
                raise ConvergenceError(
                    f"PageRank moved by {residual:.3g} in step {steps}, its last, but tol is "
                    f"{tol:.3g}; raise max_iter or tol"
                )
        scores = arrays.placed(scores, device=graph.on_device)
        return PageRankResult(scores, steps, residual, chosen, graph._labels)

    expected_steps = min(max_steps, _TYPICAL_STEPS) if iterations is None else max_steps
    work = (graph.n_nodes + problem.graph.n_entries) * expected_steps
    return OPERATION.run(engine, work, compute, on_device=graph.on_device)


def _step_limit(alpha: float, tol: float, max_iter: int | None, iterations: int | None) -> int:
    if iterations is not None:
        if max_iter is not None:
            raise InputError("give either iterations, an exact number of steps, or max_iter")
        return scalars.integer(iterations, "iterations")
    if max_iter is not None:
        return scalars.integer(max_iter, "max_iter")
    if alpha == 1 or tol == 0:
        raise InputError("with alpha=1 or tol=0 no number of steps is sure to do; give max_iter")
    if alpha == 0:
        return 2
    # Step k moves the scores by at most 2 * alpha^(k-1); the rest is room for rounding.
    return max(0, math.ceil((math.log(tol) - math.log(2)) / math.log(alpha))) + 10
