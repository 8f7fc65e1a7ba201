"""PageRank in NumPy and SciPy: the specification."""

import math

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.centrality.pagerank.problem import Problem, host_share_per_weight
from warpwood.graphs.primitives.spmv._numpy import multiply


def iterate(problem: Problem) -> tuple[HostArray, int, float]:
    graph, weighted = problem.graph, problem.weighted
    share_per_weight = host_share_per_weight(graph, weighted)
    sinks = np.flatnonzero(share_per_weight == 0)
    teleport, dangling = map(problem.host_vector, (problem.teleport, problem.dangling))
    alpha, scores = problem.alpha, problem.host_start()
    steps, residual = 0, math.inf
    while steps < problem.max_steps and residual >= problem.tol:
        jumps = alpha * scores[sinks].sum() * dangling + (1 - alpha) * teleport
        updated = alpha * multiply(graph, scores * share_per_weight, weighted, False) + jumps
        residual = float(np.abs(updated - scores).sum())
        scores, steps = updated, steps + 1
        if problem.trail is not None:
            problem.trail.append(scores)
    return scores, steps, residual
