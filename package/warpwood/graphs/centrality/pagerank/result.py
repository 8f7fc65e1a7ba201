"""What PageRank returns."""

from dataclasses import dataclass

from warpwood.graphs.results.node_scores import NodeScores


@dataclass(frozen=True, eq=False, repr=False)
class PageRankResult(NodeScores):
    """`NodeScores` that sum to 1, and how the iteration ended.

    Attributes
    ----------
    iterations : int
        The steps taken.
    residual : float
        How far the last step moved the scores, in L1; infinite if none ran.

    Examples
    --------
    >>> ww.pagerank(ww.generators.grid(3, 3), iterations=5).iterations
    5
    """

    iterations: int
    residual: float
