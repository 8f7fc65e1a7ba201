"""Many searches on the GPU."""

import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.paths.all_pairs import whole_rows
from warpwood.graphs.primitives.multi_source import Advance
from warpwood.graphs.primitives.multi_source._cuda import distance_rows, totals_by_level
from warpwood.runtime import cuda


def totals(
    graph: Adjacency, weighted: bool, sources: HostArray, reverse: bool, advance: Advance
) -> Array:
    if not weighted:
        return totals_by_level(graph, sources, reverse, advance)
    found = cuda.cupy().empty((4, len(sources)), dtype=np.float64)
    return whole_rows.add_up(distance_rows(graph, weighted, sources, reverse), found, advance)


def fill_matrix(
    graph: Adjacency,
    weighted: bool,
    sources: HostArray,
    targets: HostArray,
    matrix: Array,
    advance: Advance,
) -> None:
    batches = distance_rows(graph, weighted, sources, reverse=False)
    whole_rows.copy_columns(batches, cuda.cupy().asarray(targets), matrix, advance)
