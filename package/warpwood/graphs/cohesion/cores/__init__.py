"""Core numbers, by peeling.

For k = 0, 1, 2 and so on, remove the nodes that have k edges left, until none has. Every removal
lowers its neighbours' degrees, even those of nodes already removed: they only fall further below
k, so each node's degree meets k exactly once.
"""

from typing import Any, Protocol

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.device import Engine, Operation
from warpwood.graphs.inputs import as_graph
from warpwood.graphs.primitives.both_ways import both_ways
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.runtime.costs import Cost


class Engines(Protocol):
    def peel(self, indptr: Array, indices: Array) -> Array:
        """The int64 core numbers of symmetric rows, which may hold repeats and self-loops."""


OPERATION: Operation[Engines] = Operation(
    __name__,
    small=20_000,
    cost=Cost(cpu_ns=5, gpu_ns=0.1, launches=1000, waits=30),
    checks=["core_number"],
)


def core_number(g: Any, *, engine: str | None = None) -> NodeScores:
    """Score each node by the largest k for which it is in a subgraph whose degrees are all >= k.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        If it is directed, a node's degree counts its edges in and out. Self-loops are ignored.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    NodeScores
        The scores are int64.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["a", "b", "c", "c"], ["b", "c", "a", "d"])
    >>> ww.core_number(g).to_dict()
    {'a': 2, 'b': 2, 'c': 2, 'd': 1}
    """
    graph = as_graph(g, weighted=False)
    adjacency = graph._adjacency

    def compute(chosen: Engine) -> NodeScores:
        edges = adjacency.successors(device=chosen == "cuda")
        rows = [edges.indptr, edges.indices]
        if graph.directed:
            rows = both_ways(edges, adjacency.predecessors(device=chosen == "cuda"))
        cores = OPERATION.module(chosen).peel(*rows)
        return NodeScores(arrays.placed(cores, device=graph.on_device), chosen, graph._labels)

    call = graph_call(adjacency, rounds_per_level=1)  # peeling eats inwards from the ends
    return run_on_graph(OPERATION, adjacency, engine, compute, call)
