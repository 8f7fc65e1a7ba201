"""Sums by SciPy's sparse product, and extremes by reducing each row's run."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr


def aggregate(edges: Csr, values: HostArray, stat: str) -> HostArray:
    if stat in ("min", "max"):
        found, filled = np.full(values.shape, np.nan), edges.degrees() > 0
        reduce = (np.fmin if stat == "min" else np.fmax).reduceat
        for column in range(values.shape[1]):
            found[filled, column] = reduce(values[edges.indices, column], edges.indptr[:-1][filled])
        return found
    matrix = edges.to_scipy(np.ones(edges.n_entries) if edges.weights is None else edges.weights)
    present = ~np.isnan(values)
    sums: HostArray = matrix @ np.where(present, values, 0)
    with np.errstate(invalid="ignore"):
        return sums / (matrix @ present.astype(np.float64)) if stat == "mean" else sums
