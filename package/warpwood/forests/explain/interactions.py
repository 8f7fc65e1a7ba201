"""`Interactions`: the SHAP interaction values of some rows."""

from dataclasses import dataclass

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.explain.engines import PIECE_VALUES
from warpwood.forests.explain.players import Players


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """How much each pair of features added to each row together. Get one from `shap_interactions`.

    Attributes
    ----------
    values : array
        float64 (n_rows, n, n), followed by the axes of the outputs if there are several. Half of a
        pair's interaction lies on each side of the diagonal, which holds the main effects, so
        `values.sum(axis=2)` gives the SHAP values. It is on the GPU if the rows were.
    base_values : array
        The expected prediction, once for each row.
    engine : str
        The engine that ran.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> ww.shap_interactions(ww.boost(X, X[:, 0] * X[:, 2], n_trees=5), X).values.shape
    (200, 3, 3)
    """

    values: Array
    base_values: Array
    engine: str
    _players: Players

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One for each feature, input or group."""
        return self._players.names

    def __len__(self) -> int:
        return len(self.values)

    def top_pairs(self, k: int = 10) -> list[tuple[str, str, float]]:
        """The pairs that interact most, over all the rows and outputs.

        Parameters
        ----------
        k : int
            The most pairs to list. Those that meet on no path of any tree are left out.

        Returns
        -------
        list of (str, str, float)
            Two names and the mean absolute value of their entry in `values`, the largest first.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> forest = ww.boost(X, X[:, 0] * X[:, 2], n_trees=5)
        >>> ww.shap_interactions(forest, X).top_pairs(1)[0][:2]
        ('x[0]', 'x[2]')
        """
        k = scalars.integer(k, "k")
        names, places = self.feature_names, self._players.pairs_layout.places
        if not len(self):
            raise InputError("these interactions hold no rows")
        first, second = (each[places[0] != places[1]] for each in places)
        values = self.values.reshape(len(self), len(names), len(names), -1)
        means, step = np.zeros(len(first)), max(1, PIECE_VALUES // values[0].size)
        for start in range(0, len(self), step):
            totals = abs(values[start : start + step, first, second]).sum(axis=(0, 2))
            means += arrays.to_host(totals) / self.base_values.size
        order = np.argsort(-means, kind="stable")[:k]
        return [(names[first[at]], names[second[at]], means.item(at)) for at in order.tolist()]

    def __repr__(self) -> str:
        n_names = self._players.n_names
        return f"<Interactions: {len(self):,} rows, {n_names:,} features, on {self.engine}>"
