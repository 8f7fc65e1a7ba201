"""Launch multi_source.cu, and size the launches of any kernel with a source to each block."""

from collections.abc import Iterator

import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.graphs.primitives.multi_source import Advance
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("multi_source.cu", Offset=(np.int32, np.int64))

SEARCH_BLOCK, SEARCHES_PER_MULTIPROCESSOR = 512, 2  # as the kernels' launch bounds say
MEMORY_SHARE = 1 / 4  # of the card, for the searches that run together
FIRST_WIDTH = 2.0**-16  # of what counts as near, as a share of the greatest weight

BLOCK = 256
SOURCES_PER_PASS = 1024  # as in the kernel
PIECE_EDGES = 256
FEWEST_LEVELS, MOST_LEVELS = 4, 32  # queued between two looks at a pass


def searches_at_once(n_sources: int, bytes_each: int) -> int:
    card = cuda.card()
    fitting = int(card.memory * MEMORY_SHARE) // max(bytes_each, 1)
    return max(1, min(n_sources, fitting, card.multiprocessors * SEARCHES_PER_MULTIPROCESSOR))


def first_width(graph: Adjacency) -> float:
    weights = graph.successors(device=True).weights
    if weights is None or not len(weights):
        return 0.0
    return graph.kept("first width", lambda: float(weights.max()) * FIRST_WIDTH)


def distance_rows(
    graph: Adjacency, weighted: bool, sources: HostArray, reverse: bool
) -> Iterator[tuple[slice, Array]]:
    """Each batch of the sources, and its distances to every node, which the next one overwrites."""
    cp, rows = cuda.cupy(), graph.successors(reverse=reverse, device=True)
    step = searches_at_once(len(sources), 64 * rows.n_nodes)  # with its reader's temporaries
    scratch = cp.empty((step, 4 * rows.n_nodes), dtype=np.int32)
    distances = cp.empty((step, rows.n_nodes), dtype=np.float64)
    for start in range(0, len(sources), step):
        batch = cp.asarray(sources[start : start + step])
        KERNELS.launch(
            "distance_rows", len(batch), SEARCH_BLOCK,
            rows.indptr, rows.indices, rows.weights if weighted else None, rows.n_nodes, batch,
            first_width(graph) if weighted else 0.0, scratch, distances,
        )  # fmt: skip
        cuda.synchronize()  # for Ctrl-C and the progress bar
        yield slice(start, start + step), distances[: len(batch)]


def totals_by_level(graph: Adjacency, sources: HostArray, reverse: bool, advance: Advance) -> Array:
    cp, n_nodes = cuda.cupy(), graph.n_nodes
    incoming = graph.predecessors(reverse=reverse, device=True)
    pieces = graph.kept(("row pieces", reverse), lambda: _pieces(incoming), device=True)
    seen, arriving = (cp.zeros((n_nodes, 32), dtype=np.uint32) for _ in range(2))
    is_touched, in_frontier = cp.zeros(n_nodes, dtype=np.uint32), cp.empty(n_nodes, dtype=np.uint8)
    state = cp.empty(3 + SOURCES_PER_PASS, dtype=np.int32)
    pull = KERNELS.bind(
        "bits_pull", blocks_for(32 * len(pieces[0]), BLOCK), BLOCK,
        incoming.indptr, incoming.indices, *pieces, len(pieces[0]), PIECE_EDGES,
        in_frontier, seen, arriving, is_touched,
    )  # fmt: skip
    numbers = np.arange(SOURCES_PER_PASS)
    words, bits = cp.asarray(numbers % 32), cp.asarray((1 << numbers // 32).astype(np.uint32))
    starts, totals = cp.asarray(sources), cp.empty((4, len(sources)), dtype=np.float64)
    for first in range(0, len(sources), SOURCES_PER_PASS):
        batch = starts[first : first + SOURCES_PER_PASS]
        seen.fill(0)
        state.fill(0)
        arriving[batch, words[: len(batch)]], is_touched[batch] = bits[: len(batch)], 1
        found = cp.zeros((4, len(batch)), dtype=np.float64)
        settle = KERNELS.bind(
            "bits_settle", blocks_for(n_nodes, BLOCK), BLOCK,
            n_nodes, len(batch), seen, arriving, is_touched, in_frontier, state, found,
        )  # fmt: skip
        settle()
        n_levels, last_busy_level = 1, 0
        while last_busy_level == n_levels - 1:
            for _ in range(min(max(n_levels // 4, FEWEST_LEVELS), MOST_LEVELS)):
                pull()
                settle()
            n_levels, last_busy_level = state[:2].tolist()
        totals[:, first : first + len(batch)] = found
        advance(len(batch))
    return totals


def _pieces(rows: Csr) -> tuple[Array, Array]:
    """Cut the rows, so that no hub holds up a level. Gives each piece's node and first entry."""
    cp = cuda.cupy()
    counts = (rows.degrees().astype(np.int64) + (PIECE_EDGES - 1)) // PIECE_EDGES
    ends = counts.cumsum()
    numbers = cp.arange(int(counts.sum()), dtype=np.int64)
    nodes = cp.searchsorted(ends, numbers, side="right")
    return nodes, rows.indptr[nodes] + (numbers - (ends - counts)[nodes]) * PIECE_EDGES
