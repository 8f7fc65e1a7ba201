"""A search from each of many sources, kept as a matrix of distances or as each source's totals."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.graphs.graph import Graph
from warpwood.graphs.paths.lengths import as_length_graph
from warpwood.graphs.primitives.multi_source import OPERATION, Searches
from warpwood.graphs.primitives.placement import run_on_graph, searches_call
from warpwood.runtime import cuda
from warpwood.runtime.costs import Cost
from warpwood.support.memory import check_fits
from warpwood.support.progress import progress_bar

# Totals without weights, where one bit stands for a source.
BY_LEVEL_COST = Cost(cpu_ns=0.02, gpu_ns=0.0005, launches=40, waits=6, modules=25)


class Totals(NamedTuple):
    """For each source, over the nodes that it reaches. All are float64, where the graph is."""

    reached: Array  # how many there are, with the source itself
    sum: Array  # of their distances
    reciprocals: Array  # the sum of one over each distance that is not zero
    greatest: Array
    engine: Engine


def source_totals(
    graph: Graph,
    weighted: bool,
    sources: HostArray | None = None,
    *,
    reverse: bool = False,
    engine: str | None = None,
    progress: bool = False,
) -> Totals:
    """Search from distinct positions, by default all, of a graph from `as_length_graph`."""
    starts = np.arange(graph.n_nodes, dtype=np.int32) if sources is None else sources
    adjacency = graph._adjacency

    def compute(chosen: Engine) -> Totals:
        with progress_bar("Distances", len(starts), enabled=progress) as advance:
            searches = Searches(adjacency, weighted, starts, advance, reverse)
            found = OPERATION.module(chosen).totals(searches)
        reached, total, reciprocals, greatest = arrays.placed(found, device=graph.on_device)
        return Totals(reached, total, reciprocals, greatest, chosen)

    progress = scalars.flag(progress, "progress")
    call = searches_call(adjacency, len(starts), rounds_per_level=3 if weighted else 0.5)
    call = call._replace(cost=None if weighted else BY_LEVEL_COST)
    return run_on_graph(OPERATION, adjacency, engine, compute, call, passes=len(starts))


def distance_matrix(
    g: Any,
    sources: Iterable[Hashable] | None = None,
    targets: Iterable[Hashable] | None = None,
    *,
    weighted: bool | None = None,
    engine: str | None = None,
    progress: bool = False,
) -> Array:
    """Find the distance from each of some nodes to each of some others.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    sources, targets : collection, optional
        The labels of the rows and of the columns, in the order wanted. By default, every node.
    weighted : bool, optional
        Add up weights, which must be finite and not negative. If False, count edges.
        By default, weights count if the graph has any.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Every engine gives the same array.
    progress : bool
        Show a bar on standard error.

    Returns
    -------
    array of float64
        On the host or the GPU as the graph is; infinite where there is no path.

    Examples
    --------
    >>> roads = ww.Graph.from_edges(["a", "b"], ["b", "c"], [2, 5])
    >>> ww.distance_matrix(roads, ["b", "a"])
    array([[inf,  0.,  5.],
           [ 0.,  2.,  7.]])
    """
    graph, weighted = as_length_graph(g, weighted, "a distance")
    starts, row_of = _distinct(graph, sources, "sources")
    ends, column_of = _distinct(graph, targets, "targets")
    has_repeats = len(starts) < len(row_of) or len(ends) < len(column_of)
    n_bytes = 8 * (len(row_of) * len(column_of) + has_repeats * len(starts) * len(ends))
    what = f"the matrix of distances has {len(row_of):,} sources by {len(column_of):,} targets"
    if not graph.on_device:
        check_fits(n_bytes, what)
    elif n_bytes > cuda.card().memory:
        raise InputError(f"{what}, which needs {n_bytes // 2**20:,} MB, more than the GPU has")
    adjacency, progress = graph._adjacency, scalars.flag(progress, "progress")
    xp = arrays.namespace(graph.indptr)

    def compute(chosen: Engine) -> Array:
        on_device = graph.on_device and chosen == "cuda"
        matrix = (xp if on_device else np).empty((len(starts), len(ends)), dtype=np.float64)
        if matrix.size:
            with progress_bar("Distances", len(starts), enabled=progress) as advance:
                searches = Searches(adjacency, weighted, starts, advance)
                OPERATION.module(chosen).fill_matrix(searches, ends, matrix)
        return arrays.placed(matrix, device=graph.on_device)

    call = searches_call(adjacency, len(starts), rounds_per_level=3)
    call = call._replace(download_bytes=n_bytes)
    matrix = run_on_graph(OPERATION, adjacency, engine, compute, call, passes=len(starts))
    return matrix[xp.asarray(row_of[:, None]), xp.asarray(column_of)] if has_repeats else matrix


def _distinct(
    graph: Graph, labels: Iterable[Hashable] | None, name: str
) -> tuple[HostArray, HostArray]:
    """The distinct positions, in order if none is repeated, and each label's place among them."""
    if labels is None:
        positions = np.arange(graph.n_nodes, dtype=np.int32)
        return positions, positions
    positions = graph._labels.positions(labels, name)
    distinct, places = np.unique(positions, return_inverse=True)
    if len(distinct) < len(positions):
        return distinct, places
    return positions, np.arange(len(positions))
