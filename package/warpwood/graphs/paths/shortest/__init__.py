"""Shortest paths by weight from the nearest source.

With weights of zero or more, relaxing edges in any order until nothing changes gives Dijkstra's
distances to the bit, since rounding never makes a longer path shorter. So each engine relaxes in
the order that suits it, and paths are traced afterwards from the distances alone.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any, Protocol

from warpwood import scalars
from warpwood.arrays import HostArray
from warpwood.device import Engine, Operation
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.inputs import source_positions
from warpwood.graphs.paths import bfs
from warpwood.graphs.paths.lengths import as_length_graph
from warpwood.graphs.paths.reached import NO_TARGET, Reached
from warpwood.graphs.paths.search_result import SearchResult
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.runtime.costs import Cost


class Engines(Protocol):
    def distances(
        self, graph: Adjacency, sources: HostArray, cutoff: float, target: int, reverse: bool
    ) -> Reached:
        """Reach the nodes that are no farther than `cutoff`, nor than `target` if there is one."""


ROUNDS_PER_LEVEL = 4  # on the GPU: a round selects and then relaxes, and some nodes take two

OPERATION: Operation[Engines] = Operation(
    __name__,
    small=50_000,
    cost=Cost(cpu_ns=12, gpu_ns=0.1, launches=40, waits=6),
    checks=["shortest_paths"],
)


class ShortestPaths(SearchResult):
    """What `shortest_paths` found. Index it by label for the distance of a reached node.

    Attributes
    ----------
    distances : array of float64
        By position in `labels`, on the host or the GPU as the graph is; infinite where unreached.
    engine : str
        The engine that ran.

    Examples
    --------
    >>> routes = ww.shortest_paths(ww.Graph.from_edges(["a", "b"], ["b", "c"], [2, 0.5]), "b")
    >>> routes.distances, routes["c"], "a" in routes
    (array([inf, 0. , 0.5]), 0.5, False)
    """


def shortest_paths(
    g: Any,
    source: Hashable | None = None,
    *,
    sources: Iterable[Hashable] | None = None,
    target: Hashable | None = None,
    cutoff: float | None = None,
    reverse: bool = False,
    engine: str | None = None,
) -> ShortestPaths:
    """Find the least total weight from the nearest source to every node.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        Its weights must be finite and not negative. Without any, each edge has length 1.
    source : hashable
        The label of the node to start from.
    sources : collection
        Several labels to start from at once, in place of `source`.
    target : hashable, optional
        Stop at this node's distance. Farther nodes count as unreached.
    cutoff : float, optional
        Stop at this distance. Farther nodes count as unreached.
    reverse : bool
        Follow edges backwards.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Every engine gives the same distances and paths.

    Returns
    -------
    ShortestPaths

    Examples
    --------
    >>> roads = ww.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"], [1, 5, 2])
    >>> routes = ww.shortest_paths(roads, "a")
    >>> routes["c"], routes.path_to("c")
    (3.0, ['a', 'b', 'c'])
    """
    graph, weighted = as_length_graph(g, None, "a shortest path")
    starts = source_positions(graph, source, sources)
    goal = NO_TARGET if target is None else graph._labels.position(target, "target")
    is_open = cutoff is None or (isinstance(cutoff, float) and cutoff == math.inf)
    limit = math.inf if is_open else scalars.real(cutoff, "cutoff", low=0)
    reverse, adjacency = scalars.flag(reverse, "reverse"), graph._adjacency
    reached, chosen = search(adjacency, weighted, starts, engine, limit, goal, reverse)
    reached = reached.placed(device=graph.on_device)
    return ShortestPaths(chosen, reached, starts, graph._labels, adjacency, reverse)


def search(
    graph: Adjacency,
    weighted: bool,
    sources: HostArray,
    engine: str | None,
    cutoff: float = math.inf,
    target: int = NO_TARGET,
    reverse: bool = False,
) -> tuple[Reached, Engine]:
    """One search's lengths, in the memory of the engine that ran."""

    def compute(chosen: Engine) -> tuple[Reached, Engine]:
        if weighted:
            module = OPERATION.module(chosen)
            return module.distances(graph, sources, cutoff, target, reverse), chosen
        depth = int(min(cutoff, graph.n_nodes))
        levels = bfs.OPERATION.module(chosen).distances(graph, sources, depth, target, reverse)
        return levels.as_lengths(), chosen

    operation = OPERATION if weighted else bfs.OPERATION
    call = graph_call(graph, rounds_per_level=ROUNDS_PER_LEVEL if weighted else 1)
    call = call._replace(stays_on_host=target != NO_TARGET or cutoff < math.inf)
    return run_on_graph(operation, graph, engine, compute, call)
