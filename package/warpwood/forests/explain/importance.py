"""Each feature's mean absolute SHAP value, added up piece by piece."""

import numpy as np

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.forests.explain.result import feature_names
from warpwood.forests.explain.running import Piece
from warpwood.forests.forest import Forest
from warpwood.forests.rows.columns import used_features


class Importance:
    def __init__(self, forest: Forest) -> None:
        self.n_rows = 0
        self.engines: set[str] = set()
        self._forest, self._totals = forest, np.zeros(forest.n_features)

    def add(self, piece: Piece) -> None:
        totals = abs(piece.values).sum(axis=(0, 2))
        self._totals[used_features(self._forest)] += arrays.to_host(totals)
        self.n_rows += len(piece.values)
        self.engines.update(piece.engines)

    def by_name(self) -> dict[str, float]:
        """The means over rows and outputs, the largest first."""
        if self.n_rows == 0:
            raise InputError("X holds no rows, so the features have no mean importance")
        names = feature_names(self._forest)
        means = self._totals / (self.n_rows * self._forest.n_outputs)
        return {names[at]: means.item(at) for at in np.argsort(-means, kind="stable").tolist()}
