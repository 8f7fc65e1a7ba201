"""Launch personalized.cu."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank._cuda import device_share_per_weight
from warpwood.graphs.centrality.personalized import Walks
from warpwood.graphs.primitives.spmv._cuda import plan_of
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("personalized.cu", Offset=(np.int32, np.int64))

BLOCK = 256
LANES = 16  # as in the kernel


def new_walks(graph: Adjacency, weighted: bool) -> Walks:
    per_weight, slots = device_share_per_weight(graph, weighted), plan_of(graph).slots
    shape = (graph.n_nodes, LANES)
    return Walks(graph, weighted, per_weight, slots, lambda: cuda.cupy().zeros(shape))


def step(walks: Walks, alpha: float, jumps: HostArray) -> HostArray:
    cp, graph = cuda.cupy(), walks.graph
    plan = plan_of(graph)
    n_pieces = len(plan.binned_pieces)
    piece_sums = cp.empty((n_pieces, LANES))
    KERNELS.launch(
        "personalized_pull", blocks_for(n_pieces * LANES, BLOCK), BLOCK,
        plan.binned_pieces, n_pieces, plan.piece_starts, plan.source_slots,
        graph.predecessors(device=True).weights if walks.weighted else None, walks.shares,
        piece_sums,
    )  # fmt: skip
    blocks = blocks_for(graph.n_nodes * LANES, BLOCK)
    warp_sums = cp.empty((blocks * BLOCK // 32, 2, LANES))
    KERNELS.launch(
        "personalized_update", blocks, BLOCK, graph.n_nodes, alpha, cp.asarray(jumps),
        walks.restarts, plan.first_piece, piece_sums, walks.share_per_weight, walks.slots,
        walks.scores, walks.next_shares, warp_sums,
    )  # fmt: skip
    walks.swap_shares()
    totals: HostArray = warp_sums.sum(axis=0).get()
    return totals
