"""What Leiden and Louvain return."""

from dataclasses import dataclass

from warpwood.graphs.results.node_groups import NodeGroups


@dataclass(frozen=True, eq=False, repr=False)
class Communities(NodeGroups):
    """`NodeGroups` that were chosen for their modularity.

    Attributes
    ----------
    modularity : float
        What `modularity` gives for them, with the same resolution and weights.

    Examples
    --------
    >>> g = ww.Graph.from_edges([0, 2], [1, 3], directed=False)
    >>> ww.leiden(g).modularity
    0.5
    """

    modularity: float

    def _summary(self) -> str:
        return f"{super()._summary()}, with modularity {self.modularity:.4f}"
