"""Leiden and Louvain, written once over an engine's steps.

Both move nodes between communities while modularity rises, contract the graph, and start again
on the smaller one (Blondel, Guillaume, Lambiotte and Lefebvre, "Fast unfolding of communities in
large networks"). Leiden first splits each community into connected parts, contracts those, and
keeps the communities as the next level's start (Traag, Waltman and van Eck, "From Louvain to
Leiden"). Its answer is the last level's nodes, which are therefore connected.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from random import Random
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.device import Engine
from warpwood.graphs.communities.levels import Level, Partition, modularity_of_nodes, total_weight
from warpwood.graphs.communities.quality import checked_inputs
from warpwood.graphs.communities.result import Communities
from warpwood.graphs.communities.steps import OPERATION, Engines, _cuda, contracted, first_level
from warpwood.graphs.primitives.groups import largest_first
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.support.progress import progress_bar

TYPICAL_PASSES = 20  # over the edges, on all levels together
# Neighbours that move in one turn can undo each other's gain. Turns are drawn anew for each
# sweep, so that such a pair seldom meets again.
N_TURNS = 16
MAX_SWEEPS = 12  # on each level
# A level of this many entries ends sooner, once a sweep moves only one node in SETTLED_RATIO.
# On R-MAT 18 that saves 39% of Leiden's edge visits, for 0.5% of its modularity.
LARGE_LEVEL = 1 << 18
SETTLED_RATIO = 64
LEIDEN_ITERATIONS = 2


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
            search = _Search(OPERATION.module(chosen), level, resolution, Random(seed), advance)
            ids, modularity = search.run(refine=method == "Leiden")
        ids = arrays.placed(ids, device=graph.on_device)
        groups, sizes = largest_first(ids, device=graph.on_device)
        return Communities(groups, sizes, chosen, graph._labels, modularity)

    call = graph_call(adjacency, 4)
    return run_on_graph(OPERATION, adjacency, engine, compute, call, TYPICAL_PASSES)


@dataclass
class _Search:
    engines: Engines
    first_level: Callable[[], Level]
    resolution: float
    random: Random
    advance: Callable[[int], None]

    def run(self, *, refine: bool) -> tuple[Array, float]:
        """Each node's community, and their modularity."""
        communities = None
        for _ in range(LEIDEN_ITERATIONS if refine else 1):
            communities, modularity = self._climb(communities, refine)
        return communities, modularity

    def _climb(self, communities: Array | None, refine: bool) -> tuple[Array, float]:
        """Go up through the levels, until one has no nodes to merge. Changes `communities`."""
        level, node_of = self.first_level(), None
        n_sides = int(level.strengths.shape[1])
        self._scale = self.resolution / 2 * n_sides / max(total_weight(level), 1)  # on all levels
        if communities is None:
            communities = _each_alone(level)
        while True:
            self._move_nodes(level, communities)
            parts, n_parts = _numbered(self._refined(level, communities) if refine else communities)
            node_of = parts if node_of is None else parts[node_of]
            n_before, level = level.n_nodes, contracted(self.engines, level, parts, n_parts)
            if n_parts == n_before:
                return node_of, modularity_of_nodes(level, self.resolution)
            inherited = arrays.namespace(parts).empty(n_parts, dtype=np.int32)
            inherited[parts] = _numbered(communities)[0]
            communities = inherited

    def _move_nodes(self, level: Level, communities: Array) -> None:
        totals = self.engines.totals(level.strengths, communities, level.n_nodes)
        xp = arrays.namespace(communities)
        partition = Partition(communities, totals, self._scale, xp.empty(0, dtype=np.int32))
        waiting = level.indptr[1:] > level.indptr[:-1]
        few = level.n_nodes // SETTLED_RATIO if len(level.indices) >= LARGE_LEVEL else 0
        for _ in range(MAX_SWEEPS if len(level.indices) else 0):
            turns, before = self._turns(waiting), communities.copy()
            # A node that was woken before its own turn has seen the change.
            waiting = self.engines.sweep(level, partition, turns) > turns
            self.advance(1)
            if int(xp.count_nonzero(communities - before)) <= few:
                break

    def _refined(self, level: Level, communities: Array) -> Array:
        parts, waiting = _each_alone(level), level.indptr[1:] > level.indptr[:-1]
        if len(level.indices):
            partition = Partition(parts, level.strengths.copy(), self._scale, communities)
            self.engines.sweep(level, partition, self._turns(waiting))
        return parts

    def _turns(self, waiting: Array) -> Array:
        """A turn from 1 to N_TURNS for each waiting node, by a hash of it, and 0 for the rest."""
        salt = np.uint32(self.random.getrandbits(32))
        if arrays.on_device(waiting):
            return _cuda.draw_turns(waiting, salt, np.uint32(N_TURNS))
        hashes = np.flatnonzero(waiting).astype(np.uint32)
        hashes += salt
        for multiplier in _cuda.HASH_MULTIPLIERS:
            hashes *= np.uint32(multiplier)
            hashes ^= hashes >> np.uint32(16)
        turns = np.zeros(len(waiting), dtype=np.uint8)
        turns[waiting] = (hashes % np.uint32(N_TURNS)).astype(np.uint8) + np.uint8(1)
        return turns


def _numbered(groups: Array) -> tuple[Array, int]:
    """The same groups, numbered from 0 with no gaps, and how many there are."""
    used = arrays.namespace(groups).zeros(len(groups), dtype=np.int32)
    used[groups] = np.int32(1)
    used_through = used.cumsum(dtype=np.int32)
    return (used_through - used)[groups], int(used_through[-1]) if len(groups) else 0


def _each_alone(level: Level) -> Array:
    return arrays.namespace(level.indices).arange(level.n_nodes, dtype=np.int32)
