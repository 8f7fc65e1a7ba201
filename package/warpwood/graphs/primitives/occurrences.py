"""Count how often each node or group is named, on the host or the GPU."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.runtime import cuda

# CuPy's bincount gives each of hundreds of blocks its own copy of the counts. For millions of nodes
# that takes gigabytes, and can write out of bounds (NVIDIA/cccl issues 912 and 9559).
_add_ones = cuda.Elementwise(
    "count_occurrences", "int32 number", "raw int64 counts", "atomic_add(&counts[number], 1)"
)


def occurrences(numbers: Array, stop: int) -> Array:
    """The int64 count of each of 0..stop-1 among `numbers`, which hold no others."""
    if not arrays.on_device(numbers):
        return np.bincount(numbers, minlength=stop)
    counts = cuda.cupy().zeros(stop, dtype=np.int64)
    _add_ones(numbers.astype(np.int32, copy=False), counts)
    return counts
