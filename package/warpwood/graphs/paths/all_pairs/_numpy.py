"""Many searches in SciPy."""

import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.paths.all_pairs import whole_rows
from warpwood.graphs.primitives.multi_source import Advance
from warpwood.graphs.primitives.multi_source._numpy import distance_rows


def totals(
    graph: Adjacency, weighted: bool, sources: HostArray, reverse: bool, advance: Advance
) -> Array:
    batches = distance_rows(graph.successors(reverse=reverse), weighted, sources)
    return whole_rows.add_up(batches, np.empty((4, len(sources))), advance)


def fill_matrix(
    graph: Adjacency,
    weighted: bool,
    sources: HostArray,
    targets: HostArray,
    matrix: Array,
    advance: Advance,
) -> None:
    batches = distance_rows(graph.successors(), weighted, sources)
    whole_rows.copy_columns(batches, targets, matrix, advance)
