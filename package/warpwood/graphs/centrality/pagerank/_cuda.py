"""Launch pagerank.cu. The GPU notices convergence itself; the host looks every few steps."""

import math
from dataclasses import dataclass

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank.problem import Problem, hot_first_slots
from warpwood.graphs.csr import Csr
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("pagerank.cu", Offset=(np.int32, np.int64), Weighted=(False, True))

BLOCK = 256
PULL_BLOCK = 1024
# The shares kept in shared memory: of nodes with this many edges, up to this share of its room.
HOT_DEGREE = 256
HOT_ROOM = 0.7
EDGES_PER_PIECE = 512  # a longer row is cut up, and spreads over several warps and blocks
EDGES_PER_LANE = 8  # a piece gets 1, 2, 4, 8, 16 or 32 lanes: enough for this many edges each
STEPS_PER_LOOK = 8
_N_BINS = 6
_RESIDUAL, _STEPS = 1, 2  # in pagerank.cu's State

_cut_rows = cuda.Elementwise(
    "pagerank_cut_rows",
    "int64 start, int64 stop, int64 first_piece, int64 piece_edges, int64 lane_edges",
    "raw int64 piece_starts, raw uint8 bins",
    """
    for (i64 edge = start, piece = first_piece; edge < stop; edge += piece_edges, ++piece) {
        const i64 length = stop - edge < piece_edges ? stop - edge : piece_edges;
        i32 bin = 0;
        while (bin < 5 && (lane_edges << bin) < length) ++bin;
        piece_starts[piece] = edge;
        bins[piece] = bin;
    }
    """,
)
_reciprocal = cuda.Elementwise(
    "pagerank_reciprocal", "float64 total", "float64 share", "share = total > 0 ? 1 / total : 0"
)
_first_shares = cuda.Elementwise(
    "pagerank_first_shares",
    "float64 score, float64 share_per_weight, int32 slot",
    "raw float64 shares, float64 sunk",
    "shares[slot] = score * share_per_weight; sunk = share_per_weight == 0 ? score : 0",
)


@dataclass(frozen=True)
class _Plan:
    """The incoming rows cut into pieces, which are binned by length."""

    n_hot: int
    slots: Array
    source_slots: Array  # for each incoming edge, where its source's share is
    first_piece: Array  # by node, and one more
    piece_starts: Array  # by piece, and one more
    binned_pieces: Array
    bin_starts: Array


def iterate(problem: Problem) -> tuple[Array, int, float]:
    cp = cuda.cupy()
    graph, n_nodes, weighted = problem.graph, problem.graph.n_nodes, problem.weighted
    plan = graph.kept("pagerank plan", lambda: _make_plan(graph), device=True)
    share_per_weight = graph.kept(
        ("share per weight", weighted),
        lambda: _share_per_weight(graph.successors(device=True), weighted),
        device=True,
    )
    teleport, dangling, start = (
        None if vector is None else arrays.to_device(vector)
        for vector in (problem.teleport, problem.dangling, problem.start)
    )
    scores = cp.full(n_nodes, 1 / n_nodes, dtype=np.float64) if start is None else start.copy()
    shares, sunk = cp.empty(n_nodes, dtype=np.float64), cp.empty(n_nodes, dtype=np.float64)
    _first_shares(scores, share_per_weight, plan.slots, shares, sunk)
    state = cp.asarray(np.array([0.0, math.inf, 0.0]))
    state[:1] = sunk.sum()

    pull_blocks = blocks_for(graph.n_entries, PULL_BLOCK, per_multiprocessor=1)
    update_blocks = blocks_for(n_nodes, BLOCK, per_multiprocessor=4)
    piece_sums = cp.empty(len(plan.binned_pieces), dtype=np.float64)
    block_sums = cp.empty(2 * update_blocks, dtype=np.float64)
    step = (
        KERNELS.bind(
            "pagerank_pull", pull_blocks, PULL_BLOCK,
            state, problem.tol, plan.bin_starts, plan.binned_pieces, plan.piece_starts,
            plan.source_slots, graph.predecessors(device=True).weights if weighted else None,
            shares, plan.n_hot, piece_sums, Weighted=weighted, shared_bytes=8 * plan.n_hot,
        ),
        KERNELS.bind(
            "pagerank_update", update_blocks, BLOCK,
            state, problem.tol, n_nodes, problem.alpha, teleport, dangling, plan.first_piece,
            piece_sums, share_per_weight, plan.slots, scores, shares, block_sums,
        ),
        KERNELS.bind("pagerank_close", 1, BLOCK, state, problem.tol, block_sums, update_blocks),
    )  # fmt: skip

    steps, residual = 0, math.inf
    while steps < problem.max_steps and residual >= problem.tol:
        for _ in range(min(STEPS_PER_LOOK, problem.max_steps - steps)):
            for launch in step:
                launch()
        seen = state.get()
        steps, residual = int(seen[_STEPS]), float(seen[_RESIDUAL])
    return scores, steps, residual


def _make_plan(graph: Adjacency) -> _Plan:
    cp = cuda.cupy()
    incoming = graph.predecessors(device=True)
    offset_dtype, indptr = incoming.indptr.dtype, incoming.indptr.astype(np.int64)
    first_piece = cp.zeros(graph.n_nodes + 1, dtype=np.int64)
    first_piece[1:] = cp.cumsum((indptr[1:] - indptr[:-1] + EDGES_PER_PIECE - 1) // EDGES_PER_PIECE)
    n_pieces = int(first_piece[-1])
    piece_starts = cp.full(n_pieces + 1, graph.n_entries, dtype=np.int64)
    bins = cp.empty(n_pieces, dtype=np.uint8)
    _cut_rows(
        indptr[:-1], indptr[1:], first_piece[:-1], np.int64(EDGES_PER_PIECE),
        np.int64(EDGES_PER_LANE), piece_starts, bins,
    )  # fmt: skip
    binned_pieces = cp.argsort(bins, kind="stable")
    bin_starts = cp.searchsorted(bins[binned_pieces], cp.arange(_N_BINS + 1, dtype=np.uint8))
    offsets = [
        part.astype(offset_dtype) for part in (first_piece, piece_starts, binned_pieces, bin_starts)
    ]
    out_degrees = graph.successors(device=True).degrees()
    slots = hot_first_slots(out_degrees)
    room = int(HOT_ROOM * cuda.card().shared_bytes_per_block) // 8
    n_hot = min(room, int(cp.count_nonzero(out_degrees >= HOT_DEGREE)))
    return _Plan(n_hot, slots, slots[incoming.indices], *offsets)


def _share_per_weight(rows: Csr, weighted: bool) -> Array:
    if not weighted:
        return _reciprocal(rows.degrees().astype(np.float64))
    totals = cuda.cupy().empty(rows.n_nodes, dtype=np.float64)
    blocks = blocks_for(rows.n_nodes, BLOCK // 32)
    KERNELS.launch(
        "pagerank_out_weights", blocks, BLOCK, rows.indptr, rows.weights, rows.n_nodes, totals
    )
    return _reciprocal(totals)
