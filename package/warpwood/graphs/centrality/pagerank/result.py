"""What PageRank returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.device import Engine
from warpwood.graphs.labels import Labels


@dataclass(frozen=True, eq=False)
class PageRankResult:
    scores: Array  # float64 by position in the graph's `labels`; lives where the graph lives
    iterations: int
    residual: float  # how far the last step moved the scores, in L1; infinite if none ran
    engine: Engine
    _labels: Labels = field(repr=False)

    def top(self, k: int = 10) -> list[tuple[Any, float]]:
        """The `k` highest as (label, score), with ties in order of position."""
        scores = arrays.to_host(self.scores)
        k = min(scalars.integer(k, "k"), len(scores))
        if k == 0:
            return []
        contenders = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
        best = contenders[np.argsort(-scores[contenders], kind="stable")[:k]]
        return list(zip(self._labels.at(best), scores[best].tolist(), strict=True))

    def to_dict(self) -> dict[Any, float]:
        scores = arrays.to_host(self.scores).tolist()
        return dict(zip(self._labels.at(slice(None)), scores, strict=True))

    def to_arrow(self) -> Any:
        """A table of `node` and `score`, by position."""
        import pyarrow as pa

        from warpwood.io.columns import from_numpy

        scores = from_numpy(arrays.to_host(self.scores))
        return pa.table({"node": self._labels.to_arrow(), "score": scores})
