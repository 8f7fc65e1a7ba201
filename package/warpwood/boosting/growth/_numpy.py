"""Leaf-wise growth in NumPy, with a heap of the leaves that can be split."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.splits._numpy import search_node
from warpwood.boosting.splits.records import SPLIT, Limits, gain_factors
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.builder._numpy import build
from warpwood.histograms.fixed_point import Quantised
from warpwood.histograms.layout import BinLayout
from warpwood.histograms.partition._numpy import sides
from warpwood.histograms.partition.rules import Rule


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
                split = search_node(cells, self.layout, limits, node)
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
