"""Connected components.

The compiled engines use union-find. They link a sample of each node's edges, which joins most of
the giant component, and then read only the rows outside it (Sutton, Ben-Nun and Barak's Afforest).
"""

from typing import Any, Protocol

from warpwood import scalars
from warpwood.arrays import Array
from warpwood.device import Engine, Operation, named_engine
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.cohesion.components._numpy import component_ids
from warpwood.graphs.inputs import as_graph
from warpwood.graphs.primitives.groups import largest_first
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.graphs.results.node_groups import NodeGroups
from warpwood.runtime.costs import Cost

SAMPLED_EDGES = 2  # of each node
NO_HUB = -1


class Engines(Protocol):
    def component_ids(self, graph: Adjacency) -> Array:
        """For each node, an int32 below the number of nodes that its weak component alone has."""


OPERATION: Operation[Engines] = Operation(
    __name__,
    small=60_000,
    cost=Cost(cpu_ns=2, gpu_ns=0.02, launches=25, waits=5, modules=20),
    checks=["connected_components"],
)


def connected_components(g: Any, *, strong: bool = False, engine: str | None = None) -> NodeGroups:
    """Group the nodes that paths join.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    strong : bool
        In a directed graph, group the nodes that reach each other along the edges' directions.
        SciPy does that on the CPU whatever the engine, and the result's `engine` is "numpy".
        By default directions are ignored.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    NodeGroups
        Group 0 is the largest component.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["a", "b", "b", "x"], ["b", "a", "c", "y"])
    >>> parts = ww.connected_components(g)
    >>> g.subgraph(parts.members(0))
    <Graph: 3 nodes, 3 edges, directed>
    >>> ww.connected_components(g, strong=True).sizes.tolist()
    [2, 1, 1, 1]
    """
    graph = as_graph(g, weighted=False)
    adjacency = graph._adjacency

    def grouped(ids: Array, chosen: Engine) -> NodeGroups:
        return NodeGroups(*largest_first(ids, device=graph.on_device), chosen, graph._labels)

    def compute(chosen: Engine) -> NodeGroups:
        return grouped(OPERATION.module(chosen).component_ids(adjacency), chosen)

    if scalars.flag(strong, "strong") and graph.directed:
        named_engine(engine)
        return grouped(component_ids(adjacency, strong=True), "numpy")
    return run_on_graph(OPERATION, adjacency, engine, compute, graph_call(adjacency, 4))


def hub_of(graph: Adjacency) -> int:
    """A node that is likely to be in the giant component, whose rows need not be read.

    An edge that leaves that component is then linked from its other end. A directed edge is in
    one row only, so a directed graph has nothing to skip.
    """
    if not (graph.symmetric and graph.n_entries):
        return NO_HUB
    return graph.kept("hub", lambda: int(graph.csr.degrees().argmax()))
