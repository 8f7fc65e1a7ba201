"""Launch spmv.cu, and make the plan that every kernel over spmv.cuh reads."""

from dataclasses import dataclass

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.primitives.spmv import hot_first_slots
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("spmv.cu", Offset=(np.int32, np.int64), Weighted=(False, True))

BLOCK = 256
PULL_BLOCK = 1024
# The entries kept in shared memory: of nodes with this many edges, up to this share of its room.
HOT_DEGREE = 256
HOT_ROOM = 0.7
EDGES_PER_PIECE = 512  # a longer row is cut up, and spreads over several warps and blocks
EDGES_PER_LANE = 8  # a piece gets 1, 2, 4, 8, 16 or 32 lanes: enough for this many edges each
_N_BINS = 6

_cut_rows = cuda.Elementwise(
    "spmv_cut_rows",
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


@dataclass(frozen=True)
class DeviceSpmvPlan:
    """The incoming rows cut into pieces, which are binned by length."""

    n_hot: int
    slots: Array
    source_slots: Array  # for each incoming edge, where its source's entry is
    first_piece: Array  # by node, and one more
    piece_starts: Array  # by piece, and one more
    binned_pieces: Array
    bin_starts: Array

    @property
    def pull_blocks(self) -> int:
        return blocks_for(len(self.source_slots), PULL_BLOCK, per_multiprocessor=1)

    @property
    def pieces(self) -> tuple[Array, ...]:
        """The first arguments of `sum_all_pieces`."""
        return self.bin_starts, self.binned_pieces, self.piece_starts, self.source_slots


def multiply(graph: Adjacency, vector: Array, weighted: bool, reverse: bool) -> Array:
    cp, plan = cuda.cupy(), plan_of(graph, reverse)
    weights = graph.predecessors(reverse=reverse, device=True).weights if weighted else None
    by_slot, product = (cp.empty(graph.n_nodes, dtype=np.float64) for _ in range(2))
    by_slot[plan.slots] = vector
    piece_sums = cp.empty(len(plan.binned_pieces), dtype=np.float64)
    KERNELS.launch(
        "spmv_pieces", plan.pull_blocks, PULL_BLOCK, *plan.pieces, weights, by_slot, plan.n_hot,
        piece_sums, Weighted=weighted, shared_bytes=8 * plan.n_hot,
    )  # fmt: skip
    blocks = blocks_for(graph.n_nodes, BLOCK)
    KERNELS.launch("spmv_rows", blocks, BLOCK, plan.first_piece, piece_sums, graph.n_nodes, product)
    return product


def plan_of(graph: Adjacency, reverse: bool = False) -> DeviceSpmvPlan:
    reverse = reverse and not graph.symmetric
    return graph.kept(("spmv plan", reverse), lambda: _make_plan(graph, reverse), device=True)


def _make_plan(graph: Adjacency, reverse: bool) -> DeviceSpmvPlan:
    cp = cuda.cupy()
    incoming = graph.predecessors(reverse=reverse, device=True)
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
    parts = first_piece, piece_starts, binned_pieces, bin_starts
    offsets = [part.astype(offset_dtype) for part in parts]
    out_degrees = graph.successors(reverse=reverse, device=True).degrees()
    slots = hot_first_slots(out_degrees)
    room = int(HOT_ROOM * cuda.card().shared_bytes_per_block) // 8
    n_hot = min(room, int(cp.count_nonzero(out_degrees >= HOT_DEGREE)))
    return DeviceSpmvPlan(n_hot, slots, slots[incoming.indices], *offsets)
