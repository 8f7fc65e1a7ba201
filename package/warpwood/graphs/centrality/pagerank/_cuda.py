"""Launch pagerank.cu. The GPU notices convergence itself; the host looks every few steps."""

import math

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank.problem import Problem
from warpwood.graphs.csr import Csr
from warpwood.graphs.primitives.spmv import _cuda as spmv
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("pagerank.cu", Offset=(np.int32, np.int64), Weighted=(False, True))

BLOCK = 256
STEPS_PER_LOOK = 8
_RESIDUAL, _STEPS = 1, 2  # in pagerank.cu's State

_reciprocal = cuda.Elementwise(
    "pagerank_reciprocal", "float64 total", "float64 share", "share = total > 0 ? 1 / total : 0"
)
_first_shares = cuda.Elementwise(
    "pagerank_first_shares",
    "float64 score, float64 share_per_weight, int32 slot",
    "raw float64 shares, float64 stranded",
    "shares[slot] = score * share_per_weight; stranded = share_per_weight == 0 ? score : 0",
)


def iterate(problem: Problem) -> tuple[Array, int, float]:
    cp = cuda.cupy()
    graph, n_nodes, weighted = problem.graph, problem.graph.n_nodes, problem.weighted
    plan, share_per_weight = spmv.plan_of(graph), device_share_per_weight(graph, weighted)
    teleport, dangling, start = (
        None if vector is None else arrays.to_device(vector)
        for vector in (problem.teleport, problem.dangling, problem.start)
    )
    scores = cp.full(n_nodes, 1 / n_nodes, dtype=np.float64) if start is None else start.copy()
    shares, stranded = (cp.empty(n_nodes, dtype=np.float64) for _ in range(2))
    _first_shares(scores, share_per_weight, plan.slots, shares, stranded)
    state = cp.asarray(np.array([0.0, math.inf, 0.0, 0.0]))
    state[:1] = stranded.sum()

    update_blocks = blocks_for(n_nodes, BLOCK, per_multiprocessor=4)
    piece_sums = cp.empty(len(plan.binned_pieces), dtype=np.float64)
    block_sums = cp.empty(2 * update_blocks, dtype=np.float64)
    step = (
        KERNELS.bind(
            "pagerank_pull", plan.pull_blocks, spmv.PULL_BLOCK, state, problem.tol, *plan.pieces,
            graph.predecessors(device=True).weights if weighted else None,
            shares, plan.n_hot, piece_sums, Weighted=weighted, shared_bytes=8 * plan.n_hot,
        ),
        KERNELS.bind(
            "pagerank_update", update_blocks, BLOCK,
            state, problem.tol, n_nodes, problem.alpha, teleport, dangling, plan.first_piece,
            piece_sums, share_per_weight, plan.slots, scores, shares, block_sums,
        ),
    )  # fmt: skip

    steps, residual = 0, math.inf
    while steps < problem.max_steps and residual >= problem.tol:
        for _ in range(min(STEPS_PER_LOOK, problem.max_steps - steps)):
            for launch in step:
                launch()
            if problem.trail is not None:
                problem.trail.append(scores.copy())
        seen = state.get()
        steps, residual = int(seen[_STEPS]), float(seen[_RESIDUAL])
    return scores, steps, residual


def device_share_per_weight(graph: Adjacency, weighted: bool) -> Array:
    successors, key = graph.successors(device=True), ("share per weight", weighted)
    return graph.kept(key, lambda: _share_per_weight(successors, weighted), device=True)


def _share_per_weight(rows: Csr, weighted: bool) -> Array:
    if not weighted:
        return _reciprocal(rows.degrees().astype(np.float64))
    totals = cuda.cupy().empty(rows.n_nodes, dtype=np.float64)
    blocks = blocks_for(rows.n_nodes, BLOCK // 32)
    KERNELS.launch(
        "pagerank_out_weights", blocks, BLOCK, rows.indptr, rows.weights, rows.n_nodes, totals
    )
    return _reciprocal(totals)
