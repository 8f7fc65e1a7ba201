"""Launch cores.cu. The GPU picks each step itself; the host queues them and looks now and then."""

import numpy as np

from warpwood.arrays import Array
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("cores.cu", Offset=(np.int32, np.int64))

BLOCK = 256
STEPS_PER_LOOK = 32
NARROW_ROUNDS_PER_STEP = 4096

_HEAD, _STATE_WORDS = 0, 5  # in cores.cu's State


def peel(indptr: Array, indices: Array) -> Array:
    cp, n_nodes = cuda.cupy(), len(indptr) - 1
    degrees, cores = (cp.empty(n_nodes, dtype=np.int64) for _ in range(2))
    state, queue = cp.zeros(_STATE_WORDS, dtype=np.int32), cp.empty(n_nodes, dtype=np.int32)
    graph = (blocks_for(n_nodes, BLOCK // 32), BLOCK, indptr, indices, n_nodes, degrees)
    KERNELS.launch("cores_degrees", *graph)
    step = KERNELS.bind("cores_step", *graph, queue, state, NARROW_ROUNDS_PER_STEP, cores)
    while state.get()[_HEAD] < n_nodes:
        for _ in range(STEPS_PER_LOOK):
            step()
    return cores
