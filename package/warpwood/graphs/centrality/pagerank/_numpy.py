"""PageRank in NumPy and SciPy: the specification."""

import math
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.centrality.pagerank.problem import Problem


def iterate(problem: Problem) -> tuple[HostArray, int, float]:
    inflow = problem.graph.kept(("inflow matrix", problem.weighted), lambda: _inflow(problem))
    share_per_weight = problem.host_share_per_weight()
    sinks = np.flatnonzero(share_per_weight == 0)
    teleport, dangling = map(problem.host_vector, (problem.teleport, problem.dangling))
    alpha, scores = problem.alpha, problem.host_start()
    steps, residual = 0, math.inf
    while steps < problem.max_steps and residual >= problem.tol:
        jumps = alpha * scores[sinks].sum() * dangling + (1 - alpha) * teleport
        updated = alpha * (inflow @ (scores * share_per_weight)) + jumps
        residual = float(np.abs(updated - scores).sum())
        scores, steps = updated, steps + 1
    return scores, steps, residual


def _inflow(problem: Problem) -> Any:
    """The transpose as a view by columns, which needs no sorting."""
    rows = problem.graph.successors()
    return rows.to_scipy(rows.weights if problem.weighted else np.ones(rows.n_entries)).T
