"""A search takes every feature, bin and missing side at once. Growth keeps a heap of leaves."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.growth import NOISE, SPLIT, Limits, gain_factors
from warpwood.histograms.builder._numpy import build
from warpwood.histograms.fixed_point import Quantised
from warpwood.histograms.layout import BinLayout, BinMatrix
from warpwood.histograms.partition import Rule
from warpwood.histograms.partition._numpy import sides


def search(nodes: list[HostArray], layout: BinLayout, limits: Limits) -> HostArray:
    found = [_search_node(cells, layout, limits, node) for node, cells in enumerate(nodes)]
    return np.array(found, SPLIT)


@np.errstate(divide="ignore", invalid="ignore", under="ignore")
def _search_node(cells: HostArray, layout: BinLayout, limits: Limits, node: int) -> tuple[Any, ...]:
    missing_bin, min_rows, min_hessian, l2 = limits
    # (gradient, hessian, count) x features x bins; without hessians the count stands in for them.
    sums = layout.padded(cells[:, 0]).transpose(2, 0, 1)[[0, 1, cells.shape[2] // 2]]
    total = sums.sum(axis=2)
    missing = sums[:, :, missing_bin : missing_bin + 1].sum(axis=2)
    sums[:, :, missing_bin : missing_bin + 1] = 0
    below, parent = sums.cumsum(axis=2), _score(total, l2)[:, None]

    gains = np.zeros((layout.n_features, layout.most_bins, 2))
    to_try: list[slice | HostArray] = [slice(None), np.flatnonzero(missing[2])]
    for missing_left, features in enumerate(to_try):
        left = below[:, features] + missing_left * missing[:, features, None]
        right = total[:, features, None] - left
        gain = _score(left, l2) + _score(right, l2) - parent[features]
        allowed = (sums[2, features] != 0) & (gain > parent[features] * NOISE)
        allowed &= np.minimum(left[2], right[2]) >= min_rows
        allowed &= np.minimum(left[1], right[1]) >= min_hessian
        gains[features, :, missing_left] = np.where(allowed, gain, 0)

    feature, bin, side = map(int, np.unravel_index(gains.argmax(), gains.shape))
    left = below[:, feature, bin] + side * missing[:, feature]
    best = gains[feature, bin, side]
    return best, node, feature, bin, side, left, total[:, feature], missing[2, feature]


def _score(sums: HostArray, l2: float) -> HostArray:
    gradients = sums[0].astype(np.float64)
    score: HostArray = gradients * gradients / (sums[1] + l2)
    return score


@dataclass
class Grower:
    bins: BinMatrix
    layout: BinLayout
    n_lanes: int
    max_splits: int

    def grow(self, gradients: Quantised, limits: Limits) -> tuple[HostArray, HostArray]:
        first, second = gain_factors(gradients.scale)
        rows = {0: np.arange(self.bins.n_rows, dtype=np.int32)}
        candidates: list[tuple[float, int, tuple[Any, ...], HostArray]] = []
        splits: list[tuple[Any, ...]] = []

        def histogram(node: int) -> HostArray:
            return build(self.bins, gradients.values, [rows[node]], self.layout, 1)[0]

        def consider(node: int, cells: HostArray) -> None:
            if len(rows[node]) >= 2 * limits.min_rows:
                split = _search_node(cells, self.layout, limits, node)
                if gain := float(split[0]):
                    heapq.heappush(candidates, (-gain * first * second, node, split, cells))

        consider(0, histogram(0))
        while candidates and len(splits) < self.max_splits:
            _, parent, split, cells = heapq.heappop(candidates)
            splits.append(split)
            left, right = 2 * len(splits) - 1, 2 * len(splits)
            feature, bin, missing_left = split[2:5]
            rule = Rule.of(feature, bin, limits.missing_bin, missing_left)
            rows[left], rows[right] = sides(self.bins, rows.pop(parent), rule)
            if len(splits) < self.max_splits:
                smaller, larger = sorted((left, right), key=lambda node: len(rows[node]))
                built = histogram(smaller)
                consider(smaller, built)
                consider(larger, cells - built)

        leaves = np.empty(self.bins.n_rows, np.int32)
        for leaf, own in rows.items():
            leaves[own] = leaf
        return np.array(splits, SPLIT), leaves
