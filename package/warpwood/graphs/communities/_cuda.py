"""What the levels and the search do on the GPU in one launch, where CuPy would take a dozen."""

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.csr import Csr
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("communities.cu", together=True, Weight=(np.int32, np.int64))

BLOCK = 256
HASH_MULTIPLIERS = (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35)

turns = cuda.Elementwise(
    "draw_turns",
    "bool is_waiting, uint32 salt, uint32 n_turns",
    "uint8 turn",
    "u32 hash = (u32)i + salt;"
    + "".join(f"hash *= {each}u; hash ^= hash >> 16;" for each in HASH_MULTIPLIERS)
    + "turn = is_waiting ? hash % n_turns + 1 : 0",
)
scaled = cuda.Elementwise(
    "scale_weights",
    "float64 weight, float64 largest, float64 factor",
    "int64 scaled",
    "scaled = max((i64)(weight / largest * factor), (i64)(weight > 0))",
)


def strengths(sides: list[Csr], loop_ends: int, dtype: type) -> Array:
    n_nodes = sides[0].n_nodes
    sums = cuda.cupy().empty((n_nodes, len(sides)), dtype=dtype)
    for side, rows in enumerate(sides):
        KERNELS.launch(
            "communities_strengths", blocks_for(32 * n_nodes, BLOCK), BLOCK,
            rows.indptr.astype(dtype, copy=False), rows.indices, rows.weights,
            n_nodes, loop_ends, len(sides), side, sums,
        )  # fmt: skip
    return sums
