"""Launch the kernel of splits.cu."""

from collections.abc import Sequence

import numpy as np

from warpwood.arrays import Array, HostArray, to_host
from warpwood.boosting.splits.records import NOISE, SPLIT, SPLIT_WORDS, Limits
from warpwood.histograms.layout import BinLayout
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile

KERNELS = KernelFile("splits.cu")

WARP = 32


def search(nodes: Sequence[Array], layout: BinLayout, limits: Limits) -> HostArray:
    cp, n_features = cuda.cupy(), layout.n_features
    cells = nodes[0] if len(nodes) == 1 else cp.concatenate(nodes)
    records = cp.empty((len(nodes), n_features * SPLIT_WORDS), np.int64)
    arguments = (cells, cells.shape[2], offsets_of(layout), n_features, *limits, NOISE, records)
    KERNELS.launch("best_splits", len(nodes) * n_features, WARP, *arguments)
    by_feature = to_host(records).view(SPLIT)
    best: HostArray = by_feature[np.arange(len(nodes)), by_feature["gain"].argmax(axis=1)]
    return best


def offsets_of(layout: BinLayout) -> Array:
    return layout.device_cache.get("offsets", lambda: cuda.cupy().asarray(layout.offsets))
