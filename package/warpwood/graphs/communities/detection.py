"""Find communities, by Leiden or Louvain."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from warpwood import arrays, scalars
from warpwood.device import Engine
from warpwood.graphs.communities.levels import Level, first_level
from warpwood.graphs.communities.quality import checked_inputs
from warpwood.graphs.communities.result import Communities
from warpwood.graphs.communities.search import CommunitySearch
from warpwood.graphs.communities.steps import OPERATION
from warpwood.graphs.primitives.groups import largest_first
from warpwood.graphs.primitives.placement import graph_call
from warpwood.support.progress import progress_bar

TYPICAL_PASSES = 20  # over the edges, on all levels together


def leiden(
    g: Any,
    *,
    resolution: float = 1.0,
    weighted: bool | None = None,
    seed: int = 0,
    progress: bool = False,
    engine: str | None = None,
) -> Communities:
    """Find communities of high modularity, each of which is connected.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        A directed graph gets directed modularity, and weakly connected communities.
    resolution : float
        Above 1 gives smaller communities, and below 1 larger ones.
    weighted : bool, optional
        Use the weights, which must not be negative.
        By default, weights count if the graph has any.
    seed : int
        One seed gives one partition, on every engine and with any number of threads.
    progress : bool
        Show progress on standard error.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    Communities
        `NodeGroups` with their `modularity`. Group 0 is the largest.

    Examples
    --------
    >>> g = ww.Graph.from_edges(list("abccxyz"), list("bcaxyzx"), directed=False)
    >>> ww.leiden(g)
    Communities: 6 nodes in 2 groups, with modularity 0.3571, on numpy
    group  size  members
    0      3     a, b, c
    1      3     x, y, z
    """
    return _detect("Leiden", g, resolution, weighted, seed, progress, engine)


def louvain(
    g: Any,
    *,
    resolution: float = 1.0,
    weighted: bool | None = None,
    seed: int = 0,
    progress: bool = False,
    engine: str | None = None,
) -> Communities:
    """Find communities with less work than `leiden`, though one may be in several pieces.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        A directed graph gets directed modularity.
    resolution : float
        Above 1 gives smaller communities, and below 1 larger ones.
    weighted : bool, optional
        Use the weights, which must not be negative.
        By default, weights count if the graph has any.
    seed : int
        One seed gives one partition, on every engine and with any number of threads.
    progress : bool
        Show progress on standard error.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    Communities
        `NodeGroups` with their `modularity`. Group 0 is the largest.

    Examples
    --------
    >>> g = ww.Graph.from_edges(list("abccxyz"), list("bcaxyzx"), directed=False)
    >>> ww.louvain(g).members(1)
    ['x', 'y', 'z']
    """
    return _detect("Louvain", g, resolution, weighted, seed, progress, engine)


def _detect(
    method: str,
    g: Any,
    resolution: float,
    weighted: bool | None,
    seed: int,
    progress: bool,
    engine: str | None,
) -> Communities:
    graph, weighted, resolution = checked_inputs(g, weighted, resolution, method)
    seed, progress = scalars.integer(seed, "seed"), scalars.flag(progress, "progress")
    adjacency = graph._adjacency

    def compute(chosen: Engine) -> Communities:
        level: Callable[[], Level]
        level = partial(first_level, adjacency, weighted, device=chosen == "cuda")
        # A directed graph's is twice its size, so it makes way for the next and is built again.
        if adjacency.symmetric:
            level = cache(level)
        with progress_bar(f"{method} sweeps", enabled=progress) as advance:
            search = CommunitySearch(OPERATION.module(chosen), level, resolution, seed, advance)
            ids, modularity = search.run(refine=method == "Leiden")
        groups, sizes = largest_first(
            arrays.placed(ids, device=graph.on_device), device=graph.on_device
        )
        return Communities(groups, sizes, chosen, graph._labels, modularity)

    work = (adjacency.n_nodes + adjacency.n_entries) * TYPICAL_PASSES
    return OPERATION.run(
        engine, work, compute, call=graph_call(adjacency, 4), **adjacency.placement
    )
