"""Launch multi_source.cu, and serve the other kernels that include its headers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.graphs.primitives.multi_source import Searches, add_up
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("multi_source.cu", Offset=(np.int32, np.int64))

SEARCH_BLOCK, SEARCHES_PER_MULTIPROCESSOR = 384, 2  # as the kernels' launch bounds say
MEMORY_SHARE = 1 / 4  # of the card, for the searches that run together
FIRST_WIDTH = 2.0**-16  # of what counts as near, as a share of the greatest weight
STEPS_PER_LAUNCH = 1 << 15  # then a block's search pauses, some tens of milliseconds in
PROGRESS_WORDS, DONE = 14, 1  # as in block_search.cuh

BLOCK = 256
SOURCES_PER_PASS = 1024  # as in the kernel
PASS_WORDS = 8 + SOURCES_PER_PASS
TOUCHED, FRONTIER = 1, slice(2, 4)  # among the 32-bit words of the kernels' Pass
FEWEST_LEVELS, MOST_LEVELS = 4, 32  # queued between two looks at a pass


def totals(searches: Searches) -> Array:
    if not searches.weighted:
        return _totals_by_level(searches)
    return add_up(_distance_rows(searches), cuda.cupy().empty((4, len(searches.sources))))


def fill_matrix(searches: Searches, targets: HostArray, matrix: Array) -> None:
    columns = cuda.cupy().asarray(targets)
    for batch, distances in _distance_rows(searches):
        matrix[batch] = arrays.placed(distances[:, columns], device=arrays.on_device(matrix))


def node_bits(successors: Csr) -> int:
    """The low bits of one of advance.cuh's tallies, which count nodes. The others count edges."""
    bits = successors.n_nodes.bit_length()
    if bits + successors.n_entries.bit_length() > 64:
        raise InputError("this graph is too large for a GPU search; pass engine='numba'")
    return bits


def finish_searches(n_searches: int, launch: Callable[[Array, int], None]) -> bool:
    """Repeat `launch(progress, steps)` until each block's search is done. False if one gave up."""
    progress = cuda.cupy().zeros((n_searches, PROGRESS_WORDS), dtype=np.int32)
    while True:
        launch(progress, STEPS_PER_LAUNCH)
        stages = progress.get()[:, 0]
        if (stages == DONE).all() or (stages < 0).any():
            return bool(stages.min() == DONE)


def searches_at_once(n_sources: int, bytes_each: int) -> int:
    card = cuda.card()
    fitting = int(card.memory * MEMORY_SHARE) // max(bytes_each, 1)
    return max(1, min(n_sources, fitting, card.multiprocessors * SEARCHES_PER_MULTIPROCESSOR))


def first_width(graph: Adjacency) -> float:
    weights = graph.successors(device=True).weights
    if weights is None or not len(weights):
        return 0.0
    return graph.kept("first width", lambda: float(weights.max()) * FIRST_WIDTH)


def _distance_rows(searches: Searches) -> Iterator[tuple[slice, Array]]:
    """Each batch of the sources, and its distances to every node, which the next one overwrites."""
    graph, weighted, sources, advance, reverse = searches
    cp, rows = cuda.cupy(), graph.successors(reverse=reverse, device=True)
    step = searches_at_once(len(sources), 64 * rows.n_nodes)  # with its reader's temporaries
    scratch = cp.empty((step, 4 * rows.n_nodes), dtype=np.int32)
    distances = cp.empty((step, rows.n_nodes), dtype=np.float64)
    for start in range(0, len(sources), step):
        batch = cp.asarray(sources[start : start + step])
        launch = partial(
            KERNELS.launch, "distance_rows", len(batch), SEARCH_BLOCK,
            rows.indptr, rows.indices, rows.weights if weighted else None, rows.n_nodes, batch,
            first_width(graph) if weighted else 0.0, scratch, distances,
        )  # fmt: skip
        finish_searches(len(batch), launch)
        yield slice(start, start + step), distances[: len(batch)]
        advance(len(batch))


def _totals_by_level(searches: Searches) -> Array:
    graph, _, sources, advance, reverse = searches
    cp, n_nodes = cuda.cupy(), graph.n_nodes
    rows = graph.successors(reverse=reverse, device=True)
    seen, arriving = (cp.zeros((n_nodes, 32), dtype=np.uint32) for _ in range(2))
    queued, touched = (cp.empty(n_nodes, dtype=np.int32) for _ in range(2))
    state = cp.empty(PASS_WORDS, dtype=np.int32)
    queue = cp.empty(2 * n_nodes, dtype=rows.indptr.dtype)
    shared = (
        rows.indptr, rows.indices, n_nodes, node_bits(rows), queue,
        queued, touched, cp.zeros(n_nodes, dtype=np.uint32), seen, arriving, state,
    )  # fmt: skip
    push = KERNELS.bind("bits_push", blocks_for(4 * rows.n_entries, BLOCK), BLOCK, *shared)
    numbers = np.arange(SOURCES_PER_PASS)
    words, bits = cp.asarray(numbers % 32), cp.asarray((1 << numbers // 32).astype(np.uint32))
    starts, totals = cp.asarray(sources), cp.empty((4, len(sources)), dtype=np.float64)
    for first in range(0, len(sources), SOURCES_PER_PASS):
        batch = starts[first : first + SOURCES_PER_PASS]
        seen.fill(0)
        state.fill(0)
        arriving[batch, words[: len(batch)]] = bits[: len(batch)]
        touched[: len(batch)], state[TOUCHED] = batch, len(batch)
        found = cp.zeros((4, len(batch)), dtype=np.float64)
        blocks = blocks_for(32 * n_nodes, BLOCK, per_multiprocessor=4)
        settle = KERNELS.bind("bits_settle", blocks, BLOCK, *shared, len(batch), found)
        settle()
        n_levels = 0
        while state[FRONTIER].get().any():
            for _ in range(min(max(n_levels // 4, FEWEST_LEVELS), MOST_LEVELS)):
                push()
                settle()
                n_levels += 1
        totals[:, first : first + len(batch)] = found
        advance(len(batch))
    return totals
