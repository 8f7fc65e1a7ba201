"""What the compiled engines link first, and what they may then skip."""

from warpwood.graphs.adjacency import Adjacency

SAMPLED_EDGES = 2  # of each node
NO_HUB = -1


def hub_of(graph: Adjacency) -> int:
    """A node that is likely to be in the giant component, whose rows need not be read.

    An edge that leaves that component is then linked from its other end. A directed edge is in
    one row only, so a directed graph has nothing to skip.
    """
    if not (graph.symmetric and graph.n_entries):
        return NO_HUB
    return graph.kept("hub", lambda: int(graph.csr.degrees().argmax()))
