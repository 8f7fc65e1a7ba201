"""Launch splits.cu and growth.cu. The node table stays on the card while a tree grows."""

from collections.abc import Callable

import numpy as np

from warpwood.arrays import Array, HostArray, to_host
from warpwood.boosting.growth import NOISE, SPLIT, SPLIT_WORDS, Limits, gain_factors
from warpwood.histograms.builder import _cuda as histograms
from warpwood.histograms.fixed_point import Quantised
from warpwood.histograms.layout import BinLayout, BinMatrix
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile

KERNELS = KernelFile("growth.cu", Bin=(np.uint8, np.uint16), Hessians=(False, True))
SEARCH_KERNELS = KernelFile("splits.cu")

WARP = 32
# This many splits are queued before the host looks whether the tree has ended. Each later batch
# doubles the tree, up to what the card gets through well within a second.
FIRST_BATCH = 32
LARGEST_BATCH = 512

_PROGRESS_WORDS = 11  # the size of the kernels' `Progress`


def search(nodes: list[Array], layout: BinLayout, limits: Limits) -> HostArray:
    cp, n_features = cuda.cupy(), layout.n_features
    cells = nodes[0] if len(nodes) == 1 else cp.concatenate(nodes)
    records = cp.empty((len(nodes), n_features * SPLIT_WORDS), np.int64)
    arguments = (cells, cells.shape[2], _offsets_of(layout), n_features, *limits, NOISE, records)
    SEARCH_KERNELS.launch("best_splits", len(nodes) * n_features, WARP, *arguments)
    by_feature = to_host(records).view(SPLIT)
    best: HostArray = by_feature[np.arange(len(nodes)), by_feature["gain"].argmax(axis=1)]
    return best


def _offsets_of(layout: BinLayout) -> Array:
    return layout.device_cache.get("offsets", lambda: cuda.cupy().asarray(layout.offsets))


class Grower:
    def __init__(self, bins: BinMatrix, layout: BinLayout, n_lanes: int, max_splits: int) -> None:
        cp, n_nodes = cuda.cupy(), 2 * max_splits + 1
        self._bins, self._layout, self._max_splits = bins, layout, max_splits
        self._leaves = cp.empty(bins.n_rows, np.int32)
        self._cells = cp.empty((0, layout.total_bins, n_lanes), np.int64)
        self._progress = cp.empty(_PROGRESS_WORDS, np.int32)
        self._chosen = cp.empty((max_splits, SPLIT_WORDS), np.int64)
        self._node_table = (
            cp.zeros(1, np.uint32),
            cp.empty((2, layout.n_features, SPLIT_WORDS), np.int64),
            cp.empty((n_nodes, SPLIT_WORDS), np.int64),
            cp.empty(n_nodes, np.float64),
            cp.empty(n_nodes, np.int32),
        )

    def grow(self, gradients: Quantised, limits: Limits) -> tuple[HostArray, Array]:
        for buffer in (self._leaves, self._progress, self._chosen):
            buffer.fill(0)
        done = 0
        while True:
            stop = min(max(done + min(done, LARGEST_BATCH), FIRST_BATCH), self._max_splits)
            self._clear_slots(done + 1 if done else 0, stop + 1)
            route_rows = self._bind_route_rows(gradients)
            if done == 0:
                route_rows()
            choose_split = self._bind_choose_split(gradients, limits)
            for _ in range(done, stop):
                choose_split()
                route_rows()
            splits = to_host(self._chosen[:stop]).view(SPLIT)[:, 0]
            done = int(np.count_nonzero(splits["gain"]))
            if done < stop or done == self._max_splits:
                return splits[:done], self._leaves

    def _clear_slots(self, start: int, stop: int) -> None:
        """Histograms take memory only for the leaves that some tree has come near to having."""
        cp, held = cuda.cupy(), self._cells
        if stop > len(held):
            self._cells = cp.empty((stop, *held.shape[1:]), np.int64)
            self._cells[:start] = held[:start]
        self._cells[start:stop].fill(0)

    def _bind_route_rows(self, gradients: Quantised) -> Callable[[], None]:
        table, group_quads, depth, _, options = histograms.plan(
            self._bins, gradients.values, self._layout, 1
        )
        block, n_runs = histograms.SHARED_BLOCK, -(-self._bins.n_rows // WARP)
        n_groups = -(-len(self._layout.quads) // histograms.MAX_GROUP_QUADS)
        # A block for each multiprocessor at most, since each merges a whole private histogram.
        grid = min(-(-n_runs * WARP * n_groups // block), n_runs, cuda.card().multiprocessors)
        lists = cuda.cupy().empty((grid, -(-n_runs // grid) * WARP), np.int32)
        rows = (self._leaves, self._bins.n_rows, lists, lists.shape[1])
        arguments = (*table, self._progress, *rows, self._cells, group_quads, depth)
        return KERNELS.bind("route_rows", grid, block, *arguments, **options)

    def _bind_choose_split(self, gradients: Quantised, limits: Limits) -> Callable[[], None]:
        search = (self._cells, self._cells.shape[2], _offsets_of(self._layout), *limits, NOISE)
        table = (*gain_factors(gradients.scale), self._progress, *self._node_table, self._chosen)
        return KERNELS.bind("choose_split", (self._layout.n_features, 2), WARP, *search, *table)
