"""Launch triangles.cu."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.cohesion.triangles import Advance, upward
from warpwood.graphs.csr import Csr
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("triangles.cu", Offset=(np.int32, np.int64))

BLOCK = 128
TILE = 1024  # the entries of a row that shared memory holds at a time
# Far more blocks than fit at once, so that the card evens out the nodes' unequal work.
BLOCKS_PER_MULTIPROCESSOR = 256
PROBES_PER_LAUNCH = 1 << 32  # at worst; each is one lane's search of a row


def count(edges: Csr, advance: Advance) -> Array:
    cp, up = cuda.cupy(), upward(replace(edges, weights=None))
    counts, step = cp.zeros(edges.n_nodes, dtype=np.int64), _entries_per_launch(up)
    cuts = []
    if up.n_entries > step:
        entries = cp.arange(step, up.n_entries, step, dtype=up.indptr.dtype)
        cuts = cp.searchsorted(up.indptr, entries).tolist()
    for first, stop in pairwise([0, *cuts, edges.n_nodes]):
        KERNELS.launch(
            "triangles_count", _blocks(stop - first), BLOCK,
            up.indptr, up.indices, first, stop, TILE, counts, shared_bytes=8 * TILE,
        )  # fmt: skip
        cuda.synchronize()  # for Ctrl-C and the progress bar
        advance(stop - first)
    return counts


def weigh(edges: Csr, advance: Advance) -> Array:
    up, owners = upward(edges), edges.edge_rows()
    sums, step = cuda.cupy().empty(edges.n_entries, dtype=np.float64), _entries_per_launch(up)
    for first in range(0, edges.n_entries, step):
        stop = min(first + step, edges.n_entries)
        KERNELS.launch(
            "triangles_weigh", _blocks(-(-32 * (stop - first) // BLOCK)), BLOCK,
            edges.indptr, edges.indices, edges.weights, owners,
            up.indptr, up.indices, up.weights, first, stop, sums,
        )  # fmt: skip
        cuda.synchronize()
        advance(edges.n_nodes * stop // edges.n_entries - edges.n_nodes * first // edges.n_entries)
    return Csr(edges.indptr, edges.indices, sums).total_weights()


def _entries_per_launch(up: Csr) -> int:
    """An entry costs a warp one probe for each upward edge of its neighbour."""
    widest = int(up.degrees().max()) if up.n_entries else 0
    return max(1, PROBES_PER_LAUNCH // max(widest, 32))


def _blocks(n_wanted: int) -> int:
    return blocks_for(n_wanted, 1, per_multiprocessor=BLOCKS_PER_MULTIPROCESSOR)
