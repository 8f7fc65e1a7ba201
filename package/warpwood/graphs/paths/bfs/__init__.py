"""Breadth-first search: the number of edges from the nearest source to every node.

The compiled engines choose at each level between pushing from the frontier and pulling from the
unvisited nodes (Beamer, Asanovic and Patterson, "Direction-Optimizing Breadth-First Search").
"""

from collections.abc import Hashable, Iterable
from typing import Any, Protocol

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine, Operation
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.inputs import as_graph, source_positions
from warpwood.graphs.paths.bfs.result import BfsResult
from warpwood.graphs.paths.reached import NO_TARGET, Reached
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.runtime.costs import Cost

__all__ = ["BfsResult", "bfs"]


class Engines(Protocol):
    def distances(
        self, graph: Adjacency, sources: HostArray, depth_limit: int, target: int, reverse: bool
    ) -> Reached:
        """Stop after `depth_limit` levels, or after that of `target`, which may be NO_TARGET."""

    def parents(self, graph: Adjacency, distance: Array, reverse: bool) -> Array: ...


OPERATION: Operation[Engines] = Operation(
    __name__, small=150_000, cost=Cost(cpu_ns=1.5, gpu_ns=0.002, launches=20, waits=4, modules=6)
)


def bfs(
    g: Any,
    source: Hashable | None = None,
    *,
    sources: Iterable[Hashable] | None = None,
    target: Hashable | None = None,
    depth_limit: int | None = None,
    parents: bool = False,
    reverse: bool = False,
    engine: str | None = None,
) -> BfsResult:
    """Count the edges from the nearest source to every node. Weights are ignored.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    source : hashable
        The label of the node to start from.
    sources : collection
        Several labels to start from at once, in place of `source`.
    target : hashable, optional
        Stop after the level that holds this node. Farther nodes count as unreached.
    depth_limit : int, optional
        Stop after this many levels.
    parents : bool
        Also find the search tree.
    reverse : bool
        Follow edges backwards.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Every engine gives the same arrays.

    Returns
    -------
    BfsResult

    Examples
    --------
    >>> ww.bfs(ww.Graph.from_edges(["a", "b"], ["b", "c"]), "a").to_dict()
    {'a': 0, 'b': 1, 'c': 2}
    """
    graph = as_graph(g, weighted=False)
    starts = source_positions(graph, source, sources)
    goal = NO_TARGET if target is None else graph._labels.position(target, "target")
    limit = graph.n_nodes
    if depth_limit is not None:
        limit = min(limit, scalars.integer(depth_limit, "depth_limit"))
    parents, reverse = scalars.flag(parents, "parents"), scalars.flag(reverse, "reverse")
    adjacency = graph._adjacency

    def compute(chosen: Engine) -> BfsResult:
        module = OPERATION.module(chosen)
        reached = module.distances(adjacency, starts, limit, goal, reverse)
        tree = None
        if parents:
            tree = module.parents(adjacency, reached.everywhere, reverse)
            tree = arrays.placed(tree, device=graph.on_device)
        reached = reached.placed(device=graph.on_device)
        return BfsResult(chosen, reached, starts, graph._labels, adjacency, reverse, tree)

    call = graph_call(adjacency, 8 if parents else 4, rounds_per_level=1)
    call = call._replace(stays_on_host=goal != NO_TARGET or limit < graph.n_nodes)
    return run_on_graph(OPERATION, adjacency, engine, compute, call)
