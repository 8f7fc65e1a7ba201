"""What personalised PageRank returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.graphs.labels import Labels
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.graphs.results.tables import ROWS_SHOWN, Preview, Tabular
from warpwood.support.wording import counted

_NODES_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False)
class PersonalizedPageRank(Tabular):
    """A ranking for each seed. `r[i]` is the `NodeScores` of seed i: with `top_k`, of those nodes.

    Attributes
    ----------
    engine : str
        The engine that ran.

    Examples
    --------
    >>> ranks = ww.personalized_pagerank(ww.generators.grid(2, 2), [0, 3])
    >>> len(ranks), ranks.scores.shape, ranks[1].top(1)[0][0]
    (2, (2, 4), 3)
    """

    engine: Engine
    _scores: Array
    _nodes: HostArray | None  # with top_k, the position that each score belongs to
    _labels: Labels

    @property
    def scores(self) -> Array | None:
        """float64, shaped (seeds, nodes), where the graph lives. It is None with `top_k`."""
        return self._scores if self._nodes is None else None

    @property
    def labels(self) -> HostArray:
        """The graph's label for each column of `scores`."""
        return self._labels.array

    def __len__(self) -> int:
        return len(self._scores)

    def __getitem__(self, seed: int) -> NodeScores:
        seed = scalars.integer(seed, "the seed's number", low=-len(self), high=len(self) - 1)
        labels = self._labels if self._nodes is None else self._labels.taken(self._nodes[seed])
        return NodeScores(self._scores[seed], self.engine, labels)

    def __iter__(self) -> Iterator[NodeScores]:
        return (self[seed] for seed in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if self.scores is None:
            raise InputError("with top_k there is no array by position; call to_arrow()")
        return np.array(arrays.to_host(self.scores), dtype=dtype, copy=copy)

    def to_arrow(self) -> Any:
        """Make a table with a row for each score that was kept.

        Returns
        -------
        pyarrow.Table
            Its columns are `seed`, the seed's number from 0, `node` and `score`.

        Examples
        --------
        >>> ranks = ww.personalized_pagerank(ww.generators.grid(2, 2), [3, 1], top_k=1)
        >>> ranks.to_arrow().select(["seed", "node"]).to_pydict()
        {'seed': [0, 1], 'node': [3, 1]}
        """
        import pyarrow as pa

        from warpwood.io.columns import from_numpy

        seeds, nodes = np.indices(self._scores.shape, dtype=np.int32)
        nodes = nodes if self._nodes is None else self._nodes
        columns = {
            "seed": from_numpy(seeds.ravel()),
            "node": self._labels.to_arrow().take(from_numpy(nodes.ravel())),
            "score": from_numpy(arrays.to_host(self._scores).ravel()),
        }
        return pa.table(columns)

    def to_pandas(self) -> Any:
        """Make a data frame with the columns of `to_arrow`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> ww.personalized_pagerank(ww.generators.grid(2, 2), [3, 1], top_k=3).to_pandas().shape
        (6, 3)
        """
        return self.to_arrow().to_pandas()

    def _preview(self) -> Preview:
        rows = []
        for seed in range(min(len(self), ROWS_SHOWN)):
            best = (f"{node} ({score:.3g})" for node, score in self[seed].top(_NODES_SHOWN))
            rows.append((seed, ", ".join(best)))
        title = f"{counted(len(self), 'seed')}, on {self.engine}"
        return Preview(title, ["seed", "highest nodes"], rows, len(self))
