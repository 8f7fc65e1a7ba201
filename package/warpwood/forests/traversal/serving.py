"""Traversal that has done all its loading, packing and compiling before the first rows come."""

from collections.abc import Callable

import numpy as np

from warpwood.arrays import HostArray
from warpwood.device import Engine
from warpwood.forests.forest import Forest
from warpwood.forests.traversal.dispatch import TRAVERSAL, steps_per_row
from warpwood.runtime.loading import load

FEW_ROWS = 32  # more repay the set-up of the kernel that takes rows in tiles


def prepared_sums(
    forest: Forest, n_columns: int, engine: Engine
) -> Callable[[HostArray], HostArray]:
    """A function from new float64 rows to their sums of leaves. `predict` is made ready too."""
    module = TRAVERSAL.module(engine)

    def sums_of_many(rows: HostArray, forest: Forest = forest) -> HostArray:
        sums = np.empty((len(rows), forest.n_outputs))
        module.sum_leaves(forest, rows, sums)
        return sums

    steps_per_row(forest)
    for variant in (forest, forest._for_sparse_rows):
        for dtype in (np.float32, np.float64):
            sums_of_many(np.zeros((1, n_columns), dtype), variant)
    if engine != "numba":
        return sums_of_many
    sums_of_few = load(f"{TRAVERSAL.package}._numba_few_rows").summer(forest, n_columns)
    return lambda rows: sums_of_few(rows) if len(rows) <= FEW_ROWS else sums_of_many(rows)
