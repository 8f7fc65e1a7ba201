"""A score for each node."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.graphs.labels import Labels
from warpwood.graphs.results.node_values import NodeValues
from warpwood.graphs.results.tables import ROWS_SHOWN, Preview
from warpwood.support.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class NodeScores(NodeValues):
    """A score for each node of a graph. Index it by label, or iterate over (label, score).

    Attributes
    ----------
    scores : array
        The scores by position in `labels`, on the host or the GPU as the graph is. Counts are
        integers, and other scores are float64.
    engine : str
        The engine that ran.

    Examples
    --------
    >>> degrees = ww.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"]).degrees()
    >>> degrees["a"]
    2
    >>> degrees
    NodeScores: 3 nodes, highest first, on numpy
    node  score
    a     2
    b     1
    c     0
    """

    scores: Array
    engine: Engine
    _labels: Labels

    _COLUMN = "score"

    @property
    def _values(self) -> Array:
        return self.scores

    def top(self, k: int = 10) -> list[tuple[Any, Any]]:
        """List the nodes that score highest.

        Parameters
        ----------
        k : int
            How many to list.

        Returns
        -------
        list of (label, score)
            Highest first, with ties in order of position.

        Examples
        --------
        >>> ww.generators.grid(3, 3).degrees().top(2)
        [(4, 4), (1, 3)]
        """
        scores = arrays.to_host(self.scores)
        best = highest(scores, scalars.integer(k, "k"))
        return list(zip(self._labels.at(best), scores[best].tolist(), strict=True))

    def _preview(self) -> Preview:
        title = f"{counted(len(self), 'node')}, highest first, on {self.engine}"
        return Preview(title, ["node", "score"], self.top(ROWS_SHOWN), len(self))


def highest(scores: Array, k: int) -> HostArray:
    """The positions of the `k` highest scores, highest first, with ties in order of position."""
    scores, k = arrays.to_host(scores), min(k, len(scores))
    if k == 0:
        return np.empty(0, dtype=np.intp)
    last = np.partition(scores, -k)[-k]
    above = np.flatnonzero(scores > last)
    above = above[np.argsort(-scores[above], kind="stable")]
    return np.concatenate([above, np.flatnonzero(scores == last)[: k - len(above)]])
