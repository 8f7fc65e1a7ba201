"""Launch the kernel of splits.cu."""

import numpy as np

from warpwood.arrays import Array, HostArray, to_host
from warpwood.boosting.splits import NOISE, RECORD_SIZE
from warpwood.histograms.layout import BinLayout
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile

KERNELS = KernelFile("splits.cu")

_WARP = 32


def search(
    cells: Array, layout: BinLayout, missing_bin: int, min_rows: int, min_hessian: float
) -> HostArray:
    cp = cuda.cupy()
    offsets = layout.device_cache.get("offsets", lambda: cp.asarray(layout.offsets))
    records = cp.empty((layout.n_features, RECORD_SIZE), np.int64)
    arguments = (cells, cells.shape[1], offsets, missing_bin, min_rows, min_hessian, NOISE, records)
    KERNELS.launch("best_splits", layout.n_features, _WARP, *arguments)
    return to_host(records)
