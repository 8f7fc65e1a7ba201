"""Launch similarity.cu."""

from collections.abc import Callable

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.csr import Csr
from warpwood.graphs.features.similarity.measures import TIE_BITS, Query
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("similarity.cu", Offset=(np.int32, np.int64))

BLOCK = 128
SOURCES_PER_BLOCK = 8  # in one launch, between two chances to see Ctrl-C
SCRATCH_SHARE = 8  # the blocks' accumulators take at most this part of the card's memory


def shared_sums(rows: Csr, terms: Array, sources: Array, targets: Array) -> Array:
    sums = cuda.cupy().empty(len(sources), dtype=np.float64)
    KERNELS.launch(
        "similarity_pairs", blocks_for(len(sources), BLOCK), BLOCK,
        rows.indptr, rows.indices, terms, sources, targets, len(sources), sums,
    )  # fmt: skip
    return sums


def best(query: Query, sources: Array, advance: Callable[[int], None]) -> tuple[Array, Array]:
    graph, terms, kind, k, linked = query
    cp, rows = cuda.cupy(), graph.rows
    room = cuda.card().memory // SCRATCH_SHARE // (12 * rows.n_nodes)
    blocks = max(1, min(blocks_for(len(sources), 1), room))
    sums, touched = cp.zeros((blocks, rows.n_nodes)), cp.empty((blocks, rows.n_nodes), np.int32)
    others, found = cp.zeros((len(sources), k), np.int32), cp.zeros((len(sources), k))
    for start in range(0, len(sources), blocks * SOURCES_PER_BLOCK):
        part = slice(start, min(start + blocks * SOURCES_PER_BLOCK, len(sources)))
        KERNELS.launch(
            "similarity_best", blocks, BLOCK, rows.indptr, rows.indices, rows.n_nodes, terms,
            graph.sizes, graph.loops, kind, linked, TIE_BITS, sources[part], part.stop - start, k,
            sums, touched, others[part], found[part],
        )  # fmt: skip
        cuda.synchronize()
        advance(part.stop - start)
    return others, found
