"""Launch events.cu. The other steps are `_numpy`'s, which take CuPy's arrays too."""

from warpwood.arrays import Array
from warpwood.graphs.features.events._numpy import count_distinct, search, write
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

__all__ = ["count_distinct", "search", "summarize", "write"]

KERNELS = KernelFile("events.cu")

BLOCK = 256


def summarize(values: Array, starts: Array, stops: Array) -> Array:
    cp, n_values, n_questions = cuda.cupy(), len(values), len(starts)
    runs, doubled = cp.empty((6, n_values)), cp.empty((6, n_values))
    summaries, stats = cp.empty((6, n_questions)), cp.empty((n_questions, 5))
    blocks = blocks_for(max(n_values, n_questions), BLOCK)
    KERNELS.launch("events_start", blocks, BLOCK, values, n_values, runs, n_questions, summaries)
    for bit in range(int((stops - starts).max()).bit_length()):
        KERNELS.launch(
            "events_round", blocks, BLOCK, 1 << bit, runs, n_values, doubled,
            starts, stops, n_questions, summaries,
        )  # fmt: skip
        runs, doubled = doubled, runs
    KERNELS.launch("events_finish", blocks, BLOCK, summaries, n_questions, stats)
    return stats
