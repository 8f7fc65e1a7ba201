"""One pass over the edges, with a neighbour's columns side by side in the inner loop."""

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr
from warpwood.runtime import cpu
from warpwood.runtime.jit import kernel, prefetch

VALUES_PER_TASK = 1 << 20
_EDGES_AHEAD = 8


def aggregate(edges: Csr, values: HostArray, stat: str) -> HostArray:
    found, csr = np.empty(values.shape), edges.unsigned()
    weights = np.empty(0) if edges.weights is None else edges.weights
    weights.flags.writeable = False  # as a graph's are, which spares a second compilation
    sign = {"min": -1.0, "max": 1.0}.get(stat, 0.0)
    step = VALUES_PER_TASK * edges.n_nodes // (values.shape[1] * (edges.n_entries + edges.n_nodes))
    cpu.run_ranges(
        lambda a, b, _: _aggregate(*csr, weights, values, sign, stat == "mean", a, b, found),
        edges.n_nodes,
        max(step, 1),
    )
    return found


@kernel
def _aggregate(
    indptr: HostArray,
    indices: HostArray,
    weights: HostArray,
    values: HostArray,
    sign: float,
    divide: bool,
    first: int,
    stop: int,
    found: HostArray,
) -> None:
    """With a `sign`, the extreme in that direction; else the sum, or if `divide` the mean."""
    width = values.shape[1]
    totals, shares = np.empty(width), np.empty(width)
    for node in range(first, stop):
        for column in range(width):
            totals[column], shares[column] = -np.inf if sign else 0.0, 0.0
        for entry in range(np.int64(indptr[node]), np.int64(indptr[node + 1])):
            prefetch(values, np.int64(indices[min(entry + _EDGES_AHEAD, len(indices) - 1)]) * width)
            other, weight = uint64(indices[entry]), weights[entry] if len(weights) else 1.0
            if sign:
                for column in range(width):
                    x = sign * values[other, column]
                    totals[column] = x if x > totals[column] else totals[column]
            else:
                for column in range(width):
                    x = values[other, column]
                    totals[column] += weight * x if x == x else 0.0
                    shares[column] += weight if x == x else 0.0
        for column in range(width):
            total = totals[column] / shares[column] if divide else totals[column]
            found[node, column] = (np.nan if total == -np.inf else sign * total) if sign else total
